"""Known gaps: single checks that are known to fail on some versions of a system."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from packaging.specifiers import SpecifierSet
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from ..common import versions
from ..common.files import first_problem, read_toml
from ..errors import UsageError, unknown
from . import registry

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _checked_range(text: str) -> str:
    for each in SpecifierSet(text):
        each.contains("0")  # only now are its numbers read
    return text


class Gap(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    suite: Annotated[_Text, StringConstraints(to_lower=True)]
    check: _Text
    cases: _Text = "*"
    versions: Annotated[_Text, AfterValidator(_checked_range)]
    reason: _Text
    source: _Text

    def excuses(self, case_id: str, check: str) -> bool:
        return check == self.check and fnmatchcase(case_id, self.cases)


class _GapFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    gap: list[Gap] = []


def read_gaps(path: Path) -> list[Gap]:
    try:
        gaps = _GapFile.model_validate(read_toml(path)).gap
    except ValidationError as error:
        raise UsageError(
            f"{path}: {first_problem(error)}. Each [[gap]] needs suite, check, versions "
            '(such as ">=7.0.3, <7.0.12"), reason and source.'
        ) from None
    words = {word: suites[0] for word, suites in registry.groups().items() if len(suites) == 1}
    known = {*registry.suite_names(), *words}
    for gap in gaps:
        if gap.suite not in known:
            raise UsageError(f"{path}: {unknown('suite', gap.suite, known)}")
    return [gap.model_copy(update={"suite": words.get(gap.suite, gap.suite)}) for gap in gaps]


def known_gaps(system: str, version: str) -> list[Gap]:
    """The gaps that a system declares for this version."""
    path = registry.load_system(system).known_gaps if system in registry.system_names() else None
    gaps, parsed = read_gaps(Path(path)) if isinstance(path, str | Path) else [], versions.order(version)
    return [gap for gap in gaps if parsed and SpecifierSet(gap.versions).contains(parsed.base_version)]
