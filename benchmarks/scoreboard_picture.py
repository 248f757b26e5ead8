"""The scoreboard as a picture for the README."""

from collections.abc import Mapping
from xml.sax.saxutils import escape

from omh_lib.reports.wording import suite_name
from omh_lib.run import registry

_LEFT, _TOP, _WIDTH, _HEIGHT = 295, 105, 40, 22
# Each status has its own sign, so that colour never stands alone.
_LOOKS = {
    "PASSED": ("#e1ede1", "#0d6a43", "✓"),
    "FAILED": ("#9d2b16", "#ffffff", "✕"),
    "INVALID": ("#f5e9c8", "#7a5200", "?"),
    "ERROR": ("#f5e9c8", "#7a5200", "!"),
    "N/A": ("#ece8db", "#55615a", "–"),
}
_YARDSTICKS = ("in-context", "no-memory")
_LEGEND = "✓ passed   ✕ failed   ? invalid   ! error   – doesn’t apply   % a score, with no gate   empty: not run"


def picture(rows: Mapping[str, Mapping[str, str]]) -> str:
    """`rows` has the page's cells, by system and suite."""
    used = {suite for cells in rows.values() for suite in cells}
    suites = [each for each in dict.fromkeys([*registry.expand("smoke,core,deep"), *sorted(used)]) if each in used]
    width, height = _LEFT + _WIDTH * len(suites) + 70, _TOP + _HEIGHT * len(rows) + 36
    parts = [f'<rect width="{width}" height="{height}" rx="8" fill="#f8f5ed"/>']
    for column, suite in enumerate(suites):
        title = suite_name(suite, registry.suite_class(suite).title) if suite[1:].isdigit() else suite
        place = f"translate({_LEFT + _WIDTH * column + 16} {_TOP - 8}) rotate(-45)"
        parts.append(f'<text transform="{place}">{escape(title)}</text>')
    for row, (name, cells) in enumerate(rows.items()):
        y = _TOP + _HEIGHT * row
        parts.append(f'<text x="14" y="{y + 15}">{escape(_named(name))}</text>')
        parts += [_cell(cells[each], _LEFT + _WIDTH * n, y) for n, each in enumerate(suites) if each in cells]
    parts.append(f'<text x="14" y="{height - 12}" fill="#55615a" xml:space="preserve">{_LEGEND}</text>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    )
    return "\n".join([f'{opening} font-family="sans-serif" font-size="12" fill="#16211b">', *parts, "</svg>\n"])


def _named(name: str) -> str:
    """The page's Markdown as text."""
    return name.replace("\\", "") + (", a yardstick that is meant to fail" if name in _YARDSTICKS else "")


def _cell(cell: str, x: int, y: int) -> str:
    if not (look := _LOOKS.get(cell.split()[0])):
        passed, total = map(int, cell.split("/"))
        look = "#fffdf8", "#16211b", f"{passed / total:.0%}"
    fill, ink, sign = look
    box = f'<rect x="{x}" y="{y}" width="{_WIDTH - 2}" height="{_HEIGHT - 2}" rx="3" fill="{fill}"/>'
    return f'{box}<text x="{x + _WIDTH // 2 - 1}" y="{y + 15}" fill="{ink}" text-anchor="middle">{sign}</text>'
