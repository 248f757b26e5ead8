"""The reference server's faults, and where to look for each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from ..common.files import first_problem, read_toml
from ..common.places import shipped
from ..errors import UsageError, suggestion
from ..systems.omnimem.reference import reference_program
from ..systems.processes import run_program
from ..systems.sandbox import call_timeout, download_environment

_EVERYTHING = "smoke,core,deep"


class Hunt(BaseModel):
    model_config = ConfigDict(extra="forbid")

    suites: str = _EVERYTHING
    only: str | None = None
    config: dict[str, str] = {}
    upgrade_from: str | None = None
    slower: bool = False


@dataclass(frozen=True)
class Mutation:
    name: str
    description: str
    source: str
    hunt: Hunt


def mutations(chosen: Sequence[str] = ()) -> list[Mutation]:
    """All of them, unless some are chosen."""
    listing = run_program([reference_program(), "faults", "--json"], download_environment(), Path.cwd(), call_timeout())
    faults = {fault["name"]: fault for fault in json.loads(listing.stdout)}
    path = shipped("omh_fixtures") / "mutations.toml"
    try:
        hunts = TypeAdapter(dict[str, Hunt]).validate_python(read_toml(path))
    except ValidationError as error:
        raise UsageError(f"{path}: {first_problem(error)}. The top of the file lists the keys.") from None
    for name in (*hunts, *chosen):
        if name not in faults:
            where = "" if name in chosen else f"{path}: "
            raise UsageError(
                f"{where}Unknown fault {name!r}.{suggestion(name, faults)} `omh-reference faults` lists them."
            )
    return [
        Mutation(name, fault["description"], fault["source"], hunts.get(name, Hunt()))
        for name, fault in faults.items()
        if name in chosen or not chosen
    ]
