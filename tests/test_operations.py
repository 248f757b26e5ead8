"""Recorded operations, their place in a run folder, `supersede`, and the table of capabilities."""

import gc
import threading
import time
import weakref
from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from harness import omh_here

from omh_lib.api import Capability, Indeterminate, Instance, Item, Memory, Outcome, Request, RunError, check_system
from omh_lib.artifacts import writer
from omh_lib.artifacts.models import CaseCalls, Record
from omh_lib.artifacts.reader import calls_path, read_lines
from omh_lib.instances.trace import Operation, Trace
from omh_lib.run.evidence import calls_of
from omh_systems.yardsticks.in_memory import InMemory, WordStore


class Pinging(Memory):
    @abstractmethod
    def ping(self, error=None): ...


class Wired(WordStore, Pinging):
    """Makes one wire call for each write."""

    def __init__(self, sandbox):
        super().__init__()
        self.trace, self.meet = sandbox.trace, lambda: None
        self.nearby = lambda *arguments: self.recall(*arguments)

    def remember(self, text, scope):
        self.meet()
        self.trace.add(text, "stored", time.perf_counter())
        self.meet()
        return super().remember(text, scope)

    def ping(self, error=None):
        if error:
            raise error

    def link(self, scope, query):
        return [frozenset(self._notes)] if query else []

    def resolve(self, loser, winner):
        return Outcome()


def system_with(*capabilities, **methods):
    class System(InMemory):
        def profile(self):
            return replace(super().profile(), capabilities=frozenset(capabilities), searches=("recall", "nearby"))

        def start(self, sandbox):
            vars(memory := Wired(sandbox)).update(methods)
            return memory

    return System


def started(*capabilities):
    system = system_with(*capabilities)(Request())
    instance = Instance(system, system.profile())
    instance.start()
    return instance


def methods(instance):
    return [each.method for each in instance.trace.take().operations]


def test_each_call_of_the_interface_is_one_operation():
    with started() as instance:
        memory = instance.memory_as(Pinging)
        outcomes = memory.load([Item("one", "a"), Item("two", "a")])
        memory.search("nearby", "one", "a", 1)
        memory.recall(k=3, scope="a", query="two")
        memory.ping()
        instance.kill()
        instance.restart(kill=True)
        instance.memory.count()
        _, load, _, recall, *_ = instance.trace.operations
        assert methods(instance) == ["start", "load", "nearby", "recall", "ping", "kill", "restart", "count"]
    assert (load.result, [call.request for call in load.calls]) == (outcomes, ["one", "two"])
    assert recall.arguments == ("two", "a", 3)


def test_a_refusal_a_timeout_and_an_unreadable_reply_are_told_apart():
    with started() as instance:
        instance.memory.forget("absent", "a")
        for error in (Indeterminate("timed out"), RunError("not JSON")):
            with pytest.raises(RunError):
                instance.memory.ping(error)
        found = [(each.status, each.error) for each in instance.trace.operations]
    assert found == [("ok", None), ("refused", None), ("indeterminate", "timed out"), ("error", "not JSON")]


def test_overlapping_operations_keep_their_own_wire_calls():
    with started() as instance, ThreadPoolExecutor(4) as pool:
        instance.trace.take()
        instance.memory.meet = threading.Barrier(4).wait
        list(pool.map(instance.memory.remember, "wxyz", "aaaa"))
        line = calls_of("case", instance.trace)
    assert {each.thread for each in line.operations} == {0, 1, 2, 3}
    below = {each.arguments[0]: [line.calls[place].request for place in each.calls] for each in line.operations}
    assert below == {text: [text] for text in "wxyz"}


def test_a_closed_instance_frees_its_driver_without_a_collection():
    system = InMemory(Request())
    gc.disable()
    try:
        with Instance(system, system.profile()) as instance:
            instance.start()
        driver = weakref.ref(instance.memory)
        del instance
        assert driver() is None
    finally:
        gc.enable()


