"""The keys of run files and memory-system files. A suite says what its benchmark files and agents may hold."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Optional

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from omh_lib.run.options import SPEC_OPTIONS, Option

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


def _keys_of_options(section: str) -> dict[str, Any]:
    """A field for each option of `omh run` that a campaign takes in this section of a file."""
    types = {"option": Text, "repeated": list[Text], "pairs": dict[str, str]}
    return {
        key: (Optional[types[option.kind] if option.metavar else bool], None)  # noqa: UP045
        for key, option in campaign_keys(section).items()
    }


def campaign_keys(section: str) -> dict[str, Option]:
    """The options that stand in `backend_config`, or with an empty section at the top of a benchmark's file."""
    places = ((option.campaign_key.rpartition("."), option) for option in SPEC_OPTIONS.values() if option.campaign_key)
    return {key: option for (found, _, key), option in places if found == section}


class _Typed(_Keys):
    type: Text


if TYPE_CHECKING:
    _BackendOptions = _Typed
    BenchmarkHead = _Typed
else:
    _BackendOptions = create_model("Backend", __base__=_Typed, **_keys_of_options("backend_config"))
    # What a benchmark file holds besides its suite's options.
    BenchmarkHead = create_model("BenchmarkHead", __base__=_Typed, **_keys_of_options(""))


class Backend(_BackendOptions):
    top_k: Annotated[int, Field(ge=1)] | None = None
    name: Annotated[str | None, _UNLISTED] = None  # only a label
    consolidation: Annotated[Consolidation | None, _UNLISTED] = None
    # The benchmark takes these, and says what they may be.
    max_approx_recall_tokens: Annotated[Any, _UNLISTED] = None
    approx_chars_per_token: Annotated[Any, _UNLISTED] = None


class MemoryFile(_Keys):
    id: Text | None = None
    backend_config: Backend
    privacy_config: Any = None  # the suite that takes it says what it may hold
