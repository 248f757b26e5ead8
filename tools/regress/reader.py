"""Reads and checks an artifact or an observation."""

import json
import logging
import math
from pathlib import Path
from typing import Any

from omh_lib.common.files import read_bytes
from omh_lib.errors import UsageError

from .formats import version1, version2
from .formats.rules import Broken, blaming, checked, require
from .slips import foreign_ids, require_every_check

Artifact = version1.Artifact | version2.Artifact
Observed = version1.Observation | list[version2.Observation]

LARGEST_MIB = 32
DEEPEST = 100
_TOO_DEEP = f"is nested more than {DEEPEST} levels deep"
_SAFE_INTEGER = 2**53

log = logging.getLogger("omh")


def read_json(path: Path) -> Any:
    raw = read_bytes(path, LARGEST_MIB * 1024)
    try:
        with blaming(path):
            return parse(raw)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 or UTF-16 text (byte {error.start}). Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}: {error.msg}" if error.doc.strip() else "it is empty"
        raise UsageError(f"{path} is not valid JSON: {where}. Fix its syntax there.") from None


def parse(raw: bytes) -> Any:
    """The json module finds the encoding, and drops a byte-order mark."""
    require(len(raw) <= LARGEST_MIB * 2**20, f"is larger than {LARGEST_MIB} MiB")
    try:
        data = json.loads(raw, parse_int=_number, parse_float=_number, object_pairs_hook=_object)
    except RecursionError:
        raise Broken(_TOO_DEEP) from None
    _check_values(data, ())
    return data


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        for key, value in pairs:
            require(value is found[key] or value == found[key], "is twice in one object, and one would be lost", key)
    return found


def _number(text: str) -> float:
    """Reads a number as JavaScript does, so that 2.0 is a whole one."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) <= _SAFE_INTEGER else number


def _check_values(value: object, path: tuple[str | int, ...]) -> None:
    if isinstance(value, float):
        require(math.isfinite(value), "is not a finite number", *path)
    elif isinstance(value, dict | list):
        require(len(path) < DEEPEST, _TOO_DEEP, *path[:5])
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(inner, str):
                _check_values(inner, (*path, step))


def artifact_of(data: Any) -> Artifact:
    """Checks the data as an artifact. Raises Broken."""
    is_sequence = isinstance(data, dict) and str(data.get("format")).startswith("omh-sequence")
    require(not is_sequence, "is a sequence of operations. Run it with `omh replay`")
    rule = 'is not a regression: it needs an object with "format" (version 2) or "kind" (version 1)'
    require(isinstance(data, dict) and data.keys() & {"kind", "format"}, rule)
    version = data.get("version")
    require(type(version) is int and version in (1, 2), "must be the number 1 or 2", "version")
    artifact: Artifact = checked(version1.Artifact if version == 1 else version2.Artifact, data)
    return artifact


def read_artifact(path: Path) -> Artifact:
    with blaming(path):
        artifact = artifact_of(data := read_json(path))
        if artifact["version"] == 1:
            require_every_check(data)
            for name in foreign_ids(data):
                log.warning("%s: mustNotRetrieve names %r, which no memory of the fixture has.", path, name)
    return artifact


def read_observed(path: Path, artifact: Artifact) -> Observed:
    with blaming(path):
        if artifact["version"] == 1:
            single: version1.Observation = checked(version1.Observation, read_json(path))
            return single
        observations: list[version2.Observation] = checked(version2.Observations, read_json(path))
        variants = [each["id"] for each in artifact["matrix"]["variants"]]
        for index, each in enumerate(observations):
            if each["variantId"] not in variants:
                rule = f"{each['variantId']!r} is none of the artifact's variants ({', '.join(variants)})"
                raise Broken(rule, index, "variantId")
        return observations
