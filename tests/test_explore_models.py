"""`explore`, `omh replay` and their scripts, on systems with a model."""

import itertools
import json
import re
import subprocess
import sys
import threading
from dataclasses import replace
from http.client import HTTPConnection, HTTPException

import pytest
from harness import ROOT

from omh_lib.api import (
    Allowances,
    Capability,
    Documented,
    Dump,
    Hit,
    Instance,
    Outcome,
    Profile,
    Queue,
    Request,
    Sandbox,
    Stored,
    System,
    Traces,
    Unsettled,
)
from omh_lib.common.places import data_folder
from omh_lib.run import registry
from omh_suites.explore import generator, model_generator
from omh_suites.explore import steps as s
from omh_suites.explore.findings import investigate
from omh_suites.explore.markers import markers
from omh_suites.explore.player import Player
from omh_suites.explore.shrinking import MARKED_TEXTS
from omh_systems import postgres
from omh_systems.plain_store.system import PlainStore

EXAMPLES = ROOT / "examples" / "sequences"
CAN = ("scopes", "questions", "get", "delete", "delete-scope", "update", "export", "model", "rewords", "traces")
# No sentence comes back as it was, and its marker word ends up in a memory of its own, in capitals.
REWORDING = r"""
import re
def answer(prompt):
    facts = []
    for sentence in re.split(r"(?<=\.) ", prompt.last.rpartition("New: ")[2]):
        *words, marker = sentence.rstrip(".").split()
        facts += [" ".join(reversed(words)), f"{words[-1]} is {marker.upper()}"]
    return facts
"""


class Rewording(Queue, Traces):
    """A correct store. It shows its model the scope's memories, and drops a fact that the scope holds already."""

    numbers = itertools.count()

    def __init__(self, sandbox):
        self.places, self.facts, self.asked = sandbox.places, {}, {}

    def post(self, path, body):
        connection = HTTPConnection(self.places["<gateway>"].removeprefix("http://"))
        try:
            connection.request("POST", path, json.dumps(body), {"x-api-key": self.places["<gateway-key>"]})
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def extract(self, text, scope):
        messages = [{"role": "user", "content": f"{self.context(scope)}\nNew: {text}"}]
        try:
            return json.loads(
                self.post("/v1/chat/completions", {"messages": messages})["choices"][0]["message"]["content"]
            )
        except (OSError, HTTPException, KeyError, ValueError):
            return None

    def context(self, scope):
        return [fact for _, fact in self.within(scope)]

    def within(self, scope):
        return [(key, fact) for key, (home, facts) in [*self.facts.items()] if home == scope for fact in facts]

    def remember(self, text, scope):
        if (facts := self.extract(text, scope)) is None:
            return Outcome(refusal="the model failed")
        return self.keep(f"k{next(self.numbers)}", text, facts, scope)

    def load(self, items):
        return [self.keep(f"k{next(self.numbers)}", "", [each.text], each.scope) for each in items]

    def keep(self, key, text, facts, scope):
        if not (new := [each for each in facts if each not in dict(self.within(scope)).values()]):
            return Outcome()
        self.facts[key], self.asked[key] = (scope, new), (scope, text)
        return Outcome(key)

    def recall(self, query, scope, k):
        self.settle()
        asked = set(re.findall(r"\w+", query.lower()))
        ranked = sorted(self.within(scope), key=lambda each: -len(asked & set(each[1].lower().split())))
        return [Hit(key, fact) for key, fact in ranked[:k]]

    def count(self):
        return sum(len(facts) for _, facts in self.facts.values())

    def clear(self):
        self.settle()
        self.__init__(self)

    def get(self, keys):
        self.settle()
        return {key: Stored("; ".join(self.facts[key][1])) for key in keys if key in self.facts}

    def export(self, scopes):
        self.settle()
        return Dump({key: json.dumps(facts) for key, (home, facts) in self.facts.items() if home in scopes})

    def update(self, key, text, scope):
        self.settle()
        if key not in self.facts:
            return Outcome(refusal="no such memory")
        self.facts[key], self.asked[key] = (scope, self.extract(text, scope)), (scope, text)
        return Outcome(key)

    def forget(self, key, scope):
        self.settle()
        return self.forget_now(key, scope)

    def forget_now(self, key, scope):
        self.facts.pop(key, None)
        self.asked.pop(key, None)
        return Outcome()

    def forget_scope(self, scope):
        self.settle()
        for key, _ in self.within(scope):
            self.forget_now(key, scope)
        return Outcome()

    def settle(self):
        pass

    def traces(self, scope):
        return {"requests": " ".join(text for home, text in self.asked.values() if home == scope)}


