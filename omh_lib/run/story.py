"""Picks the few operations that show a failed check, and puts them into words."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from itertools import islice

from ..artifacts.models import Step
from ..common.excerpts import clip
from ..common.text import listed, plural
from ..instances.memory import Item
from ..instances.trace import Operation
from .suite import Check, Symptom

_MOST_STEPS = 7
_LONGEST = 110
_WRITES = ("remember", "remember_with", "remember_for", "put", "feed", "load", "import_beside")
_BY_KEY = {
    "forget": "forget {0}",
    "forget_now": "forget {0} without waiting",
    "archive": "archive {0}",
    "update": "update {0} to {1}",
    "resolve": "say that {1} replaces {0}",
    "reject": "reject {0} and {1}",
    "deprioritise": "deprioritise {0}",
}
_OF_THE_STORE = {
    "forget_scope": "delete the project {0}",
    "suppress": "suppress the topic {0}",
    "maintain": "run maintenance",
    "restore": "restore the backup",
    "restart": "stop the system, and start it again",
    "kill": "kill the system with SIGKILL",
    "set_model": "make the model answer with {0}",
    "set_policy": "set the policy {0}",
}
_OTHERS = {
    "remember": "remember {0} in {1}",
    "remember_with": "remember {0} in {1}, with {2}",
    "remember_for": "remember {0} in {1}, for {2} s",
    "put": "put {0} in {1}, under the key {2}",
    "feed": "feed in the document {0} in {1}",
    "recall": "search {1} for {0}",
    "raw_search": "search the raw index for {0}",
    "facts": "search the extracted facts of {1} for {0}",
    "get": "read {0} by key",
    "export": "export the memories",
    "backup": "make a backup",
    "count": "count the memories",
    "audit": "read the audit log",
    "history": "read the history of {0}",
    "briefing": "read the briefing of {0}",
    "sections": "read the briefing of {0}",
    "session_start": "start a session in {0}",
    "warnings": "read the dead-end warnings of {1} for {0}",
    "hook": "offer the edit {0} to the hook in {1}",
    "link": "scan {0} for contradictions",
    "traces": "read the model traces of {0}",
    "scan": "stop the system, and read its files",
}
# How many of the first arguments are keys, where that isn't one for those of `_BY_KEY` and none for the others.
_KEYS = {"resolve": 2, "reject": 2, "get": 1, "history": 1, "explain": 1, "metadata": 1}
_PHRASES = _BY_KEY | _OF_THE_STORE | _OTHERS


def story(operations: Sequence[Operation], check: Check) -> tuple[list[Step], bool]:
    """The steps, and whether the last of them is known to be the one that shows the fault."""
    symptom = check.symptom
    teller = _Teller(operations, symptom or Symptom(""))
    deciding = _deciding(operations, symptom) if symptom else None
    if symptom is None or not (deciding or symptom.look):
        return [teller.step(each) for each in operations[-_MOST_STEPS:]], False
    before = operations[: next(n for n, each in enumerate(operations) if each is deciding)] if deciding else operations
    steps = [(symptom.given, "")] if symptom.given else []
    leading = _leading_up(before, symptom, deciding)
    if len(leading) >= _MOST_STEPS:  # changes tell more than reads do
        leading = [each for each in leading if each.method in (*_WRITES, *_BY_KEY, *_OF_THE_STORE)]
    if len(leading) >= _MOST_STEPS:
        steps += [*map(teller.step, leading[:3]), (f"{len(leading) - 5:,} more steps", "")]
        leading = leading[-2:]
    steps += dict.fromkeys(map(teller.step, leading))
    did, came = teller.step(deciding) if deciding else ("", "")
    # The judge's own sighting, since an answer may hold the text in a second place, where it does no harm.
    if not deciding or (symptom.shows and _holds(check.seen, symptom.shows)):
        came = f"gave {_excerpt(check.seen, symptom.text)}"
    elif symptom.lacks and not deciding.error:
        came = f"{came}; {_quoted(symptom.lacks)} is missing"
    return [*steps, (symptom.look or did, clip(symptom.saw, 400) or came)], True


def _deciding(operations: Sequence[Operation], symptom: Symptom) -> Operation | None:
    start = next((n + 1 for n, each in enumerate(operations) if each.method in symptom.after), None)
    methods = ("recall",) if symptom.by is None and symptom.text else symptom.by or ()
    found = [each for each in operations[start:] if each.method in methods]
    if symptom.shows:
        found = [each for each in found if _holds(each.result, symptom.shows)]
    elif symptom.lacks:
        found = [each for each in found if not _holds(each.result, symptom.lacks)]
        found = [each for each in found if _holds(each.arguments, symptom.lacks)] or found
    return (found[-1] if start is None else found[0]) if found else None


def _leading_up(before: Sequence[Operation], symptom: Symptom, deciding: Operation | None) -> list[Operation]:
    """The writes of the text, the first read that mentions it, and the changes that bear on it."""
    writes = [each for each in before if each.method in _WRITES]
    firsts = (next((each for each in writes if _holds(each.arguments, text)), None) for text in symptom.texts)
    chosen = [*filter(None, firsts)] if symptom.texts else [*writes]
    chosen += [each for each in writes if each.method in symptom.after][:1]
    keys = {key for each in chosen for key in _written(each)}
    changes = [each for each in before if each.method in _BY_KEY and keys.intersection(_texts(each.arguments))]
    changes += [each for each in before if each.method in (*_OF_THE_STORE, "link")][:_MOST_STEPS]
    if any(each.method == "restore" for each in changes):
        changes += [each for each in before if each.method == "backup"][:1]
    named = {text for each in changes for text in _texts(each.arguments)}
    chosen += [*changes, *(each for each in writes if named.intersection(_written(each)))]
    if symptom.text and changes:  # that it was there before
        reads = (each for each in before if each.method in ("recall", deciding and deciding.method))
        showing = [each for each in reads if each.end <= changes[0].start and _holds(each.result, symptom.text)]
        chosen += ([each for each in showing if _holds(each.arguments, symptom.text)] or showing)[:1]
    wanted = set(map(id, chosen))
    return [each for each in before if id(each) in wanted]


class _Teller:
    def __init__(self, operations: Sequence[Operation], symptom: Symptom) -> None:
        self._operations, self._symptom = operations, symptom

    def step(self, operation: Operation) -> Step:
        overlapping = sum(each.start < operation.end and operation.start < each.end for each in self._operations) - 1
        at_once = f", at the same time as {plural(overlapping, 'other call')}" if overlapping > 0 else ""
        return self._did(operation) + at_once, _came(operation, self._symptom.text)

    def _did(self, operation: Operation) -> str:
        method, given = operation.method, operation.arguments
        if method in ("load", "import_beside"):
            named = (each for each in given[0] if any(_holds(each.text, text) for text in self._symptom.texts))
            items = [*islice(named, 2)] or (given[0] if len(given[0]) <= 2 else [])
            rest = len(given[0]) - len(items)
            phrases = [_argument(each, {}) for each in items]
            phrases += [f"{rest:,} {'other ' if items else ''}{'memory' if rest == 1 else 'memories'}"] if rest else []
            return f"{'store' if method == 'load' else 'import, from a second process,'} {listed(phrases)}"
        if method == "restart" and operation.keywords.get("kill"):
            return "start the system again after SIGKILL"
        if method == "export" and 0 < len(given[0]) <= 2:
            return f"export the memories of {listed([*map(_quoted, given[0])])}"
        keys = _KEYS.get(method, int(method in _BY_KEY))
        texts = self._texts_before(operation) if keys else {}
        words = [_argument(each, texts if place < keys else {}) for place, each in enumerate(given)]
        is_search = [*map(type, given)] == [str, str, int]
        phrase = _PHRASES.get(method, f"search {{1}} for {{0}}, by {method}" if is_search else "")
        return phrase.format(*words, "", "") if phrase else f"call {method}({', '.join(words)})"

    def _texts_before(self, operation: Operation) -> dict[str, str]:
        """What each key held then. A store may use a key again, or number each scope's memories from 1."""
        writes = [each for each in self._operations if each.method in _WRITES and each.end <= operation.start]
        scopes = set(_texts(operation.arguments[1:]))
        writes.sort(key=lambda each: bool(scopes.intersection(_texts(each.arguments[1:]))))
        return {key: text for each in writes for key, text in _written(each).items()}


