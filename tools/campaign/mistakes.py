"""Gathers the mistakes in a campaign's files, so that one message names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from omh_lib.common.yaml_files import Node
from omh_lib.common.yaml_shapes import Shape, parse_all
from omh_lib.errors import UsageError

_MOST_SHOWN = 50


class Mistakes:
    def __init__(self) -> None:
        self._found: dict[str, None] = {}  # each once, though many experiments share a file

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, *errors: UsageError) -> None:
        self._found |= dict.fromkeys(map(str, errors))

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.add(error)

    def parse(self, node: Node, shape: type[Shape]) -> Shape | None:
        parsed, errors = parse_all(node, shape)
        self.add(*errors)
        return parsed

    def refuse(self) -> None:
        """Raises UsageError if there is any."""
        found = [*self._found]
        if found[1:]:
            more = [f"And {len(found) - _MOST_SHOWN} more."] if found[_MOST_SHOWN:] else []
            raise UsageError("\n  ".join([f"The campaign has {len(found)} mistakes:", *found[:_MOST_SHOWN], *more]))
        if found:
            raise UsageError(found[0])