def test_stored_operations_are_redacted_and_bounded(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret-1")
    bulk = Operation("load", ([Item("x" * 5000, "a")] * 5000,), [float("nan"), b"file", {"sk-very-secret-1": 1}])
    line = calls_of("case", Trace(operations=[bulk] * 50))
    last, text = line.operations[-1], line.model_dump_json()
    assert len(text) < 2**21 and line.operations[0].number > 0
    assert (last.number, last.arguments[0][-1]) == (49, "... (5,000 in all)")
    assert last.result == ["nan", "<bytes>", {"[redacted]": 1}]


def test_operations_outlast_a_cut_line_a_torn_line_and_a_resume(tmp_path, monkeypatch):
    with started() as instance:
        for number in range(40):
            instance.memory.remember(f"note {number}", "a")
        line = calls_of("case", instance.trace)
    monkeypatch.setattr(writer, "LARGEST_LINE_BYTES", 4000)
    with writer.RunWriter(tmp_path) as folder:
        folder.add_case("s", Record(case_id="case", label="FAIL", elapsed_ms=1.0), line)
        with calls_path(tmp_path, "s").open("a") as file:
            file.write('{"case_id": "next", "operations": [{"num')
        folder.reopen("s")
    [kept] = read_lines(calls_path(tmp_path, "s"), CaseCalls)
    assert 0 < len(kept.operations) < 40
    assert [kept.calls[each.calls[0]].request for each in kept.operations] == [e.arguments[0] for e in kept.operations]


def test_a_run_stores_operations_only_for_cases_that_did_not_pass(tmp_path, capsys):
    stored = {}
    for system in ("in-memory", "no-memory"):
        omh_here(capsys, "run", "--system", system, "--suites", "smoke", "--name", system, "--results", str(tmp_path))
        lines = read_lines(calls_path(tmp_path / system / "latest", "smoke"), CaseCalls)
        stored[system] = [each.method for line in lines for each in line.operations]
    assert stored["in-memory"] == []
    assert {"remember", "recall"} <= set(stored["no-memory"])


RESOLVE, UPDATE, DELETE, LINK = Capability.RESOLVE, Capability.UPDATE, Capability.DELETE, Capability.LINK


@pytest.mark.parametrize(
    ("capabilities", "stored", "way", "calls"),
    [
        ((LINK, RESOLVE, UPDATE), True, RESOLVE, ["link", "link", "resolve"]),
        ((LINK, RESOLVE, UPDATE), False, UPDATE, ["update"]),
        ((UPDATE, DELETE), True, UPDATE, ["forget", "update"]),
        ((DELETE,), True, DELETE, ["forget"]),
        ((), True, None, []),
    ],
)
def test_supersede_takes_the_first_way_that_fits(capabilities, stored, way, calls):
    with started(*capabilities) as instance:
        old, new = instance.store("old", "a"), instance.store("new", "a") if stored else None
        instance.trace.take()
        done = instance.supersede(old, new, "new", "a", ways=(RESOLVE, UPDATE, DELETE), scans=(None, "new", "unused"))
        assert (done.way, methods(instance)) == (way, calls)


@pytest.mark.parametrize(
    ("capabilities", "problem"),
    [
        ([Capability.ENRICHMENT], "enrichment, but doesn't write `facts`"),
        ([Capability.ARCHIVE, Capability.DELETE_BY_QUERY], "delete-by-query, but doesn't write `archive_matching`"),
        ([Capability.SESSION_HOOK], "session-hook, but its Memory is not a SessionHook"),
    ],
)
def test_a_capability_needs_all_its_methods(capabilities, problem):
    with pytest.raises(AssertionError, match=problem):
        check_system(system_with(*capabilities))


def test_a_method_that_is_set_on_the_object_counts():
    check_system(system_with(Capability.DELETE_BY_QUERY, forget_matching=lambda query: 0))
