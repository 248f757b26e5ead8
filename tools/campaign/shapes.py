"""The keys of run files and memory-system files. A suite says what its benchmark files and agents may hold."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from .folder import ExperimentName

MOST_EXPERIMENTS = 200


def _rule(holds: Callable[[Any], object], problem: str) -> AfterValidator:
    def check(value: object) -> object:
        if not holds(value):
            raise ValueError(problem)
        return value

    return AfterValidator(check)


def _unsupported(harmless: tuple[object, ...], why: str) -> AfterValidator:
    """For a key of the original format that omh can't honour, unless it asks for nothing."""
    return _rule(lambda value: value is None or value in harmless, f"omh can't honour this: {why}. Remove it")


_UNLISTED = Field(deprecated=True)  # left out where an error lists the keys

Text = Annotated[str, _rule(str.strip, "It is empty. Give it a value")]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ExperimentEntry(_Keys):
    name: ExperimentName
    agent_config_file: Text | None = None
    memory_system_config_file: Text
    benchmark_config_file: Text


class RunFile(_Keys):
    run_name: Text
    experiments: Annotated[
        list[ExperimentEntry],
        _rule(bool, "The list is empty. Add an experiment"),
        _rule(lambda all: len(all) <= MOST_EXPERIMENTS, f"There are more than {MOST_EXPERIMENTS}. Split the campaign"),
    ]


class Consolidation(_Keys):
    enabled: Annotated[bool, _unsupported((False,), "no benchmark asks a system to consolidate")] = False


class Backend(_Keys):
    type: Text
    version: Text | None = None
    binary: Text | None = None
    settings: dict[str, str] | None = None
    faults: list[Text] | None = None
    upgrade_from: Text | None = None
    top_k: Annotated[int, Field(ge=1)] | None = None
    name: Annotated[
        Any, _unsupported(("agent_memory",), "stores have no name, and `id` labels the reports"), _UNLISTED
    ] = None
    consolidation: Annotated[Consolidation | None, _UNLISTED] = None
    max_approx_recall_tokens: Annotated[
        Any, _unsupported((), "in-context returns everything, and the agent's max_input_tokens cuts it"), _UNLISTED
    ] = None


class MemoryFile(_Keys):
    id: Text | None = None
    backend_config: Backend
    privacy_config: Annotated[
        Any, _unsupported((), "it tests a system as it is, with no filter around it"), _UNLISTED
    ] = None


class BenchmarkHead(_Keys):
    """What a benchmark file holds besides its suite's options."""

    type: Text
    only: Text | None = None
