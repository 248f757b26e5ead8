"""Which calls may be which operation, by the words of their names. Nothing else is ever called."""

import re
from collections.abc import Iterable

from .catalog import Call, words_of


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VERBS = {
    "remember": _set(
        "remember memorize memorise store save add create write retain put insert record set upsert learn capture "
        "log keep stash jot post new"
    ),
    "recall": _set("search recall find query retrieve lookup look"),
    "get": _set("get read open fetch show retrieve view load"),
    "update": _set("update edit modify replace revise change amend correct patch"),
    "forget": _set("delete forget remove erase drop del rm destroy discard"),
    "list": _set("list all get read browse dump recent show"),
    "count": _set("count stats statistics status size"),
    "create_scope": _set("create add new init post"),
    "forget_scope": _set("delete forget remove drop clear purge wipe erase"),
}
_CHANGES = (_VERBS["forget"] | _VERBS["update"] | _VERBS["forget_scope"]) | _set("reset add create save write insert")
_MEMORIES = _set(
    "memory memories mem memo memos note notes fact facts entity entities node nodes document documents doc docs "
    "drawer drawers observation observations knowledge context item items entry entries record records text texts "
    "thought thoughts graph information content snippet snippets kb insight insights message messages"
)
# The likeliest first.
SCOPE_WORDS = words_of(
    "namespace project user tenant scope collection wing workspace bank store space agent owner group container "
    "bucket vault notebook partition profile folder channel session ns"
)
SCOPES = frozenset(SCOPE_WORDS)
_PLAIN = _set("by id ids all semantic similar one new many mcp tool key name s the full hybrid keyword long term")
# These leave the instance, run something, or spend money.
_REACHING = _set(
    "shell exec execute run bash terminal eval script sql spawn install upgrade sync upload download push pull "
    "publish deploy send email mail webhook http url web internet online browser crawl scrape remote cloud share "
    "import export ingest backup restore migrate login auth oauth git github slack llm ask chat pay shutdown kill "
    "process directory"
)
_REACHING_PROSE = re.compile(
    r"shell command|\b(the|a|an|to|from) (web|internet|url|remote|cloud|external)\b"
    r"|\b(uploads?|downloads?|e-?mails?)\b",
    re.IGNORECASE,
)
_ABOUT_MEMORY = re.compile(r"memor(y|ies|i[sz]e)|remember|recall|knowledge|\b(notes?|facts?)\b", re.IGNORECASE)
_MOST = 4


def is_harmless(call: Call) -> bool:
    needed = {word for name in call.schema["required"] for word in words_of(str(name))}
    words, opening = {*call.words}, re.split(r"\.\s|\n", call.description.strip())[0]
    if words & _REACHING or needed & _set("url urls command cmd host sql script recipient endpoint"):
        return False
    by_id = needed & {"id", "ids", "key"} or words & _MEMORIES
    return not (_REACHING_PROSE.search(opening) or ("fetch" in words and not by_id))


def ranked(calls: list[Call], operation: str) -> list[Call]:
    """The likeliest first: the fewer words that are neither its verb nor a word for a memory, the likelier."""
    names = [words_of(name) for name in {each.name for each in calls if each.places is None}]
    firsts = [each[0] for each in names if each[1:]]
    brand = {word for word in firsts if firsts.count(word) > max(1, len(names) / 2) and not _verbs([word])}
    scored = [(score, call) for call in filter(is_harmless, calls) if (score := _oddness(call, operation, brand)) < 9]
    return [call for _, call in sorted(scored, key=lambda each: each[0])][:_MOST]


def _verbs(words: Iterable[str]) -> set[str]:
    return {word for word in words if any(word in verbs for verbs in _VERBS.values())}


def _oddness(call: Call, operation: str, brand: set[str]) -> float:
    words, verbs = [each for each in call.words if each not in brand], _VERBS[operation]
    # A GET of a collection may take a query, and a PUT to an id may make the memory.
    implied = call.places is not None and (operation, words[0]) in (("recall", "get"), ("remember", "update"))
    if not (own := {*words} & verbs) and not implied:
        return 9
    rivals = _CHANGES if operation in ("recall", "get", "list", "count") else _VERBS["recall"] | _VERBS["forget_scope"]
    if {*words} & (rivals | (_VERBS["recall"] if operation in ("list", "count") else set())) - verbs:
        return 9
    scopes = {word for word in words if word in SCOPES or word.removesuffix("s") in SCOPES}
    if operation == "create_scope" and (not scopes or {*words[-1:]} & _MEMORIES - {"memory"}):
        return 9
    odd = {*words} - own - _MEMORIES - _PLAIN - scopes - {"get", "post"}
    related = {*words} & _MEMORIES or _ABOUT_MEMORY.search(call.description)
    if odd and not related:
        return 9
    # delete_project is likelier to remove a scope than a memory.
    about_scope = bool(scopes - own) and not {*words} & _MEMORIES
    if about_scope and call.places is None and operation in ("get", "update", "forget"):
        return 9
    misplaced = about_scope != operation.endswith("_scope") and operation != "count"
    return len(odd) + misplaced / 2 + (not own) + len(words) / 100
