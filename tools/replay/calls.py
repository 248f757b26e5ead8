"""What the memory interface asks of a `call` step."""

import inspect
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from omh_lib.api import BriefingSections, Capability, Item, Memory, SessionHook
from omh_lib.instances.memory import FEATURES, METHODS
from omh_suites.explore.steps import Call


def interface_of(method: str) -> type[Memory] | None:
    """None for a search of the system's own."""
    return next((each for each in (Memory, BriefingSections, SessionHook) if method in vars(each)), None)


def needs_of(method: str) -> set[Capability]:
    return {*METHODS.get(method, ()), *(each for each, interface in FEATURES.items() if method in vars(interface))}


def problem_with(call: Call) -> str | None:
    interface = interface_of(call.method)
    method = getattr(interface, call.method) if interface else Memory.recall
    signature, hints = inspect.signature(method), get_type_hints(inspect.unwrap(method))

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return "a key" if "memory" in value else Item(**value)
        return [*map(plain, value)] if isinstance(value, list) else value

    try:
        for name, value in list(signature.bind(None, *plain(call.arguments)).arguments.items())[1:]:
            TypeAdapter(hints[name]).validate_python(value, strict=True)
    except (TypeError, ValidationError):
        return f"the arguments don't fit `{call.method}({', '.join(list(signature.parameters)[1:])})`"
    return None
