"""Answers cognee's prompts for a scripted model: each sentence is an edge between its two longest words."""

import re
from typing import Any


def answer(prompt: Any) -> object:
    if prompt.schema != "KnowledgeGraph" and '"title": "KnowledgeGraph"' not in prompt.system:
        return None
    names: dict[str, None] = {}
    edges = []
    for sentence in re.split(r"(?<=[.!?])\s+", prompt.last):
        words = re.findall(r"\w+", sentence)
        # Names and codes are the longest words of most sentences.
        if places := sorted(sorted(range(len(words)), key=lambda n: -len(words[n]))[:2]):
            first, last = places[0], places[-1]
            names |= dict.fromkeys((words[first], words[last]))
            ends = {"source_node_id": words[first], "target_node_id": words[last]}
            relation = "_".join(words[first + 1 : last]) or "goes_with"
            edges.append(ends | {"relationship_name": relation, "description": sentence})
    return {
        "nodes": [{"id": name, "name": name, "type": "Thing", "description": name} for name in names],
        "edges": edges,
    }
