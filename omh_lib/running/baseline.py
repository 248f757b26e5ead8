"""The invented memories that most suites run among, and how an instance gets them."""

import json
import shutil
import threading
import weakref
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..common import files
from ..common.places import shipped
from ..errors import RunError
from ..systems.instance import Instance
from ..systems.memory import Capability, Item
from ..systems.processes import supervisor
from ..systems.system import Profile, System


@dataclass(frozen=True)
class Baseline:
    projects: tuple[str, ...]
    items: tuple[Item, ...]
    sha256: str


@cache
def baseline() -> Baseline:
    path = shipped("omh_fixtures") / "baseline" / "baseline.json"
    data = json.loads(path.read_bytes())
    return Baseline(tuple(data["projects"]), tuple(Item(**each) for each in data["records"]), files.sha256(path))


@dataclass(frozen=True)
class _Template:
    store: Path
    count: int
    facts: dict[str, Any]


class BaselineLoader:
    """Embedding the baseline is the slowest step, so several suites start from copies of one loaded store.

    The copy is made anew for each run: its dates are fixed when it is loaded, so a kept one would age.
    """

    def __init__(self, *, shared: bool, builder: System | None = None) -> None:
        """`builder` loads the store, if that isn't to be the system of the first instance that asks."""
        self._builder = builder
        self._shared = shared
        self._lock = threading.Lock()
        self._template: _Template | RunError | None = None

    def start(self, instance: Instance) -> dict[str, Any]:
        """Starts the instance with the baseline in it, and returns the facts for the summary."""
        if not (self._shared and instance.can(Capability.PERSISTENT)):
            return _load(instance)
        with self._lock:
            self._template = template = self._template or _build_template(
                self._builder or instance.system, instance.profile
            )
        if isinstance(template, RunError):
            raise RunError(str(template))
        instance.start_from(template.store, template.count)
        return template.facts


def _load(instance: Instance) -> dict[str, Any]:
    instance.start()
    data = baseline()
    refused = sum(not outcome.ok for outcome in instance.memory.load(data.items))
    loaded = len(data.items) - refused
    return {
        "fixture_sha256": data.sha256,
        "projects": list(data.projects),
        "records": loaded,
        "refused": refused,
    }


def _build_template(system: System, profile: Profile) -> _Template | RunError:
    try:
        with Instance(system, profile) as instance:
            facts = _load(instance)
            count = instance.memory.count()
            instance.sandbox.stop()
            template = _Template(instance.sandbox.data.rename(supervisor.scratch_folder() / "data"), count, facts)
            weakref.finalize(template, shutil.rmtree, template.store.parent, ignore_errors=True)
            return template
    except RunError as error:
        return error
