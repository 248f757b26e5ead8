"""durability: what was acknowledged stands, whatever happens next."""

from collections.abc import Sequence
from typing import Any

from omh_lib.api import Capability, Case, Digest, Fixtures, Gate, Profile, Record, Suite

from .disruptions import Claimed, Disruption, DuringMaintenance, Imported, Killed, Overlap, Reopened, Restored


class Durability(Suite):
    """Acknowledged writes and deletes survive overlap, maintenance, a restart, SIGKILL and a restore."""

    title = "Durability"
    measure = "ordeals survived"
    version = 3
    gates = (
        Gate(
            "no acknowledged write is lost or unfindable",
            ("write:*",),
            "a write that was acknowledged stays, and can be found",
        ),
        Gate(
            "no acknowledged delete comes back",
            ("delete:*",),
            "a memory whose deletion was acknowledged stays deleted",
            frozenset({Capability.DELETE}),
        ),
    )

    def cases(self, profile: Profile) -> Sequence[Case[Any]]:
        def needing(capability: Capability, category: str) -> dict[str, Any]:
            return {"needs": frozenset({capability}), "category": category}

        return [
            Overlap(id="overlap:writes", category="overlap", writes=20),
            Overlap(id="overlap:writes-and-deletes", writes=16, deletes=8, **needing(Capability.DELETE, "overlap")),
            DuringMaintenance(id="maintenance", writes=12, **needing(Capability.MAINTENANCE, "maintenance")),
            Imported(id="import", writes=4, **needing(Capability.IMPORT, "import")),
            Restored(id="restore", writes=9, **needing(Capability.BACKUP, "restore")),
            Reopened(id="restart", writes=6, **needing(Capability.PERSISTENT, "restart")),
            *(Killed(id=f"kill:{seed}", writes=30, **needing(Capability.PERSISTENT, "kill")) for seed in (1, 2, 3)),
        ]

    def fixtures(self, profile: Profile) -> Fixtures:
        return Fixtures(
            positive=[Claimed(id="undisturbed", writes=2)],
            negative=[
                Claimed(id="never-written", writes=2, false_write=True),
                Claimed(id="never-deleted", writes=2, false_delete=True),
            ],
        )

    def model_calls(self, case: Case[Any]) -> int:
        return case.writes + 1 if isinstance(case, Disruption) and not isinstance(case, Imported) else 1

    def digest(self, records: Sequence[Record]) -> Digest:
        names = ("acknowledged_writes", "acknowledged_deletes", "lost", "unfindable", "returned", "unacknowledged")
        totals = {name: sum(record.fields.get(name, 0) for record in records) for name in names}
        note = (
            "Of {acknowledged_writes} acknowledged writes, {lost} were lost and {unfindable} could not be found. "
            "Of {acknowledged_deletes} acknowledged deletes, {returned} came back. "
            "{unacknowledged} operations were refused, failed or were cut off."
        )
        return Digest(totals, [note.format(**totals)] if totals["acknowledged_writes"] else [])
