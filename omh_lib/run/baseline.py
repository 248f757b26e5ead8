"""The invented memories that most suites run among, and how an instance gets them."""

import json
import shutil
import threading
import weakref
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from ..common import files
from ..common.excerpts import clip
from ..common.places import shipped
from ..common.text import code
from ..errors import RunError
from ..instances.instance import Instance
from ..instances.memory import Capability, Item
from ..instances.processes import supervisor
from ..instances.system import System

# A duplicate filter may turn some records away.
_LEAST_SHARE = 0.5
_LOADED_AFRESH = "A copy of the stopped store didn't open with its memories, so the baseline was loaded afresh."


@dataclass(frozen=True)
class Baseline:
    """The invented memories that most suites run among."""

    projects: tuple[str, ...]
    items: tuple[Item, ...]
    sha256: str


@cache
def baseline() -> Baseline:
    """Reads the baseline that omh ships."""
    path = shipped("omh_fixtures") / "baseline" / "baseline.json"
    data = json.loads(path.read_bytes())
    return Baseline(tuple(data["projects"]), tuple(Item(**each) for each in data["records"]), files.sha256(path))


@dataclass(frozen=True)
class Loaded:
    facts: dict[str, Any]  # for the summary
    notes: tuple[str, ...]
    enough: bool  # for the cases to mean anything


@dataclass
class _Template:
    store: Path
    count: int
    loaded: Loaded
    copyable: bool = True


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

    def start(self, instance: Instance) -> Loaded:
        """Starts the instance with the baseline in it."""
        if not (self._shared and instance.can(Capability.PERSISTENT)):
            instance.start()
            return _load(instance)
        with self._lock:
            self._template = template = self._template or _build_template(instance, self._builder)
        if isinstance(template, RunError):
            raise RunError(str(template))
        if template.copyable:
            try:
                instance.start_from(template.store, template.count)
                return template.loaded
            except RunError:  # whether a store survives a restart is for the durability suite to say
                template.copyable = False
        instance.start_afresh()
        loaded = _load(instance)
        return replace(loaded, notes=(*loaded.notes, _LOADED_AFRESH))


def _load(instance: Instance) -> Loaded:
    data = baseline()
    refusals = [outcome.refusal for outcome in instance.memory.load(data.items) if outcome.refusal is not None]
    accepted = len(data.items) - len(refusals)
    counted = instance.profile.counts and not instance.profile.keeps_nothing
    held = min(accepted, instance.memory.count()) if counted else accepted
    facts = {
        "fixture_sha256": data.sha256,
        "projects": list(data.projects),
        "records": accepted,
        "refused": len(refusals),
    }
    notes = []
    if refusals:
        first = code(clip(refusals[0], 200))
        notes.append(f"The system refused {len(refusals)} of the baseline's records, the first with {first}.")
    if not (enough := held >= _LEAST_SHARE * len(data.items)):
        notes.append(
            f"The store holds {held} of the baseline's {len(data.items)} records, so no case ran: "
            f"with less than {_LEAST_SHARE:.0%} of them, a pass would show too little."
        )
    return Loaded(facts, tuple(notes), enough)


def _build_template(beside: Instance, builder: System | None) -> _Template | RunError:
    mark = beside.trace.mark()
    try:
        with beside.another(builder) as instance:
            instance.start()
            loaded = _load(instance)
            count = instance.memory.count()
            instance.sandbox.stop()
            template = _Template(instance.sandbox.data.rename(supervisor.scratch_folder() / "data"), count, loaded)
            weakref.finalize(template, shutil.rmtree, template.store.parent, ignore_errors=True)
            return template
    except RunError as error:
        return error
    finally:
        beside.trace.rewind(mark)
