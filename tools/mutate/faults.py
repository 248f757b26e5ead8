"""The faults of the reference server and of the plain store, and where to look for each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from omh_lib.common.files import first_problem, read_toml
from omh_lib.common.places import shipped
from omh_lib.errors import UsageError, suggestion
from omh_lib.instances.sandbox import Sandbox
from omh_systems.omnimem.reference import reference_program
from omh_systems.plain_store.faults import FAULTS

_EVERYTHING = "smoke,core,deep"


class Selection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    system: str = "reference"
    suites: str = _EVERYTHING
    only: str | None = None
    config: dict[str, str] = {}
    model: Literal["scripted"] | None = None
    upgrade_from: str | None = None
    slower: bool = False


@dataclass(frozen=True)
class Mutation:
    name: str
    description: str
    source: str
    selection: Selection


def mutations(chosen: Sequence[str] = ()) -> list[Mutation]:
    """All of them, unless some are chosen."""
    with Sandbox() as sandbox:
        listing = sandbox.run([reference_program(), "faults", "--json"])
    faults = {fault["name"]: fault for fault in json.loads(listing.stdout)}
    faults |= {name: {"description": each.__doc__, "source": each.source} for name, each in FAULTS.items()}
    path = shipped("omh_fixtures") / "mutations.toml"
    try:
        selections = TypeAdapter(dict[str, Selection]).validate_python(read_toml(path))
    except ValidationError as error:
        raise UsageError(f"{path}: {first_problem(error)}. The top of the file lists the keys.") from None
    for name in (*selections, *chosen):
        if name not in faults:
            where = "" if name in chosen else f"{path}: "
            raise UsageError(
                f"{where}Unknown fault {name!r}.{suggestion(name, faults)} docs/results/faults.md lists them."
            )
    return [
        Mutation(name, fault["description"], fault["source"], selections.get(name, _usual(name)))
        for name, fault in faults.items()
        if name in chosen or not chosen
    ]


def _usual(name: str) -> Selection:
    """The plain store's faults meet all the default sequences, so that none has a case of its own."""
    return Selection(system="plain-store", suites="explore") if name in FAULTS else Selection()
