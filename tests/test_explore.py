"""The generator, the oracle's rules and shrinking, on stores in this process."""

import hashlib
import itertools
import json
import random
import threading
import time
from dataclasses import replace

import pytest
from harness import ROOT, run_here

from omh_lib.api import (
    Allowances,
    Capability,
    Documented,
    Indeterminate,
    Instance,
    Outcome,
    Profile,
    Request,
    RunError,
    System,
)
from omh_lib.run import registry
from omh_suites.explore import GATES, pools
from omh_suites.explore import steps as s
from omh_suites.explore.findings import investigate
from omh_suites.explore.generator import THEMES, generate
from omh_suites.explore.player import Player, reset
from omh_systems.plain_store.system import PlainStore
from omh_systems.yardsticks.in_memory import InMemory, WordStore

X, Y, Z = "The kettle is in the hall.", "Anna moved to Porto.", "Invoices go out on Friday."
WRITE, FIND = s.Write(name="m", scope="a", text=X), s.Search(text=X, scope="a")
NO = Outcome(refusal="no")


def system_of(store, *more, **promises):
    class Made(System):
        def profile(self):
            can = InMemory(Request()).profile().capabilities | set(more)
            return Profile(version="1", capabilities=can, **promises)

        def start(self, sandbox):
            return store()

    return Made(Request())


def started(system):
    instance = Instance(system, system.profile())
    instance.start()
    return instance


def wrong(store, steps, *more, **promises):
    """The check that these steps break, if any."""
    with started(system_of(store, *more, **promises)) as instance:
        violation = Player(instance).play(steps).violation
    return violation and violation.check


def first_failure(instance, seed=0, numbers=range(len(THEMES))):  # noqa: B008
    for number in numbers:
        steps = generate(seed, number, instance.profile)
        for _ in range(8 if s.races(steps) and s.Restart() not in steps else 1):
            reset(instance)
            if (player := Player(instance).play(steps)).violation:
                return player
    return None


def test_a_seed_gives_the_same_sequences_everywhere():
    profile = PlainStore(Request()).profile()
    files = [s.SequenceFile(format="omh-sequence-1", steps=generate(9, n, profile)) for n in range(len(THEMES))]
    assert all(s.SequenceFile.model_validate(json.loads(each.text())) == each for each in files)
    digest = hashlib.sha256("".join(each.text() for each in files).encode()).hexdigest()[:16]
    assert digest == "f6934b9265368544", "the generator has changed: raise the suite's version"


def test_made_up_texts_never_change_and_share_little():
    assert pools.filler("m1", 2) == ["Judge returned shovel in oslo", "Miner broke trophy in lima"]
    words = [set(text.split()) - {"in"} for text in pools.filler("m1", 200)]
    assert max(len(one & other) for one, other in itertools.combinations(words, 2)) <= 2
    assert len(set(pools.filler("m1", s.MOST_MEMORIES))) == s.MOST_MEMORIES


def test_only_what_a_system_declares_is_drawn():
    bare = Profile(version="1")
    for number in range(len(THEMES)):
        file = s.SequenceFile(format="omh-sequence-1", steps=generate(0, number, bare))
        assert file.all_needs == frozenset()


class KeepsDeleted(WordStore):
    def forget(self, key, scope):
        return Outcome()


class Leaks(WordStore):
    def recall(self, query, scope, k):
        return super().recall(query, scope.lower(), k)


class Caps(WordStore):
    def recall(self, query, scope, k):
        return super().recall(query, scope, min(k, 20))


class IgnoresK(WordStore):
    def recall(self, query, scope, k):
        return super().recall(query, scope, 100)


class StoresWhatItRefuses(WordStore):
    def remember(self, text, scope):
        super().remember(text, scope)
        return NO


class DeletesWhatItRefuses(WordStore):
    def forget(self, key, scope):
        super().forget(key, scope)
        return NO


class RefusesAnyCopy(WordStore):
    def remember(self, text, scope):
        known = vars(self).setdefault("known", set())
        if text in known:
            return Outcome(refusal="known", duplicate=True)
        known.add(text)
        return super().remember(text, scope)


class Crowded(WordStore):
    """Takes the nearest of all scopes first."""

    def recall(self, query, scope, k):
        hits = [(hit, each) for each in "ab" for hit in super(Crowded, self).recall(query, each, k)]
        return [hit for hit, home in sorted(hits, key=lambda pair: -pair[0].score)[:k] if home == scope]


class Wavers(WordStore):
    """A deletion times out, and takes effect at the second search."""

    def forget(self, key, scope):
        self.doomed = [None, key]
        raise Indeterminate("timed out")

    def recall(self, query, scope, k):
        if getattr(self, "doomed", None):
            self._notes.pop(self.doomed.pop(0), None)
        return super().recall(query, scope, k)


class Resurrects(WordStore):
    """An update checks that its memory is there, and writes a moment later."""

    def remember(self, text, scope):
        return super().update(str(random.random()), text, scope)

    def update(self, key, text, scope):
        if key not in self._notes:
            return NO
        time.sleep(0.06)
        return super().update(key, text, scope)

    def forget(self, key, scope):
        time.sleep(0.02)
        return super().forget(key, scope)


