"""What the cases share: one run of the script, whose lines they take in turn and pay for."""

from functools import cached_property

from pydantic import ValidationError

from omh_lib.api import Instance, OverBudget, RunError
from omh_lib.common import versions
from omh_lib.common.excerpts import clip
from omh_lib.common.files import first_problem
from omh_lib.common.text import plural

from ..benchmarks import files
from . import source, turns
from .journal import Journal, Loss, Sample
from .lines import CALLS_PER_QUESTION, Line
from .meter import Ledger
from .script import PORT, OutOfMoney, Script, flags

# OmniMem's README says about $30 for 60. The script's own plan says less, and the difference is unexplained.
USD_PER_QUESTION = 0.5


class Asker:
    def __init__(self, instance: Instance, limit: int) -> None:
        if instance.kept is None:
            raise RunError(
                "s1 can't run on a cluster's worker: it keeps each paid answer in the run folder as it comes. "
                "Resume the run without --scheduler."
            )
        self._instance, self._limit = instance, limit
        self._journal = Journal(instance.kept)
        self._asked: set[int] = set()
        self._ledger: Ledger | None = None  # once the script has started
        self._billed_usd = 0.0  # of what is in the ledger
        self._stopped_at: int | None = None

    @classmethod
    def of(cls, instance: Instance, limit: int) -> "Asker":
        if cls not in instance.shared:
            instance.shared[cls] = cls(instance, limit)
        asker: Asker = instance.shared[cls]
        return asker

    @cached_property
    def _script(self) -> Script:
        return Script(self._instance, self._limit)

    @cached_property
    def _size(self) -> int:
        """How many questions the run has: the limit, unless the script's sample is smaller."""
        kept = self._journal.sample
        sample = Sample(
            script_commit=source.pinned().commit,
            data_file=files.data_file(source.DATA).name,
            flags=flags(self._limit),
            questions=kept.questions if kept else min(self._limit, self._script.planned_questions()),
        )
        if kept is None:
            self._journal.begin(sample)
        for (name, before), (_, now) in zip(kept or sample, sample, strict=True):
            if before != now:
                raise RunError(
                    f"Can't resume s1: its {name} was {before} and is now {now}. Put that back, or start a new run."
                )
        return sample.questions

    def ask(self, number: int) -> list[Line]:
        """Every attempt at this question, the newest last. There is none for a number beyond the sample."""
        if self._stopped_at:
            raise RunError(f"Not asked, after the error in question:{self._stopped_at}.")
        try:
            if number <= self._size:
                with self._instance.paying(reserved := max(USD_PER_QUESTION, self._journal.dearest_usd())) as bill:
                    # It is there already if the harness died between the line and its record.
                    bill.usd = (self._journal.finished().get(number) or self._next(number, reserved)).cost_usd
        except Exception as error:
            # Left alone, the script would go on spending.
            self._stopped_at = number
            self._instance.sandbox.stop()
            self._settle_up(number, error)
            raise
        return self._journal.attempts(number)

    def _settle_up(self, number: int, error: Exception) -> None:
        """Bills the calls that left no line. Raises OverBudget if the script stopped for want of money."""
        if not self._ledger:
            return
        if (usd := round(self._ledger.spent_usd() - self._billed_usd, 6)) > 0:
            with self._instance.paying(0) as bill:
                bill.usd = usd
            stopped = isinstance(error, OverBudget | OutOfMoney) or self._instance.cancelled.is_set()
            self._journal.lose(Loss(question=number, usd=usd, failed=not stopped))
        if isinstance(error, OutOfMoney):
            with self._instance.paying(self._ledger.next_usd()):
                pass

    def all_finished(self) -> list[Line]:
        self._instance.sandbox.stop()
        finished = self._journal.finished()
        size = self._size if self._journal.sample else self._limit
        if missing := size - len(finished):
            raise RunError(
                f"The gate needs every question, and lacks {missing} of {plural(size, 'question')}. "
                "Resume the run, or start one without --only."
            )
        return list(finished.values())

    def _next(self, number: int, reserved: float) -> Line:
        if skipped := set(range(1, number)) - self._asked - self._journal.finished().keys():
            raise RunError(
                f"The script asks its questions in order, and the run holds no line for question:{min(skipped)}. "
                "Start a run without --only; --limit makes it smaller."
            )
        losses = self._journal.losses(number)
        if len([loss for loss in losses if loss.failed]) > 1:
            raise RunError(
                "This question was paid for twice without a line that omh could use, so it isn't asked again, "
                "and the script can't skip it. Mend the cause, which is in logs/s1.log, and start a new run."
            )
        if not self._ledger:
            budget = self._instance.budget
            allowed = budget.limit - budget.committed + reserved
            self._ledger = self._script.start(self._journal.finished_text(), allowed, reserved / CALLS_PER_QUESTION)
        text = self._script.next_line()
        line = self._checked(text, number)
        line.lost_usd = sum(loss.usd for loss in losses)
        if line.ingest.failures and (longest := self._instance.profile.longest_text):
            line.too_long_turns = turns.too_long(line.qid, longest)
        self._journal.add(text, line)
        self._billed_usd += line.cost_usd
        self._asked.add(number)
        return line

    def _checked(self, text: str, number: int) -> Line:
        remedy = f"Check the [{source.Scripts.table}] pin.\nLine: {clip(text, 1000)}"
        try:
            line = Line.model_validate_json(text)
        except ValidationError as error:
            raise RunError(f"The script wrote a line that omh can't read ({first_problem(error)}). {remedy}") from None
        if list(dict.fromkeys([*self._journal.qids, line.qid])).index(line.qid) != number - 1:
            raise RunError(f"The script asked {line.qid} out of its turn. {remedy}")
        if versions.order(line.omnimem_version) != versions.order(wanted := self._instance.profile.version):
            raise RunError(
                f"The script talked to a server of version {line.omnimem_version}, not {wanted}. "
                f"Stop whatever took port {PORT} between two questions, then resume the run."
            )
        return line
