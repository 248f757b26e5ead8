"""The invented memories that most suites run among, and how an instance gets them."""

import json
import logging
import shutil
import threading
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from ..common import files
from ..common.excerpts import clip
from ..common.places import shipped
from ..common.text import code, duration
from ..errors import RunError
from ..instances.instance import Instance
from ..instances.memory import Capability, Item, Outcome
from ..instances.processes import supervisor
from ..instances.system import System
from . import kept_stores

log = logging.getLogger("omh")
_FIRST = 10
_SLOW_SECONDS = 45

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
    began: float | None = None  # when its load began, while it has yet to be kept


class BaselineLoader:
    """Embedding the baseline is the slowest step, so several suites start from copies of one loaded store.

    `builder` loads that store, if it isn't to be the system of the first instance that asks. `kept` is its place
    among the stores that are kept between runs.
    """

    def __init__(self, *, shared: bool, builder: System | None = None, kept: Path | None = None) -> None:
        self._builder = builder
        self._shared = shared or kept is not None
        self._kept = kept
        self._lock = threading.Lock()
        self._template: _Template | RunError | None = None

    def start(self, instance: Instance) -> Loaded:
        """Starts the instance with the baseline in it."""
        if not (self._shared and instance.can(Capability.PERSISTENT)):
            instance.start()
            return _load(instance)
        with self._lock:
            self._template = template = self._template or self._fetch() or _build_template(instance, self._builder)
        if isinstance(template, RunError):
            raise RunError(str(template))
        if template.copyable:
            try:
                instance.start_from(template.store, template.count)
                self._keep(template)
                return template.loaded
            except RunError:  # whether a store survives a restart is for the durability suite to say
                template.copyable = False
        instance.start_afresh()
        loaded = _load(instance)
        return replace(loaded, notes=(*loaded.notes, _LOADED_AFRESH))

    def _fetch(self) -> _Template | None:
        if self._kept is None:
            return None
        store = supervisor.scratch_folder() / "data"
        if (found := kept_stores.fetch(self._kept, store)) is None:
            store.parent.rmdir()
            return None
        return _in_scratch(_Template(store, found["count"], Loaded(found["facts"], tuple(found["notes"]), True)))

    def _keep(self, template: _Template) -> None:
        """Only a store whose copy has opened."""
        with self._lock:
            began, template.began, loaded = template.began, None, template.loaded
        if self._kept and began and loaded.enough:
            facts = {"count": template.count, "facts": loaded.facts, "notes": [*loaded.notes]}
            kept_stores.keep(self._kept, template.store, facts, began)


def _in_scratch(template: _Template) -> _Template:
    weakref.finalize(template, shutil.rmtree, template.store.parent, ignore_errors=True)
    return template


def _load_showing_progress(instance: Instance, items: Sequence[Item]) -> list[Outcome]:
    """The first few give the pace. A slow system gets the rest in tenths, with a line for each."""
    started, outcomes = time.monotonic(), [*instance.memory.load(items[:_FIRST])]
    slow = (time.monotonic() - started) * len(items) / _FIRST > _SLOW_SECONDS
    step = len(items) // 10 if slow else len(items)
    for done in range(_FIRST, len(items), step):
        if slow:
            left = (time.monotonic() - started) / done * (len(items) - done)
            log.info("Loading the baseline: %d of %d memories, and about %s to go.", done, len(items), duration(left))
        outcomes += instance.memory.load(items[done : done + step])
    return outcomes


def _load(instance: Instance) -> Loaded:
    data = baseline()
    refusals = [each.refusal for each in _load_showing_progress(instance, data.items) if each.refusal is not None]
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
            instance.sandbox.cache_embeddings()
            instance.start()
            began, loaded = time.time(), _load(instance)
            count = instance.memory.count()
            instance.sandbox.stop()
            store = instance.sandbox.data.rename(supervisor.scratch_folder() / "data")
            return _in_scratch(_Template(store, count, loaded, began=began))
    except RunError as error:
        return error
    finally:
        beside.trace.rewind(mark)
