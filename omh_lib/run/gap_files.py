"""Reading known gaps, from a file or from a system's own declaration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from ..common.files import first_problem, read_toml
from ..errors import UsageError, unknown
from . import registry
from .gaps import Gap, for_version


class _GapFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    gap: list[Gap] = []


def checked_gaps(tables: Mapping[str, Any], origin: object) -> list[Gap]:
    try:
        gaps = _GapFile.model_validate(tables).gap
    except ValidationError as error:
        raise UsageError(
            f"{origin}: {first_problem(error)}. Each [[gap]], counted from 0, needs suite, check and reason, "
            'and may have cases, versions (such as ">=7.0.3, <7.0.12") and source.'
        ) from None
    words = {word: suites[0] for word, suites in registry.groups().items() if len(suites) == 1}
    known = {*registry.suite_names(), *words}
    for gap in gaps:
        if gap.suite not in known:
            raise UsageError(f"{origin}: {unknown('suite', gap.suite, known)}")
    return [gap.model_copy(update={"suite": words.get(gap.suite, gap.suite)}) for gap in gaps]


def read_gaps(path: Path) -> list[Gap]:
    return checked_gaps(read_toml(path), path)


def known_gaps(system: str, version: str, mapping: str | None = None) -> list[Gap]:
    """The gaps that a system declares for this version. A stand-in with none of its own has its original's."""
    kind = registry.load_system(system, mapping)
    declared = kind.known_gaps
    if declared is None and mapping is None and kind.stands_for in registry.system_names():
        declared = registry.load_system(str(kind.stands_for)).known_gaps
    if isinstance(declared, str | Path):
        gaps = read_gaps(Path(declared))
    else:
        gaps = checked_gaps({"gap": list(declared or ())}, f"The known gaps of {system}")
    return for_version(gaps, version)
