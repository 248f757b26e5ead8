"""--config on a system that declares its settings, as a plugin or a built-in one."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import ROOT
from test_secrets import flags, leaks

from omh_lib.api import Capability, Request, UsageError
from omh_lib.reports.repeat_command import asked_again
from omh_lib.run import registry


@pytest.fixture
def tuned(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "stand_ins" / "tuned")
    monkeypatch.setenv("TUNED_SEEN", str(tmp_path / "seen"))
    registry._points.cache_clear()
    yield lambda config, **env: cli("run", "--system", "tuned", "--suites", "smoke", *flags(config), env=env)
    registry._points.cache_clear()


def seen():
    return json.loads(Path("seen").read_text())


def made(system, config):
    return registry.load_system(system)(Request(config=config))


def test_values_reach_the_system_with_their_types_and_leave_the_next_run_alone(tuned):
    typed = {"store.size": "7", "store.label": "12", "store.tags": '["a"]', "store.extra": "0.5", "index.share": "null"}
    result = tuned(typed | {"index.kind": "tree", "FAST": "Yes", "PAGE_SIZE": "20", "DB_POOL_SIZE": "3"})
    settings, env = seen().values()
    assert settings["store"].pop("place").endswith("/data/db")
    assert settings == {
        "store": {"size": 7, "label": "12", "tags": ["a"], "extra": 0.5},
        "index": {"share": None, "kind": "tree"},
    }
    assert (env["FAST"], env["PAGE_SIZE"], env["DB_POOL_SIZE"]) == ("true", "20", "3")
    assert result.run.json("manifest.json")["config"]["index.kind"] == "tree"
    assert result.out.count("is not a setting that omh knows") == 1
    assert "DB_POOL_SIZE is not" in result.out
    tuned({})
    assert (seen()["settings"]["store"]["size"], "index" in seen()["settings"]) == (1, False)


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("store.place=elsewhere", "omh sets it to isolate"),
        ("NOTES=elsewhere", "omh sets it to isolate"),
        ("DOOR=1", "omh sets it to isolate"),
        ("REMOTE_MODE=1", "it runs alone"),
        ("store.sise=2", "Did you mean 'store.size'"),
        ("store={}", "no such setting"),
        ("store.size.more=2", "no such setting"),
        ("PAGE_SIZ=2", "Did you mean PAGE_SIZE"),
        ("page_size=2", "in capitals"),
        ("store.size=many", "valid integer"),
        ("index.share=nan", "finite number"),
        ("index.kind=ring", "'flat' or 'tree'"),
        ("store..size=2", "is not KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(tuned, setting, said):
    result = tuned(dict([setting.split("=")]))
    assert (result.code, Path("results").exists()) == (2, False)
    assert said in result.err


def test_nothing_that_isolates_can_be_set_by_its_name_or_by_its_value(tuned):
    names = """HOME PATH TMPDIR XDG_DATA_HOME MY_DB DATA_DIR QDRANT_URL API_HOST HTTP_PORT HTTPS_PROXY PGHOST LD_PRELOAD
        CONNECTION_STRING OPENAI_BASE COHERE_API_KEY LLM_PROVIDER ANONYMIZED_TELEMETRY DO_NOT_TRACK PYTHONSTARTUP"""
    for name in names.split():
        with pytest.raises(UsageError, match="it can't be set"):
            made("tuned", {name: "1"})
    for value in ("/srv/db", "~/db", "../db", "redis://db", "localhost", "db:5432", "<data>", '{"at": "/srv/db"}'):
        with pytest.raises(UsageError, match="a path or an address"):
            made("tuned", {"store.label": value})
    assert made("tuned", {"MAX_FILE_BYTES": "1", "MAX_TOKENS": "1", "MODEL": "owner/name", "AT": "12:30"})


def test_a_secret_reaches_only_the_system_and_is_asked_for_again(tuned, cli, tmp_path):
    config = {"store.label": "hunter2", "SIGNING_SECRET": "x9z", "index.kind": "tree"}
    crashed = tuned(config, TUNED_CRASH="1")
    assert (crashed.code, seen()["settings"]["store"]["label"], seen()["env"]["SIGNING_SECRET"]) == (
        4,
        "hunter2",
        "x9z",
    )
    assert "--config store.label=VALUE" in cli("run", "--resume", "tuned").err
    Path("seen").unlink()
    again = ("--config", "store.label=hunter2", "--config", "SIGNING_SECRET=x9z")
    resumed = cli("run", "--resume", "tuned", *again, env={"TUNED_CRASH": ""})
    assert (resumed.code, seen()["settings"]["index"]) == (0, {"kind": "tree"})
    assert leaks(tmp_path / "results", crashed.output, resumed.output, pieces=("hunter2", '"x9z"', "=x9z")) == []
    shell = f"store_label=hunter2; echo {asked_again('store.label')}"
    assert subprocess.check_output(["sh", "-c", shell], text=True) == "--config store.label=hunter2\n"


def test_a_campaign_takes_dotted_names(tuned, cli):
    for folder in ("runs", "memory_systems", "benchmarks"):
        Path(folder).mkdir()
    Path("memory_systems/memory.yaml").write_text(
        "backend_config:\n  type: tuned\n  settings:\n    store.size: 7\n    FAST: true\n"
    )
    Path("benchmarks/smoke.yaml").write_text("type: smoke\n")
    entry = "{name: one, memory_system_config_file: memory.yaml, benchmark_config_file: smoke.yaml}"
    Path("runs/run.yaml").write_text(f"run_name: tuned\nexperiments:\n  - {entry}\n")
    result = cli("campaign", "--config", "runs/run.yaml", "--output-dir", "out")
    assert result.code == 0, result.output
    assert (seen()["settings"]["store"]["size"], seen()["env"]["FAST"]) == (7, "true")


@pytest.mark.parametrize(("provider", "package"), [("faiss", "faiss-cpu"), ("pgvector", "psycopg")])
def test_a_store_of_mem0_brings_its_package(provider, package):
    assert package in str(made("mem0", {"vector_store.provider": provider}).pin.requirements)
    assert package not in str(made("mem0", {}).pin.requirements)


@pytest.mark.parametrize(
    ("system", "setting", "said"),
    [
        ("mem0", "vector_store.provider=pinecone", "Choose from: qdrant, faiss, chroma, pgvector"),
        ("mem0", "vector_store.config.hnsw=false", "it belongs to pgvector"),
        ("mem0", "vector_store.config.path=a", "isolate"),
        ("mem0", "embedder.provider=openai", "local embedder"),
        ("mem0", "MEM0_TELEMETRY=True", "telemetry"),
        ("langgraph", "index.dims=3", "embedder"),
        ("langgraph-postgres", "database=a", "isolate"),
        ("lethe", "vector_dim=3", "384"),
        ("mcp-memory-service", "MCP_MEMORY_STORAGE_BACKEND=cloudflare", "a server that omh didn't start"),
        ("omnimem", "recall.top_k=3", "no dots"),
    ],
)
def test_each_system_refuses_what_it_cannot_run(system, setting, said):
    with pytest.raises(UsageError, match=said):
        made(system, dict([setting.split("=")]))


def test_langgraph_promises_expiry_only_while_it_hides_expired_items():
    assert Capability.EXPIRY in made("langgraph", {"ttl.default_ttl": "60"}).profile().capabilities
    assert Capability.EXPIRY not in made("langgraph", {"ttl.omit_expired": "false"}).profile().capabilities