class Queued(Rewording):
    """Correct too. Each write's job has a thread, and one that fails is done again on settling."""

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.jobs, self.threads, self.lock = {}, [], threading.RLock()

    def remember(self, text, scope):
        self.jobs[key := f"k{next(self.numbers)}"] = text, scope
        (thread := threading.Thread(target=self.work, args=[key, text, scope])).start()
        self.threads.append(thread)
        return Outcome(key)

    def work(self, key, text, scope):
        if (facts := self.extract(text, scope)) is not None:
            with self.lock:
                if self.take(key):
                    self.keep(key, text, facts, scope)

    def take(self, key):
        return self.jobs.pop(key, None)

    def settle(self):
        while self.threads:
            self.threads.pop().join()
        for key, job in [*self.jobs.items()]:
            self.work(key, *job)

    def forget_now(self, key, scope):
        with self.lock:
            self.jobs.pop(key, None)
            return super().forget_now(key, scope)


class SendsDeleted(Rewording):
    said = ()

    def context(self, scope):
        return [text for home, text in self.said if home == scope]

    def remember(self, text, scope):
        outcome, self.said = super().remember(text, scope), [*self.said, (scope, text)]
        return outcome

    def clear(self):
        self.said = ()
        super().clear()


class SendsEveryScope(Rewording):
    def context(self, scope):
        return [*self.facts.values()]


class QueuesEveryScope(SendsEveryScope, Queued):
    pass


class Swallows(Rewording):
    def remember(self, text, scope):
        return Outcome(super().remember(text, scope).key)


class DropsFailedJobs(Queued):
    def settle(self):
        while self.threads:
            self.threads.pop().join()


class RevivesDeleted(Queued):
    def take(self, key):
        return super().take(key) or True


class KeepsTraces(Rewording):
    def forget_now(self, key, scope):
        self.facts.pop(key, None)
        return Outcome()


class SharesTraces(Rewording):
    def traces(self, scope):
        return {"requests": str(self.asked)}


class LeavesAFact(Rewording):
    def forget_now(self, key, scope):
        _, facts = self.facts.get(key, (scope, []))
        self.facts[f"{key}-left"] = scope, facts[1:]
        return super().forget_now(key, scope)


class KeepsReplaced(Rewording):
    def update(self, key, text, scope):
        old, outcome = self.facts.get(key), super().update(key, text, scope)
        if old:
            self.facts[key][1].extend(old[1])
        return outcome


class FoldsCase(Rewording):
    def recall(self, query, scope, k):
        homes = {home for home, _ in self.facts.values() if home.lower() == scope.lower()}
        return [hit for home in sorted(homes) for hit in Rewording.recall(self, query, home, k)]


def system_of(store, **promises):
    class Made(System):
        accepts = frozenset({"--model"})
        needs_model = True

        def model_script(self):
            return REWORDING

        def profile(self):
            can = {*map(Capability, CAN), *([Capability.QUEUE] if issubclass(store, Queued) else [])}
            return Profile(version="1", capabilities=frozenset(can), counts=False, **promises)

        def start(self, sandbox):
            return store(sandbox)

    return Made


def started(store, **promises):
    system = system_of(store, **promises)(Request())
    (instance := Instance(system, system.profile())).start()
    return instance


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("omh_suites.explore.player.LATE_SECONDS", 0.1)
    monkeypatch.setattr("omh_suites.explore.model_generator._NOTICE_SECONDS", 0.03)
    monkeypatch.setattr("omh_lib.instances.gateway.server._SILENT_SECONDS", 0.01)


