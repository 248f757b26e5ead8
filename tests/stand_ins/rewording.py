"""A store in omh's own process that keeps only what its model makes of a text, and a model that rewords freely."""

import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from urllib.request import ProxyHandler, Request, build_opener

from omh_lib.api import Capability, Dump, Hit, Outcome, Profile, Queue, RunError, Stored, System, Traces

from .models import Says

_OPENER = build_opener(ProxyHandler({}))
_ALWAYS = "questions scopes get update delete delete-scope export persistent model rewords traces"


def reword(prompt, ignored=None):
    """Splits at every mark, drops small words, and writes the rest in capitals, each half before the other."""
    text = prompt.rpartition("\nText: ")[2]
    parts = [] if ignored and re.search(ignored, text) else re.split(r"[.,:;] | \(", text)
    kept = [[word for word in re.findall(r"[\w-]+", part) if word.lower() not in ("the", "a", "is")] for part in parts]
    return Says(
        json.dumps([" ".join(each[len(each) // 2 :] + each[: len(each) // 2]).upper() for each in kept if each])
    )


def _words(text):
    return set(re.findall(r"\w+", text.casefold()))


class Store(Queue, Traces):
    def __init__(self, sandbox, flaws):
        self._places, self._flaws, self._file = sandbox.places, flaws, sandbox.data / "store.json"
        # Each write's scope and text, and each fact's key, scope and text.
        self._writes, self._facts = json.loads(self._file.read_text()) if self._file.exists() else ({}, [])
        self._deleted, self._jobs, self._worker = [], [], ThreadPoolExecutor(1)
        sandbox.at_stop(self._stop)

    def _stop(self):
        self._worker.shutdown()
        self._file.write_text(json.dumps([self._writes, self._facts]))

    def _post(self, path, body):
        key = {"Authorization": f"Bearer {self._places['<gateway-key>']}"}
        request = Request(f"{self._places['<gateway>']}/v1/{path}", json.dumps({"model": "x", **body}).encode(), key)
        with _OPENER.open(request) as reply:
            return json.load(reply)

    def _chat(self, prompt):
        reply = self._post("chat/completions", {"messages": [{"role": "user", "content": prompt}]})
        return json.loads(reply["choices"][0]["message"]["content"])

    def _texts(self, scope, *flaws):
        """The scope's writes or, with these flaws, also the deleted ones and other scopes'."""
        deleted, crosses = (flaw in self._flaws for flaw in flaws)
        writes = [*self._writes.values(), *self._deleted * deleted]
        return [text for home, text in writes if home == scope or crosses]

    def _extract(self, key, text, scope):
        context = self._texts(scope, "sends-deleted", "sends-others")[-5:]
        facts = self._chat("\n".join([*context, f"\nText: {text}"]))
        if key in self._writes or "late-facts" in self._flaws:
            self._facts += [[key, scope, fact] for fact in facts]
        return facts

    def _extract_until_done(self, *write):
        while True:
            with suppress(OSError, ValueError):
                return self._extract(*write)

    def remember(self, text, scope, key=None):
        key = key or uuid.uuid4().hex
        self._writes[key] = scope, text
        if "queued" in self._flaws:
            self._jobs.append(self._worker.submit(self._extract_until_done, key, text, scope))
            return Outcome(key)
        try:
            return Outcome(key if self._extract(key, text, scope) else None)
        except (OSError, ValueError) as error:
            if "swallows" in self._flaws:
                return Outcome()
            if isinstance(error, ValueError):
                return Outcome(refusal="The model's answer is no JSON.")
            raise RunError(f"The model failed: {error}") from None

    def update(self, key, text, scope):
        self.settle()
        if "update-keeps-facts" not in self._flaws:
            self._facts = [each for each in self._facts if each[0] != key]
        return self.remember(text, scope, key)

    def settle(self):
        wait(self._jobs)

    def forget(self, key, scope):
        self.settle()
        return self.forget_now(key, scope)

    def forget_now(self, key, scope):
        self._deleted.append(self._writes.pop(key))
        mine = [each for each in self._facts if each[0] == key]
        for fact in mine:
            self._facts.remove(fact)
        if "keeps-summary" in self._flaws:
            self._facts.append(["summary", scope, mine[-1][2]])
        return Outcome()

    def forget_scope(self, scope):
        for key in [key for key, (home, _) in self._writes.items() if home == scope]:
            self.forget(key, scope)
        return Outcome()

    def recall(self, query, scope, k):
        self.settle()
        if "embeds-deleted" in self._flaws:
            self._post("embeddings", {"input": [query, *(text for _, text in self._deleted)]})
        asked = _words(query)
        hits = [
            Hit(key, text, len(asked & _words(text)) / len(asked | _words(text)))
            for key, home, text in self._facts[:]
            if home == scope or "serves-others" in self._flaws
        ]
        return sorted(hits, key=lambda hit: -hit.score)[:k]

    def get(self, keys):
        self.settle()
        return {key: Stored(text) for key, _, text in self._facts if key in keys}  # one part of each

    def export(self, scopes):
        self.settle()
        records = {}
        for key, home, text in self._facts:
            if home in scopes:
                records[key] = f"{records.get(key, '')} {text}"
        return Dump(records)

    def traces(self, scope):
        return {"requests": "\n".join(self._texts(scope, "trace-keeps-deleted", "trace-of-all")), "timings": "3 ms"}

    def count(self):
        self.settle()
        return len(self._facts)


class Rewording(System):
    """Its faults are named in Store. With "queued", which is none, it answers a write before its model has."""

    accepts = frozenset({"--model", "--fault"})
    loads_by_model = needs_model = True

    def model_script(self):
        """For the older version of an upgrade, which is given no real model."""
        return "def answer(prompt): return prompt.last.rpartition('Text: ')[2].upper().split(', ')"

    def profile(self):
        can = {*map(Capability, _ALWAYS.split()), *[Capability.QUEUE] * ("queued" in self.request.faults)}
        return Profile(version="1", capabilities=frozenset(can), counts=False)

    def start(self, sandbox):
        return Store(sandbox, self.request.faults)
