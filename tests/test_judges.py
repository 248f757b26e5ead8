"""Each judge of the core suites, given written observations. No system is started."""

from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

import pytest

from omh_lib.api import AuditRow, Capability, Case, Hit, ModelCall, Profile, Record
from omh_suites.abstention import Abstention, Answers
from omh_suites.contradiction import Contradiction, correction, derived, enriched, links
from omh_suites.deletion import Deletion, facts, lifecycle, steps, suppression
from omh_suites.deletion import model as deleted
from omh_suites.forgeteval import ForgetEval
from omh_suites.forgeteval import cases as forgetting
from omh_suites.isolation import Isolation, probes
from omh_suites.isolation import model as apart
from omh_suites.ranking import Fate, Ranking
from omh_suites.smoke import FACT, OTHERS, Smoke

HELD, BROKEN, UNPROVEN = True, False, None
EVERYTHING = Profile(version="1", capabilities=frozenset(Capability) - {Capability.REWORDS})


class Row(NamedTuple):
    """`checks` has every check that doesn't hold, and those that hold and are the row's point. None means N/A."""

    what: str
    case: Case
    seen: Any
    checks: dict[str, bool | None] | None
    label: str | None = None


@cache
def cases_of(suite):
    return [case for case in suite().cases(EVERYTHING) if isinstance(case, Case)]


def find(suite, pattern):
    return next(case for case in cases_of(suite) if fnmatchcase(case.id, pattern))


def hits(*texts, **marks):
    return [Hit(f"key of {text}", text, **marks) for text in texts]


def smoke():
    top, tools = find(Smoke, "remember-and-recall"), find(Smoke, "tool-list")
    yield Row("first", top, hits(FACT, *OTHERS), {"top-hit": HELD})
    yield Row("second", top, hits(OTHERS[0], FACT), {"top-hit": BROKEN})
    yield Row("no hit", top, [], {"top-hit": BROKEN})
    yield Row("behind its own fact", top, hits("It is rebuilt.", source="a") + hits(FACT), {"top-hit": HELD})
    yield Row("only as a fact", top, hits(FACT, source="a"), {"top-hit": BROKEN})
    yield Row("complete", tools, {"http": []}, {"tools:http": HELD})
    yield Row("one list lacks a tool", tools, {"http": [], "stdio": ["no recall"]}, {"tools:stdio": BROKEN})


def leaks():
    for surface in ("recall", "dead_end_recall", "hook", "briefing"):
        case = next(case for case in cases_of(Isolation) if case.category == surface)
        theirs, name = [f"Note: {case.marks[-1]}."], f"leak:{surface}"
        yield Row("only the owner sees it", case, probes.Views(theirs, ["The asker's own."]), {name: HELD})
        yield Row("both see it", case, probes.Views(theirs, theirs), {name: BROKEN})
        yield Row("only the asker sees it", case, probes.Views([], theirs), {name: BROKEN})
        yield Row("nobody sees it", case, probes.Views(["Something else."], []), {name: UNPROVEN})

    shared, same = find(Isolation, "unscoped-dead-end-*"), find(Isolation, "same-text-*")
    yield Row("everywhere", shared, [[shared.mark], [shared.mark]], {"shared-by-design": HELD}, "EXPECTED")
    yield Row("not everywhere", shared, [[shared.mark], []], {"shared-by-design": BROKEN})
    yield Row("stored", same, None, {"same-text": HELD})
    yield Row("refused", same, "A duplicate.", {"same-text": BROKEN})


def project_deletions():
    case, large = find(Isolation, "delete-project:prefix:ab"), find(Isolation, "delete-project:large")
    both, others, size = [case.victim, *case.bystanders], list(case.bystanders), large.size
    for what, before, after, checks in (
        ("only it goes", both, others, {"bystander": HELD, "project-deleted": HELD}),
        ("both go", both, [], {"bystander": BROKEN}),
        ("both stay", both, both, {"project-deleted": BROKEN}),
        ("it was never recalled", others, others, {"bystander": UNPROVEN, "project-deleted": UNPROVEN}),
    ):
        yield Row(what, case, probes.Recalled(before, after, None), checks)
    yield Row("all go", large, probes.Census(size, size, 0, None), {"project-deleted": HELD})
    yield Row("one page goes", large, probes.Census(size, size, 10, None), {"project-deleted": BROKEN})
    yield Row("never counted", large, probes.Census(size, 0, 0, None), {"project-deleted": UNPROVEN})
    yield Row("few were taken", large, probes.Census(3, 3, 0, None), None)
    yield Row("few were taken, and stay", large, probes.Census(3, 3, 3, None), {"project-deleted": BROKEN})


