"""Chooses, among the guesses of `shapes` and `prose`, how a reply gives the memories that were written."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from omh_systems.mapped import replies
from omh_systems.mapped.replies import Reply, Unreadable

from . import prose, shapes
from .bench import Bench, Keys


@dataclass
class Memory:
    text: str
    reply: Reply  # to its write
    made: str | None  # the id that was sent
    key: Any = None  # the id that hits have

    @property
    def ids(self) -> list[Any]:
        """What may be its id."""
        given = [
            each for _, data in shapes.views(self.reply) for at, each in shapes.leaves(data) if shapes.looks_like_id(at)
        ]
        words = [each for each in prose.VARYING.findall(self.reply.text) if not re.match(r"\d{4}-\d\d-\d\d(T|$)", each)]
        words = [*words, *(int(each) for each in words if each.isdecimal() and len(each) < 19)]
        found = [self.key] if self.key is not None else [*given, *words, self.made]
        return [each for each in dict.fromkeys(found) if type(each) in (str, int)]


def own_ids(memories: list[Memory], memory: Memory) -> list[Any]:
    return [each for each in memory.ids if not any(each in other.ids for other in memories if other is not memory)]


def readings(bench: Bench, samples: list[Reply], memories: list[Memory], *, one: bool = False) -> Iterator[Keys]:
    """The readings by which each sample gives its memories, the best first. They have the key `found`, by text."""
    takers = [each.given["id"] for name in ("forget", "get", "update") for each in bench.candidates(name)]
    texts, ids = [each.text for each in memories], [own for each in memories for own in own_ids(memories, each)]
    guesses: list[Keys] = []
    for reply in samples[:2]:
        guesses += chain(*(shapes.rows(reply, texts, ids, names) for names in ([name for name, _ in takers[:2]], [])))
        for each in memories[:2]:
            guesses += prose.rows(reply, each.text, own_ids(memories, each), [*bench.sent(reply)[:1], each.made or ""])
        guesses += [{"read": "text"}] * one
    judged = []
    for guess in guesses:
        if "(?P<id>\\d+)" in guess.get("pattern", "") and takers and takers[0][1]["type"] != "string":
            guess["id"] = "to_number(id)"
        read = [bench.rows(guess, each, one=one) for each in samples if _has_any(each, memories)]
        if not read or None in read:
            continue
        found: dict[str, set[Any]] = {}
        flaws = 0
        for key, text in chain(*filter(None, read)):
            for each in memories:
                if text.startswith(each.text[: shapes.OPENING]) if text is not None else key in own_ids(memories, each):
                    found.setdefault(each.text, set()).add(key)
                    flaws += text != each.text
        keys = [key for each in found.values() for key in each if key is not None]
        if (
            len(found) >= (1 if one else 2)
            and all(len(each) == 1 for each in found.values())
            and len({*keys}) == len(keys)
        ):
            # The id has to be of the kind that the calls take.
            unfit = bool(takers) and any(isinstance(key, str) != (takers[0][1]["type"] == "string") for key in keys)
            order = not (keys or one), -len(found), flaws, unfit, -sum(map(len, filter(None, read)))
            judged.append((order, guess | {"found": {text: each.pop() for text, each in found.items()}}))
    for _, guess in sorted(judged, key=lambda each: each[0]):
        yield {
            key: each
            for key, each in guess.items()
            if (key, each) not in (("rows", "@"), ("text", "text"))
            or (key == "text" and "id" not in guess and "pattern" not in guess)
        }


def _has_any(reply: Reply, memories: list[Memory]) -> bool:
    return any(each.text[: shapes.OPENING] in reply.text for each in memories) or any(
        str(own) in reply.text
        for each in memories
        for own in own_ids(memories, each)
        if len(str(own)) > 7
        or not isinstance(reply.data, str)
        or re.search(rf"(?i)(id\W*|#){re.escape(str(own))}\b", reply.text)
    )


def naming_of(bench: Bench, memories: list[Memory]) -> Keys | None:
    """How a write's reply gives the id that hits have. None if it has to, and doesn't."""
    first = memories[0]
    if first.key is None or first.key == first.made:
        return None if first.key is None and first.made else {}
    guesses: list[Keys] = [
        read | {"id": form.format(shapes.path(steps))}
        for read, data in [*shapes.views(first.reply), ({}, first.reply.data)]
        for steps, each in sorted(shapes.leaves(data), key=lambda one: not shapes.looks_like_id(one[0]))
        for form in ("{}", "to_string({})", "to_number({})")
        if str(each) == str(first.key)
    ]
    for pattern in prose.id_pattern(first.reply.text, str(first.key), bench.sent(first.reply)):
        guesses += [{"pattern": pattern}, {"pattern": pattern, "id": "to_number(id)"}]
    fitting = (guess for guess in guesses if all(id_in(guess, each.reply) == each.key for each in memories))
    return next(fitting, None if first.made else {})


def id_in(write: Keys, reply: Reply) -> Any:
    with suppress(Unreadable):
        decoded = replace(reply, read=write.get("read", "json"))
        return replies.identifier(replies.single(decoded, write.get("id"), write.get("pattern"), "id"))
    return None
