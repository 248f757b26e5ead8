"""Answers mem0's prompts for a scripted model: each new sentence is a memory, and no old one is changed."""

import ast
import re
from typing import Any


def answer(prompt: Any) -> object:
    new = re.search(r"\n## New Messages\nuser: (.*)\n\n## Observation Date\n", prompt.last, re.DOTALL)
    if new and "Memory Extractor" in prompt.system:
        return {"memory": [{"id": str(n), "text": text, "attributed_to": "user"} for n, text in _sentences(new[1])]}
    # Version 1 asks for the facts, and then what to do with them.
    if prompt.last.startswith("Input:\nuser: ") and "Personal Information Organizer" in prompt.system:
        return {"facts": [text for _, text in _sentences(prompt.last.removeprefix("Input:\nuser: "))]}
    if facts := re.search(r"new retrieved facts are mentioned[^\n]*\s*```\s*(\[[^\n]*\])\s*```", prompt.last):
        return {
            "memory": [
                {"id": f"new{n}", "text": each, "event": "ADD"} for n, each in enumerate(ast.literal_eval(facts[1]))
            ]
        }
    return None


def _sentences(text: str) -> list[tuple[int, str]]:
    return list(enumerate(filter(None, re.split(r"(?<=[.!?])\s+", text.strip()))))
