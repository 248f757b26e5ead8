"""Writes a tape of operations as steps."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

from omh_lib.api import Capability, Item, Operation, Profile
from omh_suites.explore import steps as s
from omh_suites.explore.checker import texts_in

_LONGEST_PAUSE = 2.0  # seconds, and less than a late model holds its answers
_SKIPPED = ("start", "start_from", "start_afresh", "clear", "kill", "settle")


@dataclass
class Transcript:
    tape: Sequence[Operation]
    profile: Profile
    singled_out: set[str]  # keys that need a name of their own, though no operation uses them
    names: dict[str, str] = field(default_factory=dict)  # by key
    _made: int = 0

    def __post_init__(self) -> None:
        self._used = self.singled_out | {text for each in self.tape for text in texts_in(each.arguments)}

    def steps(self) -> list[s.Step]:
        """The steps of the last operation come last."""
        steps: list[s.Step] = []
        for racing, run in groupby(self.tape, key=lambda each: each.thread != self.tape[0].thread):
            operations = list(run)
            if not racing:
                killed = bool(steps) and isinstance(steps[-1], s.Kill)  # whose own step starts the system again
                steps += [step for each in operations[killed:] for step in self._of(each)]
            elif kill := next((each for each in operations if each.method == "kill"), None):
                cut = next((each for each in operations if each.error), None)
                steps += [step for each in operations if not each.error for step in self._of(each)]
                after_ms = round(max(kill.start - cut.start, 0) * 1000, 1) if cut else 0
                steps.append(s.Kill().but(during=next(self._of(cut), None) if cut else None, after_ms=after_ms))
            else:
                threads: dict[int, list[Any]] = {}
                for operation in operations:
                    threads.setdefault(operation.thread, []).extend(self._of(operation))
                steps.append(s.Burst(threads=list(threads.values())))
        return steps

    def _scope(self, scope: str | None) -> str:
        return (scope or "") if Capability.SCOPES in self.profile.capabilities else "a"

    def _name(self, *keys: str | None) -> str:
        self._made += 1
        self.names |= dict.fromkeys(filter(None, keys), f"m{self._made}")
        return f"m{self._made}"

    def _of(self, operation: Operation) -> Iterator[s.Step]:
        key, names = getattr(operation.result, "key", None), self.names
        match operation.method, operation.arguments:
            case "await", _:
                yield from self._of(operation.keywords["recall"])
            case "remember", (text, scope):
                yield s.Write(name=self._name(key), scope=self._scope(scope), text=text)
            case "load", (items,):
                yield from self._loads(items, [each.key for each in operation.result or ()])
            case method, (query, scope, k) if method in self.profile.searches:
                yield s.Search(text=query, scope=self._scope(scope), k=k, via=method)
            case "get", (keys,):
                yield from (s.Get(memory=name) for name in dict.fromkeys(names[each] for each in keys if each in names))
            case "update", (old, text, _) if old in names:
                yield s.Update(memory=names[old], text=text, name=self._name(key))
            case "forget" | "forget_now", (old, _) if old in names:
                if operation.method == "forget_now":  # the case may have waited for the work to get under way
                    ended = max((each.end for each in self.tape if each.end <= operation.start), default=0)
                    pause = round(min(operation.start - ended, _LONGEST_PAUSE), 1)
                    yield from [s.Wait(seconds=pause)] if pause else []
                yield s.Delete(memory=names[old], wait=operation.method == "forget")
            case "set_model", (mood,):
                yield s.Model(mood=mood)
            case "model_calls", _:
                yield s.Sent()
            case "traces", (scope,):
                yield s.Traces(scope=self._scope(scope))
            case "forget_scope", (scope,):
                yield s.DeleteScope(scope=scope)
            case "maintain", (scope,):
                yield s.Maintain(scope=self._scope(scope))
            case "export", (scopes,):
                yield s.Export(scopes=list(dict.fromkeys(map(self._scope, scopes))))
            case "restore", _:
                yield s.Restore(fresh=bool(operation.instance))
            case "restart", _:
                yield s.Kill() if operation.keywords.get("kill") else s.Restart()
            case "scan", _:
                yield s.Restart()  # unless it is the one that decides
            case "count" | "backup", _:
                yield s.Count() if operation.method == "count" else s.Backup()
            case method, arguments if method not in (*_SKIPPED, "update", "forget", "forget_now"):
                given = [self._argument(each) for each in arguments]
                made = [each.key for each in operation.result or ()] if method in ("feed", "import_beside") else []
                yield s.Call(method=method, arguments=given, name=self._name(*made) if made else None)

    def _loads(self, items: Sequence[Item], keys: Sequence[str | None]) -> Iterator[s.Step]:
        """A memory that is used later gets a step of its own, so that the others can be cut down as a list."""
        pairs = zip(items, keys, strict=False)
        for own, run in groupby(pairs, key=lambda pair: pair[1] if pair[1] in self._used else None):
            loaded = [self._loaded(item) for item, _ in run]
            yield s.Load(name=self._name(own), scope="", items=loaded)

    def _loaded(self, item: Item) -> s.Loaded:
        source = self.names.get(item.derived_from or "")
        return s.Loaded(**asdict(item)).but(scope=self._scope(item.scope) or None, derived_from=source)

    def _argument(self, value: object) -> object:
        if isinstance(value, Item):
            return asdict(value)
        if isinstance(value, list | tuple | set | frozenset):
            return [self._argument(each) for each in value]
        return {"memory": self.names[value]} if isinstance(value, str) and value in self.names else value
