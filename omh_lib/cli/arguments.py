"""From what was typed to what the library takes."""

import os
import re
from argparse import Namespace
from pathlib import Path

from ..common.files import typed_path
from ..errors import UsageError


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
