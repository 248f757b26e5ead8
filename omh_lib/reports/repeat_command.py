"""The command that runs one case of a run again."""

import shlex
from urllib.parse import unquote

from ..artifacts.models import PLAIN_AGENT, Manifest, Summary
from ..common.text import listed
from ..run import settings

# For an option: its flag, the key that the flag sets, and the other keys that it implies.
_MODEL_FLAGS = {"agent": ("--agent", "model_id", PLAIN_AGENT), "evaluator": ("--judge", "judge_model_id", {})}


def repeat_command(manifest: Manifest, suite: str, case_id: str, summary: Summary | None = None) -> str:
    """In a run of several suites, only the summary says which of the options were for this one."""
    target = _target(manifest)
    config = settings.recorded_in(manifest)
    withheld = settings.withheld(config)
    given = [word for name, value in config.items() if name not in withheld for word in ("--config", f"{name}={value}")]
    given += ["--enrichment"] if manifest.enrichment else []
    rest: list[str] = []
    if path := _regression_file(manifest, case_id):
        words = ["omh", "regress", path, *(target or ["--system", "reference"]), *given]
    else:
        flags, rest = _suite_options(manifest, summary)
        words = ["omh", "run", *target, *given, "--suites", suite, *flags, "--only", case_id]
    command = " ".join([shlex.join(words), *map(asked_again, withheld)])
    return f"{command}  # no flag gives the rest of its options: {' '.join(listed(rest).split())}" if rest else command


def asked_again(name: str) -> str:
    """The flag for a setting whose value isn't stored. The shell takes it from a variable, and stops without one."""
    if not (name.isascii() and name.isidentifier()):  # a manifest may have been edited
        return shlex.join(["--config", f"{name}=VALUE"])
    return f'--config "{name}=${{{name}:?}}"'


def _regression_file(manifest: Manifest, case_id: str) -> str | None:
    """`omh regress` gives its suite the files by their ids, with which its case ids begin."""
    given = manifest.invocation.options.get("regressions") if manifest.invocation else None
    entry = given.get(unquote(case_id.partition(":")[0])) if isinstance(given, dict) else None
    return str(entry["path"]) if isinstance(entry, dict) and "path" in entry else None


def _suite_options(manifest: Manifest, summary: Summary | None) -> tuple[list[str], list[str]]:
    """The flags for what this suite was given, and the names of the options that only a campaign can give."""
    if (asked := manifest.invocation) is None:
        return [], []
    given = asked.options | ({"upgrade_from": asked.upgrade_from} if asked.upgrade_from else {})
    own = summary.options if summary and summary.options is not None else given if len(manifest.suites) == 1 else []
    flags: list[str] = []
    rest: list[str] = []
    for name, value in given.items():
        if name not in own:
            continue
        if name in ("limit", "upgrade_from") and value is not None:
            flags += [f"--{name.replace('_', '-')}", str(value)]
        elif name in _MODEL_FLAGS and isinstance(value, dict):
            flag, key, implied = _MODEL_FLAGS[name]
            flags += [flag, str(value[key])] if value.get(key) else []
            rest += [name] if {each: value[each] for each in value.keys() - {key, "type"}} != implied else []
        else:
            rest.append(name)
    return flags, rest


def _target(manifest: Manifest) -> list[str]:
    asked = manifest.invocation
    if asked is None:
        return ["--omnimem", manifest.subject.version or "VERSION"]
    words = ["--binary", asked.binary] if asked.binary else []
    if asked.system in ("reference", "omnimem") and asked.version:
        words += [f"--{asked.system}", asked.version]
    elif asked.system != "reference" and not (asked.system == "omnimem" and asked.binary):
        words += ["--system", asked.system + (f"=={asked.version}" if asked.version else "")]
    return words + [word for fault in asked.faults for word in ("--fault", fault)]