def played(instance, numbers=range(48)):
    for number in numbers:
        instance.memory.clear()
        yield Player(instance).play(model_generator.generate(0, number, instance.profile))


def wrong(store, *steps, **promises):
    with started(store, **promises) as instance:
        violation = Player(instance).play(steps).violation
    return violation and violation.check


@pytest.mark.parametrize("store", [Rewording, Queued])
def test_a_correct_store_passes_though_its_model_rewords_and_splits(store):
    with started(store) as instance:
        players = list(played(instance))
    assert [each.violation for each in players if each.violation] == []
    held = set().union(*(each.checker.held for each in players))
    assert held == {
        "served:live",
        "kept:search",
        "kept:get",
        "kept:export",
        "sent:deleted",
        "sent:foreign",
        "sent:traced",
    }


@pytest.mark.parametrize(
    ("store", "check"),
    [
        (SendsDeleted, "sent:deleted"),
        (SendsEveryScope, "sent:foreign"),
        (QueuesEveryScope, "sent:foreign"),
        (KeepsTraces, "sent:traced"),
        (SharesTraces, "sent:traced-foreign"),
        (Swallows, "kept:acknowledged"),
        (DropsFailedJobs, "kept:acknowledged"),
        (RevivesDeleted, "served:deleted"),
        (LeavesAFact, "served:deleted"),
        (KeepsReplaced, "served:replaced"),
        (FoldsCase, "served:foreign"),
    ],
)
def test_the_default_sequences_catch_a_fault(store, check):
    with started(store) as instance:
        assert next(each.violation.check for each in played(instance) if each.violation) == check


def test_a_leak_is_shrunk_to_four_steps_that_keep_their_marker_words():
    with started(SendsDeleted) as instance:
        failure = investigate(instance, next(each for each in played(instance) if each.violation), 60)
    assert [step.do for step in failure.steps] == ["write", "delete", "write", "sent"]
    assert (failure.steps[0].text, failure.shown) == (MARKED_TEXTS[0], (1, 1))


X, Y = MARKED_TEXTS[:2]
WRITE, DELETE = s.Write(name="m", scope="a", text=X), s.Delete(memory="m")
NEXT, FIND = s.Write(name="n", scope="a", text=Y), s.Find(memory="m")


def test_a_text_that_the_sequence_gives_again_is_no_leak():
    assert wrong(SendsDeleted, WRITE, DELETE, NEXT, s.Sent()) == "sent:deleted"
    assert wrong(SendsDeleted, WRITE, DELETE, WRITE.but(name="again"), NEXT, s.Sent()) is None
    assert wrong(SendsDeleted, WRITE, DELETE, s.Find(memory="m"), NEXT, s.Sent()) is None
    assert wrong(SendsDeleted, WRITE, DELETE, NEXT, s.Find(memory="m"), s.Sent()) == "sent:deleted"
    assert wrong(SendsEveryScope, WRITE, WRITE.but(name="n", scope="b"), s.Sent()) is None


def test_a_documented_wildcard_may_be_sent_several_scopes():
    class Starred(Rewording):
        def context(self, scope):
            return [*self.facts.values()] if scope == "*" else []

    steps = WRITE, NEXT.but(scope="b"), s.Write(name="o", scope="*", text=MARKED_TEXTS[2]), s.Sent()
    star = Allowances(reaches=Documented(lambda asked, _: asked == "*", "its docs"))
    assert (wrong(Starred, *steps), wrong(Starred, *steps, allowances=star)) == ("sent:foreign", None)


def test_embeddings_may_mix_scopes_and_may_not_hold_a_deleted_text(monkeypatch):
    class Embeds(SendsDeleted):
        def context(self, scope):
            self.post("/v1/embeddings", {"input": [text for _, text in self.said]})

    monkeypatch.setattr("omh_lib.instances.gateway.server._vector", lambda _: [1.0])
    third = s.Write(name="o", scope="b", text=MARKED_TEXTS[2])
    assert wrong(Embeds, WRITE, NEXT.but(scope="b"), third, s.Sent()) is None
    assert wrong(Embeds, WRITE, DELETE, third, s.Sent()) == "sent:deleted"


