"""A mapping in the making, and its text. Whatever a server said stays on one line of a comment."""

import json
import re
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from omh_lib.common.excerpts import clip
from omh_lib.common.text import inert

TODO = "TODO"  # no key of a mapping, so omh names its line and runs nothing
_ORDER = "name install start create_scope remember recall get update forget list count forget_scope".split()  # noqa: SIM905
_BARE = re.compile(r"[A-Za-z_][\w./-]*( [\w./-]+)*", re.ASCII)
_NOT_TEXT = ("null", "true", "false", "yes", "no", "on", "off", "y", "n")
_WIDTH = 118


@dataclass
class Draft:
    keys: dict[str, Any]
    comments: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # "" is the file's head

    def comment(self, key: str, text: str) -> None:
        if text not in self.comments[key]:
            self.comments[key].append(text)

    def add(self, key: str, item: str) -> None:
        self.keys[key] = list(dict.fromkeys([*self.keys.get(key, ()), item]))

    def limit(self, name: str, value: object, source: str) -> None:
        self.keys.setdefault("limits", {})[name] = {"value": value, "source": source}

    def limit_or(self, name: str, default: int) -> int:
        return int(self.keys.get("limits", {}).get(name, {}).get("value", default))

    def leave(self, key: str, task: str) -> None:
        """Marks what the user has to fill in."""
        self.keys[key] = {TODO: task, **self.keys.get(key, {})}

    @property
    def unfinished(self) -> bool:
        return any(isinstance(each, dict) and TODO in each for each in self.keys.values())

    def text(self) -> str:
        lines = []
        for key in dict.fromkeys(["", *_ORDER, *self.keys, *self.comments]):
            for comment in self.comments.get(key, ()):
                lines += [f"# {each}" for each in textwrap.wrap(one_line(comment, 900), _WIDTH, subsequent_indent="  ")]
            if key in self.keys:
                lines += _block(key, self.keys[key], "", spread=True)
        return "\n".join(lines) + "\n"


def one_line(text: str, limit: int = 300) -> str:
    """YAML also ends a line at U+0085 and U+2028, and allows few unprintable characters."""
    return inert("".join(each if each.isprintable() else ascii(each)[1:-1] for each in clip(text, limit)))


def _block(key: str, value: Any, indent: str, *, spread: bool = False) -> list[str]:
    head, line = f"{indent}{_flow(key)}:", _flow(value)
    if not (value and isinstance(value, dict | list)) or not (spread or len(head + line) > _WIDTH):
        return [f"{head} {line}"]
    if isinstance(value, list):
        return [head, *(f"{indent}  - {_flow(each)}" for each in value)]
    return [head, *(line for name, each in value.items() for line in _block(name, each, f"{indent}  "))]


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(name)}: {_flow(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str) and _BARE.fullmatch(value) and value.lower() not in _NOT_TEXT:
        return value
    if isinstance(value, str) and value.isprintable() and {*value} & {*'\\"'}:
        return "'" + value.replace("'", "''") + "'"
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
