"""Finds and reads sequence files."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from omh_lib.common.files import read_text
from omh_lib.common.secrets import redact_json
from omh_lib.common.text import typed_path
from omh_lib.errors import UsageError
from omh_suites.explore.checker import texts_in
from omh_suites.explore.steps import Call, SequenceFile, Update, flat, name_of

from ..paths import files_below
from .calls import problem_with

_REMEDY = "docs/reference/explore.md describes the format."


def read_all(paths: Sequence[str]) -> dict[str, SequenceFile]:
    """By their path. A folder stands for the .json files in it and below it."""
    found: dict[str, Path] = {}
    for path in map(typed_path, paths):
        found |= {os.path.realpath(each): each for each in (_in_folder(path) if os.path.isdir(path) else [path])}
    return {str(path): read(path) for path in found.values()}


def _in_folder(folder: Path) -> list[Path]:
    """With each folder that can't be read, which `read` then refuses."""
    files, errors = files_below(folder)
    below = [each for each in files if each.suffix.lower() == ".json"] + [Path(each.filename) for each in errors]
    # Editors and archivers leave hidden files.
    if not (shown := [each for each in below if not any(part[0] == "." for part in each.relative_to(folder).parts)]):
        raise UsageError(f"{folder} has no .json file. Name a sequence file, or a folder of them.")
    return sorted(shown)


def read(path: Path) -> SequenceFile:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        names = [name for name, _ in pairs]
        if len(data := dict(pairs)) < len(names):
            raise UsageError(
                f"{path} gives {next(n for n in data if names.count(n) > 1)!r} twice in one place. Keep one."
            )
        return data

    text = read_text(path)
    if redact_json(text) != text:
        raise UsageError(f"{path} holds a login or a key, which would end up in the run folder. Take that out.")
    try:
        data = json.loads(text, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}. Edit that place.") from None
    if not isinstance(data, dict) or data.get("format") != "omh-sequence-1":
        if isinstance(data, dict) and str(data.get("kind", "")).startswith("engram."):
            raise UsageError(f"{path} is an Engram regression file. Run it with `omh regress`.")
        raise UsageError(
            f'{path} is not a sequence that this omh reads: it needs "format": "omh-sequence-1". {_REMEDY}'
        )
    try:
        file = SequenceFile.model_validate(data)
    except ValidationError as error:
        raise UsageError(f"{path}: {_problem(error)}. {_REMEDY}") from None
    if slip := next(_slips(file), None):
        raise UsageError(f"{path}: {slip}. {_REMEDY}")
    return file


def _slips(file: SequenceFile) -> Iterator[str]:
    texts: dict[str | None, list[str]] = {}  # by name, all that a memory has held
    for number, outer in enumerate(file.steps, 1):
        for step in flat([outer]):
            for name in (name_of(step), *(step.uses if isinstance(step, Update) else ())):
                texts.setdefault(name, []).extend(
                    texts_in([step.model_dump(exclude={"expect"}), getattr(step, "texts", [])])
                )
            if isinstance(step, Call) and (problem := problem_with(step)):
                yield f"step {number}: {problem}"
            piece = step.expect and (step.expect.hides or step.expect.shows)
            if step.expect and piece and not any(piece in text for text in texts[step.expect.memory]):
                yield f"step {number} expects {piece!r}, which is no piece of {step.expect.memory}"


def _problem(error: ValidationError) -> str:
    # A misspelt field is also a missing one, and says more.
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = [str(part) for part in problem["loc"]]
    if place[:1] == ["steps"] and place[1:]:
        place = [f"step {int(place[1]) + 1}", *([".".join(place[3:])] if place[3:] else [])]
    message = "there is no such field" if problem["type"] == "extra_forbidden" else problem["msg"]
    return ": ".join([*place, message.removeprefix("Value error, ")])
