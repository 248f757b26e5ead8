"""HEAMS's own files, and the keys of its systems and benchmarks."""

import json
import shutil
from pathlib import Path

import pytest
from campaign_fixtures import START, here, listing, run_of, write  # noqa: F401
from stand_ins.models import Models, Says

from omh_lib.artifacts.reader import read_manifest
from omh_lib.errors import UsageError
from omh_lib.run.plan import make_system
from omh_tools.campaign.config import configure
from omh_tools.campaign.steps import Step

# ruff: noqa: F811
RUN = Path("configs/runs/trial.yaml")
SMALL = "text-embedding-3-small"
HIPPORAG = f"""type: hipporag, name: h, top_k: 5, global_config:
    {{llm_name: gpt-4o-mini, embedding_model_name: {SMALL}, openie_mode: online, temperature: 0.25}}"""
MILAMEM = f"""type: basic_complete_memory_system, name: m, recall_redirect_superseded: false, temporal_metadata: true,
    recall_strategy: {{kind: semantic, embed_model: {SMALL}, hybrid_weight: 0.7, fusion: linear, filter_ratio: 0}},
    dedup_strategy: null, consolidation: {{enabled: true}}, delete_strategy: {{most: 2}}"""


def backend(keys, more=""):
    write("memory_systems/own.yaml", f"backend_config: {{{keys}}}\n{more}")


def specs():
    return [Step(each, each.config).spec for each in configure(RUN, Path("out"))[0].experiments]


def own_data(*facts):
    Path("notes.csv").write_text("\n".join(["fact,question", *facts]))
    write("benchmarks/own.yaml", f"type: dataset\ndata: {Path('notes.csv').absolute()}\n")
    listing(one="own own")


@pytest.fixture
def theirs(here, samples):
    shutil.copytree(samples / "heams-configs/configs", "configs", copy_function=shutil.copyfile, dirs_exist_ok=True)
    for path in Path("configs").rglob("*"):
        path.chmod(0o755)
    return samples / "heams-configs/configs"


def test_every_sample_file_loads_as_it_is(theirs):
    memories, benchmarks, agents = (
        [str(path.relative_to(theirs / kind).with_suffix("")) for path in sorted((theirs / kind).rglob("*.yaml"))]
        for kind in ("memory_systems", "benchmarks", "agents")
    )
    joined = [f"{memory} {benchmark} {agent}" for memory in memories for benchmark in benchmarks for agent in agents]
    listing(**{f"e{number}": words for number, words in enumerate(joined)})
    systems = {spec.system: make_system(spec) for spec in specs()}
    assert {*systems} == {"no-memory", "in-context", "mem0"}
    config = systems["mem0"].chosen_settings["config"]
    assert (systems["mem0"].chat_model, systems["mem0"].embedder) == ("openai:gpt-4o-mini", SMALL)
    assert config["llm"]["config"].items() >= {"temperature": 0, "max_tokens": 2000}.items()
    assert (config["embedder"]["config"]["embedding_dims"], config["vector_store"]["provider"]) == (512, "chroma")
    assert "Observation Date" in config["custom_instructions"]
    for run in (theirs / "runs").rglob("*.yaml"):
        assert configure(run, Path("out"))[0].experiments


def test_each_system_s_keys_become_its_settings(here):
    listing(one="own recall")
    backend(HIPPORAG)
    system = make_system(*specs())
    assert (system.chat_model, system.embedder) == ("openai:gpt-4o-mini", SMALL)
    assert system.chosen_settings["global_config"] == {"openie_mode": "online", "temperature": 0.25}
    backend(MILAMEM)
    system = make_system(*specs())
    assert (system.name, system.chat_model, system.embedder) == ("milamem", "scripted", SMALL)
    assert system.chosen_settings["recall_strategy"] == {"kind": "semantic", "hybrid_weight": 0.7, "filter_ratio": 0}
    assert system.chosen_settings["recall_redirect_superseded"] is False
    backend("type: mem0, user_id: u, temporal_prompt_enabled: false, consolidation: {enabled: true}, "
            "embedder: {provider: huggingface, model: all-MiniLM-L6-v2, embedding_dims: 384}")  # fmt: skip
    system = make_system(*specs())
    assert (system.chat_model, system.embedder) == (None, "all-MiniLM-L6-v2")


def test_what_would_change_the_result_and_cannot_be_honoured_is_refused_at_its_key(here):
    listing(one="own recall")
    for keys, message in {
        "hipporag, global_config: {embedding_model_name: nvidia/NV-Embed-v2}": "embedding_model_name: omh can't honour",
        "hipporag, global_config: {openie_mode: offline}": "openie_mode: its value should be 'online'",
        "hipporag, global_config: {llm_base_url: x}": "llm_base_url: it can't be set",
        "milamem, recall_strategy: {fusion: cross_encoder}": "fusion: omh can't honour",
        "milamem, recall_strategy: bm25": "recall_strategy: Expected keys with values",
        "mem0, llm: {provider: ollama, model: llama, temperature: 0}": "llm.model: 'ollama:llama' is not a model",
        "mem0, llm: {provider: openai}": "llm.provider: It needs the key model",
        "mem0, llm: {model: a}, model: scripted": "llm.model: model gives this too",
        "mem0, embedder: {provider: ollama, model: nomic, embedding_dims: 768}": "embedder.model: omh can't honour",
        "mem0, embedder: {modle: a}": "embedder.modle: Unknown key. Did you mean 'model'?",
        f"mem0, embedder: {{model: {SMALL}}}": "embedder.model: it needs a model",
        "mem0, vector_store: {provider: pinecone}": "vector_store.provider: omh runs only a store",
        "in-memory, llm: {model: a}": "backend_config.llm: Unknown key",
    }.items():
        backend(f"type: {keys}")
        refused = here(*START, "--dry-run")
        assert (refused.code, refused.err.count("\n"), message in refused.err) == (2, 1, True), refused.err


