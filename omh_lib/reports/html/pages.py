"""The Jinja environment that every page shares."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from ...common.text import plural, printable
from .. import findings, terms, wording

_HERE = Path(__file__).parent
_FONTS = {
    "space-grotesk-latin-600-normal.woff2": ("Space Grotesk", 600),
    "ibm-plex-sans-latin-400-normal.woff2": ("IBM Plex Sans", 400),
    "ibm-plex-sans-latin-600-normal.woff2": ("IBM Plex Sans", 600),
    "jetbrains-mono-latin-400-normal.woff2": ("JetBrains Mono", 400),
}
_WORD = re.compile(r"(?!below [0-9])[^\W\d]")
# An image would need the network.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("image")


@cache
def stylesheet() -> Markup:
    """The pages' CSS, with the fonts inside it."""
    faces = [
        f'@font-face {{ font-family: "{family}"; font-weight: {weight}; '
        f"src: url(data:font/woff2;base64,{base64.b64encode((_HERE / 'fonts' / name).read_bytes()).decode()}); }}\n"
        for name, (family, weight) in _FONTS.items()
    ]
    return Markup("".join(faces) + (_HERE / "templates" / "style.css").read_text("utf-8"))


@cache
def script() -> Markup:
    """The pages' only script, for their copy buttons and wide tables."""
    return Markup((_HERE / "templates" / "page.js").read_text("utf-8"))


def _script_hash() -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(script().encode()).digest()).decode()}"


def render_note(text: str) -> Markup:
    return Markup(_MARKDOWN.render(text))


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:,.4f}".rstrip("0").rstrip(".")


def _column_kinds(rows: Sequence[Sequence[object]], count: int) -> list[str]:
    """Each column's CSS class: figures line up on the right, and words on the left."""
    return ["words" if any(_WORD.match(str(row[n])) for row in rows) else "figure" for n in range(count)]


@cache
def _environment(folders: tuple[Path, ...]) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([*folders, _HERE / "templates"]),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"stylesheet": stylesheet, "script": script, "script_hash": _script_hash}
    environment.globals |= {"wording": wording, "terms": terms, "plural": plural, "pieces": findings.pieces}
    environment.globals |= {"headings": findings.HEADINGS, "case_link": None, "run_link": None}
    environment.filters |= {
        "note": render_note,
        "status": wording.status,
        "figure": _figure,
        "column_kinds": _column_kinds,
        "as_json": partial(json.dumps, ensure_ascii=False),
    }
    return environment


def render(template: str, *folders: Path, **context: object) -> str:
    """Fills in a template. Those in a tool's own `folders` may extend the library's."""
    return printable(_environment(folders).get_template(template).render(context))