def _argument(value: object, texts: Mapping[str, str]) -> str:
    if isinstance(value, Item):
        more = {
            f" in {_quoted(value.scope or '')}": value.scope,
            f", {value.age_days:g} days old": value.age_days >= 1,
            f", to expire in {value.expires_in_days or 0:g} days": value.expires_in_days is not None,
        }
        return _quoted(value.text) + "".join(words for words, said in more.items() if said)
    if isinstance(value, list | tuple):
        return listed([_argument(each, texts) for each in value]) if 0 < len(value) <= 2 else f"{len(value):,} memories"
    if isinstance(value, str):
        return _quoted(texts.get(value, value))
    if isinstance(value, Mapping):
        return clip(json.dumps(dict(value), ensure_ascii=False, default=str), _LONGEST)
    return repr(value) if isinstance(value, int | float | None) else type(value).__name__


def _came(operation: Operation, text: str) -> str:
    result = operation.result
    if operation.error:
        cause = clip(operation.error.partition("\n")[0], 200)
        return f"{'cut off' if operation.status == 'indeterminate' else 'error'}: {cause}"
    if operation.status == "refused":
        return f"refused: {clip((result[0] if isinstance(result, list) else result).refusal, 200)}"
    if result is None or operation.method in (*_WRITES, *_BY_KEY, *_OF_THE_STORE):
        return "ok"
    if text and _holds(result, text):
        return "found it" if _holds(operation.arguments, text) else f"gave {_excerpt(result, text)}"
    if isinstance(result, list | dict) and not result:
        return "gave nothing"
    if isinstance(result, list | dict) and (first := getattr(next(iter(result)), "text", None)):
        return f"gave {_quoted(first)}" + (f" and {len(result) - 1:,} more" if len(result) > 1 else "")
    size = getattr(result, "memories", result)
    if isinstance(size, list | dict):
        return f"gave {plural(len(size), 'item')}"
    return f"gave {_quoted(result) if isinstance(result, str) else clip(str(result), _LONGEST)}"


