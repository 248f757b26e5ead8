"""What a pushed tag, or a workflow started by hand, asks for. Both are typed by people, so both are checked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from omh_lib.artifacts.locations import check_name
from omh_lib.common import versions
from omh_lib.errors import UsageError

_TAG = re.compile(r"test-([^+]+)((?:\+[A-Za-z0-9][A-Za-z0-9_.-]*)*)")
_SUITES = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")
_RUN = re.compile(r"\w[\w.+-]{0,99}(/latest|/\d{4}-\d\d-\d\d/\d{6})?")


@dataclass(frozen=True)
class Job:
    name: str
    version: str
    suites: str
    enrich: bool

    @property
    def options(self) -> list[str]:
        """The options for `omh run`."""
        options = ["--omnimem", self.version, "--name", self.name, "--suites", self.suites, "--strict"]
        return [*options, "--enrichment"] if self.enrich else options


def read_job(env: Mapping[str, str]) -> Job:
    # By the event and not by the ref, since a run by hand may be started on a tag that ends in +enrich.
    by_hand = env.get("GITHUB_EVENT_NAME") == "workflow_dispatch"
    version, words = _from_inputs(env) if by_hand else _from_tag(env.get("GITHUB_REF_NAME", ""))
    name = "-".join(["test", version, *words])
    try:
        check_name(name)
    except UsageError:
        raise UsageError(f"The instance name {name!r} is over 100 characters. Use fewer or shorter words.") from None
    return Job(name, version, _suites(env.get("HARNESS_SUITES", "")), "enrich" in words)


def _from_tag(tag: str) -> tuple[str, list[str]]:
    match = _TAG.fullmatch(tag)
    if not match or versions.order(match[1].removeprefix("v")) is None:
        raise UsageError(
            f"The tag {tag!r} is not test-VERSION with any +word suffixes. "
            "Push one such as test-7.0.8 or test-7.0.8+enrich+rerun."
        )
    return versions.typed(match[1]), match[2].split("+")[1:]


def _from_inputs(env: Mapping[str, str]) -> tuple[str, list[str]]:
    version, enrich = versions.typed(env.get("HARNESS_VERSION", "")), env.get("HARNESS_ENRICH", "")
    if "+" in version:
        raise UsageError(f"The version {version!r} has a suffix, which is for tags. Give it bare, such as 7.0.8.")
    if enrich not in ("true", "false", ""):
        raise UsageError(f"The input enrichment is {enrich!r}. Give true or false.")
    return version, ["enrich"] if enrich == "true" else []


def _suites(listing: str) -> str:
    """Checks the form of a list of suites. `omh run` checks the names."""
    names = listing.replace(",", " ").split() or ["core"]
    if not all(map(_SUITES.fullmatch, names)):
        raise UsageError(f"The suites {listing!r} are not a list of names. Write it like core or s6,s7.")
    return ",".join(names)


def read_comparison(env: Mapping[str, str]) -> tuple[str, str]:
    """The baseline and the candidate. Neither can name a place outside the results branch."""
    baseline = env.get("HARNESS_BASELINE", "").strip().rstrip("/") or "auto"
    candidate = env.get("HARNESS_CANDIDATE", "").strip().rstrip("/")
    for role, value in (("baseline", baseline), ("candidate", candidate)):
        if not _RUN.fullmatch(value) or (role, value) == ("candidate", "auto"):
            raise UsageError(
                f"The {role} {value!r} is not name or name/date/time. "
                "Write it like test-7.0.9 or test-7.0.9/2026-10-05/141500."
            )
    return baseline, candidate
