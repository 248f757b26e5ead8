"""Turns a case's trace into its line of calls/<suite>.jsonl."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, is_dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..artifacts.models import Call, CaseCalls, StoredOperation
from ..common.excerpts import clip
from ..instances.trace import Trace

_MOST_CHARACTERS = 2**20  # of one case's operations
_LONGEST_LIST = 100


def calls_of(case_id: str, trace: Trace, *, with_operations: bool = True) -> CaseCalls:
    line = CaseCalls(case_id=case_id, calls=[Call(**asdict(call)) for call in trace.calls])
    if with_operations and trace.operations:
        line.operations = [*_newest_operations(trace)][::-1]
    return line


def _newest_operations(trace: Trace) -> Iterator[StoredOperation]:
    """Yields the operations from the last backwards, until their room is used up."""
    places = {id(call): place for place, call in enumerate(trace.calls)}
    threads = list(dict.fromkeys(each.thread for each in trace.operations))
    began, room = min(each.start for each in trace.operations), _MOST_CHARACTERS
    for number, operation in reversed(list(enumerate(trace.operations))):
        stored = StoredOperation(
            number=number,
            method=operation.method,
            arguments=_as_json(operation.arguments),
            keywords=_as_json(operation.keywords),
            status=operation.status,
            result=_as_json(operation.result),
            error=_as_json(operation.error),
            instance=operation.instance,
            thread=threads.index(operation.thread),
            start_ms=round((operation.start - began) * 1000, 3),
            end_ms=round((operation.end - began) * 1000, 3),
            calls=[places[id(call)] for call in operation.calls if id(call) in places],
        )
        yield stored
        if (room := room - len(stored.model_dump_json())) <= 0:
            return


def _as_json(value: Any) -> Any:
    """The value as JSON data, redacted and cut short. Of an unknown type only the name is kept."""
    match value:
        case None | int():
            return value
        case float() if math.isfinite(value):
            return float(value)
        case str() | float() | Path():
            return clip(str(value))
        case Mapping():
            kept = {clip(str(key)): _as_json(each) for key, each in islice(value.items(), _LONGEST_LIST)}
            return kept if len(value) <= _LONGEST_LIST else kept | {"...": f"({len(value):,} in all)"}
        case list() | tuple() | set() | frozenset():
            first = [_as_json(each) for each in islice(value, _LONGEST_LIST)]
            return first if len(value) <= _LONGEST_LIST else [*first, f"... ({len(value):,} in all)"]
        case _ if is_dataclass(value):
            return {each.name: _as_json(getattr(value, each.name)) for each in fields(value)}
        case _:
            return f"<{type(value).__name__}>"
