"""Reads YAML that people edit into nodes that know their file, line and key."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from ..errors import UsageError
from . import files

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (("null ~", None), ("true yes on", True), ("false no off", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WHOLE = re.compile(r"[-+]?[0-9](_?[0-9]){0,17}")
_FRACTION = re.compile(r"[-+]?([0-9]{1,18}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_NO_TEXT = re.compile("[\0\ud800-\udfff]")
_TEXT_TAG = "tag:yaml.org,2002:str"


@dataclass(frozen=True)
class Limits:
    kilobytes: int = 64  # of the file, and again of what its aliases repeat
    depth: int = 16


@dataclass(frozen=True, eq=False)
class Node:
    path: Path
    line: int
    key: str  # such as experiments[2].name; empty for a whole file
    value: "dict[str, Node] | list[Node] | Scalar" = None
    typed: str | None = None  # how a number or a truth value was spelt, since the version 7.10 is not 7.1

    def refusal(self, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.line}: {self.key}{': ' if self.key else ''}{problem}")

    @property
    def entries(self) -> "dict[str, Node]":
        if not isinstance(self.value, dict):
            raise self.refusal("Expected keys with values. Write one `key: value` on each line.")
        return self.value

    @property
    def children(self) -> "list[Node]":
        value = self.value
        return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []

    def walk(self) -> "Iterator[Node]":
        yield self
        for child in self.children:
            yield from child.walk()

    def at(self, *steps: str | int) -> "Node":
        """The node at that path. Steps that lead nowhere are passed over."""
        node = self
        for step in steps:
            if isinstance(node.value, dict):
                node = node.value.get(str(step), node)
            elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
        return node


def read(path: Path, limits: Limits = Limits()) -> Node:
    if os.path.exists(path) and not path.is_file():
        raise UsageError(f"{path} is not a file. Name a YAML file.")
    return _parse(path, files.read_bytes(path, limits.kilobytes), limits)


def parse(path: Path, text: str) -> Node:
    """For the text of a file that has been read."""
    if len(raw := text.encode(errors="replace")) > Limits.kilobytes * 1024:
        raise UsageError(f"{path} is larger than {Limits.kilobytes} KB. Check that it is the right file.")
    return _parse(path, raw, Limits())


def _parse(path: Path, raw: bytes, limits: Limits) -> Node:
    try:
        return _Builder(path, limits, yaml.parse(raw, yaml.SafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        text = (error.problem_mark and error.problem_mark.buffer) or ""
        if pasted := re.search("^[ \\w-]*:?\xa0", text, re.MULTILINE):  # unseen, and PyYAML stumbles lines later
            place = Node(path, text.count("\n", 0, pasted.end()) + 1, "")
            raise place.refusal("Not valid YAML: this line has a no-break space. Type an ordinary one.") from None
        if fence := re.search("^```", text, re.MULTILINE):
            place = Node(path, text.count("\n", 0, fence.end()) + 1, "")
            raise place.refusal("Not valid YAML: this line is a Markdown fence. Keep only what is inside it.") from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        began = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        remedy = "Indent with spaces, and put text that holds punctuation in single quotes."
        raise Node(path, line, "").refusal(f"Not valid YAML: {error.problem}{began}. {remedy}") from None
    except yaml.reader.ReaderError as error:
        if error.encoding != "unicode":  # PyYAML's word for text that it could decode
            raise UsageError(f"{path} is not UTF-8 or UTF-16 text (byte {error.position}). Save it as UTF-8.") from None
        character = chr(error.character)
        place = Node(path, raw.partition(character.encode())[0].count(b"\n") + 1, "")
        raise place.refusal(f"YAML doesn't allow the character {character!r}. Remove it, and save as UTF-8.") from None
    except (ValueError, OverflowError):  # PyYAML leaves the range of an escape to chr()
        raise UsageError(f"{path} has a \\U escape that is no character. Put that text in single quotes.") from None


def _plain(text: str) -> Scalar:
    """Unlike PyYAML, it finds no date in 2026-01-01, no octal number in 010 and no minutes in 1:30."""
    if _WHOLE.fullmatch(text):
        return int(text)
    if _FRACTION.fullmatch(text):
        return float(text)
    return _WORDS.get(text, text) if text else None


class _Builder:
    """Works from the parser's events, so that it stops as soon as a limit is passed."""

    def __init__(self, path: Path, limits: Limits, events: Iterator[Any]) -> None:
        self._path, self._limits, self._events = path, limits, events
        self._anchors: dict[str, Node] = {}
        self._repeated = 0

    def document(self) -> Node:
        found = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(self._events)
                node = self._node(first, self._place(first, ""), 1)
                found += [] if node.value is None else [node]
                if found[1:]:
                    raise node.refusal("A second document begins here. Keep one to a file.")
        if not found:
            raise Node(self._path, 1, "").refusal("The file is empty. Fill it in.")
        return found[0]

    def _place(self, event: Any, key: str) -> Node:
        return Node(self._path, event.start_mark.line + 1, key)

    def _node(self, event: Any, place: Node, depth: int) -> Node:
        if depth > self._limits.depth:
            raise place.refusal(f"Values are nested more than {self._limits.depth} deep. Flatten them.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise place.refusal(f"No complete &{event.anchor} comes before this alias. Put text in quotes.")
            return self._copy(self._anchors[event.anchor], place, depth)
        if event.tag and (event.tag != _TEXT_TAG or not isinstance(event, yaml.ScalarEvent)):
            raise place.refusal(f"The tag {event.tag} has no meaning here. Remove it, or put text in quotes.")
        if isinstance(event, yaml.MappingStartEvent):
            node = replace(place, value=self._mapping(place, depth))
        elif isinstance(event, yaml.SequenceStartEvent):
            items = enumerate(self._until(yaml.SequenceEndEvent))
            nodes = [self._node(each, self._place(each, f"{place.key}[{n}]"), depth + 1) for n, each in items]
            node = replace(place, value=nodes)
        else:
            node = _scalar(event, place)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _mapping(self, place: Node, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for event in self._until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent) or _NO_TEXT.search(event.value):
                raise self._place(event, place.key).refusal("A key has to be plain text. Put a {value} in quotes.")
            entry = self._place(event, f"{place.key}.{event.value}" if place.key else event.value)
            if event.value in own:
                raise entry.refusal(f"This key is also on line {own[event.value].line}. Keep one.")
            own[event.value] = self._node(next(self._events), entry, depth + 1)
        if merged := own.pop("<<", None):
            for source in merged.value if isinstance(merged.value, list) else [merged]:
                own = source.entries | own
        return own

    def _copy(self, anchored: Node, place: Node, depth: int) -> Node:
        """It keeps the anchor's lines within, since that is where a mistake would have to be corrected."""

        def count(node: Node, level: int) -> None:
            self._repeated += len(node.key) + (len(node.value) if isinstance(node.value, str) else 0) + 1
            if self._repeated > self._limits.kilobytes * 1024:
                raise place.refusal(f"Aliases repeat more than {self._limits.kilobytes} KB. Use fewer of them.")
            if level > self._limits.depth:
                raise place.refusal(f"Values are nested more than {self._limits.depth} deep. Flatten them.")
            for child in node.children:
                count(child, level + 1)

        count(anchored, depth)
        return replace(place, value=anchored.value, typed=anchored.typed)


def _scalar(event: yaml.ScalarEvent, place: Node) -> Node:
    if _NO_TEXT.search(event.value):
        raise place.refusal("An escape here stands for no character. Type the character, or use single quotes.")
    value = event.value if event.style or event.tag else _plain(event.value)
    return replace(place, value=value, typed=event.value if isinstance(value, int | float) else None)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        bare = _plain(text) == text and text.isprintable()
        return self.represent_scalar(_TEXT_TAG, text, style=None if bare else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(data: object) -> str:
    """Both `read` and PyYAML get the same values back."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
