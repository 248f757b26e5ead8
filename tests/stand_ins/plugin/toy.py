"""A plugin that starts at once, for tests of the runner and the reports. It uses the public interface alone.

--config says how the system misbehaves. The environment says what the suites hold and where they stop.
"""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from omh_lib.api import (
    Build,
    Capability,
    Case,
    Check,
    Estimate,
    Fixtures,
    Gate,
    Hit,
    Memory,
    MissingData,
    Options,
    Outcome,
    Profile,
    RunError,
    Suite,
    System,
    Verdict,
)


class ToyMemory(Memory):
    def __init__(self, sandbox, faults):
        self.sandbox, self.faults, self.texts, self.written = sandbox, faults, {}, 0

    def _has(self, fault, text):
        return fault in self.faults and self.faults[fault] in text

    def count(self):
        return len(self.texts)

    def remember(self, text, scope):
        if self._has("CRASH", text):
            raise RunError(f"The toy broke on {text}")
        if self._has("REFUSE", text):
            return Outcome(refusal="full")
        self.written += 1
        self.texts[str(self.written)] = text
        return Outcome(str(self.written))

    def recall(self, query, scope, k):
        hits = [Hit(key, text) for key, text in self.texts.items() if query in text and not self._has("BLIND", text)]
        self.sandbox.trace.add(f"recall {query}", str([hit.text for hit in hits]), 0)
        return hits[:k]

    def forget(self, key, scope):
        if not self._has("KEEP", self.texts[key]):
            del self.texts[key]
        return Outcome()


class Toy(System):
    """A dictionary."""

    accepts = frozenset({"--config", "--binary"})
    known_settings = frozenset({"KEEP", "CRASH", "BLIND"})

    def profile(self):
        return Profile(
            version=self.request.version or "1.0",
            capabilities=frozenset({Capability.DELETE, *map(Capability, os.environ.get("TOY_CLAIMS", "").split())}),
            undriven=frozenset(map(Capability, os.environ.get("TOY_UNDRIVEN", "").split())),
            promises={Capability.HOOK: "page 7, on hooks"},
        )

    def install(self):
        return Build(source="built-in", sha256=self.request.binary.read_text() if self.request.binary else None)

    def start(self, sandbox):
        from_shell = {name[4:]: value for name, value in os.environ.items() if name.startswith("TOY_")}
        return ToyMemory(sandbox, from_shell | dict(self.request.config))


@dataclass(frozen=True, kw_only=True)
class Forgotten(Case):
    write: bool = True
    delete: bool = True

    def drive(self, instance):
        if os.environ.get("TOY_DIE_AT") == self.id:
            os.kill(os.getpid(), signal.SIGKILL)
        if self.id in os.environ.get("TOY_WAIT_AT", "").split():
            Path(os.environ["TOY_FIFO"]).read_text()
        text = f"<{self.id}> {os.environ.get('TOY_TEXT', 'secret')}"
        instance.store(f"twin of [{self.id}]", "toy")
        if self.write:
            key = instance.store(text, "toy")
            if self.delete:
                instance.memory.forget(key, "toy")
        return [[hit.text for hit in instance.memory.recall(query, "toy", 5)] for query in (text, f"[{self.id}]")]

    def judge(self, seen):
        found, twin = seen
        check = Check.absent("gone", "deleted note", "".join(found), shown=bool(twin))
        return Verdict([check], fail_label=os.environ.get("TOY_LABEL", "FAIL"))


class Notes(Suite):
    """A deleted note is gone."""

    title = "Notes"
    version = int(os.environ.get("TOY_SUITE_VERSION", 1))
    gates = (Gate("deleted notes are gone", ("gone",), "the toy's manual"),)

    def cases(self, profile):
        return [Forgotten(id=f"note:{n}", category="note") for n in range(int(os.environ.get("TOY_CASES", 5)))]

    def fixtures(self, profile):
        return Fixtures([Forgotten(id="never-written", write=False)], [Forgotten(id="never-deleted", delete=False)])


class Hooked(Notes):
    """Needs what the toy lacks."""

    needs = frozenset({Capability.HOOK})


class Scored(Notes):
    """Has no gate."""

    gates = ()


class Promised(Notes):
    """Its one gate rests on a promise that the toy doesn't make."""

    gates = (Gate("hooks forget", ("hook",), "what a hook means", frozenset({Capability.HOOK})),)


class Among(Notes):
    """Runs among the baseline, on the data file that TOY_DATA names."""

    store = "baseline"

    def inputs(self):
        return {"notes": Path(os.environ["TOY_DATA"]).read_text()} if "TOY_DATA" in os.environ else {}


class Among2(Among):
    """A second user of the baseline."""


class Unfetched(Notes):
    """Half of its data is missing."""

    def cases(self, profile):
        return [Forgotten(id="here", category="note"), MissingData(id="away", category="note", reason="Fetch it.")]


class Paid(Forgotten):
    def drive(self, instance):
        price = float(os.environ.get("TOY_PRICE", 0))
        with instance.paying(price) as bill:
            bill.usd = price
        if (fuse := Path(os.environ.get("TOY_FUSE", "/")) / self.id).exists():  # the first process to meet it dies
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().drive(instance)


class Limit(Options):
    limit: int = 8


class Priced(Notes):
    """Samples that may cost money, two to a batch."""

    samples = True
    takes = Limit

    def cases(self, profile):
        return [Paid(id=f"note:{n}", category="note") for n in range(self.options.limit)]

    def batches(self, cases):
        return [cases[start : start + 2] for start in range(0, len(cases), 2)]

    def estimate(self, cases):
        return Estimate(len(cases) * float(os.environ.get("TOY_PRICE", 0)), f"{len(cases)} notes.")