DELETE, ELSEWHERE = s.Delete(memory="m"), s.Write(name="n", scope="b", text=X)
CROWD = s.Write(name="c", scope="a", text=X, count=30), s.Search(text=X, scope="a", k=50)
VAGUE = s.Search(text="the hall", scope="a", k=2)
RACE = [
    *(s.Write(name="n", scope="a", text=Z), s.Delete(memory="n"), s.Update(memory="n", text=Z), WRITE),
    *(s.Burst(threads=[[DELETE], [s.Update(memory="m", text=Y)]]), s.Get(memory="m")),
]
# A store, the steps that show its fault, the check that they break, and what excuses it.
FAULTS = {
    "served:deleted": (KeepsDeleted, [WRITE, DELETE, FIND], None),
    "served:count": (KeepsDeleted, [WRITE, DELETE, s.Count()], None),
    "served:foreign": (Leaks, [WRITE, FIND.but(scope="A")], {"reaches": lambda asked, scope: asked.lower() == scope}),
    "served:limit": (IgnoresK, [CROWD[0], FIND], None),
    "kept:search": (Caps, CROWD, {"largest_k": 20}),
    "kept:get": (DeletesWhatItRefuses, [WRITE, DELETE, s.Get(memory="m")], None),
    "kept:count": (DeletesWhatItRefuses, [WRITE, DELETE, s.Count()], None),
    "order:refused": (StoresWhatItRefuses, [WRITE, FIND], None),
    "order:one-way": (Wavers, [WRITE, DELETE, FIND, FIND], None),
    "served:deleted in a race": (Resurrects, RACE, None),
    "apart:refusal of a deleted text": (RefusesAnyCopy, [WRITE, DELETE, WRITE.but(name="n")], {"tombstones": True}),
    "apart:refusal of another's text": (RefusesAnyCopy, [WRITE, ELSEWHERE], {"duplicate_filter": "store"}),
    "apart:search": (
        Crowded,
        [WRITE, VAGUE, ELSEWHERE.but(text="the hall", count=5), VAGUE],
        {"relevance_floor": 0.35},
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_rule_breaks_and_only_its_own_allowance_excuses_it(name):
    store, steps, excuse = FAULTS[name]
    assert (wrong(store, steps), wrong(WordStore, steps)) == (name.split()[0], None)
    others = {"stepwise_update": True, "largest_k": 1000, "duplicate_filter": "scope", "relevance_floor": 0.01}
    for allowed, expected in [(others, name.split()[0]), *([(excuse, None)] if excuse else [])]:
        allowances = Allowances(**{field: Documented(value, "its docs") for field, value in allowed.items()})
        assert wrong(store, steps, allowances=allowances) == expected


def test_every_gate_has_a_rule_above_or_among_those_with_a_model():
    assert {gate.checks for gate in GATES} == {(f"{name.split(':')[0]}:*",) for name in FAULTS} | {("sent:*",)}


class TimesOut(WordStore):
    """A correct store, a fifth of whose changes time out, before or after they take effect."""

    def __init__(self):
        super().__init__()
        self.dice = random.Random(1)

    def update(self, *given):
        return self._maybe(super().update, *given)

    def forget(self, *given):
        return self._maybe(super().forget, *given)

    def _maybe(self, change, *given):
        if (roll := self.dice.random()) > 0.2:
            return change(*given)
        if roll < 0.1:
            change(*given)
        raise Indeterminate("timed out")


class Previews(TimesOut):
    def recall(self, *given):
        return [replace(hit, text=f"{hit.text[:25]}...", preview=True) for hit in super().recall(*given)]


class Distances(WordStore):
    def recall(self, *given):
        return [replace(hit, score=(1 - hit.score) / 1e6) for hit in super().recall(*given)]


class Strict(WordStore):
    def recall(self, query, scope, k):
        if k > 20 or not scope.isalnum():
            raise RunError("400")
        return super().recall(query, scope, k)

    def remember(self, text, scope):
        if not scope.isalnum():
            raise RunError("400")
        return super().remember(text, scope)


@pytest.mark.parametrize("store", [TimesOut, Previews, Distances, Strict])
def test_timeouts_previews_distances_and_open_limits_are_no_fault(store):
    with started(system_of(store)) as instance:
        assert first_failure(instance, numbers=range(1, 12)) is None


def test_a_preview_has_to_be_a_piece_of_the_text():
    class Other(WordStore):
        def recall(self, *given):
            return [replace(hit, text=Z, preview=True) for hit in super().recall(*given)]

    assert wrong(Other, [WRITE, FIND]) == "served:changed"


def test_a_store_that_refuses_every_deletion_proves_nothing(cli, monkeypatch):
    monkeypatch.setattr(WordStore, "forget", lambda *_: NO)
    assert cli("run", "--system", "in-memory", "--suites", "explore", "--only", f"0:{THEMES.index('churn')}").code == 3


def test_a_race_that_shows_once_in_eight_rounds_is_caught_and_its_share_is_told(cli, monkeypatch):
    rounds, racing, remember = itertools.count(1), threading.Lock(), WordStore.remember

    def losing(self, text, scope):
        with racing:
            if threading.current_thread().name.endswith("_7") and not hasattr(self, "round"):  # only a burst has 8
                self.round = next(rounds)
                if self.round % 8 == 0:
                    return Outcome("lost")
        return remember(self, text, scope)

    monkeypatch.setattr(WordStore, "remember", losing)
    case = f"0:{THEMES.index('writers')}"
    done = cli("run", "--system", "in-memory", "--suites", "explore", "--only", case, "--option", "shrink_seconds=0")
    assert (done.code, "It showed in 1 of 8 rounds." in done.out) == (1, True)


class WipesOnePage(WordStore):
    def forget_scope(self, scope):
        for key in [key for key, note in self._notes.items() if note[0] == scope][:100]:
            del self._notes[key]
        return Outcome()


def test_a_failure_is_shrunk_in_its_steps_names_and_sizes():
    with started(system_of(WipesOnePage, Capability.DELETE_SCOPE)) as instance:
        failed = first_failure(instance, numbers=[THEMES.index("hundred")])
        assert len(failed.turns) > 50
        assert investigate(instance, failed, 60).story == [
            ('write 101 memories in "a"', "ok"),
            ('delete the scope "a"', "ok"),
            ("count", "1, and should be 0"),
        ]


def test_a_long_text_is_cut_to_where_it_fails():
    class Cuts(WordStore):
        def update(self, key, text, scope):
            return super().update(key, text[:200], scope)

    with started(system_of(Cuts)) as instance:
        [write, _] = investigate(instance, first_failure(instance, numbers=range(1, 48)), 60).steps
    assert 201 <= len(write.text) <= 202


def test_cases_with_one_cause_are_one_finding_and_two_causes_two(cli, monkeypatch):
    recall = WordStore.recall
    monkeypatch.setattr(WordStore, "forget", KeepsDeleted.forget)
    monkeypatch.setattr(WordStore, "recall", lambda self, query, scope, k: recall(self, query, scope.lower(), k))
    done = cli("run", "--system", "in-memory", "--suites", "explore", "--only", "0:[12457]", "--jobs", 1)
    summary = done.run.summary("explore")
    titles = [each["title"] for each in summary["findings"]]
    assert (done.code, titles[0], len(titles)) == (1, "A deleted memory is still served after a deletion", 2)
    assert sorted(case for each in summary["findings"] for case in each["cases"]) == sorted(summary["failing_ids"])
    assert len(summary["failing_ids"]) > 2 and "There is no standalone script" in done.out
    assert all(titles[0] in done.run.text(page) for page in ("report.md", "report.html"))
    assert cli("validate", done.run.path).code == 0
    (file := done.run.path / "files" / "explore" / "finding-1.json").write_text(file.read_text().replace("do", "od"))
    assert cli("validate", done.run.path).code == 2


def test_a_read_that_ends_in_an_error_is_no_pass_and_the_other_sequences_still_run(cli, monkeypatch):
    get, asked = WordStore.get, itertools.count()

    def garbled(self, keys):
        if next(asked) == 0:
            raise Indeterminate("garbled")
        return get(self, keys)

    monkeypatch.setattr(WordStore, "get", garbled)
    done = cli("run", "--system", "in-memory", "--suites", "explore", "--only", "0:[12]")
    assert (done.code, done.run.labels("explore")) == (4, {"0:1": "ERROR", "0:2": "PASS"})


def test_the_default_passes_on_in_memory_and_reports_its_pairs(tmp_path):
    summary = run_here(tmp_path, "in-memory", "explore").summaries["explore"]
    [table] = summary.tables
    assert (summary.status, summary.counts, table.header[:3]) == ("PASSED", {"PASS": 48}, ["After", "write", "load"])
    assert summary.extra["pairs"]["covered"] == sum(bool(cell) for row in table.rows for cell in row[1:])


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param("in-memory", marks=pytest.mark.ci), "plain-store", "reference"])
def test_200_seeds_pass(name):
    system = registry.load_system(name)(Request())
    system.install()
    with started(system) as instance:
        assert [seed for seed in range(200) if first_failure(instance, seed, [0])] == []


@pytest.fixture
def blind(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "stand_ins" / "blind")
    return __import__("blind"), __import__("blind_variants")


@pytest.mark.slow
@pytest.mark.ci
def test_every_fault_that_was_written_without_sight_of_the_generator_is_caught(blind):
    for fault in blind[0].FAULTS:
        with started(blind[0].Blind(Request(faults=(fault,)))) as instance:
            assert first_failure(instance, numbers=[*range(1, len(THEMES)), 0]), fault


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("name", ["Blind", "BlindA", "BlindB", "BlindC", "BlindD"])
def test_a_correct_store_of_another_design_passes(blind, name):
    with started(getattr(blind[name != "Blind"], name)(Request())) as instance:
        assert first_failure(instance, numbers=range(1, 16 if name == "BlindD" else len(THEMES))) is None
