"""What HEAMS's names, and the keys of its single systems and benchmarks, mean in omh."""

import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase

from omh_lib.common.yaml_files import Node
from omh_lib.common.yaml_shapes import unknown_key
from omh_lib.errors import UsageError
from omh_lib.run.options import SPEC_OPTIONS

# The names that differ by more than their underscores.
SYSTEMS = {"example.in_memory": "in-memory", "basic_complete_memory_system": "milamem"}
SUITES = {"long_mem_eval": "longmemeval", "retention_policy": "retention"}
MODEL = "--model"  # among the names of settings

# The settings that a key stands for, given its dotted name and the values of all keys. Raises UsageError.
Meaning = Callable[[str, Mapping[str, str]], dict[str, str]]


def _nothing(key: str, given: Mapping[str, str]) -> dict[str, str]:
    return {}


def _same(key: str, given: Mapping[str, str]) -> dict[str, str]:
    return {key: given[key]}


def _setting(name: str) -> Meaning:
    """A * in the name is the key's last part."""
    return lambda key, given: {name.replace("*", key.rpartition(".")[2]): given[key]}


def _only(pattern: str, why: str) -> Meaning:
    """For a key that omh honours with no setting, if its value matches."""

    def meaning(key: str, given: Mapping[str, str]) -> dict[str, str]:
        if not re.fullmatch(pattern, given[key], re.IGNORECASE):
            raise UsageError(f"omh can't honour this: {why}. Remove it.")
        return {}

    return meaning


def _provider(key: str, given: Mapping[str, str]) -> dict[str, str]:
    if f"{key.partition('.')[0]}.model" not in given:
        raise UsageError("It needs the key model beside it. Add that.")
    return {}


def _with_provider(key: str, given: Mapping[str, str]) -> str:
    if provider := given.get(f"{key.partition('.')[0]}.provider"):
        return f"{provider.strip().lower()}:{given[key]}"
    return given[key] if given[key].startswith(("openai:", "anthropic:")) else f"openai:{given[key]}"


def _chat_model(key: str, given: Mapping[str, str]) -> dict[str, str]:
    return {MODEL: SPEC_OPTIONS["model"].parse(_with_provider(key, given))}


def _embedder(key: str, given: Mapping[str, str]) -> dict[str, str]:
    if given[key].lower().endswith("all-minilm-l6-v2"):
        return {}
    model = _with_provider(key, given)
    named = model == given[key] or f"{key.partition('.')[0]}.provider" in given
    # With no provider, a name such as nvidia/NV-Embed-v2 is one to download.
    if not model.startswith("openai:") or ("/" in model and not named):
        raise UsageError(
            "omh can't honour this: it runs no embedder but all-MiniLM-L6-v2 itself. "
            "Name that, or a model behind OpenAI's API, such as text-embedding-3-small."
        )
    return {"embedding_model": model}


# HEAMS skips it too, for a system that has none.
_NO_CONSOLIDATION: dict[str, Meaning] = {"consolidation.enabled": _nothing}
_DATED = _only("true", "each memory's date is always part of its text")
# By system, the keys of `backend_config`. The first pattern that matches counts, and the system checks each setting.
_BACKENDS: dict[str, dict[str, Meaning]] = {
    "no-memory": _NO_CONSOLIDATION,
    "in-context": _NO_CONSOLIDATION,
    "in-memory": {"max_entries": _same, **_NO_CONSOLIDATION},
    "mem0": {
        "user_id": _nothing,  # each history has a scope of its own
        "temporal_prompt_enabled": _setting("temporal_prompt"),
        "llm.provider": _provider,
        "llm.model": _chat_model,
        "llm.*": _setting("llm.config.*"),
        "embedder.provider": _provider,
        "embedder.model": _embedder,
        "embedder.embedding_dims": _setting("embedding_dims"),
        "vector_store.provider": _same,
        "vector_store.*": _setting("vector_store.config.*"),
        **_NO_CONSOLIDATION,
    },
    "hipporag": {
        "global_config.llm_name": _chat_model,
        "global_config.embedding_model_name": _embedder,
        "global_config.save_dir": _nothing,  # each instance has a folder of its own
        "global_config.*": _same,
        **_NO_CONSOLIDATION,
    },
    "milamem": {
        "recall_redirect_superseded": _same,
        "temporal_metadata": _DATED,
        "temporal_metadata.enabled": _DATED,
        "recall_strategy.embed_model": _embedder,
        "recall_strategy.fusion": _only("(?!.*(cross|rank|rrf)).*", "milamem has only the weighted sum of scores"),
        **dict.fromkeys(("recall_strategy.*", "dedup_strategy.*", "consolidation.*", "delete_strategy.*"), _same),
    },
}