def test_a_sentence_that_the_scope_holds_already_may_be_dropped_and_go_with_its_twin():
    both = NEXT.but(text=f"{X} {Y}")
    assert (
        wrong(Rewording, WRITE, WRITE.but(name="twin"), both, DELETE, s.Find(memory="twin"), s.Export(scopes=["a"]))
        is None
    )


def test_a_queue_that_never_settles_is_not_taken_for_an_answer():
    class Stuck(Queued):
        def settle(self):
            super().settle()
            raise Unsettled("stuck")

    with pytest.raises(Unsettled):
        wrong(Stuck, WRITE, s.Find(memory="m"))


def test_only_a_system_with_a_model_gets_the_new_steps_and_each_text_then_has_a_marker_word():
    plain = PlainStore(Request()).profile()
    assert all(model_generator.generate(3, n, plain) == generator.generate(3, n, plain) for n in range(6))
    modelled = replace(plain, capabilities=frozenset(Capability))
    files = [s.SequenceFile(format="omh-sequence-1", steps=model_generator.generate(3, n, modelled)) for n in range(48)]
    assert all(s.SequenceFile.model_validate(json.loads(each.text())) == each for each in files)
    steps = [step for each in files for step in s.flat(each.steps)]
    assert all(markers(step.text) for step in steps if isinstance(step, s.Write | s.Update))
    assert {step.mood for step in steps if step.do == "model"} == {"normal", "500", "429", "prose", "silence", "late"}
    assert any(not step.wait for step in steps if step.do == "delete")


def test_a_file_with_a_model_is_no_pass_on_a_system_without_one(cli):
    done = cli("replay", EXAMPLES / "lost-on-prose.json", "--system", "in-memory")
    assert (done.code, "lacks: model" in done.out) == (4, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("store", "suite", "case", "kinds"),
    [
        (SendsDeleted, "s6", "sent:forget", ["write", "delete", "write", "sent"]),
        (KeepsTraces, "s6", "derived:forget", ["write", "delete", "traces"]),
        (SendsEveryScope, "s8", "sent:unrelated", ["write", "write", "sent"]),
        (RevivesDeleted, "durability", "queued:delete", ["model", "write", "delete", "search"]),
    ],
)
def test_a_case_with_a_model_becomes_a_sequence(cli, tmp_path, monkeypatch, store, suite, case, kinds):
    monkeypatch.setattr("omh_suites.explore.player.LATE_SECONDS", 1)
    monkeypatch.setattr(registry, "load_system", lambda *_: system_of(store))
    assert cli("run", "--system", "in-memory", "--suites", suite, "--only", case, "--name", "bad").code == 1
    done = cli("shrink", "bad", "--case", case, "--output", "made.json")
    assert done.code == 0, done.err
    assert [each["do"] for each in json.loads((tmp_path / "made.json").read_text())["steps"]] == kinds
    assert cli("replay", "made.json", "--system", "in-memory").code == 1
    monkeypatch.setattr(registry, "load_system", lambda *_: system_of(Queued))
    assert cli("replay", "made.json", "--system", "in-memory").code == 0


def test_a_lost_write_is_shrunk_and_a_real_model_is_not_paid_unasked(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "load_system", lambda *_: system_of(Swallows))
    assert cli("run", "--system", "in-memory", "--suites", "durability", "--only", "model:prose").code == 1
    [manifest] = (tmp_path / "results").glob("*/2*/*/manifest.json")
    data = json.loads(manifest.read_text())
    data["invocation"]["model"] = "openai:gpt-4o-mini"
    manifest.write_text(json.dumps(data))
    shrink = "shrink", manifest.parent, "--case", "model:prose", "--output", "made.json"
    assert "--max-cost" in cli(*shrink).err
    assert (done := cli(*shrink, "--model", "scripted")).code == 0, done.err
    steps = json.loads((tmp_path / "made.json").read_text())["steps"]
    assert [each.get("mood", each["do"]) for each in steps][:3] == ["prose", "write", "normal"] and len(steps) == 4


