"""Generates schemas/regressions/ from the shapes: `python -m omh_lib.regressions.schemas`."""

import json

from ..common.places import shipped
from .formats import version1, version2
from .formats.rules import adapter
from .project import Config

_SHAPES = {
    "artifact-v1": version1.Artifact,
    "artifact-v2": version2.Artifact,
    "observation-v1": version1.Observation,
    "observation-v2": version2.Observations,
    "config": Config,
}
_HEAD = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$comment": "Rules that span several fields are not here. `omh regress` checks those too.",
}


def generate() -> dict[str, str]:
    return {
        f"{name}.schema.json": json.dumps(_HEAD | adapter(shape).json_schema(), indent=2) + "\n"
        for name, shape in _SHAPES.items()
    }


if __name__ == "__main__":
    for file_name, text in generate().items():
        (shipped("omh_schemas") / "regressions" / file_name).write_text(text)
