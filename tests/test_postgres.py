"""The private Postgres cluster, and the stores that need it or --config."""

import shutil
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest

from omh_lib.api import Instance, Request, Sandbox, SetupRequired
from omh_lib.run.registry import load_system
from omh_systems import postgres


def require(*, pgvector):
    try:
        postgres.facts() if pgvector else postgres._template()
    except SetupRequired as missing:
        pytest.skip(str(missing))


def ask(url, statement):
    psql = postgres._template().programs / "psql"
    done = subprocess.run([psql, "-XwqAt", url, "-c", statement], capture_output=True, text=True, env={})
    return (done.stdout + done.stderr).strip()


def test_a_cluster_is_private_and_survives_sigkill_and_copying(sandbox):
    require(pgvector=False)
    url = postgres.start(sandbox)
    assert ask(url, "CREATE TABLE t AS SELECT 'kept' AS word") == ""
    listening = "SELECT current_setting('listen_addresses'), current_setting('unix_socket_directories')"
    assert ask(url, listening) == "127.0.0.1|"
    assert "password" in ask(url.replace(f":{urlsplit(url).password}", ""), "SELECT 1")
    server = psutil.Process(int((sandbox.data / "postgres" / "postmaster.pid").read_text().split()[0]))
    family = [server, *server.children()]
    assert server.uids().effective != 0
    sandbox.stop(kill=True)
    assert not any(each.is_running() for each in family)
    assert ask(postgres.start(sandbox), "TABLE t") == "kept"
    sandbox.stop()
    with Sandbox() as other:
        shutil.copytree(sandbox.data, other.data, dirs_exist_ok=True)
        assert ask(postgres.start(other), "TABLE t") == "kept"


def test_a_missing_or_broken_postgres_is_named_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(postgres, "_DEBIAN", tmp_path)
    with pytest.raises(SetupRequired, match=r"not on the PATH.*micromamba"):
        load_system("langgraph-postgres")(Request()).install()
    for name in ("postgres", "initdb"):
        (tmp_path / name).touch(0o755)
    with pytest.raises(SetupRequired, match=r"initdb failed\. Repair"):
        postgres.facts()


@pytest.mark.systems
@pytest.mark.parametrize(
    ("name", "config"),
    [
        pytest.param("mem0", {"vector_store.provider": "faiss"}, marks=pytest.mark.ci),
        pytest.param("langgraph-postgres", {"index.ann_index_config.kind": "flat"}, marks=pytest.mark.ci),
        ("mem0", {"vector_store.provider": "pgvector"}),
        ("mem0==1.0.1", {"vector_store.provider": "faiss"}),
        ("langgraph-postgres==3.0.3", {"pool_config.max_size": "3"}),
        ("langgraph", {"ttl.default_ttl": "60", "ttl.sweep_interval_minutes": "1"}),
        ("lethe", {"vector_dim": "768"}),
    ],
)
def test_a_chosen_store_counts_ranks_keeps_and_clears(name, config):
    name, _, version = name.partition("==")
    if on_postgres := "postgres" in name or "pgvector" in config.values():
        require(pgvector=True)
    system = load_system(name)(Request(version or None, config=config))
    assert ("pgvector" in system.install().details["runtime"]) == on_postgres
    with Instance(system, system.profile()) as instance:
        instance.start()
        texts = ("The lighthouse keeper is Zorblat.", "Lunch is at noon.", "The van is green.")
        keeper, _, van = (instance.memory.remember(text, "a").key for text in texts)
        assert instance.memory.forget(van, "a").ok
        instance.restart(kill=True)
        assert instance.memory.count() == 2
        assert instance.memory.recall("Who keeps the lighthouse?", "a", 2)[0].key == keeper
        files = instance.scan(["Zorblat"])["Zorblat"]
        assert files and all(file.startswith("data/") for file in files)
        assert any("postgres" in file for file in files) == on_postgres
        assert any("faiss" in file for file in files) == ("faiss" in config.values())
        instance.memory.clear()
        assert instance.memory.count() == 0


@pytest.mark.systems
@pytest.mark.parametrize(
    ("system", "case", "check"),
    [
        ("langgraph-postgres", "0:5", "kept:pages"),
        ("langgraph-postgres", "0:13", "served:unindexed"),
        ("mem0 --config vector_store.provider=faiss", "0:24", "kept:search"),
    ],
)
def test_explore_finds_the_faults_that_the_docs_name(omh, system, case, check):
    if "postgres" in system:
        require(pgvector=True)
    result = omh("run", "--system", *system.split(), "--suites=explore", "--only", case, "--option=shrink_seconds=1")
    assert [record["failures"] for record in result.run.records("explore")] == [[check]]
