"""Makes a rule for `replies` out of a real reply, from those of its words that won't change."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from omh_systems.mapped.replies import Reply

from .prose import VARYING, escaped
from .shapes import leaves, name_of, path

Rule = dict[str, Any]

DUPLICATE = re.compile(r"(?i)already[ _](exists?|stored|saved|known)|duplicate|unique constraint")
_MISSING = (
    r"not[ _]?found|does ?n[o']t exist|no such (?!table|column|module)\w+|unknown (id|memory|note|key|entity)"
    r"|no (\w+ ){0,2}(found|with|match\w*|results?|memor\w+|yet)"
)
_REFUSED = (
    r"too (long|large|big|short)|exceeds?( \w+)?|(cannot|can't|must not|may not) (be \w+|contain)|non-empty"
    r"|is required|not allowed|contains (null|control)|validation (error|failed)|(invalid|illegal)( [a-z]+)?"
    r"|must (be|not|contain|have|match)|at (most|least)"
)
_PHRASES = {
    "duplicate": DUPLICATE.pattern[4:],
    "not-found": _MISSING,
    "empty": f"{_MISSING}|{_REFUSED}",
    "refused": _REFUSED,
}
_VERDICTS = (
    r"success|ok|deleted|removed|forgotten|updated|stored|saved|created|found|status|result|\w*count|\w*deleted\w*"
)
_MESSAGES = ("error", "errors", "message", "detail", "reason", "status", "code", "msg", "result")
_CRASH = re.compile(r"Traceback|(Operational|Type|Attribute|Reference|Syntax)Error|SQLITE_ERROR")
_MOST_WORDS = 6


def rules_for(kind: str, reply: Reply, sent: Sequence[str]) -> Iterator[Rule]:
    """Rules that fit the reply, the best first. `sent` are values that the server may repeat."""
    rule: Rule = {"is": kind}
    if kind != "ok" and _CRASH.search(reply.text):
        return
    if reply.status and reply.is_error:
        if reply.status < 500 and reply.status not in (401, 403, 405, 429):
            phrase = (
                _phrase(kind, reply.text, sent)
                if kind == "duplicate" or (kind == "empty" and reply.status != 404)
                else None
            )
            yield rule | {"status": reply.status} | ({"matches": phrase} if phrase else {})
    elif reply.is_error:
        # Any other error may be a crash, which no rule should hide.
        if phrase := _phrase(kind, reply.text, sent):
            yield rule | {"error": True, "matches": phrase}
    elif isinstance(reply.data, dict) or (isinstance(reply.data, list) and reply.data):
        yield from (rule | each for each in _in_json(kind, reply, sent))
    elif reply.status and kind == "ok":
        yield rule | {"status": reply.status}
    elif pattern := _opening(reply.text, sent):
        yield rule | {"matches": pattern}


def says_missing(reply: Reply) -> bool:
    return bool(re.search(_MISSING, reply.text, re.IGNORECASE))


def _in_json(kind: str, reply: Reply, sent: Sequence[str]) -> Iterator[Rule]:
    found = [(steps, each) for steps, each in leaves(reply.data) if len(steps) <= 2]
    # A call that takes a batch answers for each item, as in `results[0].status`.
    for steps, each in leaves(reply.data) if kind == "not-found" else ():
        if steps[2:] in (("status",), ("error",)) and isinstance(each, str) and (phrase := _phrase(kind, each, sent)):
            yield {"path": path(steps), "matches": phrase}
    for steps, each in found:
        if kind != "ok" and isinstance(each, str) and steps[0] in _MESSAGES and (phrase := _phrase(kind, each, sent)):
            yield {"path": path(steps), "matches": phrase}
    for steps, each in found:
        if kind == "duplicate" and each is True and re.search("duplicate|exist", name_of(steps)):
            yield {"path": path(steps)}
        if not re.fullmatch(_VERDICTS, name_of(steps)):
            continue
        if type(each) in (bool, int) and bool(each) == (kind == "ok") and not _names_error(reply):
            true, false = ("", " == `false`") if isinstance(each, bool) else (" > `0`", " == `0`")
            yield {"path": path(steps) + (true if each else false)}
    for steps, each in found:
        if (
            isinstance(each, str)
            and steps[0] in _MESSAGES
            and (steps[0] != "error" or kind == "refused")
            and (words := _opening(each, sent))
        ):
            yield {"path": path(steps), "matches": words}
    if kind == "ok":
        yield from ({"path": path(steps)} for steps, each in found[:3] if each)
        yield {"status": reply.status} if reply.status else {"path": "type(@) == 'object' && !error"}


def _names_error(reply: Reply) -> bool:
    return isinstance(reply.data, dict) and bool(reply.data.get("error"))


def _without(text: str, sent: Sequence[str]) -> str:
    """The text, with a NUL for each value that may differ next time."""
    for each in sorted(filter(str.strip, sent), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(each[:200])}(?!\w)", "\0", text.replace(each, "\0") if each[200:] else text)
    return VARYING.sub("\0", re.sub(r"""(?<!\w)('[^'\n]*'|"[^"\n]*"?)""", "\0", text))


def _phrase(kind: str, text: str, sent: Sequence[str]) -> str | None:
    for each in sent:
        text = text.replace(each, " ") if len(each) > 8 else text
    found = re.search(_PHRASES.get(kind, "(?!)"), text, re.IGNORECASE)
    return escaped(found[0]) if found and not re.search(r"\d", found[0]) else None


def _opening(text: str, sent: Sequence[str]) -> str | None:
    """The first words of a reply. A memory's own text may hold any words, but not at the very start."""
    if not text.strip() or text.strip() in ("null", "[]", "true", "false", "0", "1"):
        return rf"^{escaped(text.strip())}\s*$"
    # The 0 of "Found 0 notes" belongs in the pattern, so \1 hides it from `_without`.
    line = re.sub(r"(?<!\d)0(?!\d| ?\0)(?= [a-z])", "\1", text.strip().splitlines()[0][:2000], count=1)
    pieces, words = [], 0
    for piece in re.split(r"\0[\0\W]*", _without(line, sent)):
        pieces.append(" ".join(piece.split(" ")[: _MOST_WORDS - words]))
        if (words := words + len(piece.split())) >= 3:
            break
    pattern = ".*".join(map(escaped, pieces)).replace("\1", "0").removesuffix(".*").rstrip()
    return f"^{pattern}" if re.search(r"[^\W\d]{2}", pattern) else None
