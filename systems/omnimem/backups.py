"""OmniMem's backup format, which is also the only way to load memories with chosen ages."""

import json
import secrets
from typing import Any

from pydantic import BaseModel

from omh_lib.api import Dump, Item

from .contract import experience_weight

_NAMESPACES = {"episode": "episodic", "preference": "preference", "knowledge": "knowledge", "article": "knowledge"}
_BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_DAY = 86_400


class _Backup(BaseModel):
    data: dict[str, Any]


def _ulid(created: float) -> str:
    # Scans take key order for age, so a loaded memory needs a key made from its date.
    number = int(created * 1000) << 80 | secrets.randbits(80)
    return "".join(_BASE32[number >> shift & 31] for shift in range(125, -1, -5))


def entry(item: Item, now: float) -> tuple[str, dict[str, str]]:
    """The key and fields of one item. Every value is a string, with lists as JSON text."""
    created = now - item.age_days * _DAY
    fields = {
        "content": item.text,
        "state": "active",
        "surface_score": "1.0",
        "experience_weight": str(experience_weight(item)),
        "created_at": f"{created:.3f}",
        "updated_at": f"{created:.3f}",
        "tags": "[]",
    }
    if item.scope is not None:
        fields["project"] = item.scope
    if item.effort is not None:
        outcome = "abandoned" if item.dead_end else "succeeded"
        fields |= {"effort_score": str(item.effort), "outcome": outcome, "iterations": "1"}
    if item.dead_end:
        fields["abandoned_approaches"] = json.dumps([{"name": item.dead_end, "type": "library", "reason": item.text}])
    if item.kind == "article":
        fields |= {
            "title": item.text[:60],
            "feed_name": "Harness Weekly",
            "source_url": f"https://example.invalid/{secrets.token_hex(8)}",
            "licence": "open",
            "topics": "[]",
        }
    if item.derived_from:
        fields["enriched_from"] = item.derived_from
    if item.expires_in_days is not None:
        fields["expires_at"] = f"{now + item.expires_in_days * _DAY:.3f}"
    return f"mem:{_NAMESPACES[item.kind]}:{_ulid(created)}", fields


def write(dump: Dump, changed_at: float | None) -> bytes:
    if dump.file is not None and changed_at is None:
        return dump.file
    data = {key: json.loads(record) for key, record in dump.memories.items()}
    if changed_at is not None:
        for fields in data.values():
            fields["updated_at"] = f"{changed_at:.6f}"
            # A restore lays fields over the stored ones, so a default has to be spelt out to take effect.
            fields.setdefault("trust", "candidate" if fields.get("enriched_from") else "accepted")
    return json.dumps({"data": data}).encode()


def read(text: bytes) -> Dump:
    """Leaves out suppressed topics and counters: they echo what the harness itself sent."""
    data = _Backup.model_validate_json(text).data
    whole = {key: json.dumps(value, ensure_ascii=False) for key, value in data.items()}
    return Dump(
        memories={key: record for key, record in whole.items() if key.startswith("mem:")},
        logs=[record for key, record in whole.items() if key.startswith("log:")],
        file=text,
        sources={
            key: row["enriched_from"] for key, row in data.items() if isinstance(row, dict) and row.get("enriched_from")
        },
    )
