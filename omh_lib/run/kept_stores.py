"""Keeps a store with the baseline in it for the next run on the same build."""

import hashlib
import inspect
import json
import re
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..artifacts.models import Manifest
from ..common import files
from ..common.places import data_folder
from ..instances.install.cache import RECEIPT, USED, mark_used
from ..instances.install.model import model_identity
from ..instances.system import System
from . import settings

# A store's dates are fixed when it is loaded. No memory of the baseline becomes a day older within this time.
LONGEST_SECONDS = 3600


def place_for(system: System, manifest: Manifest) -> Path | None:
    """None unless the manifest names by content everything that the store rests on, and none of it is secret."""
    subject, asked = manifest.subject, manifest.invocation
    hidden = subject.self_contained is False or settings.withheld(settings.recorded_in(manifest))
    if not (system.repeatable and subject.sha256 and asked) or manifest.enrichment or hidden:
        return None
    facts = [
        subject.model_dump(),
        manifest.config,
        asked.faults,
        manifest.baseline_sha256,
        manifest.harness.code_sha256,
    ]
    # A plugin's driver and adapter are no part of omh's code.
    driver = [files.sha256(each) for each in sorted(Path(inspect.getfile(type(system))).parent.glob("*.py"))]
    digest = hashlib.sha256(json.dumps([*facts, driver, model_identity()], sort_keys=True).encode()).hexdigest()
    return data_folder() / "stores" / f"{subject.name}-{digest[:16]}"


def fetch(place: Path, target: Path) -> dict[str, Any] | None:
    """Copies the store to `target`, and returns what was kept with it. None if it is missing, damaged or too old."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        receipt = json.loads((place / RECEIPT).read_bytes())
        if 0 <= time.time() - receipt["began"] < LONGEST_SECONDS:
            shutil.copytree(place / "data", target, symlinks=True)
            if _checksum(target, receipt["facts"]) == receipt["sha256"]:
                mark_used(place)
                return dict(receipt["facts"])
    shutil.rmtree(target, ignore_errors=True)
    return None


def keep(place: Path, store: Path, facts: dict[str, Any], began: float) -> None:
    """Also removes the stores that are too old. A cache that can't be written only costs time."""
    draft = place.with_name(f"draft-{uuid.uuid4().hex}")
    with suppress(OSError):
        for old in place.parent.glob("*"):
            ours = (old / RECEIPT).is_file() or re.fullmatch("draft-[0-9a-f]{32}", old.name)
            if ours and not old.is_symlink() and time.time() - old.stat().st_mtime > LONGEST_SECONDS:
                shutil.rmtree(old)
                old.with_name(old.name + USED).unlink(missing_ok=True)
        shutil.copytree(store, draft / "data", symlinks=True)
        receipt = {"began": began, "facts": facts, "sha256": _checksum(draft / "data", facts)}
        (draft / RECEIPT).write_text(json.dumps(receipt))
        shutil.rmtree(place, ignore_errors=True)
        mark_used(draft.rename(place))
    shutil.rmtree(draft, ignore_errors=True)


def _checksum(store: Path, facts: object) -> str:
    return hashlib.sha256(json.dumps([files.folder_digest(store), facts]).encode()).hexdigest()
