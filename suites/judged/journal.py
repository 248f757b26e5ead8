"""What a run keeps of the script's work: every whole line, the failed ones too, since they were paid for."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from omh_lib.api import RunError
from omh_lib.common import files
from omh_lib.common.secrets import redact

from .lines import Line


class Sample(BaseModel):
    """What decides the questions. The script would resume with any other, and mix the two."""

    script_commit: str
    data_file: str
    flags: list[str]
    questions: int


class Journal:
    def __init__(self, folder: Path) -> None:
        self._lines, self._sample = folder / "answers.jsonl", folder / "sample.json"
        self._entries: list[tuple[str, Line]] = []
        self.sample: Sample | None = None
        path = self._sample
        try:
            if path.exists():
                self.sample = Sample.model_validate_json(path.read_bytes())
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
        self._entries.append((redact(text), line))
        files.replace(self._lines, "".join(f"{text}\n" for text, _ in self._entries))

    @property
    def qids(self) -> list[str]:
        """In the order of the script's sample, which gives each question its number."""
        return list(dict.fromkeys(line.qid for _, line in self._entries))

    def attempts(self, number: int) -> list[Line]:
        qid = self.qids[number - 1 : number]
        return [line for _, line in self._entries if line.qid in qid]

    def answered(self) -> dict[int, Line]:
        """The lines that can be scored, by the number of their question."""
        numbers = {qid: number for number, qid in enumerate(self.qids, 1)}
        return {numbers[line.qid]: line for _, line in self._entries if not line.failures}

    def answered_text(self) -> str:
        """What the script may skip. Given a failed line it would skip that too, and a torn one would crash it."""
        return "".join(f"{text}\n" for text, line in self._entries if not line.failures)

    def dearest_usd(self) -> float:
        return max((line.cost_usd for _, line in self._entries), default=0)
