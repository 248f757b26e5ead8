"""The embedding model that systems share: all-MiniLM-L6-v2."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from ...common import files
from ...common.model_keys import check_key
from ...common.places import data_folder, pin
from ...errors import RunError
from .cache import cached
from .download import HostRefused, download

_COMMIT = re.compile("[0-9a-f]{40}")


class _ModelPin(BaseModel):
    repository: str
    revision: str
    files: dict[str, str]
    more_files: dict[str, str] = {}


def model_cache() -> Path:
    """One Hugging Face cache for all instances, since each has a home folder of its own."""
    for name, below in (("HF_HUB_CACHE", ""), ("HF_HOME", "hub")):
        if chosen := os.environ.get(name):
            return Path(os.path.expandvars(os.path.expanduser(chosen)), below).resolve()
    return data_folder() / "hf"


def model_identity() -> str:
    """The checksums of the model's files."""
    return " ".join(pin("model", _ModelPin).files.values())


def fetch_model(*, whole: bool = False) -> Path:
    """Downloads the model once, and returns the folder that holds `onnx/model.onnx` and `tokenizer.json`.

    The `whole` model also has its configuration and vocabulary, which some libraries insist on.
    """
    model = pin("model", _ModelPin)
    model.files |= model.more_files if whole else {}
    home = model_cache() / f"models--{model.repository.replace('/', '--')}"
    folder = home / "snapshots" / model.revision
    lock = home.parent / ".locks" / home.name / "omh"
    return cached(lock, lambda: _found(model, folder), lambda: _fill(model, folder))


def _found(model: _ModelPin, folder: Path) -> Path | None:
    if not _missing(model, folder):
        return folder
    if twin := next((each for each in sorted(folder.parent.glob("*")) if _holds(model, each)), None):
        return _linked(model, twin, folder)
    if os.environ.get("HF_HUB_OFFLINE", "").strip().lower() in ("1", "true", "yes", "on"):
        absent = folder / _missing(model, folder)[0]
        raise RunError(f"{absent} is missing and HF_HUB_OFFLINE is set. Unset it for one run.")
    return None


def _fill(model: _ModelPin, folder: Path) -> Path:
    for name in _missing(model, folder):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _download(model, name, folder / name)
    # Without this, the hub's library can't find the files offline by the model's name alone.
    if _COMMIT.fullmatch(model.revision) and not (main := folder.parents[1] / "refs" / "main").exists():
        main.parent.mkdir(exist_ok=True)
        files.replace(main, model.revision)
    return folder


def _missing(model: _ModelPin, folder: Path) -> list[str]:
    return [name for name in model.files if not (folder / name).is_file()]


def _holds(model: _ModelPin, folder: Path) -> bool:
    return not _missing(model, folder) and all(files.sha256(folder / name) == sha for name, sha in model.files.items())


def _linked(model: _ModelPin, twin: Path, folder: Path) -> Path:
    """Links to another revision's identical files, if the cache allows it, to spare the next run their checksums."""
    with suppress(OSError):
        for name in _missing(model, folder):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).hardlink_to((twin / name).resolve())
        return folder
    return twin


def _download(model: _ModelPin, name: str, target: Path) -> None:
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    check_key("HF_TOKEN", token := os.environ.get("HF_TOKEN", "").strip())
    base = f"{endpoint}/{model.repository}/resolve"
    try:
        download(f"{base}/{model.revision}/{name}", target, model.files[name], token=token)
    except HostRefused:
        if not _COMMIT.fullmatch(model.revision):
            raise
        download(f"{base}/main/{name}", target, model.files[name], token=token)  # some mirrors have nothing else
