"""What the oracle says of written operations."""

import pytest

from omh_lib.api import Hit, Item, Oracle, Outcome
from omh_lib.instances.trace import Operation

DONE, NO = Outcome(), Outcome(refusal="no")


def write(text, key, scope="a", **times):
    return Operation("remember", (text, scope), Outcome(key), **times)


def forget(key, result=DONE, **times):
    return Operation("forget", (key, "a"), result, **times)


def lost(method, *arguments):
    return Operation(method, arguments, status="indeterminate", error="timed out")


X, Y = write("x", "1"), write("y", "2")
ITEMS = [Item("x", "a"), Item("y", "a")]
HISTORIES = {
    "a write": ([X], "x live"),
    "a refused write": ([Operation("remember", ("x", "a"), NO)], "x refused"),
    "an indeterminate write": ([lost("remember", "x", "a")], "x live?"),
    "a load, refused in part": ([Operation("load", (ITEMS,), [Outcome("1"), NO])], "x live, y refused"),
    "an indeterminate load": ([lost("load", ITEMS)], "x live?, y live?"),
    "a feed that skips a paragraph": ([Operation("feed", ("x\n\ny", "a"), [NO, Outcome("2")])], "y live"),
    "a deletion": ([X, Y, forget("1")], "x deleted, y live"),
    "a refused deletion": ([X, forget("1", NO)], "x live"),
    "an indeterminate deletion": ([X, lost("forget", "1", "a")], "x deleted?"),
    "a deletion that is tried again": ([X, lost("forget", "1", "a"), forget("1")], "x deleted"),
    "a second deletion, refused": ([X, forget("1"), forget("1", NO)], "x deleted"),
    "a deletion of an unknown key": ([X, forget("9")], "x live"),
    "an archiving": ([X, Operation("archive", ("1", "a", "why"), DONE)], "x archived"),
    "an update in place": ([X, Operation("update", ("1", "y", "a"), Outcome("1"))], "x superseded, y live"),
    "an indeterminate update": ([X, lost("update", "1", "y", "a")], "x superseded?, y live?, y live?"),
    "a resolution": ([X, Y, Operation("resolve", ("1", "2"), DONE)], "x superseded, y live"),
    "a deleted scope": ([X, write("y", "2", "b"), Operation("forget_scope", ("a",), DONE)], "x deleted, y live"),
    "a deletion by query": ([X, Y, forget("1"), Operation("forget_matching", ("y",), 1)], "x deleted, y live?"),
    "a query that chose nothing": ([X, Operation("forget_matching", ("y",), 0)], "x live"),
    "a key that is used again": ([X, forget("1"), write("y", "1")], "x deleted, y live"),
    "a key that is used again during its deletion": (
        [write("x", "1", end=1), write("y", "1", start=2, end=4), forget("1", start=3, end=5)],
        "x deleted, y deleted?",
    ),
    "a restart": ([X, Operation("kill"), Operation("restart")], "x live"),
    "a new store": ([X, Operation("start_afresh"), Y], "y live"),
}


@pytest.mark.parametrize(("operations", "expected"), HISTORIES.values(), ids=HISTORIES)
def test_what_a_store_may_hold(operations, expected):
    entries = Oracle(operations).entries
    assert ", ".join(f"{e.item.text} {e.retired or 'live'}{'' if e.certain else '?'}" for e in entries) == expected
    assert [e.live for e in entries] == [each.endswith("live") for each in expected.split(", ")]


def test_what_was_not_acknowledged_is_listed_once_with_its_reason():
    oracle = Oracle([X, Y, forget("1", NO), lost("update", "2", "z", "a")])
    assert [(entry.item.text, why) for entry, why in oracle.unacknowledged] == [("x", "no"), ("z", "timed out")]


def test_a_hit_is_known_by_its_text_before_its_key():
    oracle = Oracle([X, Operation("update", ("1", "y", "a"), Outcome("1"))])
    old, new = oracle.entries
    assert old.successor is new
    hits = [Hit("1", "x"), Hit("1", "y"), Hit("1", "cut sh"), Hit("9", "z")]
    assert list(map(oracle.identify, hits)) == [old, new, new, None]