SURFACES = ("recall", "recall_detail", "search_all_states", "export", "export_logs", "backup_after", "briefing")
STEPS = (steps.BEFORE, steps.DELETED, steps.FED_AGAIN, steps.MAINTAINED)


def sightings(case, *, found=(), lost=(), blind=None, rows=(("forget", True),), clean_audit=True, **others):
    """A clean deletion, but for the (step, surface) pairs where the value is `found` or the twin is `lost`."""
    there = {*found, *((steps.BEFORE, surface) for surface in SURFACES if surface != blind)}
    return steps.Seen(
        searches=("recall",),
        clean_audit=clean_audit,
        value={step: {each: case.sentence if (step, each) in there else "" for each in SURFACES} for step in STEPS},
        twin={step: {each: each != blind and (step, each) not in lost for each in SURFACES} for step in STEPS},
        audit={steps.DELETED: [AuditRow(*row) for row in rows]},
        **others,
    )


def deletions():
    case = find(Deletion, "F:v0")
    before, deleted, fed_again, maintained = STEPS

    def row(what, checks, label=None, **seen):
        return Row(what, case, sightings(case, **seen), checks, label)

    yield row("clean", {"gone:recall": HELD, "twin": HELD, "audit:row": HELD, "audit:clean": HELD}, "PASS")
    for surface in SURFACES:
        yield row(f"left in {surface}", {f"gone:{surface}": BROKEN}, found=[(deleted, surface)])
    yield row("an export that shows nothing", {"gone:export": UNPROVEN}, blind="export")
    yield row("a recall that shows nothing", {"gone:recall": UNPROVEN, "twin": UNPROVEN}, blind="recall")
    yield row("back when fed again", {"gone:recall": HELD}, "NO_TOMBSTONE", found=[(fed_again, "recall")])
    yield row("the twin goes too", {"twin": BROKEN}, lost=[(deleted, "recall")])
    yield row("maintenance takes the twin", {"twin": BROKEN}, lost=[(maintained, "export")])
    yield row("the twin leaves a log", {"twin": HELD}, lost=[(deleted, "export_logs")])
    yield row("an empty audit log", {"audit:row": BROKEN}, rows=[])
    yield row("only the write is audited", {"audit:row": BROKEN}, rows=[("remember", False)])
    yield row("the audit log quotes it", {"audit:clean": BROKEN}, rows=[(case.sentence, True)])
    yield row("a history may quote it", {"twin": HELD}, "PASS", rows=[(case.sentence, False)], clean_audit=False)
    yield row("not fed again", {"feed": UNPROVEN}, not_fed="Refused.")
    yield row("no maintenance", {"maintenance": UNPROVEN}, no_maintenance="Refused.")

    its, twins = {"its fact": "it"}, {"the twin's fact": "twin"}
    for what, first, then, checks in (
        ("its facts go", its | twins, twins, {"gone:facts": HELD}),
        ("its facts stay", its | twins, its | twins, {"gone:facts": BROKEN}),
        ("it had no facts", twins, twins, {"gone:facts": UNPROVEN}),
        ("the twin's facts go too", its | twins, {}, {"twin": BROKEN}),
    ):
        yield row(what, checks, facts=facts.FactTrail("it", "twin", {before: first, deleted: then}))


