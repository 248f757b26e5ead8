"""The model of a stored operation: one call of the memory interface, or a start, restart or kill."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class StoredOperation(BaseModel):
    """Long texts and lists are cut short, and then end with their full size."""

    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)

    number: int
    """Its place among the case's operations, from 0, in the order that they ended. The earliest may be left out."""
    method: str
    arguments: list[Any]
    keywords: dict[str, Any]
    """The arguments that can only be given by name."""
    status: Literal["ok", "refused", "indeterminate", "error"]
    """Indeterminate is a timeout or the system's death, so the operation may or may not have taken effect."""
    result: Any
    error: str | None
    instance: int
    """0, unless the case started further instances."""
    thread: int
    """Threads are numbered from 0."""
    start_ms: float
    """From the start of the case's first operation."""
    end_ms: float
    calls: list[int]
    """The places of its wire calls in this line's `calls`."""