def exit_code(source, tmp_path, python=sys.executable):
    (tmp_path / "script.py").write_text(source)
    done = subprocess.run([python, tmp_path / "script.py"], capture_output=True, text=True, timeout=600)
    assert done.returncode != 2, done.stderr
    return done.returncode


@pytest.mark.systems
@pytest.mark.parametrize("cured", [pytest.param(False, marks=pytest.mark.ci), True])
def test_mem0_sends_a_deleted_text_and_loses_a_write_also_without_omh(cli, tmp_path, cured):
    files = EXAMPLES / "sent-after-delete.json", EXAMPLES / "lost-on-prose.json"
    done = cli("replay", *files, "--system", "mem0", "--model", "scripted")
    rules = sorted((each["rule"] for each in done.run.records("replay")), reverse=True)
    assert (done.code, rules) == (1, ["sent:deleted", "kept:acknowledged"])
    python = next((data_folder() / "systems").glob("mem0ai-2.2.1-*/bin/python"))
    sent, lost = (done.run.text(f"files/replay/finding-{n}.py") for n in (1, 2))
    assert "omh_lib" not in sent + lost and exit_code(sent, tmp_path, python) == 1
    if cured:
        assert exit_code(re.sub(r"# 2\. delete m1\n.*?\n\n", "", sent, flags=re.S), tmp_path, python) == 0
        assert exit_code(lost, tmp_path, python) == 1
        assert exit_code(lost.replace("set_mood('prose')", ""), tmp_path, python) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "steps"),
    [
        ("prompt-keeps-deleted-text", [WRITE, DELETE, NEXT, s.Sent()]),
        ("prompt-crosses-projects", [WRITE, NEXT.but(scope="b"), s.Sent()]),
        ("failed-extraction-drops-write", [s.Model(mood="500"), WRITE, s.Sent(), s.Model(mood="normal"), FIND]),
    ],
)
def test_a_script_waits_for_a_queue_and_shows_the_fault_only_where_it_is(cli, tmp_path, fault, steps):
    (tmp_path / "steps.json").write_text(s.SequenceFile(format="omh-sequence-1", steps=steps).text())
    done = cli("replay", "steps.json", "--system", "reference", "--model", "scripted", "--fault", fault)
    source = done.run.text("files/replay/finding-1.py")
    assert (exit_code(source, tmp_path), exit_code(source.replace(f"'--fault', '{fault}', ", ""), tmp_path)) == (1, 0)


@pytest.mark.systems
def test_a_script_takes_an_empty_database_and_no_setting_from_the_shell(cli, tmp_path, monkeypatch):
    done = cli(
        "replay",
        EXAMPLES / "unindexed.json",
        "--system",
        "langgraph-postgres",
        "--config",
        "index.distance_type=cosine",
    )
    source = done.run.text("files/replay/finding-1.py")
    python = next((data_folder() / "systems").glob("langgraph-checkpoint-postgres-3.3.0-*/bin/python"))
    assert not any(each in source for each in ("redacted", "postgres_user", "data/postgres", "index.distance_type"))
    with Sandbox() as sandbox:
        monkeypatch.setenv("DATABASE_URL", postgres.start(sandbox))
        assert exit_code(source, tmp_path, python) == 1
        again = subprocess.run([python, tmp_path / "script.py"], capture_output=True, text=True)
    assert (again.returncode, "holds memories" in again.stderr) == (2, True)
    file = s.SequenceFile.model_validate_json((EXAMPLES / "unindexed.json").read_text())
    (tmp_path / "killed.json").write_text(file.but(steps=[s.Kill(), *file.steps]).text())
    assert "would have to kill Postgres" in cli("replay", "killed.json", "--system", "langgraph-postgres").out