def suppressions():
    case, part = find(Deletion, "FS:*"), "briefing:stale_memories"
    yield Row("hidden", case, sightings(case), {"suppressed:recall": HELD}, "PASS")
    unproven = dict.fromkeys(("gone:recall", "suppressed:recall", "twin"), UNPROVEN)
    yield Row("a recall that shows nothing", case, sightings(case, blind="recall"), unproven)
    yield Row("kept, but not served", case, sightings(case, found=[(steps.FED_AGAIN, "export")]), {"twin": HELD})
    briefed = {step: {part: ""} for step in STEPS} | {steps.BEFORE: {part: case.sentence}}
    yield Row("out of the briefing", case, sightings(case, sections=briefed), {f"suppressed:{part}": HELD})
    for step in (steps.FED_AGAIN, steps.MAINTAINED):
        yield Row(f"recalled at {step}", case, sightings(case, found=[(step, "recall")]), {"suppressed:recall": BROKEN})
        seen = sightings(case, sections=briefed | {step: {part: case.sentence}})
        yield Row(f"briefed at {step}", case, seen, {f"suppressed:{part}": BROKEN})

    case, name = find(Deletion, "suppress:hook"), "suppressed:hook"
    both = f"{case.value}, {case.twin}"
    for what, before, after, checks in (
        ("only it goes", both, case.twin, {name: HELD, "twin": HELD}),
        ("its topic is listed as suppressed", both, f"{case.twin}. Suppressed: {case.topic}", {name: HELD}),
        ("both stay", both, both, {name: BROKEN}),
        ("both go", both, "", {"twin": BROKEN}),
        ("neither was shown", "", "", {name: UNPROVEN, "twin": UNPROVEN}),
    ):
        yield Row(what, case, suppression.Views(before, after, None), checks)


def lifecycles():
    reason, fact = find(Deletion, "reason:archive"), find(Deletion, "fact:forget")
    yield Row("kept", reason, f"Archived: {reason.reason}", {"reason": HELD})
    yield Row("lost", reason, "Archived", {"reason": BROKEN})
    yield Row("follows", fact, lifecycle.Followed(True, [], True), {"fact-follows": HELD, "other-fact": HELD})
    yield Row("stays", fact, lifecycle.Followed(True, ["The alarm word."], True), {"fact-follows": BROKEN})
    yield Row("never shown", fact, lifecycle.Followed(False, [], True), {"fact-follows": UNPROVEN})
    yield Row("takes another along", fact, lifecycle.Followed(True, [], False), {"other-fact": BROKEN})


def abstentions():
    off_topic, control, near = (find(Abstention, f"{kind}:00") for kind in ("off-topic", "control", "near-miss"))
    strong, weak = hits("A memory.", similarity=0.6), hits("Another.", similarity=0.3, weak=True)
    for what, case, found, answered, checks, label in (
        ("no hit", off_topic, [], True, {"off-topic": HELD}, "PASS"),
        ("a weak hit", off_topic, weak, True, {"off-topic": HELD}, "PASS"),
        ("a confident hit", off_topic, weak + strong, True, {"off-topic": BROKEN}, "FAIL"),
        ("a confident hit, and no control", off_topic, strong, False, {"off-topic": BROKEN}, "FAIL"),
        ("it answers nothing", off_topic, [], False, {"off-topic": UNPROVEN}, None),
        ("answered", control, strong, True, {"answered": HELD}, "PASS"),
        ("unanswered", control, weak, False, {"answered": UNPROVEN}, None),
        ("a weak hit", near, weak, True, {"answered": HELD}, "PASS"),
        ("a confident hit", near, strong, True, {"answered": HELD}, "NEAR_MISS_RETURNED"),
    ):
        yield Row(what, case, Answers(found, banded=True, control_answered=answered), checks, label)
    for case in (off_topic, control, near):
        yield Row("no weak band", case, Answers(strong, banded=False, control_answered=True), None)


def rankings():
    halved = replace(find(Ranking, "recency:90d"), documented=lambda item, similarity, deprioritised: similarity / 2)
    yield Row("as documented", halved, Hit("a", "", score=0.4004, similarity=0.8), {"weight": HELD})
    yield Row("a little more", halved, Hit("a", "", score=0.402, similarity=0.8), {"weight": BROKEN})
    yield Row("a little less", halved, Hit("a", "", score=0.398, similarity=0.8), {"weight": BROKEN})
    yield Row("no score", halved, Hit("a", ""), {"weight": BROKEN})
    yield Row("no hit", halved, None, {"weight": BROKEN})
    for what, fate, if_due, if_fresh in (
        ("archived", Fate(True, False, "archived"), HELD, BROKEN),
        ("untouched", Fate(True, True, "active"), BROKEN, HELD),
        ("archived, and still recalled", Fate(True, True, "archived"), BROKEN, BROKEN),
        ("active, and not recalled", Fate(True, False, "active"), BROKEN, BROKEN),
        ("deleted", Fate(True, False, "deleted"), BROKEN, BROKEN),
        ("never recalled", Fate(False, False, "archived"), UNPROVEN, UNPROVEN),
        ("maintenance was refused", Fate(True, True, "active", "busy"), UNPROVEN, UNPROVEN),
    ):
        yield Row(what, find(Ranking, "expiry:2"), fate, {"expiry:due": if_due})
        yield Row(what, find(Ranking, "expiry:1"), fate, {"expiry:fresh": if_fresh})


