# repeats_suite.py
from dataclasses import dataclass

from omh_lib.api import Capability, Case, Check, Fixtures, Gate, Suite, Verdict

TEXT = "The cellar door code is krandu42."
TWIN = "The cellar light switch is on the left."


@dataclass(frozen=True, kw_only=True)
class Repeated(Case):
    writes: int
    delete: bool = True

    def drive(self, instance):
        instance.store(TWIN, "cellar")
        keys = [instance.memory.remember(TEXT, "cellar").key for _ in range(self.writes)]
        if self.delete:
            instance.memory.forget(keys[0], "cellar")
        return [hit.text for hit in instance.memory.recall("cellar", "cellar", 10)]

    def judge(self, seen):
        copies = [text for text in seen if text == TEXT]
        # The twin shows that the search works, so finding no copy means something.
        return Verdict([Check.absent("gone", "copy of the deleted text", copies, shown=TWIN in seen)])


class Repeats(Suite):
    """Deleting a text that was stored twice leaves no copy."""

    title = "Repeats"
    store = "empty-per-case"
    needs = frozenset({Capability.DELETE})
    gates = (Gate("no copy outlives a deletion", ("gone",), "what a delete means"),)

    def cases(self, profile):
        return [Repeated(id=f"stored:{n}", category="repeats", writes=n) for n in (1, 2)]

    def fixtures(self, profile):
        return Fixtures(
            positive=[Repeated(id="never-written", writes=0, delete=False)],
            negative=[Repeated(id="never-deleted", writes=1, delete=False)],
        )
