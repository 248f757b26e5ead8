"""What a run keeps of the script's work: every whole line, the failed ones too, since they were paid for."""

import json
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from omh_lib.api import RunError
from omh_lib.common import files
from omh_lib.common.secrets import redact_data

from .lines import Line, is_finished


class Sample(BaseModel):
    """What decides the questions. The script would resume with any other, and mix the two."""

    script_commit: str
    data_file: str
    flags: list[str]
    questions: int


class Loss(BaseModel):
    """Calls that were paid for and left no line."""

    question: int
    usd: float
    failed: bool  # by an error, and not by an interrupt or the limit on spending


_LOSSES = TypeAdapter(list[Loss])


class Journal:
    def __init__(self, folder: Path) -> None:
        self._lines, self._sample = folder / "answers.jsonl", folder / "sample.json"
        self._lost = folder / "lost.json"
        self._losses: list[Loss] = []
        self._entries: list[tuple[str, Line]] = []
        self.sample: Sample | None = None
        path = self._sample
        try:
            if path.exists():
                self.sample = Sample.model_validate_json(path.read_bytes())
            if (path := self._lost).exists():
                self._losses = _LOSSES.validate_json(path.read_bytes())
            if (path := self._lines).exists():
                texts = path.read_text("utf-8", "replace").split("\n")
                self._entries = [(text, Line.model_validate_json(text)) for text in texts if text]
        except ValidationError as error:
            raise RunError(
                f"{path} is damaged ({files.first_problem(error)}). Put it back as it was, or start a new run."
            ) from None

    def begin(self, sample: Sample) -> None:
        self._sample.parent.mkdir(parents=True, exist_ok=True)
        files.replace(self._sample, sample.model_dump_json(indent=2) + "\n")
        self.sample = sample

    def add(self, text: str, line: Line) -> None:
        """Keeps a line. `text` is the script's own, which has more fields than `line` and lacks those that omh adds."""
        added = line.model_dump(include={"lost_usd", "too_long_turns"}, exclude_defaults=True)
        self._entries.append((json.dumps(redact_data(json.loads(text) | added)), line))
        files.replace(self._lines, "".join(f"{text}\n" for text, _ in self._entries))

    def lose(self, loss: Loss) -> None:
        self._losses.append(loss)
        files.replace(self._lost, _LOSSES.dump_json(self._losses, indent=2) + b"\n")

    def losses(self, number: int) -> list[Loss]:
        return [loss for loss in self._losses if loss.question == number]

    @property
    def qids(self) -> list[str]:
        """The questions' ids in the order of the script's sample, which gives each question its number."""
        return list(dict.fromkeys(line.qid for _, line in self._entries))

    def attempts(self, number: int) -> list[Line]:
        qid = self.qids[number - 1 : number]
        return [line for _, line in self._entries if line.qid in qid]

    def finished(self) -> dict[int, Line]:
        """The last line of each question that isn't to be asked again, by its number."""
        attempts: dict[str, list[Line]] = {}
        for _, line in self._entries:
            attempts.setdefault(line.qid, []).append(line)
        return {number: lines[-1] for number, lines in enumerate(attempts.values(), 1) if is_finished(lines)}

    def finished_text(self) -> str:
        """What the script may skip. Given any other line it would skip that too, and a torn one would crash it."""
        texts = {line.qid: text for text, line in self._entries}
        return "".join(f"{texts[line.qid]}\n" for line in self.finished().values())

    def dearest_usd(self) -> float:
        return max((line.cost_usd for _, line in self._entries), default=0)