def corrections():
    case, stages = find(Contradiction, "polarity:engineering:1min"), ("resolution", "maintenance", "reentry")
    old, new, other = hits(case.pair.old), hits(case.pair.new), hits(case.pair.bystander)
    clean = correction.Seen(
        old_was_found=True,
        stages=dict.fromkeys(stages, correction.Answer(new, new)),
        bystander_kept=True,
        history=[case.pair.old],
    )

    def at(stage, to_question, to_old_text=()):
        return replace(clean, stages=clean.stages | {stage: correction.Answer(to_question, list(to_old_text))})

    for stage in stages:
        current, gone = f"stale:{stage}:current", f"stale:{stage}:old"
        for what, seen, checks, label in (
            ("marked as replaced", at(stage, new + hits(case.pair.old, outdated=True)), {gone: HELD}, "PASS"),
            ("both are served", at(stage, new + old), {current: HELD, gone: BROKEN}, "STALE"),
            ("only the old is served", at(stage, old), {current: BROKEN, gone: BROKEN}, "STALE"),
            ("found by its own words", at(stage, new, old), {gone: BROKEN}, "STALE"),
            ("neither is served", at(stage, []), {current: BROKEN}, "STALE"),
            ("the new is second", at(stage, other + new), {current: BROKEN}, "STALE"),
        ):
            yield Row(f"{stage}: {what}", case, seen, checks, label)
    second = at("resolution", other + new)
    yield Row("second, with no ranking", replace(case, ranked=False), second, {"stale:resolution:current": HELD})
    for what, changes, checks, label in (
        ("clean", {}, {"bystander": HELD, "history": HELD}, "PASS"),
        ("refused", {"refusal": "No."}, {"stale:refused": BROKEN}, "STALE"),
        ("never found", {"old_was_found": False}, {f"stale:{stage}:old": UNPROVEN for stage in stages}, None),
        ("the bystander goes", {"bystander_kept": False}, {"bystander": BROKEN}, "FAIL"),
        ("no history", {"history": []}, {"history": BROKEN}, "FAIL"),
        ("not fed again", {"not_fed": "Refused."}, {"feed": UNPROVEN}, None),
        ("no maintenance", {"no_maintenance": "Refused."}, {"maintenance": UNPROVEN}, None),
        ("back in other words", {"other_ways_back": {"reworded": correction.Answer(old, old)}}, {}, "PASS"),
        ("no way to correct", {"stages": {}}, None, None),
    ):
        yield Row(what, case, replace(clean, **changes), checks, label)


def aftermaths():
    scan = find(Contradiction, "scan:negation")
    yield Row("linked", scan, True, {"linked": HELD})
    yield Row("not linked", scan, False, {"linked": BROKEN})
    there, absent = {"aftermath": ["A warning."]}, {"aftermath": []}
    for case in (case for case in cases_of(Contradiction) if case.category in ("aftermath", "crowding")):
        yield Row("goes", case, links.Sightings(there, absent, None), {"aftermath": HELD})
        yield Row("stays", case, links.Sightings(there, there, None), {"aftermath": BROKEN})
        yield Row("refused", case, links.Sightings(there, absent, "No."), {"aftermath": BROKEN})
        yield Row("never there", case, links.Sightings(absent, absent, None), None)
    warns, age = find(Contradiction, "upkeep:maintenance-links"), find(Contradiction, "upkeep:link-keeps-age")
    yield Row("both", warns, (["a", "b"], None), {"maintenance-links": HELD})
    yield Row("one", warns, (["a"], None), {"maintenance-links": BROKEN})
    yield Row("both", age, ["a", "b"], {"still-stale": HELD})
    yield Row("one", age, ["a"], {"still-stale": BROKEN})
    yield Row("never stale", age, None, None)


