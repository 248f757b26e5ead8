"""Answers OmniMem's prompts for a scripted model: each sentence is a fact, and a pair that it asks about disagrees."""

import re
from typing import Any


def answer(prompt: Any) -> object:
    asked, _, text = prompt.last.partition("\nText:\n")
    if text and "atomic" in asked:
        return [_fact(sentence) for sentence in re.split(r"(?<=[.!?])\s+", text.strip())]
    if "Memory A:" in prompt.last and "Memory B:" in prompt.last:
        return {"is_contradiction": True, "confidence": 0.9, "explanation": "The script confirms every pair."}
    if "Original query: " in prompt.last:
        return []  # no rewordings
    return None


def _fact(sentence: str) -> dict[str, str]:
    # Not word for word, or it would be turned away as a copy of its source.
    fact = {"text": f"Noted: {sentence}", "kind": "preference" if sentence.startswith("I prefer") else "fact"}
    date = re.search(r"\d{4}-\d\d-\d\d", sentence)
    return {**fact, "event_date": date[0]} if date else fact
