"""Writes schemas/ from the models: `python -m omh_tools.schemas`."""

import json
from typing import Any

from omh_lib.artifacts.comparison import Comparison
from omh_lib.artifacts.models import CaseCalls, Gates, Model, Record, Summary
from omh_lib.artifacts.original import Manifest
from omh_lib.common.places import shipped
from omh_suites.explore.steps import SequenceFile
from omh_systems.mapped.format import MappingFile

from .campaign.folder import Snapshot
from .regress.formats import version1, version2
from .regress.formats.rules import adapter
from .regress.project import Config

_MODELS: dict[str, type[Model]] = {
    "manifest": Manifest,
    "record": Record,
    "calls": CaseCalls,
    "summary": Summary,
    "gates": Gates,
    "comparison": Comparison,
    "campaign": Snapshot,
}
_REGRESSION_SHAPES = {
    "artifact-v1": version1.Artifact,
    "artifact-v2": version2.Artifact,
    "observation-v1": version1.Observation,
    "observation-v2": version2.Observations,
    "config": Config,
}
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_INCOMPLETE = {"$comment": "Rules that span several fields are not here. `omh regress` checks those too."}
_MAPPING = {"$comment": "Rules that span several keys are not here. `omh systems --system FILE` checks those too."}


def generate() -> dict[str, str]:
    """The text of each file, by its path below schemas/."""
    schemas: dict[str, dict[str, Any]] = {name: model.model_json_schema() for name, model in _MODELS.items()}
    schemas["sequence"] = SequenceFile.model_json_schema()
    schemas["mapping"] = _MAPPING | MappingFile.model_json_schema()
    for name, shape in _REGRESSION_SHAPES.items():
        schemas[f"regressions/{name}"] = _INCOMPLETE | adapter(shape).json_schema()
    return {f"{name}.schema.json": json.dumps(_DIALECT | each, indent=2) + "\n" for name, each in schemas.items()}


if __name__ == "__main__":
    for path, text in generate().items():
        (shipped("omh_schemas") / path).write_text(text)
