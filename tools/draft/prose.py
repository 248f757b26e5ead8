"""Derives patterns for replies in prose, from where the texts and ids that were written turn up in them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from omh_systems.mapped.replies import Reply

from .shapes import leaves, path, views

# Anything with a digit in it is taken to change from one reply to the next.
VARYING = re.compile(r"(?:[A-Za-z0-9_]+[-:.+/])*[A-Za-z0-9_]*\d\w*(?:[-:.+/]\w+)*")
_SCORE = re.compile(r"(?i)(score|similarity|relevance|distance)\W{1,4}$")
_NEAR = 400


def escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text).replace("\n", r"\n")


def general(text: str, sent: Sequence[str], *, scored: bool = False) -> str:
    """A pattern for this text and its like. `sent` are values that the server may repeat."""
    values = "".join(f"{re.escape(each)}|" for each in sorted(filter(None, sent), key=len, reverse=True))
    pattern, end = "", 0
    for found in re.finditer(f"{values}{VARYING.pattern}", text):
        before, end = text[end : found.start()], found.end()
        label = _SCORE.search(before) if scored and "(?P<" not in pattern else None
        if label and re.fullmatch(r"[\d.]+", found[0]):
            name = "distance" if label[1].lower() == "distance" else "score"
            pattern += rf"{escaped(before.removesuffix('-'))}(?P<{name}>-?[\d.]+)"
        else:
            pattern += escaped(before) + (r"[^\n]*?" if found[0] in sent else r"[\w:.+/-]+")
    return pattern + escaped(text[end:])


def id_pattern(reply: str, identifier: str, sent: Sequence[str]) -> Iterator[str]:
    """For a write's reply."""
    for found in _occurrences(reply, identifier):
        lead = re.search(r"(\S+ ?){0,2}\s*$", reply[max(0, found - 60) : found])
        yield f"{general(lead[0], sent) if lead and lead[0] else '^'}{_id_group(identifier)}"


def _id_group(identifier: str) -> str:
    if re.fullmatch(r"[0-9a-f-]{16,}", identifier):
        return f"(?P<id>[0-9a-f-]{{{len(identifier)}}})"
    return r"(?P<id>\d+)" if identifier.isdigit() else r"(?P<id>[\w:./-]*\w)"


def _occurrences(text: str, identifier: str) -> list[int]:
    """Those after a label come first, since a small number may also be a row's place."""
    found = [each.start() for each in re.finditer(rf"(?<![\w.]){re.escape(identifier)}(?!\w|\.\d)", text)]
    return sorted(found, key=lambda at: not re.search(r"(?i)(id\W{0,4}|[#\[])$", text[max(0, at - 8) : at]))


def rows(reply: Reply, text: str, ids: Sequence[Any], sent: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The likely readings of a reply that holds this memory. Those with one of its `ids` come first."""
    for identifier in [*(str(each) for each in ids), None]:
        for read, data in views(reply):
            for steps, each in leaves(data):
                if steps and isinstance(steps[-1], int) and isinstance(each, str) and text in each:
                    # A heading among the rows is left out by what the rows begin with.
                    mark = re.match(r"[<\[A-Za-z#*-][A-Za-z<>\[#* -]*", each[: each.index(text)])
                    above = path(steps[:-1]).removeprefix("@")
                    for pattern in _patterns(each, text, identifier, sent, alone=True):
                        yield read | {"rows": above or "@", "pattern": pattern}
                        if mark:
                            yield read | {"rows": f"{above}[?starts_with(@, '{mark[0]}')]", "pattern": pattern}
        if text in reply.text:
            for pattern in _patterns(reply.text, text, identifier, sent, alone=False):
                yield {"read": "text", "pattern": pattern}
        # Hits may show only a part of their text, which `get` then reads.
        if identifier and isinstance(reply.data, str):
            for at in _occurrences(reply.text, identifier)[:2]:
                lead = general(reply.text[reply.text.rfind("\n", 0, at) + 1 : at], sent)
                after = escaped(reply.text[at + len(identifier) :][:1])
                yield {"read": "text", "pattern": f"(?m)^{lead}{_id_group(identifier)}{after}"}


def _patterns(reply: str, text: str, identifier: str | None, sent: Sequence[str], *, alone: bool) -> Iterator[str]:
    at = reply.rindex(text)
    own = _id_group(str(identifier))
    near = [each for each in _occurrences(reply, identifier) if abs(each - at) < _NEAR] if identifier else [None]
    for place in near[:4]:
        spans = [(at, at + len(text), "(?P<text>.*?)")]
        spans = sorted(spans + ([] if place is None else [(place, place + len(str(identifier)), own)]))
        start = 0 if alone else reply.rfind("\n", 0, spans[0][0]) + 1
        stop = len(reply) if alone else (reply + "\n").index("\n", spans[-1][1])
        edges = [start, *(edge for span in spans for edge in span[:2]), stop]
        gaps = [reply[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]
        scored = next((n for n, gap in enumerate(gaps) if "(?P<" in general(gap, sent, scored=True)), None)
        parts = [general(gap, sent, scored=n == scored) for n, gap in enumerate(gaps)]
        row = "".join(part + span[2] for part, span in zip(parts, spans, strict=False)) + parts[-1]
        if alone:
            yield rf"^{row}\Z"
            continue
        following = reply[stop:]
        label = re.match(r"\s*\n[^\n\w]*(\w+:)?", following)
        ends = [general(label[0], sent)] if label and label[0].strip() else []
        # Without a label after it, a text ends where the next row or the footer begins.
        opening = re.sub(r"\(\?P<\w+>", "(?:", row.partition("(?P<text>")[0])
        footer = general(reply.strip().rpartition("\n")[2][:30], sent)
        ends += [rf"\s*\n{opening}|\s*\Z", rf"\s*\n{opening}|\s*\n{footer}|\s*\Z"] if opening else [r"\s*\Z"]
        for end in ["$"] * bool(gaps[-1] or spans[-1][2] == own) + ends:
            yield f"(?m)^{row}" + (end if end == "$" else f"(?={end})")
