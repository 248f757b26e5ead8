"""Known gaps: failures that a system, or the team that tests it, has accepted."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Self

from packaging.specifiers import SpecifierSet
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from ..artifacts.models import Defect, Invocation
from ..common import versions
from ..common.files import first_problem
from ..errors import UsageError

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _checked_range(text: str) -> str:
    for each in SpecifierSet(text):
        each.contains("0")  # only now are its numbers read
    return text


class Gap(BaseModel):
    """A failure that is known, and so breaks no gate."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    suite: Annotated[_Text, StringConstraints(to_lower=True)]
    check: _Text | None = None
    """As in a record's `checks`."""
    cases: _Text | Annotated[tuple[_Text, ...], Field(min_length=1)] = "*"
    """A glob over case ids, or a list of them."""
    defect: _Text | None = None
    """In place of `check`, for generated cases: the `kind` of a record's `defect`."""
    needs: tuple[_Text, ...] = ()
    """What it takes to show that defect."""
    seen_in: _Text | None = None
    """A case that showed that defect. Once it passes, the entry is pointed out."""
    intermittent: bool = False
    """It fails only sometimes, so a pass doesn't mean that it is fixed."""
    versions: Annotated[_Text, AfterValidator(_checked_range)] | None = None
    """Such as ">=7.0.3, <7.0.12". Every version, if absent."""
    reason: _Text
    source: _Text | None = None

    @model_validator(mode="after")
    def _names_a_failure(self) -> Self:
        if not (self.check or self.defect):
            raise ValueError("it names no check")
        if (self.needs or self.seen_in) and not self.defect:
            raise ValueError("needs and seen_in go with defect")
        return self

    @property
    def patterns(self) -> tuple[str, ...]:
        return (self.cases,) if isinstance(self.cases, str) else self.cases

    @property
    def name(self) -> str:
        return f"{self.defect} with {', '.join(self.needs) or 'plain writes'}" if self.defect else str(self.check)

    @property
    def explanation(self) -> str:
        return self.reason + (f" Source: {self.source}." if self.source else "")

    def applies_to(self, version: str | None) -> bool:
        if self.versions is None:
            return True
        parsed = versions.order(version or "")
        return parsed is not None and SpecifierSet(self.versions).contains(parsed.base_version)

    def excuses(self, case_id: str, check: str, defect: Defect | None = None) -> bool:
        if self.check not in (None, check) or (self.defect and not self._is(defect)):
            return False
        return any(fnmatchcase(case_id, pattern) for pattern in self.patterns)

    def _is(self, defect: Defect | None) -> bool:
        if defect is None or defect.kind != self.defect:
            return False
        return set(self.needs) == set(defect.needs) if defect.exact else set(self.needs) <= set(defect.needs)


def own_gaps(asked: Invocation | None, version: str | None) -> list[Gap]:
    """The entries of --known-gaps that apply to this version, as the run holds them."""
    try:
        return for_version(map(Gap.model_validate, asked.gap_entries if asked else ()), version)
    except ValidationError as error:
        raise UsageError(f"The manifest's gap_entries: {first_problem(error)}. Restore it, or run again.") from None


def for_version(gaps: Iterable[Gap], version: str | None) -> list[Gap]:
    return [gap for gap in gaps if gap.applies_to(version)]
