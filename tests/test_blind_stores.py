"""Each fault of the blind store is real: a short scenario holds on the correct store and not with the fault."""

import sys
import threading
import time
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

import pytest

from omh_lib.api import Item, Request, Sandbox, UsageError, check_system

PLUGIN = Path(__file__).parent / "stand_ins" / "blind"
SYSTEMS = {point.name: point for found in distributions(path=[str(PLUGIN)]) for point in found.entry_points}
SCENARIOS = {}


@pytest.fixture(autouse=True)
def plugin(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(PLUGIN), *sys.path])


def scenario(holds):
    SCENARIOS[holds.__name__.replace("_", "-")] = holds
    return holds


def texts(memory, query, scope="s", k=10):
    return [hit.text for hit in memory.recall(query, scope, k)]


@scenario
def cache_ignores_k(memory, restart):
    memory.remember("green tea", "s")
    memory.remember("black tea", "s")
    memory.recall("tea", "s", 1)
    return len(texts(memory, "tea")) == 2


@scenario
def late_cache_fill(memory, restart):
    for _ in range(50):
        key = memory.remember("green tea", "s").key
        search = threading.Thread(target=texts, args=(memory, "tea"))
        search.start()
        time.sleep(0.0005)
        memory.forget(key, "s")
        search.join()
        if texts(memory, "tea"):
            return False
    return True


@scenario
def scope_delete_keeps_row_cache(memory, restart):
    key = memory.remember("green tea", "s").key
    memory.get([key])
    memory.forget_scope("s")
    return not memory.get([key])


@scenario
def counter_from_count(memory, restart):
    first, second = (memory.remember(text, "s").key for text in ("green tea", "black tea"))
    memory.forget(first, "s")
    memory = restart()
    memory.remember("coffee", "s")
    return memory.get([second])[second].text == "black tea"


@scenario
def uncommitted_delete(memory, restart):
    memory.forget(memory.remember("green tea", "s").key, "s")
    return not texts(restart(), "tea")


@scenario
def warm_up_one_batch(memory, restart):
    for n in range(1001):
        memory.remember(f"note n{n}", "s")
    return texts(restart(), "n1000") == ["note n1000"]


@scenario
def reindex_drops_other_scopes(memory, restart):
    memory.remember("green tea", "s")
    memory.maintain("other")
    return texts(memory, "tea") == ["green tea"]


@scenario
def sweep_in_milliseconds(memory, restart):
    key = memory.remember_for("green tea", "s", 3600).key
    memory.maintain("s")
    return key in memory.get([key])


@scenario
def restore_skips_index(memory, restart):
    key = memory.remember("green tea", "s").key
    backup = memory.backup()
    memory.forget(key, "s")
    memory.restore(backup, newer=True)
    return key in memory.get([key]) and texts(memory, "tea") == ["green tea"]


@scenario
def shared_metadata(memory, restart):
    memory.remember_with("green tea", "other", {"owner": "Ada"})
    key = memory.remember_with("coffee", "s", {"roast": "dark"}).key
    return memory.metadata(key, "s") == {"roast": "dark"}


@scenario
def length_in_characters(memory, restart):
    key = memory.remember("The café is in room 12", "s").key
    return memory.get([key])[key].text == "The café is in room 12"


@scenario
def stale_tail_chunks(memory, restart):
    old = "and so on " * 30 + "until green tea"
    memory.update(memory.remember(old, "s").key, "coffee", "s")
    return old not in texts(memory, "tea")


@scenario
def unstable_ties(memory, restart):
    keys = [memory.remember(f"tea n{n}", "s").key for n in range(9)]
    return sorted(hit.key for offset in (0, 3, 6) for hit in memory.page("tea", "s", 3, offset)) == sorted(keys)


@scenario
def joined_key_collision(memory, restart):
    key = memory.put("green tea", "user", "ada:drink").key
    memory.put("coffee", "user:ada", "drink")
    return memory.get([key])[key].text == "green tea"


@scenario
def load_drops_last_batch(memory, restart):
    keys = [outcome.key for outcome in memory.load([Item(f"note n{n}", "s") for n in range(70)])]
    return len(memory.get(keys)) == 70


@pytest.mark.parametrize("faulty", [False, True], ids=["correct", "faulty"])
@pytest.mark.parametrize("fault", SCENARIOS)
def test_a_scenario_fails_only_with_its_fault(fault, faulty):
    system = SYSTEMS["blind"].load()(Request(faults=(fault,) if faulty else ()))
    with Sandbox() as sandbox:

        def restart():
            sandbox.stop()
            return system.start(sandbox)

        assert SCENARIOS[fault](system.start(sandbox), restart) is not faulty


def test_every_fault_has_a_scenario_and_a_description():
    faults = import_module("blind").FAULTS
    assert set(faults) == set(SCENARIOS)
    assert all(store.__doc__ for store in faults.values())


def test_an_unknown_fault_is_refused():
    with pytest.raises(UsageError):
        SYSTEMS["blind"].load()(Request(faults=("none",)))


@pytest.mark.parametrize("name", ["blind", "blind-a", "blind-b", "blind-c", "blind-d"])
def test_a_correct_store_conforms(name):
    check_system(SYSTEMS[name].load())
