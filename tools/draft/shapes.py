"""Works out how a reply in JSON is read, from where the texts and ids that were written turn up in it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

from omh_systems.mapped.format import Step
from omh_systems.mapped.replies import Reply

from .catalog import words_of

Steps = tuple[str | int, ...]

_READS = [each for each in get_args(Step.model_fields["read"].annotation) if each != "text"]
_ID_WORDS = ("id", "ids", "uuid", "hash", "key", "identifier", "ref", "permalink", "slug", "name", "filename", "path")
OPENING = 24  # characters by which a text is known, also in a preview


def views(reply: Reply) -> Iterator[tuple[dict[str, str], Any]]:
    """Each way to decode the reply, with the keys that a mapping needs for it."""
    for read in _READS:
        if isinstance(data := replace(reply, read=read).data, dict | list):
            yield ({} if read == "json" else {"read": read}), data


def leaves(data: Any, above: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    if not isinstance(data, dict | list):
        yield above, data
    elif len(above) < 12:
        for step, each in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(each, (*above, step))


def path(steps: Steps) -> str:
    names = (
        f"[{each}]"
        if isinstance(each, int)
        else f".{each if re.fullmatch(r'[A-Za-z_][A-Za-z0-9_]*', each) else json.dumps(each)}"
        for each in steps
    )
    return "".join(names).removeprefix(".") or "@"


def name_of(steps: Steps) -> str:
    return next((each for each in reversed(steps) if isinstance(each, str)), "")


def looks_like_id(steps: Steps) -> bool:
    return any(word in _ID_WORDS for word in words_of(name_of(steps))[-1:])


def _at(data: Any, steps: Steps) -> Any:
    for step in steps:
        data = data[step]
    return data


def _places(data: Any, text: str) -> list[Steps]:
    """Where the text is, whole before cut short."""
    found = [(steps, each) for steps, each in leaves(data) if isinstance(each, str) and each.startswith(text[:OPENING])]
    return [steps for steps, each in sorted(found, key=lambda one: (one[1] != text, name_of(one[0]) == "title"))]


def _places_of_ids(data: Any, ids: Sequence[Any]) -> list[Steps]:
    return [steps for steps, each in leaves(data) if each in ids and (isinstance(each, str) or looks_like_id(steps))]


def rows(reply: Reply, texts: Sequence[str], ids: Sequence[Any], wanted: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The likely readings of a reply that holds some of these texts, or only their ids.

    `ids` are the values that their writes sent or gave, and `wanted` what other calls name the id.
    """
    for read, data in views(reply):
        places = [found[0] for text in texts if (found := _places(data, text))]
        has_text = bool(places)
        if not (places := places or _places_of_ids(data, ids)):
            continue
        first = places[0]
        twin = next((each for each in places[1:] if len(each) == len(first)), None)
        # The rows part where two memories' paths do.
        splits = [n for n, step in enumerate(first) if (step != twin[n] if twin else isinstance(step, int))]
        for split in splits[:1] if twin else splits:
            for reading in _listed(data, first, split, ids, wanted):
                yield read | (
                    reading
                    if has_text
                    else {k: v for k, v in reading.items() if k != "text"} | {"id": reading.get("id", "@")}
                )
        if not twin:  # one memory, as `get` gives it
            yield read | _fields(data, first, [], [], one=True)


def _listed(data: Any, text: Steps, split: int, ids: Sequence[Any], wanted: Sequence[str]) -> Iterator[dict[str, Any]]:
    above, row, within = text[:split], _at(data, text[: split + 1]), text[split + 1 :]
    if isinstance(text[split], str):  # an object, by id
        inner = f"values({path(above)})" + (f"[*].{path(within)}" if within else "")
        yield {"rows": f"{{id: keys({path(above)}), text: {inner}}}", "id": "id"}
    elif within:
        yield {"rows": path(above)} | _fields(row, within, ids, wanted)
    elif keys := [n for n, step in enumerate(above) if isinstance(step, str)]:  # perhaps one of several columns
        parent, column, depth = above[: keys[-1]], above[keys[-1]], text[keys[-1] + 1 :]
        found = {steps[0]: each for steps, each in leaves(_at(data, parent)) if steps[1:] == depth}
        names = _fields(found, (column,), ids, wanted)
        columns = (f"{key}: {path((*parent, name.strip(chr(34)), *depth[:-1]))}" for key, name in names.items())
        if len(names) > 1:
            yield {"rows": f"{{{', '.join(columns)}}}"} | {key: key for key in names}
    if not within and isinstance(text[split], int):
        yield {"rows": path(above)}


def _fields(row: Any, text: Steps, ids: Sequence[Any], wanted: Sequence[str], *, one: bool = False) -> dict[str, Any]:
    several = bool(text) and isinstance(text[-1], int) and not one
    found = {"text": f'join(`"\\n"`, {path(text[:-1])})' if several else path(text)}
    others = {steps: each for steps, each in leaves(row) if steps != text and not isinstance(each, bool | None)}
    known = _places_of_ids(row, ids)

    def unlikeliness(steps: Steps) -> tuple[bool, bool, bool, int]:
        name = words_of(name_of(steps))[-1:]
        asked = any(name == words_of(each)[-1:] or name == words_of(each.removesuffix("s"))[-1:] for each in wanted)
        return not asked, steps not in known, name not in (["id"], ["ids"]), len(steps)

    own = [each for each in others if each in known or words_of(name_of(each)) in _own_names(wanted)]
    if own and not one:
        found = {"id": path(min(own, key=unlikeliness))} | found
    numbers = [steps for steps, each in others.items() if isinstance(each, int | float) and not one]
    for key, names in (
        ("score", r"(final_|relevance_)?scores?"),
        ("score", r"similarit\w+|relevance"),
        ("distance", r"_?distances?"),
    ):
        if steps := next((each for each in numbers if re.fullmatch(names, "_".join(words_of(name_of(each))))), None):
            return found | {key: path(steps)}
    return found


def _own_names(wanted: Sequence[str]) -> list[list[str]]:
    return [
        words_of(each) for each in ("id", "ids", "uuid", "memory_id", *wanted, *(w.removesuffix("s") for w in wanted))
    ]


def holds_memories(reply: Reply) -> bool:
    """Whether a reply looks as if it had memories in it, before anything is known of its shape."""
    texts = ("content", "text", "memory", "observations", "documents", "body", "value", "note", "fact", "preview")
    for _, data in views(reply):
        for steps, each in leaves(data):
            words, listed = words_of(name_of(steps)), any(isinstance(step, int) for step in steps)
            if listed and isinstance(each, str) and each and {*words} & {*texts}:
                return True
            counted = words in (["count"], ["total"]) or words[-2:] in (["total", "memories"], ["memory", "count"])
            if counted and len(steps) < 3 and not listed and type(each) is int and each > 0:
                return True
    return bool(re.match(r"\W*([1-9]\d*\s*$|(Found )?[1-9]\d* (\w+ )?(memor|note|result|match|item|entr))", reply.text))
