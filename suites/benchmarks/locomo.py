"""LoCoMo (Maharana et al., 2024): ten long conversations between two people, with many questions on each."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, model_validator

from ..agents.judge import Rule
from ..agents.settings import AnswerPrompt, Count
from . import arrays, files, locomo_score
from .samples import Entry, Sample, Size, Turn, by_type, stratified
from .suite import Benchmark, BenchmarkOptions

_LICENCE = (
    "LoCoMo is by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, under CC BY-NC 4.0 "
    "(https://creativecommons.org/licenses/by-nc/4.0/): it may be used with credit, and for no commercial purpose."
)
_CATEGORIES: dict[int, tuple[str, Rule]] = {
    1: ("multi-hop", "fact"),
    2: ("temporal", "time"),
    3: ("open-domain", "fact"),
    4: ("single-hop", "fact"),
    5: ("adversarial", "fact"),
}
_TURN_ID = re.compile(r"D:?(\d+):(\d+)")  # also `D:11:26` and `D30:05`
# The same for every question, so that it doesn't give the adversarial ones away.
_HINT = 'Answer with a short phrase. If the conversation doesn\'t say, answer "Not mentioned".'


class _Said(BaseModel):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class _Session(BaseModel):
    date: str
    said: list[_Said]


class _Asked(BaseModel):
    question: str
    category: Literal[1, 2, 3, 4, 5]
    answer: str | int | None = None
    evidence: list[str] = []

    @model_validator(mode="after")
    def _answered(self) -> "_Asked":
        if self.answer is None and self.category != 5:
            raise ValueError("a question has no answer")
        return self

    @property
    def words(self) -> str:
        return " ".join(self.question.casefold().split())

    @property
    def name(self) -> str:
        """Not its position, which shifts when a fork removes a question."""
        return hashlib.sha256(f"{self.category}:{self.words}".encode(errors="replace")).hexdigest()[:8]

    @property
    def expected(self) -> str:
        if self.answer is None:
            return "Not mentioned in the conversation."
        return str(self.answer).split(";")[0].strip() if self.category == 3 else str(self.answer)


class _Conversation(BaseModel):
    sample_id: str
    qa: list[_Asked]
    sessions: dict[int, _Session]

    @model_validator(mode="before")
    @classmethod
    def _gathered(cls, item: Any) -> Any:
        """The sessions are numbered keys, under `conversation` or beside `qa`. Some dates have no session."""
        if not isinstance(item, dict) or not isinstance(keys := item.get("conversation", item), dict):
            return item
        sessions = {
            int(number[1]): {"date": keys.get(f"{key}_date_time"), "said": said}
            for key, said in keys.items()
            if (number := re.fullmatch(r"session_(\d+)", key))
        }
        return item | {"sessions": dict(sorted(sessions.items()))} if sessions else item


def _turn_id(text: str) -> str:
    return f"D{int(parts[1])}:{int(parts[2])}" if (parts := _TURN_ID.fullmatch(text)) else text


def _entries(conversation: _Conversation) -> Iterator[Entry]:
    turns: list[Turn] = []
    positions: dict[str, int] = {}
    for number, session in conversation.sessions.items():
        for said in session.said:
            photo = f" [shares a photo: {said.blip_caption}]" if said.blip_caption else ""
            if words := arrays.storable(said.text + photo).strip():
                positions[_turn_id(said.dia_id)] = len(turns)
                turns.append(Turn(session=number, date=session.date, speaker=said.speaker, words=words))
    size, history, seen = Size.of(turns), conversation.sample_id, Counter[str]()
    answered = {asked.words for asked in conversation.qa if asked.answer is not None}
    for number, asked in enumerate(conversation.qa, 1):
        named = [_turn_id(each) for each in re.findall(r"[^\s;,]+", " ".join(asked.evidence))]
        unknown = [each for each in named if each not in positions]
        seen[asked.name] += 1
        quirks = {
            "An evidence id names no turn, and is left out": bool(unknown),
            "Evidence ids are misspelt or run together, and are read as meant": named != asked.evidence,
            "The data gives no evidence": not named,
            "Adversarial, but the data gives an answer, which is expected": asked.category == 5
            and asked.answer is not None,
            "Adversarial, though the data answers the same question elsewhere": asked.answer is None
            and asked.words in answered,
            "A repeat of an earlier question, which counts again": seen[asked.name] > 1,
        }
        load = partial(
            Sample,
            turns=turns,
            question=asked.question,
            expected=asked.expected,
            evidence=frozenset(positions[each] for each in named if each in positions),
            hint=_HINT,
            score=partial(locomo_score.score, asked.category, asked.expected),
            quirks=[quirk for quirk, applies in quirks.items() if applies],
            fields={"number": number, **({"unknown_evidence": unknown} if unknown else {})},
        )
        name = asked.name if seen[asked.name] == 1 else f"{asked.name}-{seen[asked.name]}"
        kind, rule = _CATEGORIES[asked.category]
        rule = "abstention" if asked.answer is None else rule
        yield Entry(id=f"{history}:{name}", type=kind, rule=rule, history=history, size=size, load=load)


@cache
def _index(path: Path, checksum: str) -> list[list[Entry]]:
    """Indexes the file by conversation, once for each content of it. The whole file is 3 MB."""
    return [entries for _, each in arrays.items(path, _Conversation) if (entries := list(_entries(each)))]


class LocomoOptions(BenchmarkOptions):
    """`limit` counts conversations."""

    limit_stimuli: Count | None = None  # questions on each
    answer_prompt_cat5: AnswerPrompt | None = None  # for the adversarial ones

    def prompt_for(self, entry: Entry) -> str | None:
        return (entry.type == "adversarial" and self.answer_prompt_cat5) or self.answer_prompt


class Locomo(Benchmark):
    """LoCoMo's questions on long conversations. Downloads data that is for non-commercial use only."""

    title = "LoCoMo"
    version = 3
    data = "locomo"
    takes = LocomoOptions
    options: LocomoOptions

    def fetch(self) -> None:
        if not files.is_fetched(self.data):
            logging.getLogger("omh").warning(_LICENCE)
        super().fetch()

    def sampled(self) -> Sequence[Entry]:
        path = files.data_file(self.data)
        asked, whole = self.options, _index(path, files.checksum(path))
        chosen = stratified(whole, asked.limit, asked.seed, lambda entries: ("", entries[0].history))
        return [entry for entries in chosen for entry in stratified(entries, asked.limit_stimuli, asked.seed, by_type)]
