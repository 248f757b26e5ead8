"""The check that an enriched system really extracts facts."""

import threading

from ..common.excerpts import clip
from ..common.provider import SCRIPTED
from ..common.text import code
from ..errors import RunError
from ..instances.budget import OverBudget
from ..instances.instance import Instance

_STATEMENT = "The Wexcombe observatory has a copper dome. Its telescope was built in Dublin."
_SCOPE = "enrichment-proof"


class EnrichmentCheck:
    """A server drops a failed job silently, so an empty queue alone would let a bad key pass for enrichment.

    It is made once for a run, on an instance of its own, and every suite waits for it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcome: list[str] | RunError | None = None

    def problems(self, beside: Instance) -> list[str]:
        """Why no suite can be trusted, as notes for its summary. Empty if a fact was extracted."""
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = _prove(beside)
                except RunError as error:
                    self._outcome = error
        if isinstance(self._outcome, RunError):
            raise RunError(str(self._outcome))
        return self._outcome


def _prove(beside: Instance) -> list[str]:
    with beside.another() as instance:
        instance.start()
        try:
            key = instance.key_of(instance.memory.remember(_STATEMENT, _SCOPE), _STATEMENT)
            if any(hit.source == key for hit in instance.memory.facts(_STATEMENT, _SCOPE)):
                return []
        except RunError as error:
            if (
                instance.system.chat_model == SCRIPTED
                or error is not instance.trace.problem
                or isinstance(error, OverBudget)
            ):
                raise
            return [f"Enrichment is not working, so no case ran. {error}"]
        log = " | ".join(clip(line, 300) for line in instance.sandbox.log_text().splitlines()[-3:])
    return [
        "Enrichment is not working, so no case ran: the queue emptied, but no fact could be recalled from a plain "
        "statement. Check ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL and --config. "
        + (f"The server's log ends: {code(log)}" if log else "The server's log is empty.")
    ]
