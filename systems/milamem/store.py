"""The store: a raw log that only grows, and canonical records that a judge may supersede. It runs in a child."""

import json
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from .bm25 import bm25
from .model import Model
from .vectors import Vectors


@dataclass
class Record:
    key: str
    text: str
    metadata: dict[str, str] = field(default_factory=dict)
    created: float = field(default_factory=time.time)
    state: Literal["active", "superseded", "deleted"] = "active"
    superseded_by: str | None = None
    pending: bool = True  # not yet consolidated


@cache
def _normalised(text: str) -> str:
    return " ".join(text.casefold().split())


class Store:
    def __init__(self, folder: Path, model: Model, settings: Mapping[str, Any]) -> None:
        self._model, self._settings = model, settings
        self._log, self._file = folder / "raw.jsonl", folder / "canonical.json"
        self._vectors = Vectors(folder / "embeddings.jsonl", model)
        rows = json.loads(self._file.read_text()) if self._file.exists() else []
        self.records = {row["key"]: Record(**row) for row in rows}  # oldest first

    def write(self, texts: Sequence[str], metadata: dict[str, str]) -> list[str | None]:
        """The key of each text, or None for one that an active record holds already."""
        for text in texts:
            self._append(text=text, metadata=metadata)
        self._vectors.add(texts)
        keys = [self._write(text, metadata) for text in texts]
        self._save()
        return keys

    def consolidate(self) -> int:
        """Judges the oldest pending records against earlier ones, and returns how many are no longer pending."""
        chosen, done = self._settings["consolidation"], 0
        for record in [each for each in self._active() if each.pending][: chosen["batch"]]:
            if record.state != "active" or self._judge(record, chosen["threshold"], chosen["neighbours"]):
                record.pending, done = False, done + 1
        self._save()
        return done

    def recall(self, query: str, k: int) -> list[tuple[Record, float]]:
        chosen = self._settings["recall_strategy"]
        redirect = self._settings["recall_redirect_superseded"]
        pool = [each for each in self.records.values() if self._successor(each)] if redirect else self._active()
        ranked = self._ranked(query, pool)
        hits: dict[str, tuple[Record, float]] = {}
        for record, score in ranked:
            if score >= chosen["filter_ratio"] * ranked[0][1] and (current := self._successor(record)):
                hits.setdefault(current.key, (current, score))
        return list(hits.values())[:k]

    def delete(self, request: str) -> int:
        """Marks the records that a request in words names, and returns how many."""
        self._append(delete=request)
        limits, wanted = self._settings["delete_strategy"], _normalised(request)
        chosen = [
            each for each in self.records.values() if each.state != "deleted" and _normalised(each.text) == wanted
        ]
        if not chosen and (near := [each for each, _ in self._ranked(request, self._active())][: limits["candidates"]]):
            chosen = [near[n] for n in self._model.to_delete(request, [each.text for each in near])][: limits["most"]]
        for record in chosen:
            record.state = "deleted"
        self._save()
        return len(chosen)

    def _write(self, text: str, metadata: dict[str, str]) -> str | None:
        if _normalised(text) in (_normalised(each.text) for each in self._active()):
            return None
        record = Record(uuid.uuid4().hex, text, metadata)
        self.records[record.key] = record
        self._judge(record, self._settings["dedup_strategy"]["threshold"], 1)
        return record.key

    def _judge(self, record: Record, threshold: float, most: int) -> bool:
        """Has the model compare a record with its nearest earlier ones. False if the call failed."""
        active = self._active()
        earlier = active[: next(n for n, each in enumerate(active) if each is record)]
        cosines = self._vectors.cosines(record.text, [each.text for each in earlier])
        places = sorted((n for n, cosine in enumerate(cosines) if cosine >= threshold), key=lambda n: -cosines[n])
        if not (near := [earlier[n] for n in places[:most]]):
            return True
        if (winners := self._model.winners(record.text, [each.text for each in near])) is None:
            return False
        for other, kept in zip(near, winners, strict=True):
            if kept and record.state == "active":
                loser, winner = (other, record) if kept == "new" else (record, other)
                loser.state, loser.superseded_by = "superseded", winner.key
        return True

    def _ranked(self, query: str, pool: Sequence[Record]) -> list[tuple[Record, float]]:
        """Those that score at all, best first. A tie goes to the newer record."""
        chosen, texts = self._settings["recall_strategy"], [each.text for each in pool]
        weight = {"bm25": 0, "semantic": 1, "hybrid": chosen["hybrid_weight"]}[chosen["kind"]]
        cosines = self._vectors.cosines(query, texts) if weight else [0.0] * len(texts)
        scored = [
            (record, weight * min(max(cosine, 0), 1) + (1 - weight) * lexical)
            for record, cosine, lexical in zip(pool, cosines, bm25(query, texts), strict=True)
        ]
        return sorted((each for each in reversed(scored) if each[1] > 0), key=lambda each: -each[1])

    def _successor(self, record: Record) -> Record | None:
        """The active record that stands for this one, which may be itself."""
        while record.state == "superseded":
            record = self.records[str(record.superseded_by)]
        return record if record.state == "active" else None

    def _active(self) -> list[Record]:
        return [each for each in self.records.values() if each.state == "active"]

    def _append(self, **entry: object) -> None:
        with self._log.open("a") as log:
            log.write(f"{json.dumps({'at': time.time(), **entry})}\n")

    def _save(self) -> None:
        draft = self._file.with_suffix(".new")
        draft.write_text(json.dumps([vars(each) for each in self.records.values()]))
        draft.replace(self._file)
