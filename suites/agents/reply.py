"""What goes into a conversation with a model, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameter: str  # its only one, a string
    run: Callable[[str], str]


@dataclass
class Reply:
    text: str = ""
    # Each has a `role` (system, user, assistant or tool) and `content`; a tool's also has `name` and `arguments`.
    transcript: list[dict[str, str]] = field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0
    truncated: bool = False  # memories were left out to keep to max_input_tokens
