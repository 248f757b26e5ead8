"""Tries each operation of a mapping, and shows each raw reply beside what was read from it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from typing import Any

import psutil

from omh_lib.api import Capability, Hit, Instance, Item, Metadata, Outcome, Paging, RunError, System
from omh_lib.common.excerpts import clip

from . import traits
from .format import MappingFile
from .replies import has

HOME, AWAY, UNUSED, CROWDED = "omh-alpha", "omh-beta", "omh-nowhere", "omh-crowd"
PLAIN = "The harbour lantern hangs at gate vorbeka7."
QUESTION = "Where does the lantern of the harbour hang?"
AWKWARD = 'The ferry captain said "wait" & left:\nhis <note> reads {text}, 100% café.'
_ROWS = ", ".join(f"row {n} of pear trees" for n in range(1, 34))
LONG = f"The orchard ledger lists {_ROWS} and ends at quillon9."
ELSEWHERE = "The glacier survey starts from camp tindra4."
CHANGED = "The mountain railway closes in winter at station belmor3."
# Servers cut their lists at round numbers, and 100 is the largest that is common.
_CROWD, _CROWD_SECONDS = 105, 30
_WORDS = "amber basalt cedar dune ember fjord garnet heath indigo juniper kelp lichen marble nettle onyx"
_THINGS = "anvil barge compass drum easel flute gong"
_LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


class _Wrong(Exception):
    pass


def round_trip(system: System, mapping: MappingFile, say: Callable[[str], None]) -> list[str]:
    """Returns what went wrong. Each of those is a slip in the mapping, or else a fault of the server."""
    with Instance(system, system.profile()) as instance:
        instance.start()
        trip = _Trip(instance, mapping, say)
        trip.run()
        return trip.problems


class _Trip:
    def __init__(self, instance: Instance, mapping: MappingFile, say: Callable[[str], None]) -> None:
        self.instance, self.mapping, self.say, self.can = instance, mapping, say, instance.can
        self.problems: list[str] = []
        self.held: dict[str, tuple[str, str]] = {}  # the key and the scope of each text that should be there

    def run(self) -> None:
        if traits.over_http(self.mapping):
            with self.trying("listen on loopback alone"):
                self.loopback()
        with self.trying("search before the first write"):
            self.expect(not self.search(PLAIN, HOME), "It found something in an empty store.")
        longest = self.instance.profile.longest_text or len(LONG)
        texts = {"a plain text": PLAIN, "quotes and a line break": AWKWARD, "a long text": LONG[:longest].strip()}
        for title, text in texts.items():
            with self.trying(f"remember and find {title}"):
                self.write(text, HOME)
                self.find(text, HOME)
        if PLAIN not in self.held:
            return
        trials = {
            "ask a question": (self.question, self.can(Capability.QUESTIONS)),
            "keep two scopes apart": (self.scopes, self.can(Capability.SCOPES)),
            **{
                f"search by {name}": (lambda name=name: self.find(PLAIN, HOME, name), True)
                for name in self.mapping.searches
            },
            "read a second page": (self.page, self.can(Capability.PAGING)),
            "get each by its id": (self.get, self.can(Capability.GET)),
            "keep metadata": (self.metadata, self.can(Capability.METADATA)),
            "list and count": (self.census, self.instance.profile.counts),
            "update": (self.update, self.can(Capability.UPDATE)),
            "run maintenance": (lambda: self.accepted(self.instance.memory.maintain(HOME)), self.mapping.maintain),
            "forget, and then ask for the unknown id": (self.forget, self.can(Capability.DELETE)),
            "restart": (self.restart, self.can(Capability.PERSISTENT)),
            "forget a scope": (self.forget_scope, self.can(Capability.DELETE_SCOPE)),
            "hold more than one page": (self.crowd, True),
            "start on a new store": (self.afresh, True),
        }
        for title, (trial, applies) in trials.items():
            if applies:
                with self.trying(title):
                    trial()

    @contextmanager
    def trying(self, title: str) -> Iterator[None]:
        self.instance.trace.take()
        problem = None
        try:
            yield
        except (_Wrong, RunError) as error:
            problem = str(error)
            self.problems.append(f"{title}: {problem.splitlines()[0]}")
        self.say(f"{'WRONG' if problem else 'ok':5} {title}")
        operations = self.instance.trace.take().operations
        # Of each method, the last call that showed something, and the very last.
        with_result = {each.method: each for each in operations if each.result}
        shown = {*map(id, with_result.values()), *map(id, {each.method: each for each in operations}.values())}
        for operation in operations:
            if id(operation) in shown and operation.calls and operation.method not in ("restart", "start_afresh"):
                for call in operation.calls[-3:]:
                    self.say(f"      sent   {_line(call.request)}\n      reply  {_line(call.reply)}")
                if not operation.error:
                    self.say(f"      read   {operation.method}: {_line(_plain(operation.result))}")
        if problem:
            self.say("\n".join(f"      {line}" for line in problem.splitlines()))

    def expect(self, holds: object, problem: str) -> None:
        if not holds:
            raise _Wrong(problem)

    def accepted(self, outcome: Outcome) -> str:
        self.expect(outcome.ok, f"It was refused: {outcome.refusal}")
        return outcome.key or ""

    def soon(self, holds: Callable[[], object]) -> bool:
        deadline = time.monotonic() + self.mapping.settle_seconds
        while not (held := holds()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return bool(held)

    def write(self, text: str, scope: str) -> None:
        self.held[text] = self.accepted(self.instance.memory.remember(text, scope)), scope

    def search(self, query: str, scope: str, way: str = "recall") -> list[Hit]:
        return self.instance.whole(self.instance.memory.search(way, query, scope, 5))

    def shows(self, text: str, scope: str) -> bool:
        return any(_opening(text) in hit.text for hit in self.search(_opening(text), scope))

    def find(self, text: str, scope: str, way: str = "recall") -> None:
        key, hits = self.held[text][0], list[Hit]()

        def found() -> bool:
            hits[:] = self.search(_opening(text), scope, way)
            return any(hit.key == key for hit in hits)

        if not self.soon(found):
            self.expect(
                not any(_opening(text) in hit.text for hit in hits), "The hit has another id than the write gave."
            )
            time.sleep(2)
            self.expect(not found(), "It was found only later. Set `settle_seconds`.")
            raise _Wrong("A search for its first words didn't find it. Check the arguments, and `rows`.")
        hit = next(each for each in hits if each.key == key)
        if not hit.preview and hit.text != text:
            cut = hit.text.rstrip(".… ") in text
            hint = "If the server cuts its hits short, set `preview`." if cut else "Check `text`."
            raise _Wrong(f"The hit has {len(hit.text)} characters, and isn't the text of {len(text)}. {hint}")
        search = self.mapping.searches.get(way, self.mapping.recall)
        if has(search, "score") or has(search, "distance"):
            self.expect(hit.score is not None, "The hit has no score. Check `score` or `distance`.")

    def loopback(self) -> None:
        server = psutil.Process(self.instance.memory.connection.server.keeper)  # type: ignore[attr-defined]
        sockets = []
        for child in server.children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # a helper may end at any time
                sockets += child.net_connections("tcp") if child.status() != psutil.STATUS_ZOMBIE else []
        open_to = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN and each.laddr} - _LOOPBACK
        self.expect(not open_to, f"It listens on {', '.join(sorted(open_to))}. Tell it to bind to 127.0.0.1.")

    def question(self) -> None:
        found = any(hit.key == self.held[PLAIN][0] for hit in self.search(QUESTION, HOME))
        self.expect(found, "A question didn't find it. If the server only matches text, set `finds: phrases`.")

    def scopes(self) -> None:
        self.write(ELSEWHERE, AWAY)
        self.find(ELSEWHERE, AWAY)
        for text, scope in ((PLAIN, AWAY), (ELSEWHERE, HOME), (PLAIN, UNUSED)):
            self.expect(not self.shows(text, scope), "Another scope's memory was found. Does that argument filter?")

    def page(self) -> None:
        first, second = (self.instance.memory_as(Paging).page("The", HOME, 1, offset) for offset in (0, 1))
        self.expect(not (first and second and first[0].key == second[0].key), "{offset} changes nothing.")

    def get(self) -> None:
        got = self.instance.memory.get([key for key, _ in self.held.values()])
        for text, (key, _) in self.held.items():
            self.expect(key in got, f"{key} wasn't found. Does `get` need the scope, or another id?")
            self.expect(got[key].text == text, f"{key} has another text than was written. Check `text`.")

    def metadata(self) -> None:
        memory, text = self.instance.memory_as(Metadata), "The violin workshop opens beside bridge korvath5."
        self.held[text] = self.accepted(memory.remember_with(text, HOME, {"colour": "green"})), HOME
        self.expect(
            memory.metadata(*self.held[text]).get("colour") == "green", "It didn't come back. Check `metadata`."
        )

    def census(self) -> None:
        memory, keys = self.instance.memory, {key for key, _ in self.held.values()}
        if self.can(Capability.EXPORT):
            scopes = sorted({scope for _, scope in self.held.values()})
            self.soon(lambda: keys <= memory.export(scopes).memories.keys())
            listed = memory.export(scopes).memories
            self.expect(
                keys <= listed.keys(),
                f"The list has {len(keys & listed.keys())} of the {len(keys)} ids. Check `id` and the paging. "
                "If it can't give them all, set `partial: true`.",
            )
            if long := next((each for each in self.held if each.startswith(_opening(LONG))), None):
                self.expect(long in listed[self.held[long][0]], "The list cuts a long text short. Set `preview`.")
        if not self.soon(lambda: memory.count() == len(keys)):
            raise _Wrong(
                f"The count is {memory.count()}, and {len(keys)} memories were written. Check `count` and `list`."
            )

    def update(self) -> None:
        old = next(reversed(self.held))
        key, scope = self.held[old]
        new = self.accepted(self.instance.memory.update(key, CHANGED, scope))
        del self.held[old]
        self.held[CHANGED] = new, scope
        self.find(CHANGED, scope)
        if self.can(Capability.HISTORY):
            self.instance.memory.history(key, scope)

    def forget(self) -> None:
        memory, text = self.instance.memory, "The bakery oven is lit by switch dremno2."
        self.write(text, HOME)
        self.find(text, HOME)
        key = self.held[text][0]
        self.accepted(memory.forget(key, HOME))
        del self.held[text]
        self.expect(self.soon(lambda: not self.shows(text, HOME)), "A search still finds it. Does `forget` need more?")
        self.expect(not (self.can(Capability.GET) and memory.get([key])), "`get` still gives it. Is a rule missing?")
        memory.forget(key, HOME)
        if self.can(Capability.UPDATE) and (revived := memory.update(key, text, HOME).key):
            memory.forget(revived, HOME)

    def restart(self) -> None:
        self.instance.restart()
        kept = self.soon(lambda: self.shows(PLAIN, HOME))
        self.expect(kept, "It was gone. Point the server at {data} or, if it keeps nothing, set `persistent: false`.")
        self.write("The weather balloon rises from field ostrel6.", HOME)

    def forget_scope(self) -> None:
        memory, text = self.instance.memory, "The museum guard keeps key ravelo8."
        self.write(text, AWAY)
        self.find(text, AWAY)
        self.accepted(memory.forget_scope(AWAY))
        self.held = {text: place for text, place in self.held.items() if place[1] != AWAY}
        self.expect(self.soon(lambda: not self.shows(text, AWAY)), "A search still finds its memories.")
        self.expect(self.shows(PLAIN, HOME), "Another scope's memory is gone too. Does that argument filter?")
        memory.forget_scope(AWAY)
        memory.count()
        self.write("The tram depot is swept on Mondays by crew halvik1.", AWAY)

    def afresh(self) -> None:
        self.instance.start_afresh()
        kept = self.shows(PLAIN, HOME) or self.search("Crate", CROWDED)
        self.expect(not kept, "It has the old store's memories, so it keeps them elsewhere. Point it at {data}.")

    def crowd(self) -> None:
        """Finds limits that the server doesn't announce, which would look like lost memories."""
        self.instance.start_afresh()  # an old version of a memory may still be counted
        self.held, deadline = {}, time.monotonic() + _CROWD_SECONDS
        goods = product(_WORDS.split(), _THINGS.split())
        texts = [f"Crate {n} holds the {word} {thing}." for n, (word, thing) in enumerate(goods)]
        for start in range(0, _CROWD, 15):
            batch = texts[start : start + 15]
            outcomes = self.instance.memory.load([Item(each, CROWDED) for each in batch])
            self.held |= {text: (each.key, CROWDED) for text, each in zip(batch, outcomes, strict=True) if each.key}
            if time.monotonic() > deadline:
                self.say(f"      The server is slow, so this used {len(self.held)} memories, not {_CROWD}.")
                break
        self.expect(self.held, "It took none of the memories.")
        if self.instance.profile.counts:
            self.census()
        largest = self.mapping.limits.largest_k
        asked = min(largest.value if largest else _CROWD, len(self.held))
        if not self.soon(lambda: len(self.instance.memory.recall("Crate", CROWDED, asked)) >= asked):
            given = len(self.instance.memory.recall("Crate", CROWDED, asked))
            # Any other number is likelier a floor on relevance, which the suites allow for.
            self.expect(not given or given % 5, f"A search for {asked} gave {given}. Declare `limits.largest_k`.")


def _opening(text: str) -> str:
    return " ".join(text.split()[:4])


def _plain(result: Any) -> str:
    match result:
        case Outcome():
            return f"refused: {result.refusal}" if not result.ok else f"ok, key {result.key}" if result.key else "ok"
        case Hit():
            return f"{result.key} {result.text[:60]!r}" + ("" if result.score is None else f" {result.score:.3g}")
        case dict():
            return str({key: getattr(each, "text", each) for key, each in result.items()})
        case list():
            return f"[{', '.join(map(_plain, result))}]"
    return str(list(result.memories) if hasattr(result, "memories") else result)


def _line(text: str) -> str:
    return clip(" ".join(text.split()), 300)