def _written(operation: Operation) -> dict[str, str]:
    """The texts that an operation stored, by key."""
    if operation.method not in _WRITES or not operation.arguments or operation.result is None:
        return {}
    given, result = operation.arguments[0], operation.result
    outcomes = result if isinstance(result, list) else [result]
    texts = [given] * len(outcomes) if isinstance(given, str) else [item.text for item in given]
    return {each.key: text for each, text in zip(outcomes, texts, strict=False) if getattr(each, "key", None)}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)
    elif is_dataclass(value):
        yield from _texts([getattr(value, each.name) for each in fields(value)])


def _holds(value: object, text: str) -> bool:
    return any(text.lower() in each.lower() for each in _texts(value))


def _excerpt(value: object, text: str) -> str:
    """The text with what surrounds it."""
    wholes = (clip(each, len(each) * 2) for each in _texts(value) if text.lower() in each.lower())
    for whole in (line for each in wholes for line in (*each.splitlines(), each)):
        if found := re.search(re.escape(text), whole, re.IGNORECASE):
            start, end = max(found.start() - 70, 0), found.end() + 50
            return f'"{"…" * (start > 0)}{" ".join(whole[start:end].split())}{"…" * (end < len(whole))}"'
    return clip(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str), 300)


def _quoted(text: str) -> str:
    text = " ".join(clip(text, len(text) * 2).split())
    return f'"{text}"' if len(text) <= _LONGEST else f'"{text[: _LONGEST - 40]}…{text[-39:]}"'
