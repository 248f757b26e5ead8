"""Joins a campaign's files into its snapshot."""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from omh_lib.artifacts.models import Invocation, moment, now
from omh_lib.common.secrets import redact
from omh_lib.common.yaml_files import Node
from omh_lib.common.yaml_shapes import parse, unknown_key
from omh_lib.errors import UsageError
from omh_lib.run import registry, settings
from omh_lib.run.options import SETTING_NAME, is_mapping, system_and_version
from omh_lib.run.spec import mapping_text

from .folder import CAMPAIGN_FORMAT, Experiment, Snapshot
from .shapes import Backend, BenchmarkHead, ExperimentEntry, MemoryFile, RunFile, campaign_keys
from .tree import Tree

log = logging.getLogger("omh")

# The original format's names that differ by more than their underscores.
_SYSTEMS = {"example.in_memory": "in-memory"}
_SUITES = {"long_mem_eval": "longmemeval", "retention_policy": "retention"}
_BUDGET = ("max_approx_recall_tokens", "approx_chars_per_token")
# What its benchmark files may hold, and what omh does instead.
_ORIGINAL_KEYS = {
    "examples_dir": "data sets are pinned, and kept in OMH_DATA",
    "limit_stimuli": "a sample is one question, so `limit` counts questions",
    "agent_conversation": "each question is asked in a conversation of its own",
    "dataset_path": "the suite has sentences of its own",
    "audit_prompt": "the suite reads the export itself, with no agent",
    "evaluator": "this suite needs no judge",
}


@dataclass(frozen=True)
class Sources:
    """Where one experiment was written down."""

    entry: Node
    memory: Node
    benchmark: Node
    agent: Node | None

    def refuse_secrets(self) -> None:
        """Everything but the system's settings is stored as it is given."""
        memory = [node for node in self.memory.walk() if not node.key.startswith("backend_config.settings.")]
        for node in (*memory, *self.benchmark.walk(), *(self.agent.walk() if self.agent else ())):
            _refuse_secret(node)

    def refusal(self, error: UsageError) -> UsageError:
        """The error at the key that sets its field, or else at the experiment."""
        for section, root in (("backend_config", self.memory.at("backend_config")), ("", self.benchmark)):
            for key, option in campaign_keys(section).items():
                if option.field == error.field:
                    if (node := root.entries.get(key)) is None:
                        return root.refusal(f"The key {key} is missing. {error}")
                    listed = (each for each in node.children if error.item and error.item in (each.typed, each.value))
                    inner = node.at(error.item or "") if isinstance(node.value, dict) else next(listed, node)
                    return inner.refusal(error.problem if inner is not node else str(error))
        return self.entry.refusal(str(error))


def _refuse_secret(node: Node) -> None:
    if isinstance(node.value, str) and redact(node.value) != node.value:
        raise node.refusal("A secret would end up in the campaign's folder. Keep it in the environment or in .env.")


@contextmanager
def _blaming(node: Node) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise node.refusal(str(error)) from None


def configure(run_file: Path, folder: Path) -> tuple[Snapshot, dict[str, Sources]]:
    """Raises UsageError, with the file, the line and the key."""
    tree = Tree(run_file)
    for node in tree.run.walk():
        _refuse_secret(node)
    listed = parse(tree.run, RunFile)
    experiments: list[Experiment] = []
    sources: dict[str, Sources] = {}
    for entry, node in zip(listed.experiments, tree.run.at("experiments").children, strict=True):
        # Some file systems don't tell capitals from small letters.
        if twin := next((name for name in sources if name.casefold() == entry.name.casefold()), None):
            raise node.at("name").refusal(f"Line {sources[twin].entry.at('name').line} has this name too. Change one.")
        sources[entry.name] = Sources(
            node,
            tree.follow(node.at("memory_system_config_file"), "memory_systems"),
            tree.follow(node.at("benchmark_config_file"), "benchmarks"),
            tree.follow(node.at("agent_config_file"), "agents") if entry.agent_config_file else None,
        )
        sources[entry.name].refuse_secrets()
        experiments.append(_experiment(entry, sources[entry.name]))
    for each in experiments:  # last, since this conceals values that another file may hold innocently
        each.config = settings.recorded(each.invocation.system, each.config)
    snapshot = Snapshot(
        format_version=CAMPAIGN_FORMAT,
        run_id=f"{moment(started := now()):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}",
        executed_at=started,
        source_config_path=_recorded(run_file),
        run_name=listed.run_name,
        results_dir=_recorded(folder),
        experiments=experiments,
    )
    return snapshot, sources


def _recorded(path: Path) -> str:
    return os.path.realpath(path).encode(errors="backslashreplace").decode()


def _experiment(entry: ExperimentEntry, sources: Sources) -> Experiment:
    memory = _memory_file(sources.memory)
    head = parse(_part(sources.benchmark, set(BenchmarkHead.model_fields)), BenchmarkHead)
    with _blaming(sources.benchmark.at("type")):
        suites = registry.expand(_SUITES.get(head.type.strip().lower(), head.type))
        classes = [registry.suite_class(name) for name in suites]
    backend = sources.memory.at("backend_config")
    fields = _fields(memory.backend_config, backend, "backend_config") | _fields(head, sources.benchmark, "")
    fields.pop("config", None)
    invocation = Invocation(**_system(memory.backend_config.type, backend.at("type")), **fields)
    if invocation.system != "in-context" and (key := next((each for each in _BUDGET if each in backend.entries), None)):
        raise backend.at(key).refusal("Only in_context has a budget. For another system, set top_k.")
    invocation.faults = sorted(set(invocation.faults))
    if not any(each.upgrades for each in classes):
        invocation.upgrade_from = None
    invocation.options = _options(sources, suites, head.type, partial=invocation.only is not None)
    # A benchmark whose data didn't arrive then ends in ERROR, and gets another try on resuming.
    invocation.strict = all(each.samples for each in classes)
    return Experiment(
        **entry.model_dump(),
        memory_system=memory.id or _label(invocation),
        benchmark=suites[0] if len(suites) == 1 else head.type,
        suites=suites,
        invocation=invocation,
        config=settings_of(sources.memory),
    )


