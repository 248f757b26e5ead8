"""Generates schemas/ from the models: `python -m omh_lib.artifacts.schemas`."""

import json

from ..common.places import shipped
from .campaigns import Snapshot
from .comparison import Comparison
from .models import CaseCalls, Gates, Manifest, Model, Record, Summary

_MODELS: dict[str, type[Model]] = {
    "manifest": Manifest,
    "record": Record,
    "calls": CaseCalls,
    "summary": Summary,
    "gates": Gates,
    "comparison": Comparison,
    "campaign": Snapshot,
}


def generate() -> dict[str, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | model.model_json_schema(), indent=2) + "\n"
        for name, model in _MODELS.items()
    }


if __name__ == "__main__":
    for file_name, text in generate().items():
        (shipped("omh_schemas") / file_name).write_text(text)
