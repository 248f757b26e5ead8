"""milamem as a system, and its driver."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from omh_lib.api import (
    Allowances,
    Bridge,
    Build,
    Capability,
    ConfigurableSystem,
    Documented,
    Dump,
    Hit,
    Item,
    Metadata,
    Outcome,
    Profile,
    PythonSystem,
    Request,
    Sandbox,
    Stored,
    fetch_model,
)

from .. import embedding

_Share = Annotated[float, Field(ge=0, le=1)]
_CAPABILITIES = "questions persistent model get delete delete-by-query resolve maintenance export metadata"
_NOTICE = (
    "This is omh's own MilaMem-style implementation, not HEAMS's MilaMem. The results say nothing about that program."
)
_DUPLICATE = Outcome(refusal="An active record has this text.", duplicate=True)


class MilaMemDriver(Metadata):
    """The design has no scopes, so every call ignores its scope."""

    def __init__(self, bridge: Bridge, *, consolidates: bool) -> None:
        self._call = bridge.call
        self._consolidates = consolidates

    def remember(self, text: str, scope: str) -> Outcome:
        return self._write([text], {})[0]

    def remember_with(self, text: str, scope: str, metadata: Mapping[str, str]) -> Outcome:
        return self._write([text], metadata)[0]

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        return self._write([item.text for item in items], {})

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        if self._consolidates:  # nothing else tells the store that a history is complete
            self.maintain(scope)
        return [Hit(*each) for each in self._call(list[tuple[str, str, float]], "recall", query, k)]

    def count(self) -> int:
        return self._call(int, "count")

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        return {row["key"]: Stored(row["text"]) for row in self._records(keys)}

    def metadata(self, key: str, scope: str) -> dict[str, object]:
        return next((dict(row["metadata"]) for row in self._records([key])), {})

    def export(self, scopes: Sequence[str]) -> Dump:
        return Dump({row["key"]: json.dumps(row, ensure_ascii=False) for row in self._records(None)})

    def forget(self, key: str, scope: str) -> Outcome:
        """A deletion takes words, so this asks for the record's exact text."""
        deleted = sum(self._call(int, "delete", row["text"]) for row in self._records([key]))
        return Outcome() if deleted else Outcome(refusal="There is no such record.")

    def forget_matching(self, query: str) -> int:
        return self._call(int, "delete", query, bulk=True)

    def maintain(self, scope: str) -> Outcome:
        while self._call(int, "consolidate", bulk=True):
            pass
        return Outcome()

    def resolve(self, loser: str, winner: str) -> Outcome:
        """Nobody can tell the store which record holds. It consolidates, and its judge may or may not agree."""
        self.maintain("")
        agreed = [row["superseded_by"] for row in self._records([loser])] == [winner]
        return Outcome(winner) if agreed else Outcome(refusal="The judge did not put the one in place of the other.")

    def _write(self, texts: list[str], metadata: Mapping[str, str]) -> list[Outcome]:
        keys = self._call(list[str | None], "write", texts, dict(metadata), bulk=True)
        return [Outcome(key) if key else _DUPLICATE for key in keys]

    def _records(self, keys: Sequence[str] | None) -> list[dict[str, Any]]:
        return self._call(list[dict[str, Any]], "records", keys)


class MilaMem(ConfigurableSystem):
    """omh's own MilaMem-style store, not HEAMS's: a model judges which of two near memories stays."""

    name = "milamem"
    accepts = frozenset({"--model"})
    needs_model = loads_by_model = embeds_by_gateway = True
    script = Path(__file__).with_name("script.py")
    tokens_of_write = (1000, 300)  # one pair when it is written, and seven when it is consolidated
    timing = PythonSystem.timing
    settings: ClassVar = {
        "recall_strategy": {"kind": "hybrid", "hybrid_weight": 0.5, "filter_ratio": 0.5},
        "recall_redirect_superseded": True,
        "dedup_strategy": {"threshold": 0.85},
        "consolidation": {"threshold": 0.5, "neighbours": 7, "batch": 50},
        "delete_strategy": {"candidates": 10, "most": 5},
    }
    variables: ClassVar = {"OPENBLAS_NUM_THREADS": "1"}  # several instances share the cores
    tunable: ClassVar = {
        "recall_strategy.kind": Literal["bm25", "semantic", "hybrid"],
        "recall_strategy.hybrid_weight": _Share,
        "recall_strategy.filter_ratio": _Share,
        "recall_redirect_superseded": bool,
        "dedup_strategy.threshold": _Share,
        "consolidation.enabled": bool,
        "consolidation.threshold": _Share,
        "consolidation.neighbours": PositiveInt,
        "consolidation.batch": PositiveInt,
        "delete_strategy.candidates": PositiveInt,
        "delete_strategy.most": PositiveInt,
        **embedding.TUNABLE,
    }

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.embedding_model = embedding.taken_from(self.chosen_settings)

    @classmethod
    def stand_in(cls, version: str) -> tuple[str, str]:
        return "omh's MilaMem-style store", _NOTICE

    def profile(self) -> Profile:
        duplicates = Documented[Literal["scope", "store"]]("store", "the design: a write stops at an equal record")
        return Profile(
            version="1",
            capabilities=frozenset(map(Capability, _CAPABILITIES.split())),
            allowances=Allowances(duplicate_filter=duplicates),
        )

    def install(self) -> Build:
        fetch_model()
        return Build(source="built-in", details={"settings": self.chosen_settings})

    def start(self, sandbox: Sandbox) -> MilaMemDriver:
        self.prepare(sandbox)
        url, key = f"{sandbox.places['<gateway>']}/v1", sandbox.places["<gateway-key>"]
        model = {"url": url, "key": key, "name": self.model_name("scripted")}
        given = {"folder": str(sandbox.data), "model": model, **self.settings_for(sandbox)}
        bridge = Bridge(sandbox, Path(sys.executable), Path(__file__).with_name("adapter.py"), **given)
        return MilaMemDriver(bridge, consolidates=self.chosen_settings["consolidation"].get("enabled", False))
