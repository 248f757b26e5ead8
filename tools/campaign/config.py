"""Joins a campaign's files into its snapshot."""

import logging
import os
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from omh_lib.artifacts.models import Invocation, moment, now
from omh_lib.common.secrets import redact
from omh_lib.common.text import listed, typed_path
from omh_lib.common.yaml_files import Node
from omh_lib.common.yaml_shapes import parse_all, unknown_key
from omh_lib.errors import UsageError
from omh_lib.run import registry, settings
from omh_lib.run.spec import RunSpec

from . import heams
from .folder import CAMPAIGN_FORMAT, Experiment, Snapshot
from .memory_file import BUDGET, Memory, blaming, part, read_memory, spec_fields
from .mistakes import Mistakes
from .shapes import MOST_EXPERIMENTS, BenchmarkHead, ExperimentEntry, RunFile
from .sources import Sources
from .tree import Tree

_FOLDERS = {
    "memory_system_config_file": "memory_systems",
    "benchmark_config_file": "benchmarks",
    "agent_config_file": "agents",
}


@dataclass
class _Reading:
    """Goes on after a mistake, with whatever doesn't depend on it."""

    tree: Tree
    mistakes: Mistakes = field(default_factory=Mistakes)
    warnings: dict[str, None] = field(default_factory=dict)
    systems: list[tuple[Sources, RunSpec]] = field(default_factory=list)

    def warn(self, node: Node, problem: str) -> None:
        self.warnings[str(node.refusal(problem))] = None

    def has_no_secret(self, root: Node) -> bool:
        """Everything but the system's settings is stored as it is given. A file that fails isn't quoted."""
        texts = (node for node in root.walk() if not node.key.startswith("backend_config.settings."))
        secret = [node for node in texts if isinstance(node.value, str) and redact(node.value) != node.value]
        problem = "A secret would end up in the campaign's folder. Keep it in the environment or in .env."
        self.mistakes.add(*(node.refusal(problem) for node in secret))
        return not secret

    def file(self, entry: Node, key: str) -> Node | None:
        reference = entry.entries.get(key)
        if reference and isinstance(name := reference.typed or reference.value, str) and name.strip():
            with self.mistakes.noted():
                root = self.tree.follow(reference, _FOLDERS[key])
                _ = root.entries  # raises unless it has keys
                return root if self.has_no_secret(root) else None
        return None

    def experiment(self, node: Node) -> tuple[Experiment, Sources] | None:
        memory_file, benchmark, agent = (self.file(node, key) for key in _FOLDERS)
        memory = memory_file and read_memory(memory_file, self.mistakes)
        sources = None
        if memory and memory_file:
            sources = Sources(node, memory_file, benchmark or node, memory.settings, memory.places)
            self.systems.append((sources, RunSpec(**memory.fields, name="", suites=[], config=memory.settings)))
        head = benchmark and self.mistakes.parse(part(benchmark, BenchmarkHead.model_fields), BenchmarkHead)
        if not (benchmark and head):
            return None
        with blaming(benchmark.at("type")):
            suites = registry.expand(heams.SUITES.get(head.type.strip().lower(), head.type))
            classes = [registry.suite_class(name) for name in suites]
        fields = spec_fields(head, benchmark, "", self.mistakes)
        options = self.options(node, memory_file, benchmark, agent, suites, head.type)
        if not (memory and sources and (entry := parse_all(node, ExperimentEntry)[0])):
            return None
        invocation = Invocation(**memory.fields, **fields, options=options)
        invocation.faults = sorted(set(invocation.faults))
        if not any(each.upgrades for each in classes):
            invocation.upgrade_from = None
        # A benchmark whose data didn't arrive then ends in ERROR, and gets another try on resuming.
        invocation.strict = all(each.samples for each in classes)
        experiment = Experiment(
            **entry.model_dump(),
            memory_system=_label(memory, invocation),
            benchmark=suites[0] if len(suites) == 1 else head.type,
            suites=suites,
            invocation=invocation,
            config=memory.settings,
        )
        return experiment, sources

    def options(
        self, entry: Node, memory: Node | None, benchmark: Node, agent: Node | None, suites: list[str], kind: str
    ) -> dict[str, Any]:
        """The benchmark file's other keys, the agent and the memory file's share, held against the suites' options."""
        shapes, add = [registry.suite_class(name).takes for name in suites], self.mistakes.add
        taken = dict.fromkeys(key for shape in shapes for key in shape.model_fields)
        given = {key: node for key, node in benchmark.entries.items() if key not in BenchmarkHead.model_fields}
        if "limit" in taken and (only := benchmark.entries.get("only")) and only.value is not None:
            add(only.refusal(f"{kind} picks its samples by `limit`. Use that instead."))
        unused, why = heams.UNUSED.get(",".join(suites), ((), ""))
        if idle := [key for key, node in given.items() if key in unused and node.value is not None]:
            self.warn(benchmark, f"omh's {suites[0]} {why}, so it leaves out {listed(idle)}.")
        for key in [key for key in given if key not in taken]:
            if (node := given.pop(key)) and key not in unused and (refusal := _not_an_option(node, key, kind, taken)):
                add(refusal)
        if agent and "agent" not in taken:
            if "agent" not in unused:
                add(entry.at("agent_config_file").refusal(f"{kind} runs without an agent. Remove this line."))
            else:
                self.warn(entry.at("agent_config_file"), f"It has no effect on {kind}, which needs no agent.")
            agent = None
        for key, other in {"agent": agent, **(self.from_memory(memory, kind, taken) if memory else {})}.items():
            if other and given.setdefault(key, other).value != other.value:
                add(given[key].refusal(f"{other.path}, line {other.line} gives this too. Keep one."))
        options: dict[str, Any] = {}
        for shape in shapes:
            if parsed := self.mistakes.parse(part(replace(benchmark, value=given), shape.model_fields), shape):
                options |= parsed.model_dump(mode="json", exclude_unset=True)
                for name, option in shape.model_fields.items():
                    if option.json_schema_extra == {"format": "path"} and options.get(name):
                        options[name] = str((Path(benchmark.path).parent / typed_path(options[name])).resolve())
        return options

    def from_memory(self, memory: Node, kind: str, taken: Mapping[str, None]) -> dict[str, Node]:
        """The options that stand in a memory system's file."""
        backend = memory.at("backend_config")
        nodes = part(backend, ("top_k", *BUDGET)).entries if isinstance(backend.value, dict) else {}
        if (top_k := nodes.get("top_k")) and not (type(top_k.value) is int and top_k.value > 0):
            del nodes["top_k"]  # the file's own shape has refused it
        found = {}
        for key, node in (nodes | part(memory, ["privacy_config"]).entries).items():
            if node.value is None:
                continue
            if key in taken:
                found[key] = node
            elif key != "privacy_config":
                self.warn(node, f"It has no effect on {kind}, which sets its own.")
            elif heams.filters_without_a_policy(node):
                self.mistakes.add(node.refusal(f"{kind} takes no filter. Remove this, or run retention."))
            elif node.at("enabled").value is not False:
                self.warn(node, f"It has no effect on {kind}, which sets no policy.")
        return found


