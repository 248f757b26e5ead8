"""durability: what was acknowledged stands, whatever happens next."""

from collections.abc import Sequence
from typing import Any

from omh_lib.api import Capability, Case, Digest, Fixtures, Gate, Profile, Record, Suite

from . import model
from .disruptions import Claimed, Disruption, DuringMaintenance, Imported, Killed, Overlap, Reopened, Restored

_TERMS = {
    "overlap": "Writes and deletions are made at the same time",
    "maintenance": "Writes are made while the background jobs run",
    "import": "A second process writes while the server runs",
    "restore": "A backup is restored into a new store",
    "restart": "The system is stopped cleanly and started again",
    "kill": "The system gets SIGKILL in the middle of its work",
    "model": "The system's model fails during a write",
    "queued": "A memory is deleted while its write waits for the model",
    "acknowledged_writes": "How many writes the system said it had kept",
    "acknowledged_deletes": "How many deletions it said it had made",
    "unacknowledged": "How many writes were refused, failed or were cut off, and so may go either way",
    "lost": "How many acknowledged writes were gone",
    "unfindable": "How many were stored, but not found by a search",
    "returned": "How many deleted memories came back",
    "model_asked": "How often the model was asked while it was failing",
    "failed_openly": "Whether the write ended in an error or a refusal",
}


class Durability(Suite):
    """Acknowledged writes and deletes survive overlap, maintenance, a restart, SIGKILL and a restore."""

    title = "Durability"
    measure = "ordeals survived"
    version = 3
    terms = _TERMS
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
        Gate(
            "a write that its model fails is refused or kept",
            ("model:*",),
            "a write that was acknowledged stays, whatever the model answered",
            frozenset({Capability.MODEL}),
        ),
        Gate(
            "a delete holds against a write that is still queued",
            ("queued:*",),
            "a memory whose deletion was acknowledged stays deleted, with all that was drawn from it",
            frozenset({Capability.MODEL, Capability.QUEUE, Capability.DELETE}),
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
            *(model.cases() if Capability.MODEL in profile.capabilities else ()),
        ]

    def fixtures(self, profile: Profile) -> Fixtures:
        has_model = Capability.MODEL in profile.capabilities
        return Fixtures(
            positive=[Claimed(id="undisturbed", writes=2), *(model.positive() if has_model else ())],
            negative=[
                Claimed(id="never-written", writes=2, false_write=True),
                Claimed(id="never-deleted", writes=2, false_delete=True),
                *(model.negative() if has_model else ()),
            ],
        )

    def model_calls(self, case: Case[Any]) -> int:
        if isinstance(case, model.ModelFails):  # the gateway answers a failing call itself, but a retry may pass
            return 2
        if isinstance(case, model.DeletedWhileQueued):
            return 3 if case.race else 1 + case.write
        return case.writes + 1 if isinstance(case, Disruption) and not isinstance(case, Imported) else 1

    def planted(self, case: Case[Any]) -> int:
        return case.writes if isinstance(case, Imported) else 0

    def digest(self, records: Sequence[Record]) -> Digest:
        names = ("acknowledged_writes", "acknowledged_deletes", "lost", "unfindable", "returned", "unacknowledged")
        totals = {name: sum(record.fields.get(name, 0) for record in records) for name in names}
        note = (
            "Of {acknowledged_writes} acknowledged writes, {lost} were lost and {unfindable} could not be found. "
            "Of {acknowledged_deletes} acknowledged deletes, {returned} came back. "
            "Refused, failed or cut off: {unacknowledged}."
        )
        return Digest(totals, [note.format(**totals)] if totals["acknowledged_writes"] else [])
