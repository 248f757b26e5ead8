"""The router's two files: fetched at their pinned hashes, or the user's own."""

from functools import partial
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, Field, field_validator

from omh_lib.api import RunError, SetupRequired, UsageError, WrongChecksum, cached, download
from omh_lib.common import files
from omh_lib.common.places import PinnedVersion, data_folder

SCRIPT = "memory_router.py"
SCHEMA = "schema.sql"

# Where each of the two files is, by its name above.
Files = dict[str, Path]


class RouterPin(BaseModel):
    version: PinnedVersion
    url: str
    commit: str = Field(pattern=r"^[0-9a-f]{7,64}$")
    files: dict[str, str]  # checksums, by path in the repository

    @field_validator("files")
    @classmethod
    def _both_files(cls, paths: dict[str, str]) -> dict[str, str]:
        if sorted(PurePosixPath(path).name for path in paths) != [SCRIPT, SCHEMA]:
            raise ValueError(f"it has to name one {SCRIPT} and one {SCHEMA}")
        return paths

    @property
    def checksums(self) -> dict[str, str]:
        return {PurePosixPath(path).name: sha256 for path, sha256 in self.files.items()}


def checksums(found: Files) -> dict[str, str]:
    try:
        return {name: files.sha256(path) for name, path in found.items()}
    except OSError as error:
        raise UsageError(f"Can't read {error.filename}: {error.strerror}. Check its permissions.") from error


def beside(script: Path) -> Files:
    files.require_binary(script, SCRIPT)
    script = script.resolve()
    if not (schema := script.with_name(SCHEMA)).is_file():
        raise UsageError(
            f"it has no {SCHEMA} beside it. Put the router's two files in one folder.", "binary", str(script)
        )
    return {SCRIPT: script, SCHEMA: schema}


def fetch(pin: RouterPin) -> Files:
    """Downloads the pinned files. They are checked on every use, so a damaged one is fetched again."""
    folder = data_folder() / "systems" / f"attention-router-{pin.commit[:12]}"
    found = {}
    for path, sha256 in pin.files.items():
        target = folder / PurePosixPath(path).name
        found[target.name] = target
        url = f"{pin.url.rstrip('/')}/{pin.commit}/{path}"
        cached(target, partial(_intact, target, sha256), partial(_download, url, target, sha256))
    return found


def _intact(path: Path, sha256: str) -> bool:
    try:
        return files.sha256(path) == sha256
    except OSError:
        return False


def _download(url: str, target: Path, sha256: str) -> None:
    try:
        download(url, target, sha256)
    except WrongChecksum:  # a wrong file is an error, not something for the user to set up
        raise
    except RunError as error:
        raise SetupRequired(
            f"{error} Or use your own copy, with its {SCHEMA} beside it: "
            f"`omh run --system attention-router --suites routing --binary path/to/{SCRIPT}`."
        ) from error
