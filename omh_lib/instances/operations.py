"""Operations: each call of the memory interface, and each start, restart and kill, kept as data."""

import inspect
import threading
import time
from collections.abc import Callable, Iterable
from functools import cache, update_wrapper
from typing import Any

from ..errors import Indeterminate
from .memory import Memory
from .trace import Operation, Trace


def perform(trace: Trace, instance: int, method: str, action: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    """Calls `action` and records it as an operation, unless this thread is already inside one."""
    thread = threading.get_ident()
    if thread in trace.running:
        return action(*given, **named)
    # An argument has one place, whether or not it was given by name.
    bound = inspect.signature(action).bind(*given, **named) if named else None
    arguments, keywords = (bound.args, bound.kwargs) if bound else (given, named)
    operation = Operation(method, arguments, keywords=keywords, instance=instance, thread=thread)
    trace.running[thread], operation.start = operation, time.perf_counter()
    try:
        try:
            operation.result = action(*given, **named)
        finally:
            trace.raise_problem()  # it is the cause of whatever else went wrong
        operation.status = "refused" if _is_refusal(operation.result) else "ok"
        return operation.result
    except BaseException as error:
        operation.status = "indeterminate" if isinstance(error, Indeterminate) else "error"
        operation.error = str(error) or repr(error)
        raise
    finally:
        operation.end = time.perf_counter()
        del trace.running[thread]
        trace.add_operation(operation)


def _is_refusal(result: object) -> bool:
    """A bulk write counts as refused only if all of it was."""
    parts = result if isinstance(result, list) and result else [result]
    return all(getattr(part, "refusal", None) is not None for part in parts)


def record_calls(memory: Memory, searches: Iterable[str], trace: Trace, instance: int) -> Callable[[], None]:
    """Makes the interface's methods record operations, and returns the function that undoes that.

    The wrappers are set on the driver's own object, since a proxy would not be an instance of its class.
    """
    attributes = vars(memory)
    names = {name for name in (*_interface(type(memory)), *searches) if callable(getattr(memory, name, None))}
    set_by_driver = {name: attributes[name] for name in names & attributes.keys()}

    def recording(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        return update_wrapper(lambda *given, **named: perform(trace, instance, name, method, *given, **named), method)

    def undo() -> None:
        for name in names:
            attributes.pop(name, None)
        attributes.update(set_by_driver)

    attributes.update({name: recording(name, getattr(memory, name)) for name in names})
    return undo


@cache
def _interface(driver: type) -> frozenset[str]:
    """Memory's methods, and the abstract ones of its subclasses. `search` shows as the method that it names."""
    abstract = [name for base in driver.__mro__ for name in getattr(base, "__abstractmethods__", ())]
    return frozenset(name for name in (*vars(Memory), *abstract) if not name.startswith("_") and name != "search")
