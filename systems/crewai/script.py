"""Answers CrewAI's prompts for a scripted model: every text is stored, and no old one is changed."""

import re
from typing import Any


def answer(prompt: Any) -> object:
    def found(pattern: str) -> re.Match[str] | None:
        return re.match(pattern, prompt.last, re.DOTALL)

    if prompt.schema == "MemoryAnalysis" and (new := found(r"Content to store:\n(.*)\n\nExisting scopes: ")):
        # CrewAI shows every scope's categories to the model, so they hold nothing from the text.
        metadata = {"entities": _entities(new[1]), "dates": [], "topics": []}
        return {"suggested_scope": "/", "categories": ["notes"], "importance": 0.5, "extracted_metadata": metadata}
    if prompt.schema == "ConsolidationPlan" and found(r"New content to consider storing:\n"):
        return {"actions": [], "insert_new": True, "insert_reason": "It may add something."}
    if prompt.schema == "QueryAnalysis" and (query := found(r"Query: (.*)\n\nAvailable scopes: ")):
        return {"keywords": [], "suggested_scopes": [], "complexity": "simple", "recall_queries": [query[1]]}
    if excerpts := found(r"Query: .*\n\nRelevant memory excerpts:\n(.*)\n\nExtract the most relevant information"):
        return excerpts[1]
    return None


def _entities(text: str) -> list[str]:
    """The longer words, among which are the names."""
    return list(dict.fromkeys(re.findall(r"\w[\w-]{5,}", text)))