def _part(node: Node, names: set[str]) -> Node:
    return replace(node, value={name: child for name, child in node.entries.items() if name in names})


def _label(asked: Invocation) -> str:
    system = asked.mapping and registry.load_system(asked.system, asked.mapping).stands_for
    return "-".join(filter(None, [system or asked.system, asked.version, asked.source and "source", *asked.faults]))


def _system(kind: str, node: Node) -> dict[str, Any]:
    """The fields that name the system. A mapping's path is relative to the file, and its text is kept."""
    with _blaming(node), chdir(node.path.parent):
        if is_mapping(kind.strip()):
            system, version = system_and_version(kind)
            if version:
                raise UsageError("Give the version under the key `version`.")
        else:
            name = kind.strip().lower()
            system = name if name in registry.system_names() else _SYSTEMS.get(name, name.replace("_", "-"))
        mapping = mapping_text(system)
        registry.load_system(system, mapping)
    return {"system": system, "mapping": mapping}


def _fields(keys: BaseModel, node: Node, section: str) -> dict[str, Any]:
    """The fields of the spec that one section sets, each parsed as its flag is. A path is relative to the file."""
    fields = {}
    for key, option in campaign_keys(section).items():
        if (value := getattr(keys, key)) is not None:
            with _blaming(node.at(key)), chdir(node.path.parent):
                fields[str(option.field)] = option.parse(value) if isinstance(value, str) else value
    return fields


def _memory_file(root: Node) -> MemoryFile:
    if misplaced := next((node for key, node in root.entries.items() if key in Backend.model_fields), None):
        raise misplaced.refusal("It belongs under backend_config. Indent it there.")
    given = root.at("backend_config", "settings")
    if given.key == "backend_config.settings" and given.value is not None:
        for name, node in given.entries.items():  # unlike `parse`, this quotes no value
            if not SETTING_NAME.fullmatch(name):
                place = replace(node, key=given.key)
                raise place.refusal("That can't name a setting. Write NAME: value, with letters, digits, '_' and '.'.")
    return parse(root, MemoryFile)


def settings_of(memory: Node) -> dict[str, str]:
    """The real values in a memory system's file."""
    return _memory_file(memory).backend_config.model_dump()["settings"] or {}


def _options(sources: Sources, suites: list[str], benchmark: str, *, partial: bool) -> dict[str, Any]:
    """The benchmark file's other keys, the agent, `top_k` and `privacy_config`, held against the suites' options."""
    shapes = [registry.suite_class(name).takes for name in suites]
    taken = dict.fromkeys(key for shape in shapes for key in shape.model_fields)
    given = {key: node for key, node in sources.benchmark.entries.items() if key not in BenchmarkHead.model_fields}
    if "limit" not in taken and "limit" in given and given["limit"].value is None:
        del given["limit"]
    if partial and "limit" in taken:
        raise sources.benchmark.at("only").refusal(f"{benchmark} picks its samples by `limit`. Use that instead.")
    for key, node in given.items():
        if key not in taken:
            raise _not_an_option(node, key, benchmark, taken)
    if sources.agent and "agent" not in taken:
        raise sources.entry.at("agent_config_file").refusal(f"{benchmark} runs without an agent. Remove this line.")
    backend = sources.memory.at("backend_config").entries
    from_backend = {key: backend.get(key) for key in ("top_k", *_BUDGET)}
    privacy = sources.memory.entries.get("privacy_config")
    if privacy and privacy.value is not None and "privacy_config" not in taken:
        if "enabled" not in privacy.entries or privacy.at("enabled").value is not False:
            raise privacy.refusal(f"{benchmark} takes no filter. Remove this, or run retention.")
        privacy = None
    for key, other in {"agent": sources.agent, **from_backend, "privacy_config": privacy}.items():
        if other is None or other.value is None:
            continue
        if key not in taken:
            log.warning("%s", other.refusal(f"It has no effect on {benchmark}, which sets its own."))
        elif given.setdefault(key, other).value != other.value:
            raise given[key].refusal(f"{other.path}, line {other.line} gives this too. Keep one.")
    options: dict[str, Any] = {}
    for shape in shapes:
        own = _part(replace(sources.benchmark, value=given), set(shape.model_fields))
        options |= parse(own, shape).model_dump(mode="json", exclude_unset=True)
    return options


def _not_an_option(node: Node, key: str, benchmark: str, taken: Mapping[str, None]) -> UsageError:
    if key == "limit":
        return node.refusal(f"The cases of {benchmark} are fixed. Choose some with `only`, a glob over their ids.")
    if key in _ORIGINAL_KEYS:
        return node.refusal(f"omh can't honour this: {_ORIGINAL_KEYS[key]}. Remove it.")
    return unknown_key(node, key, ["type", *taken, *(() if "limit" in taken else ["only"])])
