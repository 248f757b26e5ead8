"""Folds runs of Python statements that differ only in their constants into loops."""

import ast
from collections.abc import Sequence
from itertools import groupby
from textwrap import indent

_FEWEST = 3


class _Blanked(ast.NodeTransformer):
    """Takes the constants out of a tree, and puts a name in the place of each that has one."""

    def __init__(self, names: Sequence[str | None] = ()) -> None:
        self.values: list[object] = []
        self._names = names

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        name = self._names[len(self.values)] if self._names else "_"
        self.values.append(node.value)
        return ast.Name(name) if name else node


def _split(block: str) -> tuple[str, list[object]]:
    blanked = _Blanked()
    return ast.dump(blanked.visit(ast.parse(block))), blanked.values


def as_loops(blocks: Sequence[str]) -> list[str]:
    lines = []
    for _, run in groupby(((block, *_split(block)) for block in blocks), key=lambda each: each[1]):
        same = [(block, values) for block, _, values in run]
        lines += [block for block, _ in same] if len(same) < _FEWEST else [_loop(same[0][0], [row for _, row in same])]
    return lines


def _loop(block: str, rows: Sequence[Sequence[object]]) -> str:
    columns = list(zip(*rows, strict=True))
    names: dict[tuple[object, ...], str] = {}
    for column in dict.fromkeys(each for each in columns if len(set(each)) > 1):
        stem = "text" if isinstance(column[0], str) else "n"
        earlier = sum(1 for name in names.values() if name.startswith(stem))
        names[column] = f"{stem}{earlier + 1 if earlier else ''}"
    if not names:
        return f"for _ in range({len(rows)}):\n{indent(block, '    ')}"
    body = ast.unparse(_Blanked([names.get(column) for column in columns]).visit(ast.parse(block)))
    values = "".join(f"    {row if len(row) > 1 else row[0]!r},\n" for row in zip(*names, strict=True))
    return f"for {', '.join(names.values())} in [\n{values}]:\n{indent(body, '    ')}"
