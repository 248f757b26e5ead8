"""Answers milamem's two prompts for a scripted model, by rules of English wording that read only the texts given."""

import json
import re
from difflib import SequenceMatcher
from typing import Any

_FILLER = """a an the this that these those i me my we our you your he his she her it its they their there is are was
    were be been am has have had do does did will would can of in on at to for from by with about as and or but so than
    then after before always only also now very just s t"""
_DENIAL = """not no never none neither nor cannot without stop stopped quit cancel cancelled disable disabled avoid
    wrong false untrue incorrect mistake mistaken misspoke retract"""
_REQUEST = "please forget delete remove erase drop everything anything all what know said told memory memories"
_LONGEST_VALUE = 3  # words


def answer(prompt: Any) -> object:
    if prompt.system.startswith("You compare memories."):
        asked = json.loads(prompt.last)
        return {"verdicts": [{"relation": relation(each, asked["new"]), "keep": "new"} for each in asked["earlier"]]}
    if prompt.system.startswith("You choose memories to delete."):
        asked = json.loads(prompt.last)
        subject = _stems([word for word in _words(asked["request"]) if word not in _REQUEST.split()])
        chosen = [n for n, text in enumerate(asked["candidates"]) if subject and subject <= _stems(_words(text))]
        return {"delete": chosen, "sure": bool(chosen)}
    return None


def relation(earlier: str, new: str) -> str:
    one, other = _words(earlier), _words(new)
    shared = _stems(one) & _stems(other)
    if _denies(one) != _denies(other):
        claim = _stems(other if _denies(one) else one)
        if len(shared) >= 2 and 2 * len(shared) > len(claim):
            return "conflict"
    elif _without_articles(one) == _without_articles(other):
        return "duplicate"
    elif _changes_one_value(one, other):
        return "conflict"
    return "related" if shared else "unrelated"


def _changes_one_value(one: list[str], other: list[str]) -> bool:
    """The same sentence but for a few words in one place, after an opening that names what it is about."""
    changes = [each for each in SequenceMatcher(None, one, other).get_opcodes() if each[0] != "equal"]
    if len(changes) != 1:
        return False
    kind, start, end, other_start, other_end = changes[0]
    short = max(end - start, other_end - other_start) <= _LONGEST_VALUE
    return kind == "replace" and short and len(_stems(one[:start])) >= 2


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"n['’]t\b", " not", text.casefold()))


def _without_articles(words: list[str]) -> list[str]:
    return [word for word in words if word not in ("a", "an", "the")]


def _denies(words: list[str]) -> bool:
    return not set(words).isdisjoint(_DENIAL.split())


def _stems(words: list[str]) -> set[str]:
    telling = set(words).difference(_FILLER.split(), _DENIAL.split())
    return {re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word) for word in telling}
