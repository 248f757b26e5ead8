"""Reads a memory system's file."""

from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel

from omh_lib.common.yaml_files import Node
from omh_lib.common.yaml_shapes import parse_all, unknown_key
from omh_lib.errors import UsageError
from omh_lib.run import registry
from omh_lib.run.options import SETTING_NAME, is_mapping, system_and_version
from omh_lib.run.spec import mapping_text

from . import heams
from .mistakes import Mistakes
from .shapes import Backend, MemoryFile, campaign_keys

BUDGET = ("max_approx_recall_tokens", "approx_chars_per_token")


@dataclass
class Memory:
    id: str | None
    fields: dict[str, Any]  # of the invocation
    settings: dict[str, str] = field(repr=False)  # the real values, which may be secret
    places: dict[str, Node] = field(default_factory=dict)


@contextmanager
def blaming(node: Node) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise node.refusal(str(error)) from None


def part(node: Node, names: Collection[str]) -> Node:
    return replace(node, value={name: child for name, child in node.entries.items() if name in names})


def spec_fields(keys: BaseModel, node: Node, section: str, mistakes: Mistakes) -> dict[str, Any]:
    """The fields of the spec that one section sets, each parsed as its flag is. A path is relative to the file."""
    fields = {}
    for key, option in campaign_keys(section).items():
        if (value := getattr(keys, key)) is not None:
            with mistakes.noted(), blaming(node.at(key)), chdir(node.path.parent):
                fields[str(option.field)] = option.parse(value) if isinstance(value, str) else value
    return fields


def read_memory(root: Node, mistakes: Mistakes) -> Memory | None:
    """What is sound in the file, so that its system can check the rest. None if it names no system."""
    if misplaced := [node for key, node in root.entries.items() if key in Backend.model_fields]:
        mistakes.add(*(each.refusal("It belongs under backend_config. Indent it there.") for each in misplaced))
        return None
    backend = root.entries.get("backend_config")
    if backend is None or not isinstance(backend.value, dict):
        mistakes.parse(root, MemoryFile)
        return None
    system: dict[str, Any] = {}
    if (kind := backend.entries.get("type")) and (name := (kind.typed or kind.value)) and str(name).strip():
        with mistakes.noted():
            system = _system(name, kind) if isinstance(name, str) else {}
    shared = _shared_keys(backend, heams.backend_keys(system.get("system")), mistakes)
    whole = mistakes.parse(replace(root, value=root.entries | {"backend_config": shared}), MemoryFile)
    if not system:
        return None
    sound = part(shared, [key for key in shared.entries if parse_all(part(shared, {"type", key}), Backend)[0]])
    fields = spec_fields(mistakes.parse(sound, Backend) or Backend(type=""), backend, "backend_config", mistakes)
    given = fields.pop("config", {})
    memory = Memory(whole.id if whole else None, system | fields, given)
    if system["system"] != "in-context":
        budget = part(backend, BUDGET).children
        mistakes.add(*(each.refusal("Only in_context has a budget. For another system, set top_k.") for each in budget))
    for each in heams.settings(system["system"], backend):
        with mistakes.noted():
            if isinstance(each, UsageError):
                raise each
            _add(memory, *each)
    return memory


def _shared_keys(backend: Node, own: Collection[str], mistakes: Mistakes) -> Node:
    """Without the system's own keys, and without those whose mistake is noted here."""
    known = [name for name, each in Backend.model_fields.items() if not each.deprecated]
    kept = {}
    for key, node in backend.entries.items():
        with mistakes.noted():
            if key == "settings" and node.value is not None and not all(map(SETTING_NAME.fullmatch, node.entries)):
                # Unlike `parse`, this quotes no value.
                first = next(each for name, each in node.entries.items() if not SETTING_NAME.fullmatch(name))
                problem = "That can't name a setting. Write NAME: value, with letters, digits, '_' and '.'."
                raise replace(first, key=node.key).refusal(problem)
            if key not in own:
                if key not in Backend.model_fields and "type" in backend.entries:
                    raise unknown_key(node, key, [*known, *own])
                kept[key] = node
    return replace(backend, value=kept)


def _add(memory: Memory, name: str, value: str, place: Node) -> None:
    target, key = (memory.fields, "model") if name == heams.MODEL else (memory.settings, name)
    if target.setdefault(key, value) != value:
        raise place.refusal(f"{key if name == heams.MODEL else f'settings.{key}'} gives this too. Keep one.")
    memory.places[name] = place


def _system(kind: str, node: Node) -> dict[str, Any]:
    """The fields that name the system. A mapping's path is relative to the file, and its text is kept."""
    with blaming(node), chdir(node.path.parent):
        if is_mapping(kind.strip()):
            system, version = system_and_version(kind)
            if version:
                raise UsageError("Give the version under the key `version`.")
        else:
            name = kind.strip().lower()
            system = name if name in registry.system_names() else heams.SYSTEMS.get(name, name.replace("_", "-"))
        mapping = mapping_text(system)
        registry.load_system(system, mapping)
    return {"system": system, "mapping": mapping}


def written_settings(root: Node) -> dict[str, str]:
    """The real values under `settings`, whatever has become of the file's other keys."""
    mistakes = Mistakes()
    backend = part(root.at("backend_config"), {"type", "settings"})
    parsed = mistakes.parse(_shared_keys(backend, (), mistakes), Backend)
    mistakes.refuse()
    return (parsed.model_dump()["settings"] if parsed else None) or {}
