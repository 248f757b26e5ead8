"""Steps, and what came of them, in plain words."""

import json
from collections.abc import Sequence

from omh_lib.api import Operation
from omh_lib.common.text import plural

from . import steps as s

_LONGEST = 60
_MOODS = {
    "normal": "answer as usual",
    "500": "answer with HTTP 500",
    "429": "answer with HTTP 429",
    "prose": "answer in prose",
    "silence": "give no answer",
    "late": "hold its answers back",
}


def quoted(text: object) -> str:
    text = str(text)
    if len(text) > _LONGEST:
        return f"{json.dumps(f'{text[:30]}…{text[-20:]}', ensure_ascii=False)} ({len(text):,} characters)"
    return json.dumps(text, ensure_ascii=False)


def describe(step: s.Step, named: set[str]) -> str:
    """`named` has the memories that later steps act on."""
    match step:
        case s.Write() | s.Load():
            return f"{step.do} {_made(step)}{f' as {step.name}' if step.name in named else ''}"
        case s.Update():
            return f"update {_target(step)} to {quoted(step.text)}{_naming(step.scope)}"
        case s.Delete():
            return f"delete {_target(step)}{_naming(step.scope)}{'' if step.wait else ' without waiting'}"
        case s.Model():
            return f"have the model {_MOODS[step.mood]}"
        case s.Sent():
            return "read what the model was sent"
        case s.Traces():
            return f"read the traces of {quoted(step.scope)}"
        case s.Get():
            return f"get {_target(step)}"
        case s.GetMetadata():
            return f"get the metadata of {_target(step)}"
        case s.Find():
            return f"search for {_target(step)} by its own text"
        case s.Search():
            how = "".join([f", k={step.k}" if step.k != 10 else "", f", by {step.via}" if step.via != "recall" else ""])
            return f"search {quoted(step.scope)} for {quoted(step.text)}{how}"
        case s.Pages():
            return (
                f"search {quoted(step.scope)} for {quoted(step.text)}, in {plural(step.count, 'page')} of {step.size}"
            )
        case s.Export():
            return f"export {', '.join(map(quoted, step.scopes))}"
        case s.DeleteScope():
            return f"delete the scope {quoted(step.scope)}"
        case s.Maintain():
            return f"run maintenance in {quoted(step.scope)}"
        case s.Restore():
            return f"restore the backup{' into a new store' if step.fresh else ''}"
        case s.Wait():
            return f"wait {step.seconds:g} s"
        case s.Kill():
            during = f" {step.after_ms:g} ms into: {describe(step.during, named)};" if step.during else ","
            return f"SIGKILL{during} and start again"
        case s.Burst():
            threads = (", then ".join(describe(each, named) for each in thread) for thread in step.threads)
            return f"at once: {' | '.join(threads)}"
        case s.Call():
            made = f" as {step.name}" if step.name in named else ""
            return f"{step.method}({', '.join(map(_argument, step.arguments))}){made}"
    return {"backup": "back up", "scan": "stop, and read every file"}.get(step.do, step.do)


def _argument(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_argument, value))}]"
    if isinstance(value, dict) and "memory" in value:
        return str(value["memory"])
    return quoted(value) if isinstance(value, str) else json.dumps(value)


def _made(step: s.Write | s.Load) -> str:
    texts, where = step.texts, f" in {quoted(step.scope)}" if step.scope else ""
    if isinstance(step, s.Load) and step.items:
        each = [
            f"{quoted(item.text)}{f' in {quoted(scope)}' if (scope := item.scope or step.scope) else ''}"
            for item in step.items
        ]
        return ", ".join(each) if len(each) <= 3 else f"{len(each):,} memories"
    what = (
        quoted(texts[0])
        if len(texts) == 1
        else f"{len(texts):,} {f'near-copies of {quoted(step.text)}' if step.text else 'memories'}"
    )
    if isinstance(step, s.Load):
        return what + where
    more = {
        f" from {step.threads} threads": step.threads > 1,
        f" with {json.dumps(step.metadata)}": step.metadata is not None,
        f" to expire in {step.expires_in or 0:g} s": step.expires_in is not None,
        f" under the key {quoted(step.key)}": step.key is not None,
        ", with no index": not step.indexed,
    }
    return what + where + "".join(words for words, said in more.items() if said)


def _target(step: s.Acts) -> str:
    if step.only is None:
        return step.memory
    return f"{step.memory}{step.only}" if len(step.only) <= 4 else f"{len(step.only)} of {step.memory}"


def _naming(scope: str | None) -> str:
    return "" if scope is None else f", naming the scope {quoted(scope)}"


def outcome(operations: Sequence[Operation]) -> str:
    words = {"ok": "ok", "refused": "refused", "indeterminate": "cut off", "error": "error"}
    counts = {word: sum(1 for each in operations if each.status == status) for status, word in words.items()}
    seen = {word: count for word, count in counts.items() if count}
    return ", ".join(f"{count} {word}" for word, count in seen.items()) if len(seen) > 1 else next(iter(seen), "ok")
