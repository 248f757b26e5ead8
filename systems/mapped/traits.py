"""What follows from a mapping file alone: its operations, its capabilities and the form of its keys."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

from omh_lib.api import Allowances, Capability, Documented, Profile

from .format import Limit, Load, MappingFile, Operation
from .replies import has
from .templates import names

T = TypeVar("T")

_BY_OPERATION = {
    "get": Capability.GET,
    "forget": Capability.DELETE,
    "forget_scope": Capability.DELETE_SCOPE,
    "update": Capability.UPDATE,
    "history": Capability.HISTORY,
    "maintain": Capability.MAINTENANCE,
    "settle": Capability.QUEUE,
}
# No operation shows these, so a promise declares them.
_PROMISED = frozenset({Capability.ERASURE, Capability.SCOPE_CHECK})
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})")


def operations(mapping: MappingFile) -> Iterator[Operation]:
    yield from (each for _, each in mapping if isinstance(each, Operation))
    yield from (*mapping.searches.values(), *mapping.traces.values())


def uses(mapping: MappingFile, operation: Operation | None, name: str) -> bool:
    """Whether an operation sends this placeholder, or names its file after it."""
    sent: list[Any] = [operation.each] if isinstance(operation, Load) else []
    for step in operation.steps if operation else ():
        sent += [step.arguments, mapping.start.mcp] if step.tool else [step.request, step.body, step.headers]
        sent.append(step.file)
    return name in names(sent)


def over_http(mapping: MappingFile) -> bool:
    return bool(mapping.start.mcp) or any(step.request for each in operations(mapping) for step in each.steps)


def lists_all(mapping: MappingFile) -> bool:
    return mapping.listing is not None and not mapping.listing.partial


def spelling(mapping: MappingFile, scope: str) -> str:
    """The same for names that are sure to be one scope."""
    return scope.casefold() if mapping.limits.scopes_ignore_case or mapping.limits.scopes_are_slugs else scope


def _slug(scope: str) -> str:
    """The same for names that may be one scope. Each server has its own rules, so this is the loosest."""
    bare = "".join(each for each in unicodedata.normalize("NFKD", scope) if not unicodedata.combining(each))
    return "-".join(re.findall(r"[^\W_]+", bare.casefold())) or scope


def reaches(mapping: MappingFile, asked: str, scope: str) -> bool:
    wildcard = mapping.limits.wildcard_scope
    form = _slug if mapping.limits.scopes_are_slugs else partial(spelling, mapping)
    return form(asked) == form(scope) or bool(wildcard and asked == wildcard.value)


def profile(mapping: MappingFile, version: str, *, with_model: bool) -> Profile:
    rewords = bool(with_model and mapping.model and mapping.model.rewords)
    offered = {
        Capability.MODEL: with_model,
        Capability.REWORDS: rewords,
        Capability.TRACES: with_model and bool(mapping.traces),
        Capability.QUESTIONS: mapping.recall.finds == "questions",
        Capability.SCOPES: uses(mapping, mapping.recall, "scope"),
        Capability.PERSISTENT: mapping.persistent,
        Capability.EXPORT: lists_all(mapping),
        Capability.PAGING: uses(mapping, mapping.recall, "offset"),
        Capability.METADATA: uses(mapping, mapping.remember, "metadata"),
        Capability.TOOL_LIST: any(step.tool for each in operations(mapping) for step in each.steps),
    } | {capability: getattr(mapping, name) is not None for name, capability in _BY_OPERATION.items()}
    counts = mapping.count is not None or lists_all(mapping)
    uncounted = (
        () if counts else (f"{mapping.name} can neither count nor list all its memories, so no count is checked.",)
    )
    return Profile(
        version=version,
        capabilities=frozenset(each for each, given in offered.items() if given) | (_PROMISED & {*mapping.promises}),
        undriven=frozenset(mapping.unmapped),
        promises=mapping.promises,
        allowances=_allowances(mapping),
        searches=("recall", *mapping.searches),
        counts=counts and not (rewords or mapping.limits.scopes_are_slugs),  # two names may count one scope twice
        settle_seconds=mapping.settle_seconds,
        longest_text=mapping.limits.longest_text.value if mapping.limits.longest_text else None,
        notes=(*mapping.notes, *uncounted),
    )


def _allowances(mapping: MappingFile) -> Allowances:
    limits, update = mapping.limits, mapping.update
    aliases = limits.scopes_ignore_case, limits.scopes_are_slugs, limits.wildcard_scope
    sources = "; ".join(each.source for each in aliases if each)
    stepwise = Documented(True, f"{mapping.name}'s mapping: an update takes several calls")
    return Allowances(
        duplicate_filter=_documented(limits.duplicate_filter),
        tombstones=Documented(True, limits.tombstones.source) if limits.tombstones else None,
        relevance_floor=_documented(limits.relevance_floor),
        largest_k=_documented(limits.largest_k),
        reaches=Documented(lambda asked, scope: reaches(mapping, asked, scope), sources) if sources else None,
        stepwise_update=stepwise if update and len(update.steps) > 1 else None,
    )


def _documented(limit: Limit[T] | None) -> Documented[T] | None:
    return Documented(limit.value, limit.source) if limit else None


class KeyForm:
    """Turns a server's id into omh's key and back.

    A key is a text, so an id that is a text and looks like a number is quoted. Where `get` needs the scope, or an id
    may mean another memory in another scope, the key begins with the scope.
    """

    def __init__(self, mapping: MappingFile) -> None:
        by_scope = any(uses(mapping, each, "scope") for each in (mapping.forget, mapping.update))
        unique = uses(mapping, mapping.remember, "id") and not has(mapping.remember, "id")
        ambiguous = not unique and (by_scope or not has(mapping.recall, "id"))
        self._scoped = uses(mapping, mapping.get, "scope") or (ambiguous and uses(mapping, mapping.recall, "scope"))

    def key(self, scope: str, identifier: str | int) -> str:
        bare = isinstance(identifier, str) and not _WHOLE_NUMBER.fullmatch(identifier) and identifier[:1] != '"'
        text = str(identifier) if bare else json.dumps(identifier, ensure_ascii=False)
        return f"{scope.replace('%', '%25').replace('/', '%2F')}/{text}" if self._scoped else text

    def split(self, key: str) -> tuple[str, str | int]:
        """The scope, if the key has it, and the id."""
        scope, _, text = key.partition("/") if self._scoped and "/" in key else ("", "", key)
        encoded = _WHOLE_NUMBER.fullmatch(text) or text[:1] == '"'
        return scope.replace("%2F", "/").replace("%25", "%"), json.loads(text) if encoded else text