def configure(run_file: Path, folder: Path) -> tuple[Snapshot, dict[str, Sources]]:
    """Raises one UsageError for all mistakes, each with its file, line and key."""
    reading = _Reading(tree := Tree(run_file))
    mistakes = reading.mistakes
    if not reading.has_no_secret(tree.run):
        mistakes.refuse()
    run = mistakes.parse(tree.run, RunFile)
    entries = tree.run.at("experiments")
    experiments: list[Experiment] = []
    sources: dict[str, Sources] = {}
    names: dict[str, Node] = {}
    for node in entries.value[:MOST_EXPERIMENTS] if isinstance(entries.value, list) else ():
        if not isinstance(node.value, dict):
            continue
        # Some file systems don't tell capitals from small letters.
        name = node.entries.get("name")
        if name and (twin := names.setdefault(str(name.typed or name.value).casefold(), name)) is not name:
            mistakes.add(name.refusal(f"Line {twin.line} has this name too. Change one."))
        with mistakes.noted():
            if found := reading.experiment(node):
                experiments.append(found[0])
                sources[found[0].name] = found[1]
    # The rest comes last, since it conceals values that another file may hold innocently.
    if mistakes:  # otherwise the plan asks the systems
        mistakes.add(*(error for place, spec in reading.systems for error in place.system_refusals(spec)))
    mistakes.refuse()
    assert run
    for warning in reading.warnings:
        logging.getLogger("omh").warning("%s", warning)
    for each in experiments:
        each.config = settings.recorded(each.invocation.system, each.config)
    snapshot = Snapshot(
        format_version=CAMPAIGN_FORMAT,
        run_id=f"{moment(started := now()):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}",
        executed_at=started,
        source_config_path=_recorded(run_file),
        run_name=run.run_name,
        results_dir=_recorded(folder),
        experiments=experiments,
    )
    return snapshot, sources


def _recorded(path: Path) -> str:
    return os.path.realpath(path).encode(errors="backslashreplace").decode()


def _label(memory: Memory, asked: Invocation) -> str:
    system = asked.mapping and registry.load_system(asked.system, asked.mapping).stands_for
    parts = [system or asked.system, asked.version, asked.source and "source", *asked.faults]
    return memory.id or "-".join(filter(None, parts))


def _not_an_option(node: Node, key: str, benchmark: str, taken: Mapping[str, None]) -> UsageError | None:
    """None if the key asks for nothing."""
    if key == "limit":
        problem = f"The cases of {benchmark} are fixed. Choose some with `only`, a glob over their ids."
        return None if node.value is None else node.refusal(problem)
    if key in heams.REFUSED:
        harmless, instead = heams.REFUSED[key]
        return None if node.value in (None, harmless) else node.refusal(f"omh can't honour this: {instead}. Remove it.")
    return unknown_key(node, key, ["type", *taken, *(() if "limit" in taken else ["only"])])