# By suite, the keys that it has no use for, and why. `agent` stands for the agent's file, which HEAMS always wants.
UNUSED = {
    "retention": (("dataset_path", "evaluator", "agent"), "has sentences of its own, and needs no agent or judge"),
    "transparency": (
        ("limit", "source", "audit_prompt", "evaluator", "agent"),
        "has fixed cases on facts of its own, and reads the export with no agent or judge",
    ),
    "longmemeval": (("limit_stimuli",), "has one question in each sample"),
}
# For any other suite: the value that asks for nothing, and what omh does instead.
REFUSED = {
    "examples_dir": (None, "data sets are pinned, and kept in OMH_DATA"),
    "limit_stimuli": (None, "a sample is one question, so `limit` counts questions"),
    "agent_conversation": ("independent", "each question is asked in a conversation of its own"),
    "evaluator": (None, "this suite needs no judge"),
}


def backend_keys(system: str | None) -> list[str]:
    """The keys of `backend_config` that are this system's own. With None, those of any."""
    tables = _BACKENDS.values() if system is None else [_BACKENDS.get(system, {})]
    return [*dict.fromkeys(pattern.partition(".")[0] for table in tables for pattern in table)]


def settings(system: str, backend: Node) -> Iterator[tuple[str, str, Node] | UsageError]:
    """For the system's own keys: each setting with its value and its place, or a mistake."""
    table, own = _BACKENDS.get(system, {}), backend_keys(system)
    leaves = {key: leaf for name, node in backend.entries.items() if name in own for key, leaf in _leaves(name, node)}
    given = {key: _text(node) for key, node in leaves.items()}
    found: list[tuple[str, str, Node]] = []
    models_known = True
    for key, node in leaves.items():
        parent, _, name = key.rpartition(".")
        if isinstance(node.value, list):
            yield node.refusal("Expected a single value, not a list. Give it one.")
        elif meaning := next((each for pattern, each in table.items() if fnmatchcase(key, pattern)), None):
            try:
                found += [(setting, value, node) for setting, value in meaning(key, given).items()]
            except UsageError as error:
                models_known &= meaning not in (_provider, _chat_model, _embedder)
                yield node.refusal(str(error))
        elif not parent:
            yield node.refusal("Expected keys with values. Write one `key: value` on each line.")
        elif known := [each.removeprefix(f"{parent}.") for each in table if each.startswith(f"{parent}.")]:
            yield unknown_key(node, name, known)
        else:
            yield node.refusal(f"{parent} takes no such key. Remove it.")
    if models_known:  # or the system would refuse sound settings for the lack of one
        yield from found


def _leaves(key: str, node: Node) -> Iterator[tuple[str, Node]]:
    if isinstance(node.value, dict):
        for name, child in node.value.items():
            yield from _leaves(f"{key}.{name}", child)
    elif node.value is not None:
        yield key, node


def _text(node: Node) -> str:
    return str(node.value).lower() if isinstance(node.value, bool) else str(node.value)


def filters_without_a_policy(privacy: Node) -> bool:
    """Whether a `privacy_config` does anything in a benchmark that sets no policy."""
    if privacy.at("enabled").value is False:
        return False
    return not isinstance(privacy.value, dict) or any(
        (node.key.endswith(".rules") and node.value) or (node.key.endswith(".mode") and node.value != "deterministic")
        for node in privacy.walk()
    )
