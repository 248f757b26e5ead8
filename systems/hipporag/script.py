"""Answers HippoRAG's prompts for a scripted model: each sentence links its two longest words."""

import json
import re
from typing import Any


def answer(prompt: Any) -> object:
    if prompt.system.startswith("Your task is to extract named entities"):
        return {"named_entities": sorted({name for each in _triples(prompt.last) for name in each[::2]})}
    passage = re.search(r'\nParagraph:\n```\n(.*)\n```\n\n\{"named_entities"', prompt.last, re.DOTALL)
    if passage and "RDF" in prompt.system:
        return {"triples": _triples(passage[1])}
    pattern = r"\[\[ ## question ## \]\]\n(.*)\n\n\[\[ ## fact_before_filter ## \]\]\n([^\n]*)\n\nRespond with"
    if asked := re.match(pattern, prompt.last, re.DOTALL):
        # The nearest fact of which the question names an end. With none, HippoRAG ranks by similarity alone.
        words = set(re.findall(r"\w+", asked[1].lower()))
        kept = [fact for fact in json.loads(asked[2])["fact"] if words & {*fact[::2]}][:1]
        return f"[[ ## fact_after_filter ## ]]\n{json.dumps({'fact': kept})}\n\n[[ ## completed ## ]]"
    return None


def _triples(text: str) -> list[list[str]]:
    """A subject, the words between, and an object. Names and codes are the longest words of most sentences."""
    triples = []
    for sentence in re.split(r"(?<=[.!?])\s+", text):
        words = re.findall(r"\w+", sentence)
        if places := sorted(sorted(range(len(words)), key=lambda n: -len(words[n]))[:2]):
            first, last = places[0], places[-1]
            triples.append([words[first], " ".join(words[first + 1 : last]) or "goes with", words[last]])
    return triples
