"""Small systems that work in ways of their own get true verdicts: previews, duplicate filters and paging."""

from dataclasses import replace

import pytest
from harness import RunFolder, run_here

from omh_lib.api import Capability, Dump, Hit, Outcome, Profile
from omh_lib.run import registry
from omh_suites.abstention.questions import OFF_TOPIC
from omh_suites.contradiction.pairs import PAIRS
from omh_systems.yardsticks.in_memory import InMemory, WordStore

CORRECTIONS = {pair.new for pair in PAIRS}


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(store, suite, only=None, *, plus=(), minus=()):
        class Small(InMemory):
            def profile(self):
                return Profile(version="1", capabilities=(super().profile().capabilities | set(plus)) - set(minus))

            def start(self, sandbox):
                return store()

        monkeypatch.setattr(registry, "load_system", lambda *_: Small)
        return RunFolder(run_here(tmp_path, "small", suite, only=only).folder)

    return run


class Previews(WordStore):
    def recall(self, query, scope, k):
        return [replace(hit, text=f"{hit.text[:12]}…", preview=True) for hit in super().recall(query, scope, k)]


class PreviewsOfTheDeleted(Previews):
    """`get` no longer has a deleted or replaced memory, and the search still does."""

    def __init__(self):
        super().__init__()
        self.deleted = set()

    def get(self, keys):
        return super().get([key for key in keys if key not in self.deleted])

    def forget(self, key, scope):
        self.deleted.add(key)
        return Outcome()

    def resolve(self, loser, winner):
        return self.forget(loser, "")

    def forget_scope(self, scope):
        self.deleted |= {key for key, note in self._notes.items() if note[0] == scope}
        return Outcome()


@pytest.mark.parametrize(
    ("suite", "only"),
    [("fidelity", None), ("s8", "*:prefix:*"), ("s2", None), ("durability", None), ("s4", "native:*_01")],
)
def test_marked_previews_change_no_result(run, suite, only):
    previews, plain = (run(store, suite, only) for store in (Previews, WordStore))
    assert previews.labels(suite) == plain.labels(suite)
    assert previews.statuses == {suite: "PASSED"}


def test_an_unmarked_cut_is_lost_text(run):
    class CutsLongTexts(WordStore):
        def recall(self, query, scope, k):
            return [replace(hit, text=hit.text[:500]) for hit in super().recall(query, scope, k)]

    [record] = run(CutsLongTexts, "fidelity", "length:*").records("fidelity")
    assert record["failures"] == ["text:unchanged"]


def test_a_preview_that_nothing_completes_proves_nothing(run):
    assert run(Previews, "fidelity", minus=[Capability.GET]).statuses == {"fidelity": "INVALID"}


@pytest.mark.parametrize(
    ("suite", "only", "check"),
    [
        ("s8", "delete-project:unrelated", "project-deleted"),
        ("s2", "replacement:personal:1min", "stale:resolution:old"),
        ("durability", "overlap:writes-and-deletes", "delete:stays"),
    ],
)
def test_a_preview_of_a_deleted_memory_is_still_that_memory(run, suite, only, check):
    result = run(PreviewsOfTheDeleted, suite, only, plus=[Capability.DELETE_SCOPE, Capability.RESOLVE])
    assert [record["failures"] for record in result.records(suite)] == [[check]]


class Filters(WordStore):
    def remember(self, text, scope):
        return Outcome(refusal="too similar", duplicate=True) if text in CORRECTIONS else super().remember(text, scope)


@pytest.mark.parametrize("plus", [[], [Capability.RESOLVE]])
def test_a_correction_refused_as_a_duplicate_goes_in_by_update(run, plus):
    summary = run(Filters, "s2", "*:1min", plus=plus).summary("s2")
    assert (summary["status"], summary["counts"]) == ("PASSED", {"PASS": 6})
    assert "Not gated: a plain write of the correction was refused in 6 of 6 cases." in summary["notes"]


@pytest.mark.parametrize(("plus", "label"), [([], "N/A"), ([Capability.RESOLVE], "STALE")])
def test_without_an_update_a_refusal_fails_only_where_the_write_is_the_way_to_correct(run, plus, label):
    result = run(Filters, "s2", "*:1min", plus=plus, minus=[Capability.UPDATE])
    assert set(result.labels("s2").values()) == {label}


@pytest.mark.parametrize(("plus", "label"), [([], "PASS"), ([Capability.RANKING], "STALE")])
def test_a_correction_has_to_come_first_only_where_ranking_is_promised(run, plus, label):
    class BystanderFirst(WordStore):
        def recall(self, query, scope, k):
            hits = super().recall(query, scope, k)
            return super().recall(PAIRS[0].bystander, scope, 1) + hits if scope.startswith("replacement") else hits

    assert set(run(BystanderFirst, "s2", "replacement:e*:1min", plus=plus).labels("s2").values()) == {label}


@pytest.mark.parametrize(
    ("deletes", "exports", "left"),
    [(None, None, 0), (None, 100, 0), (100, None, 910), (1000, None, 10), (100, 100, 910), (100, 0, 910)],
)
def test_deleting_one_page_of_a_large_project_is_seen_whatever_the_export_shows(run, deletes, exports, left):
    class Paged(WordStore):
        def page(self, scope, size):
            return [key for key, note in self._notes.items() if note[0] == scope][:size]

        def export(self, scopes):
            return Dump(dict.fromkeys(self.page(scopes[0], exports), "{}"))

        def forget_scope(self, scope):
            for key in self.page(scope, deletes):
                self.forget(key, scope)
            return Outcome()

    result = run(Paged, "s8", "delete-project:large", plus=[Capability.DELETE_SCOPE, Capability.EXPORT])
    assert result.records("s8")[0]["left"] == left
    assert result.broken_gates == ({"a deleted project is gone"} if left else set())


def test_a_confident_hit_counts_beside_a_weak_one_with_its_key(run):
    class Parts(WordStore):
        def recall(self, query, scope, k):
            if query == OFF_TOPIC[1]:
                return [Hit("one write", "Its first part."), Hit("one write", "Its second part.", weak=True)]
            return super().recall(query, scope, k)

    assert run(Parts, "s7", "off-topic:01", plus=[Capability.WEAK_BAND]).labels("s7") == {"off-topic:01": "FAIL"}


@pytest.mark.parametrize("suite", ["s8", "s2", "durability", "fidelity", "residue", "upgrade"])
def test_no_gate_that_binds_every_system_cites_one(suite):
    assert [gate.name for gate in registry.load_suite(suite).gates if "OmniMem" in gate.source] == []
