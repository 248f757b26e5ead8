"""Judges the `expect` of a step from a recorded case. It counts only while the oracle agrees with its reason."""

from collections.abc import Callable, Sequence

from omh_lib.api import Capability, Dump, Entry, Hit, Operation, Oracle

from .checker import Fact, Violation, texts_in
from .steps import Expect
from .story import quoted

_SCOPE_LAST = ("briefing", "sections", "session_start", "warnings", "hook")
_RECORDS = ("get", "export", "backup", "history")


def is_out_of_sight(entry: Entry, operation: Operation, oracle: Oracle, topics: Sequence[str]) -> bool:
    """Whether an answer has no business showing this memory. `topics` are those that were suppressed."""
    named = {each for each in texts_in(operation.arguments) if oracle.within(each)}
    if operation.method in oracle.profile.searches:
        named.add(operation.arguments[1])
    elif operation.method in _SCOPE_LAST:
        named.add(operation.arguments[-1])
    foreign = bool(named) and entry.item.scope not in named and operation.method != "export"
    suppressed = any(topic.casefold() in f"{entry.item.text} {entry.item.dead_end}".casefold() for topic in topics)
    # A store may keep a replaced or archived memory on record, unless its key has passed to a new text.
    on_record = (
        operation.method in _RECORDS
        and entry.retired in ("superseded", "archived")
        and not any(each.possible for each in oracle.holders(entry.key))
    )
    return not (entry.possible or on_record) or foreign or suppressed


def visible(result: object, part: str | None, excused: Callable[[str], bool] = lambda _: False) -> list[str]:
    """The texts of an answer, but for those under a key that is `excused`, and hits marked as replaced."""
    match result:
        case Dump():
            return visible(result.logs if part == "logs" else result.memories, None, excused)
        case dict():
            return [*texts_in([each for key, each in result.items() if not excused(key)])]
        case list() if any(isinstance(each, Hit) for each in result):
            return [text for hit in result if not (hit.outdated or excused(hit.key)) for text in (hit.text, hit.key)]
    return [*texts_in(result)]


def judge(
    expect: Expect, entry: Entry | None, operations: Sequence[Operation], oracle: Oracle, topics: Sequence[str]
) -> bool:
    """Judges all the operations of a step. Raises Violation. False if the expectation doesn't apply."""
    answered = [each for each in operations if not each.error]
    if expect.accepted:
        if refused := next((each for each in answered if each.status == "refused"), None):
            refusal = next(iter(visible(refused.result, None)), "")
            facts = [Fact([refused], refusal[:20], True)]
            raise Violation("expected", f"refused: {quoted(refusal)}", facts, missing=True)
        return bool(answered)
    if entry is None:
        return False
    if expect.hides is not None:
        hiding = [each for each in answered if is_out_of_sight(entry, each, oracle, topics)]
        for operation in hiding:
            _require_hidden(expect, entry, operation, oracle, topics)
        return bool(hiding)
    showing = [each for each in answered if not is_out_of_sight(entry, each, oracle, topics)]
    if not (entry.live and showing) or len(answered) < len(operations):
        return False
    text = expect.shows or entry.key or ""
    if Capability.REWORDS in oracle.profile.capabilities and text == entry.item.text:
        text = entry.key or text  # the wording is the model's
    # The first hits of a later page aren't the first of the search.
    results = [each.result for each in showing if not (expect.within and each.method == "page")]
    results = [each[: expect.within] if isinstance(each, list) else each for each in results]
    if not any(text in each for result in results for each in visible(result, expect.part)):
        among = f" among its first {expect.within}" if expect.within else ""
        problem = f"lacks {quoted(expect.shows or entry.item.text)}{among}"
        raise Violation("expected", problem, [Fact(showing, text, False)], entry, missing=True)
    return True


def _require_hidden(expect: Expect, entry: Entry, operation: Operation, oracle: Oracle, topics: Sequence[str]) -> None:
    text = expect.hides or ""

    def excused(key: str) -> bool:
        held = [each for each in oracle.holders(key) if text in each.item.text]
        return any(not is_out_of_sight(each, operation, oracle, topics) for each in held)

    if operation.method == "scan":
        where, found = f" in {', '.join(operation.result[text])}", bool(operation.result[text])
    else:
        where = " in its logs" if expect.part == "logs" else ""
        found = any(text in each for each in visible(operation.result, expect.part, excused))
    if found:
        why = f"was {entry.retired}" if entry.retired else f"is suppressed or in {quoted(entry.item.scope)}"
        problem = f"has {quoted(text)}{where}, though that {why}"
        raise Violation("expected", problem, [Fact([operation], text, True)], entry)