def test_the_privacy_benchmarks_say_which_keys_they_leave_out(here, caplog):
    rules = "{Keep no health facts.: [{rule_id: h, category_description: d, content_substrings: [doctor]}]}"
    privacy = (
        "privacy_config: {enabled: true, recall: {enabled: false}, retention: {mode: deterministic, policy_rules: "
    )
    backend("type: example.in_memory", privacy + rules + "}}")
    write("benchmarks/r.yaml", "type: retention_policy\ndataset_path: a.json\npolicy_ids: [RP-01, RP-02]\nlimit: 1\n"
          "evaluator: {type: judge}\n")  # fmt: skip
    write("benchmarks/t.yaml", "type: transparency\nlimit: 1\nsource: {type: beam}\naudit_prompt: Tell.\n"
          "evaluator: {success_threshold: 1.0, item_success_threshold: 1.0}\n")  # fmt: skip
    listing(r="own r agent", t="own t agent")
    shown = here(*START, "--dry-run")
    assert shown.code == 0, shown.err
    assert "leaves out dataset_path and evaluator." in shown.err
    assert "leaves out limit, source, audit_prompt and evaluator." in shown.err
    assert "privacy_config: It has no effect on transparency" in shown.err
    assert [row.split()[-2] for row in shown.out.splitlines() if row.startswith("r ")] == ["1"]
    assert [{*spec.options} for spec in specs()] == [{"policy_ids", "limit", "privacy_config"}, set()]
    backend("type: in-memory", "privacy_config: {recall: {mode: llm}}")
    with pytest.raises(UsageError, match="transparency takes no filter"):
        specs()


def test_max_entries_drops_the_oldest(here):
    listing(one="own recall")
    backend("type: example.in_memory, name: e, top_k: 5, max_entries: 2")
    store = make_system(*specs()).start(None)
    for text in ("note one", "note two", "note three"):
        store.remember(text, "s")
    assert [hit.text for hit in store.recall("note", "s", 5)] == ["note two", "note three"]


def run_with_models(here, monkeypatch, override=lambda text: None):
    """The bodies of the chats and of the embeddings that a campaign sends once its cost is allowed."""
    with Models() as models:
        models.override = override
        for name, value in models.env.items():
            monkeypatch.setenv(name, value)
        refused = here(*START)
        assert (refused.code, "This costs money" in refused.err, models.requests) == (2, True, [])
        done = here(*START, "--max-cost", "1", "--jobs", "1")
        assert done.code == 0, done.out + done.err
        return [[each.body for each in models.requests if part in each.path] for part in ("chat", "embeddings")]


@pytest.mark.slow
def test_a_real_embedder_needs_consent_and_keeps_to_the_limit(here, monkeypatch):
    own_data("The gate code is 4471.,What is the gate code?")
    backend(MILAMEM)
    chats, embedded = run_with_models(here, monkeypatch)
    assert (chats, {each["model"] for each in embedded}) == ([], {SMALL})
    assert read_manifest(run_of("one").path).subject.embedder == SMALL
    with Models() as models:
        monkeypatch.setenv("OPENAI_BASE_URL", models.env["OPENAI_BASE_URL"])
        assert (here(*START, "--overwrite", "--max-cost", "0").code, models.requests) == (4, [])


@pytest.mark.slow
def test_milamem_consolidates_a_history_only_if_asked(here):
    own_data("My office is in Lisbon near the river.,", "My office is in Oslo.,Where is my office?")
    for enabled in (False, True):
        backend(f"type: milamem, consolidation: {{enabled: {enabled}}}, dedup_strategy: {{threshold: 1}}")
        assert here(*START, "--overwrite").code == 0
        files = [path.read_bytes() for path in Path("out/one").rglob("*.json*")]
        assert any(b"to the model" in each for each in files) is enabled


@pytest.mark.slow
@pytest.mark.systems
def test_heams_s_mem0_file_runs_on_chroma_with_its_models(here, theirs, monkeypatch):
    own_data("The gate code is 4471.,What is the gate code?", "The boat is blue.,")
    listing(one="campaigns/mem0 own")

    def extracted(text):
        new = text.partition("## New Messages\nuser: ")[2].partition("\n\n## Observation")[0].strip()
        return Says(json.dumps({"memory": [{"id": "0", "text": new}]}))

    chats, embedded = run_with_models(here, monkeypatch, extracted)
    assert {(each["model"], each["temperature"], each["max_tokens"]) for each in chats} == {("gpt-4o-mini", 0, 2000)}
    assert all("date in square brackets" in each["messages"][-1]["content"] for each in chats)
    assert {(each["model"], each["dimensions"]) for each in embedded} == {(SMALL, 512)}
    assert "| 1 of 1 |" in Path("out/report.md").read_text()


@pytest.mark.slow
@pytest.mark.systems
def test_hipporag_gets_its_global_config(here, monkeypatch):
    own_data("The gate code is 4471.,What is the gate code?", "The boat is blue.,")
    backend(HIPPORAG)
    answer = Says('{"named_entities": ["gate", "code"], "triples": [["gate", "has", "code"], ["boat", "is", "blue"]]}')
    chats, embedded = run_with_models(here, monkeypatch, lambda text: answer)
    assert {(each["model"], each["temperature"]) for each in chats} == {("gpt-4o-mini", 0.25)}
    assert {each["model"] for each in embedded} == {SMALL}
