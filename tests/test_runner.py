"""The runner's rules for cases, fixtures and runs side by side."""

import signal
import threading
import time
from dataclasses import dataclass

import pytest
from harness import RunFolder, eventually, run_here

from omh_lib.api import Case, Check, Fixtures, Gate, Suite, Verdict, check_suite
from omh_lib.errors import RunError
from omh_lib.run import registry
from omh_lib.run.runner import Job, Listener, Runner
from omh_lib.run.spec import RunSpec
from omh_lib.run.workers import Workers
from omh_systems.yardsticks.in_memory import InMemory


def count(instance, cases):
    return instance.memory.count()


@dataclass(frozen=True, kw_only=True)
class Counted(Case):
    """Writes one memory, and expects to be alone in the store."""

    checks: tuple = ()
    fields: tuple = ()

    def drive(self, instance):
        instance.store(f"The note of {self.id}.", "scope")
        return (yield count)

    def judge(self, seen):
        return Verdict([Check("alone", seen == 1, "one memory", seen), *self.checks], dict(self.fields))


FAILS, UNPROVEN = Check("other", False, "", ""), Check("third", None, "", "")


class Counting(Suite):
    """Each case has a store of its own."""

    title = "Counting"
    store = "empty-per-case"
    gates = (Gate("each is alone", ("alone",), "what an empty store means"),)
    own = (Counted(id="first"), Counted(id="second"))
    negative = (FAILS,)

    def cases(self, profile):
        return self.own

    def fixtures(self, profile):
        return Fixtures([Counted(id="sound")], [Counted(id="unsound", checks=self.negative)])


@pytest.fixture
def counting(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "suite_class", lambda name: Counting)
    return lambda: RunFolder(run_here(tmp_path, "in-memory", "counting").folder)


def test_a_generator_case_gets_the_empty_store_that_its_suite_asks_for(counting):
    assert counting().labels("counting") == {"first": "PASS", "second": "PASS"}


def test_a_field_that_a_record_has_itself_is_named(counting, monkeypatch):
    monkeypatch.setattr(Counting, "own", (Counted(id="first", fields=(("label", "mine"),)),))
    [record] = counting().records("counting")
    assert (record["label"], "has the field 'label'" in record["reason"]) == ("ERROR", True)


def test_check_suite_holds_fixtures_to_the_rule_of_a_real_run(monkeypatch):
    check_suite(Counting, InMemory)
    monkeypatch.setattr(Counting, "negative", (FAILS, UNPROVEN))
    with pytest.raises(AssertionError, match="negative fixture unsound has to fail"):
        check_suite(Counting, InMemory)


def test_a_run_that_breaks_ends_its_own_processes_and_no_other_s(counting, monkeypatch, tmp_path):
    started, broken, children = threading.Barrier(2), threading.Event(), {}

    def drive(case, instance):
        if case.id == "first":
            children[instance.sandbox.token] = instance.sandbox.spawn(["sleep", "600"])
            started.wait(60)
            if instance.sandbox.token is breaking.token:
                raise SystemError
            broken.wait(60)
            return int(children[sound.token].poll() is None)
        return 1

    class Breaking(Listener):
        def ended(self, summary):
            raise OSError("No space left")

    monkeypatch.setattr(Counted, "drive", drive)
    spec = RunSpec(system="in-memory", name="run", suites=["counting"])
    breaking, sound, results = Job(spec, tmp_path, listener=Breaking()), Job(spec, tmp_path), {}

    def ended(job, run):
        results[job] = run
        broken.set()

    Runner(Workers(2), lambda run: None).run_many([breaking, sound], ended)
    assert (type(results[breaking]), results[sound].verdict.status) == (OSError, "PASSED")
    assert all(child.poll() is not None for child in children.values())


def test_a_signal_that_lands_on_another_thread_still_stops_the_run(cli, monkeypatch):
    woken = []

    def start(self, sandbox):
        time.sleep(0.1)  # until the main thread waits
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        woken.append(sandbox.token.cancelled.wait(10))
        raise RunError("It never started.")

    monkeypatch.setattr(InMemory, "start", start)
    assert cli("run", "--system", "in-memory", "--suites", "smoke").code == 130
    eventually(lambda: woken)
    assert woken == [True]