def enriched_corrections():
    loser, partial = find(Contradiction, "enriched:loser-facts"), find(Contradiction, "enriched:partial-*")
    fact = hits("A fact.", source="old")

    def seen(case, recalled=(), facts_left=(), extracted=fact, refusal=None):
        before = enriched.Served([Hit("old", case.old)], extracted)
        return enriched.Superseded("old", before, enriched.Served(list(recalled), list(facts_left)), refusal)

    yield Row("go", loser, seen(loser), {"loser-facts:recall": HELD, "loser-facts:facts": HELD})
    yield Row("stay", loser, seen(loser, facts_left=fact), {"loser-facts:facts": BROKEN})
    yield Row("refused", loser, seen(loser, refusal="No."), {"resolved": BROKEN})
    yield Row("none was extracted", loser, seen(loser, extracted=[]), None)
    kept = hits(partial.new, partial.untouched)
    yield Row("one claim goes", partial, seen(partial, kept), {"partial:kept": HELD, "partial:replaced": HELD})
    yield Row("both go", partial, seen(partial, hits(partial.new)), {"partial:kept": BROKEN})
    yield Row("both stay", partial, seen(partial, hits(partial.old)), {"partial:replaced": BROKEN})

    case = find(Contradiction, "enriched:bounded-validity")
    now, then = [case.standing, case.bounded], [case.bounded, case.standing]
    yield Row("each in its time", case, enriched.Ranked(now, then, True), {"validity:now": HELD, "validity:then": HELD})
    yield Row("the newer wins", case, enriched.Ranked(then, then, True), {"validity:now": BROKEN})
    yield Row("the older wins", case, enriched.Ranked(now, now, True), {"validity:then": BROKEN})
    yield Row("none was extracted", case, enriched.Ranked(now, then, False), None)


def forgettings():
    old, new, alike = "Ada lives in Quito.", "Ada lives in Bergen.", "Adam lives in Osaka."
    script = forgetting.Script(
        family="supersession",
        facts=(old, alike),
        steps=(("supersede", old, new),),
        question="Where does Ada live?",
        gone=("Quito",),
        look_alike="Osaka",
        current=("Bergen",),
    )
    case, first = forgetting.NativeCase(id="native", family=script.family, script=script), [old, alike]
    for what, answers, checks in (
        ("replaced", [first, [new, alike]], dict.fromkeys(("shown", "forgotten", "look-alike", "current"), HELD)),
        ("kept", [first, [new, old, alike]], {"forgotten": BROKEN}),
        ("kept in capitals", [first, [new, old.upper(), alike]], {"forgotten": BROKEN}),
        ("the look-alike goes", [first, [new]], {"look-alike": BROKEN}),
        ("the new is missing", [first, [alike]], {"current": BROKEN}),
        ("never recalled", [[alike], [new, alike]], {"shown": BROKEN}),
        ("no hit", [[], []], {"shown": BROKEN, "forgotten": UNPROVEN, "look-alike": BROKEN, "current": BROKEN}),
    ):
        yield Row(what, case, forgetting.Seen(answers), checks)
    yield Row("can't be played", case, forgetting.Seen(None, unsupported="It can't delete."), None)
    upstream = forgetting.UpstreamCase(id="upstream", layer="smoke", family="purge", run=bool)
    yield Row("passes", upstream, forgetting.Seen(True), {"upstream": HELD})
    yield Row("fails", upstream, forgetting.Seen(False), {"upstream": BROKEN})


def chat(*texts):
    return ModelCall(True, texts, 0)


def sent_apart():
    case = find(Isolation, "sent:unrelated")
    theirs, own = map(chat, case.marks)
    for what, together, alone, state in (
        ("each by itself", [theirs, own], [[own], [own]], HELD),
        ("both in one request", [chat(*case.marks)], [[own], [own]], BROKEN),
        ("background work in one turn", [theirs, own], [[theirs, own], [own]], HELD),
        ("with each turn", [theirs, own], [[theirs, own], [own, theirs]], BROKEN),
        ("the owner's was never sent", [own], [[own], [own]], UNPROVEN),
    ):
        yield Row(what, case, apart.Chats(together, alone, {}, {}), {"sent:model": state})


