"""Everything that a system serves about a scope, with what its model drew from the memories there."""

from collections.abc import Sequence

from omh_lib.api import Capability, Hit, Instance, Traces

from .previews import in_full

Served = dict[str, list[Hit]]  # by surface

_K = 30  # a model may split each text


def searched(instance: Instance, question: str, scope: str) -> Served:
    """Each search, and the facts that a search may hide behind their source."""
    found = {path: instance.memory.search(path, question, scope, _K) for path in instance.profile.searches}
    if instance.can(Capability.ENRICHMENT):
        found["facts"] = instance.memory.facts(question, scope)
    return {surface: in_full(instance, hits) for surface, hits in found.items()}


def held(instance: Instance, question: str, scope: str, keys: Sequence[str], *, export: bool = True) -> Served:
    """The searches, a read of these keys, and the export."""
    found = searched(instance, question, scope)
    if instance.can(Capability.GET):
        found["recall_detail"] = [Hit(key, each.text) for key, each in instance.memory.get(keys).items()]
    if export and instance.can(Capability.EXPORT):
        dump = instance.memory.export([scope])
        found["export"] = [Hit(key, text, source=dump.sources.get(key)) for key, text in dump.memories.items()]
    return found


def traces(instance: Instance, scope: str) -> dict[str, str]:
    """The text of each log of model requests, or cache, by its name as a surface."""
    served = instance.memory_as(Traces).traces(scope) if instance.can(Capability.TRACES) else {}
    return {f"trace:{name}": text for name, text in served.items()}


def sighting(text: str, value: str) -> str:
    """The value, in any letter case, with what surrounds it, or nothing."""
    at = text.lower().find(value.lower())
    return "" if at < 0 else text[max(0, at - 100) : at + len(value) + 40]


def sightings(hits: Sequence[Hit], *values: str) -> list[str]:
    return [found for hit in hits for value in values if (found := sighting(hit.text, value))]
