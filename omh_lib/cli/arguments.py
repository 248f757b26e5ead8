"""From what was typed to what the library takes."""

import os
import re
from argparse import Namespace
from pathlib import Path

from ..common.files import typed_path
from ..errors import UsageError
from ..systems.system import SETTING_NAME


def results_folder(arguments: Namespace) -> Path:
    return typed_path(arguments.results or "results")


def number(text: str | None, flag: str, *, default: int, least: int) -> int:
    if text is None:
        return default
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or int(text) < least:
        raise UsageError(f"{flag} {text!r} is not a whole number from {least} up. Give one, such as {default}.")
    return int(text)


def jobs(arguments: Namespace) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return number(arguments.jobs, "--jobs", default=min(cores, 4), least=1)


def settings(pairs: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not SETTING_NAME.fullmatch(name):
            raise UsageError(f"--config {pair!r} is not KEY=VALUE. Write it like --config RECALL_WEAK_SCORE=0.35.")
        if found.setdefault(name, value) != value:
            raise UsageError(f"--config gives {name} twice, as {found[name]!r} and {value!r}. Keep one.")
    return found
