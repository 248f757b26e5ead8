"""How a run's manifest holds a regression file: whole, or by its checksum if it may hold a secret."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from omh_lib.common.secrets import REDACTED, redact, redact_data
from omh_lib.errors import UsageError
from omh_lib.run.suite import Options

from .reader import Artifact, read_artifact


class StoredFile(Options):
    path: str  # as it was typed
    artifact: dict[str, Any] | None = None
    absolute_path: str | None = None
    sha256: str | None = None


def checksum(artifact: object) -> str:
    """The checksum of the content, so that an editor's spacing and line endings don't count."""
    return hashlib.sha256(json.dumps(artifact, sort_keys=True).encode()).hexdigest()


def store(path: Path, artifact: Artifact) -> dict[str, object]:
    """The fields of a StoredFile. A redacted copy would be another test."""
    text = json.dumps(artifact)
    stored: dict[str, object] = {"path": str(path), "sha256": checksum(artifact)}
    return stored | ({"artifact": artifact} if redact(text) == text else {"absolute_path": str(path.absolute())})


def restore(file: StoredFile) -> object:
    """The content that the run began with."""
    # A copy with no checksum is from a release that redacted it.
    if file.artifact is not None and (file.sha256 or REDACTED not in json.dumps(file.artifact)):
        return file.artifact
    for place in filter(None, (file.absolute_path, file.path)):
        with suppress(UsageError):
            artifact = read_artifact(Path(place))
            if (checksum(artifact) == file.sha256) if file.sha256 else (redact_data(artifact) == file.artifact):
                return artifact
    raise UsageError(
        f"{file.absolute_path or file.path} is missing or has changed. The run has no full copy, as it holds a login "
        "or a key. Put the file back as it was, or start a new run."
    )