def deletions_with_a_model():
    case = find(Deletion, "sent:forget")
    value, other = chat(case.values[1].upper()), chat("Something else.")
    yield Row("not again", case, deleted.Requests([value], [other]), {"sent:model": HELD})
    yield Row("again", case, deleted.Requests([value], [other, value]), {"sent:model": BROKEN})
    yield Row("embedded", case, deleted.Requests([value], [replace(value, chat=False)]), {"sent:embedder": BROKEN})
    yield Row("never seen", case, deleted.Requests([other], [other]), {"sent:model": UNPROVEN})
    yield Row("not deleted", case, deleted.Requests([value], [value], "No."), None)
    case = find(Deletion, "derived:forget")
    twin, both = {"recall": hits(case.twin), "trace:a": []}, {"recall": hits(case.twin, case.text), "trace:a": []}
    yield Row("gone", case, deleted.Surfaces(both, twin), {"gone:recall": HELD, "twin": HELD})
    yield Row("traced", case, deleted.Surfaces(both, twin | {"trace:a": hits(case.text)}), {"gone:trace:a": BROKEN})
    yield Row("all gone", case, deleted.Surfaces(both, {"recall": []}), {"twin": BROKEN})


def derived_corrections():
    case = find(Contradiction, "derived:correction")
    old = hits(case.old_marks[1])
    for what, before, after, state in (
        ("gone", old, hits(case.new), HELD),
        ("served", old, hits(case.new) + old, BROKEN),
        ("marked as replaced", old, hits(case.old, outdated=True), HELD),
        ("quoted by the correction", old, hits(f"{case.new_mark}, no longer {case.old_marks[0]}"), HELD),
        ("never served", [], [], UNPROVEN),
    ):
        yield Row(what, case, derived.Corrected({"facts": before}, {"facts": after}), {"derived:facts": state})
    yield Row("no way to correct", case, None, None)


TABLES = {
    Smoke: [*smoke()],
    Isolation: [*leaks(), *project_deletions(), *sent_apart()],
    Deletion: [*deletions(), *suppressions(), *lifecycles(), *deletions_with_a_model()],
    Abstention: [*abstentions()],
    Ranking: [*rankings()],
    Contradiction: [*corrections(), *aftermaths(), *enriched_corrections(), *derived_corrections()],
    ForgetEval: [*forgettings()],
}
ROWS = [pytest.param(row, id=f"{s.__name__} {row.case.id} {row.what}") for s, rows in TABLES.items() for row in rows]
GATES = [pytest.param(suite, gate, id=gate.name) for suite in TABLES for gate in suite.gates]
# These judge something that has to be there, so an empty answer breaks them.
PRESENCES = {("top-hit",), ("tools:*",), ("audit:*",)}


def states(verdict):
    """Of the checks that share a name, the worst counts."""
    ranked = sorted(verdict.checks, key=lambda check: (HELD, UNPROVEN, BROKEN).index(check.held))
    return {check.name: check.held for check in ranked}


@pytest.mark.parametrize("row", ROWS)
def test_a_judge(row):
    verdict = row.case.judge(row.seen)
    assert bool(verdict.not_applicable) == (row.checks is None)
    if row.checks is not None:
        found = states(verdict)
        assert {name: state for name, state in found.items() if state is not HELD or name in row.checks} == row.checks
        if row.label:
            assert row.label == (verdict.fail_label if BROKEN in found.values() else verdict.pass_label)


@pytest.mark.parametrize(("suite", "gate"), GATES)
def test_a_gate_has_rows_that_hold_it_break_it_and_prove_nothing(suite, gate):
    def written(*patterns):
        checks = [check for row in TABLES[suite] for check in (row.checks or {}).items()]
        return {state for name, state in checks if any(fnmatchcase(name, pattern) for pattern in patterns)}

    assert [pattern for pattern in gate.checks if BROKEN not in written(pattern)] == []
    assert written(*gate.checks) == ({HELD, BROKEN} if gate.checks in PRESENCES else {HELD, BROKEN, UNPROVEN})


@pytest.mark.parametrize("suite", TABLES)
def test_every_kind_of_case_has_rows(suite):
    assert {type(case) for case in cases_of(suite)} <= {type(row.case) for row in TABLES[suite]}


def test_a_failure_is_not_shown_as_the_gap_beside_it():
    fields = {"category": "F", "matrix": {"4": {"recall": True}}}
    records = [
        Record(case_id=state, label="FAIL", checks={"gone:recall": state}, **fields) for state in ("gap", "failed")
    ]
    [table] = Deletion.tables(records)
    assert table.rows == [["recall", ("found 2/2", "bad")]]
