"""Judges the `expect` of a step from a recorded case. It counts only while the oracle agrees with its reason."""

from collections.abc import Callable, Sequence

from omh_lib.api import Capability, Dump, Entry, Hit, Operation, Oracle

from .checker import Fact, Violation, texts_in
from .steps import Expect
from .story import quoted


def is_out_of_sight(entry: Entry, operation: Operation, oracle: Oracle, topics: Sequence[str]) -> bool:
    """Whether an answer has no business showing this memory. `topics` are those that were suppressed."""
    named = {each for each in texts_in(operation.arguments) if oracle.within(each)}
    if operation.method in oracle.profile.searches:
        named.add(operation.arguments[1])
    elif operation.method in _SCOPE_LAST:
        named.add(operation.arguments[-1])
    foreign = bool(named) and entry.item.scope not in named and operation.method != "export"
    suppressed = any(topic.casefold() in f"{entry.item.text} {entry.item.dead_end}".casefold() for topic in topics)
    return not entry.possible or foreign or suppressed


_SCOPE_LAST = ("briefing", "sections", "session_start", "warnings", "hook")


def visible(result: object, part: str | None, excused: Callable[[str], bool]) -> list[str]:
    """The texts of an answer, but for those under a key that is `excused`, and hits marked as replaced."""
    match result:
        case Dump():
            return visible(result.logs if part == "logs" else result.memories, None, excused)
        case dict():
            return [*texts_in([each for key, each in result.items() if not excused(key)])]
        case list() if any(isinstance(each, Hit) for each in result):
            return [text for hit in result if not (hit.outdated or excused(hit.key)) for text in (hit.text, hit.key)]
    return [*texts_in(result)]


def judge(expect: Expect, entry: Entry | None, operation: Operation, oracle: Oracle, topics: Sequence[str]) -> bool:
    """Raises Violation. False if the expectation doesn't apply."""
    if expect.accepted:
        if operation.status == "refused":
            refusal = next(iter(visible(operation.result, None, lambda _: False)), "")
            raise Violation(
                "expected", f"refused: {quoted(refusal)}", [Fact([operation], refusal[:20], True)], missing=True
            )
        return True
    if entry is None:
        return False
    hidden = is_out_of_sight(entry, operation, oracle, topics)
    if expect.hides is not None and hidden:
        text = expect.hides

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
        return True
    if expect.shows is not None and entry.live and not hidden:
        text = expect.shows or entry.key or ""
        result = operation.result[: expect.within] if isinstance(operation.result, list) else operation.result
        if Capability.REWORDS in oracle.profile.capabilities and text == entry.item.text:
            text = entry.key or text  # the wording is the model's
        if not any(text in each for each in visible(result, expect.part, lambda _: False)):
            among = f" among its first {expect.within}" if expect.within else ""
            problem = f"lacks {quoted(expect.shows or entry.item.text)}{among}"
            raise Violation("expected", problem, [Fact([operation], text, False)], entry, missing=True)
        return True
    return False
