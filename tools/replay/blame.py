"""Finds the operation and the memory behind a failed check, by asking the case's own judge "what if?"."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from omh_lib.api import Check, Dump, Entry, Hit, Operation, Oracle, Profile, shrink
from omh_suites.explore.checker import texts_in
from omh_suites.explore.expectations import is_out_of_sight
from omh_suites.explore.steps import Expect

from .tape import Playback

_WORD = re.compile(r"\w{6,}")
_LISTS_OF_TEXT = ("warnings", "hook", "briefing", "session_start", "history")


@dataclass(frozen=True)
class Blame:
    place: int  # on the tape
    key: str | None
    expect: Expect  # still without the memory's name


def blames(playback: Playback, check: Check) -> Iterator[Blame]:
    outcome = partial(playback.holds, check)
    if outcome({}) is not False:
        return
    tape = playback.tape
    shown, missing = _suspects(tape, playback.start_place, playback.profile)

    def censored(some: Sequence[Blame]) -> dict[int, Any]:
        replies: dict[int, Any] = {}
        for each in some:
            result, text = replies.get(each.place, tape[each.place].result), each.expect.hides or ""
            if tape[each.place].method == "scan":
                replies[each.place] = result | {text: []}
            elif each.expect.part:
                replies[each.place] = replace(
                    result, **{each.expect.part: _without(getattr(result, each.expect.part), text)}
                )
            else:
                replies[each.place] = _without(result, text)
        return replies

    if shown and outcome(censored(shown)):
        yield from shrink(shown, lambda some: bool(outcome(censored(some))))
    # A memory that the check doesn't name may still be the one that it looks for.
    said = f"{check.expected} {check.seen}"
    for place, entry in sorted(missing, key=lambda each: each[1].item.text[:40] not in said):
        operation, hit = tape[place], Hit(entry.key or "", entry.item.text, 1, 1)
        if operation.method in _LISTS_OF_TEXT:
            if outcome({place: [f"{entry.item.dead_end}: {entry.item.text}", *operation.result]}):
                yield Blame(place, entry.key, Expect(memory="?", shows=entry.item.dead_end or entry.item.text))
        elif operation.method == "link":
            pairs = [frozenset((entry.key, other.key)) for at, other in missing if at == place and other is not entry]
            if any(outcome({place: [pair]}) for pair in pairs):
                yield Blame(place, entry.key, Expect(memory="?", shows=""))
        elif operation.method == "await":
            if outcome({place: True}):
                yield Blame(place, entry.key, Expect(memory="?", shows=entry.item.text))
        else:
            # It may have to be there in several answers, and among the first of them.
            same = [at for at, other in missing if other is entry and tape[at].method == operation.method]

            def ranked(rank: int, places: Sequence[int] = same, hit: Hit = hit) -> dict[int, Any]:
                rests = {at: [each for each in tape[at].result if each.key != hit.key] for at in places}
                return {at: [*rest[:rank], hit, *rest[rank:]] for at, rest in rests.items()}

            if place == same[0] and outcome(ranked(0)):
                needed = shrink(same, lambda some: bool(outcome(ranked(0, some))))
                k = max(len(tape[at].result) for at in needed)
                last = next((rank for rank in range(k + 1) if not outcome(ranked(rank, needed))), None)
                yield from (
                    Blame(at, entry.key, Expect(memory="?", shows=entry.item.text, within=last)) for at in needed
                )
    for place in range(playback.start_place, len(tape)):
        refusal = getattr(tape[place].result, "refusal", None)
        if refusal and refusal in str(check.seen):
            yield Blame(place, None, Expect(accepted=True))


def _suspects(tape: Sequence[Operation], start: int, profile: Profile) -> tuple[list[Blame], list[tuple[int, Entry]]]:
    """What each answer shows and has no business showing, and the case's own live memories that it might show."""
    oracle, topics, shown, missing = Oracle(profile=profile), list[str](), [], []
    written = {entry.item.text for entry in Oracle(tape, profile).entries}
    rare = Counter(word for text in written for word in set(_WORD.findall(text)))
    own = 0
    for place, operation in enumerate(tape):
        oracle.apply(operation)
        topics += operation.arguments[:1] if operation.method == "suppress" else ()
        if place < start:
            own = len(oracle.entries)
            continue
        asked = operation.keywords.get("recall", operation)
        parts = (
            {"memories": operation.result.memories, "logs": operation.result.logs}
            if isinstance(operation.result, Dump)
            else {None: operation.result}
        )
        texts = {part: "\n".join(texts_in(value)) for part, value in parts.items()}
        listing = asked.method in (*profile.searches, *_LISTS_OF_TEXT, "link") and not operation.error
        for number, entry in enumerate(oracle.entries):
            if not entry.key:
                continue
            hidden = is_out_of_sight(entry, asked, oracle, topics)
            if hidden and operation.method == "scan":
                pieces = [text for text, files in operation.result.items() if files and text in entry.item.text]
                shown += [Blame(place, entry.key, Expect(memory="?", hides=each)) for each in pieces]
            elif hidden:
                # The rarest piece first, since a reply may quote only a part.
                words = [word for word in _WORD.findall(entry.item.text) if rare[word] == 1 and not word.isalpha()]
                for part, text in texts.items():
                    pieces = [each for each in (*words, entry.item.dead_end, entry.item.text) if each and each in text]
                    shown += [
                        Blame(place, entry.key, Expect(memory="?", hides=each).but(part=part)) for each in pieces[:1]
                    ]
            if listing and number >= own and entry.live and not hidden and _is_notable(entry):
                missing.append((place, entry))
    # Where two memories have one text, the one that is gone is the plainer reason.
    shown.sort(key=lambda each: not any(entry.possible for entry in oracle.holders(each.key)))
    return sorted({(each.place, each.expect): each for each in shown}.values(), key=lambda each: each.place), missing


def _is_notable(entry: Entry) -> bool:
    """False for filler, which comes in large loads."""
    return entry.write.method != "load" or len(entry.write.arguments[0]) <= 50


def _without(value: Any, text: str) -> Any:
    """The value without the items that hold the text."""
    if isinstance(value, dict):
        return {key: each for key, each in value.items() if not any(text in part for part in texts_in(each))}
    if isinstance(value, list):
        return [each for each in value if not any(text in part for part in texts_in(each))]
    if isinstance(value, str):
        return value.replace(text, "")
    return value
