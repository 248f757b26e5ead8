"""The embedding model that the reference server and the library-based systems share."""

import os
from pathlib import Path

from pydantic import BaseModel

from ...common.places import data_folder, pin
from ...errors import RunError
from .download import cache_entry, download


class _ModelPin(BaseModel):
    repository: str
    revision: str
    files: dict[str, str]


def model_cache() -> Path:
    """One Hugging Face cache for all instances, since each has a home folder of its own."""
    if chosen := os.environ.get("HF_HUB_CACHE"):
        return Path(chosen).resolve()
    if home := os.environ.get("HF_HOME"):
        return Path(home).resolve() / "hub"
    return data_folder() / "hf"


def fetch_model() -> Path:
    """The folder that holds `onnx/model.onnx` and `tokenizer.json`."""
    model = pin("model", _ModelPin)
    folder = model_cache() / f"models--{model.repository.replace('/', '--')}" / "snapshots" / model.revision
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    for name, sha256 in model.files.items():
        if (folder / name).is_file():
            continue
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes"):
            raise RunError(f"{folder / name} is missing and HF_HUB_OFFLINE is set. Unset it for one run.")
        with cache_entry(folder / name):
            if not (folder / name).is_file():
                download(f"{endpoint}/{model.repository}/resolve/{model.revision}/{name}", folder / name, sha256)
    return folder
