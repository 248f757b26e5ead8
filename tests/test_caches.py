"""Kept stores, cached embeddings and `omh cache`."""

import json
import os
import runpy
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from harness import ROOT

from omh_lib.api import baseline, cached
from omh_lib.run import baseline as loading
from omh_lib.run import kept_stores

Vectors = runpy.run_path(str(ROOT / "omh_lib/instances/clients/bridge_vectors.py"))["Vectors"]


class Embedder:
    def __init__(self, folder):
        self.folder, self.calls = folder, 0

    def __call__(self, text, name="model"):
        """As a new process would."""
        return Vectors(self.folder / "vectors", self.folder / "spared").cached(name, self.embed)(text)

    def embed(self, text):
        self.calls += 1
        until = time.thread_time() + 0.005
        while time.thread_time() < until:
            pass
        return np.array([len(text), 0.1], np.float32)


def test_a_vector_is_made_once_for_each_text_and_model_and_its_time_still_counts(tmp_path):
    embed = Embedder(tmp_path)
    first, again = embed("a secret \ud800"), embed("a secret \ud800")
    assert (embed.calls, again.dtype, again.tolist()) == (1, first.dtype, first.tolist())
    assert (tmp_path / "spared").stat().st_size >= 5
    embed("other"), embed("other", "another model")
    assert embed.calls == 3 and all(b"secret" not in each.read_bytes() for each in tmp_path.glob("vectors*"))


def test_a_damaged_vector_or_file_is_made_again(tmp_path):
    embed = Embedder(tmp_path)
    right = embed("text").tolist()
    with closing(sqlite3.connect(tmp_path / "vectors", isolation_level=None)) as database:
        database.execute("UPDATE vectors SET vector = x'0000000000000000'")
    assert (embed("text").tolist(), embed.calls) == (right, 2)
    for each in tmp_path.glob("vectors*"):
        each.unlink()
    (tmp_path / "vectors").write_bytes(b"no database" * 500)
    assert [embed("text").tolist() for _ in range(2)] == [right] * 2 and embed.calls == 3


def test_a_store_is_not_used_once_it_is_old_or_damaged(tmp_path):
    store, place = tmp_path / "store", tmp_path / "stores" / f"toy-{'0' * 16}"
    store.mkdir()
    (store / "db").write_text("memories")
    kept_stores.keep(place, store, {"count": 1}, time.time() - kept_stores.LONGEST_SECONDS)
    assert kept_stores.fetch(place, tmp_path / "old") is None
    (mine := place.with_name("backup-2024010112000000")).mkdir()
    os.utime(mine, (0, 0))
    kept_stores.keep(place, store, {"count": 1}, time.time())
    assert mine.exists()
    assert kept_stores.fetch(place, tmp_path / "copy") == {"count": 1} and (tmp_path / "copy" / "db").exists()
    (place / "data" / "db").write_text("memo")
    assert kept_stores.fetch(place, tmp_path / "bad") is None and not (tmp_path / "bad").exists()


def test_no_memory_of_the_baseline_changes_its_day_while_a_store_is_kept():
    days = 2 * kept_stores.LONGEST_SECONDS / 86_400  # and as long again for the run
    for item in baseline().items:
        assert item.age_days % 1 + days < 1 and not 0 < (item.expires_in_days or 0) <= days


@pytest.mark.slow
@pytest.mark.ci
def test_a_kept_store_gives_the_same_labels_and_is_one_build_s_alone(omh, tmp_path):
    def run(*options):
        done = omh("run", "--suites", "s7", "--only", "off-topic:2*", *options, env={"OMH_DATA": tmp_path / "data"})
        receipts = sorted((tmp_path / "data" / "stores").glob("*/omh-receipt.json"))
        return done.run.labels("s7"), [json.loads(each.read_text())["began"] for each in receipts]

    cold = run("--reference", "7.0.8")
    assert "FAIL" in cold[0].values() and len(cold[1]) == 1
    assert run("--reference", "7.0.8") == cold
    assert len(run("--reference", "7.0.10")[1]) == 2


@pytest.mark.systems
@pytest.mark.ci
def test_mem0_has_the_same_labels_with_cached_embeddings_and_says_so(omh):
    runs = [omh("run", "--system", "mem0", "--suites", "s6", "--only", "F:v[01]").run for _ in range(2)]
    assert runs[0].labels("s6") == runs[1].labels("s6")
    assert any("omh's cache" in note for note in runs[1].summary("s6")["notes"])


def test_a_slow_load_shows_its_progress(toy, monkeypatch):
    monkeypatch.setattr(loading, "_SLOW_SECONDS", 0)
    done = toy("--suites", "among")
    assert done.err.count("Loading the baseline: ") == 10 and "10 of 875 memories, and about" in done.err
    assert done.run.summary("among")["extra"]["baseline"]["records"] == 875


def test_a_long_run_says_how_long_its_like_took(toy):
    first = toy().run
    manifest = first.json("manifest.json") | {"started_at": "2020-01-01T00:00:00+0000"}
    (first.path / "manifest.json").write_text(json.dumps(manifest | {"finished_at": "2020-01-01T00:30:00+0000"}))
    assert "took 30 minutes" in toy().out and "took" not in toy().out


def test_omh_cache_removes_only_what_omh_made_and_nobody_uses(omh, tmp_path):
    systems, env = tmp_path / "data" / "systems", {"OMH_DATA": tmp_path / "data"}
    make = "import sys, pathlib, omh_lib.api as a; p = pathlib.Path(sys.argv[1]); a.cached(p, p.exists, p.mkdir)"
    subprocess.run([sys.executable, "-c", make, systems / "old"], check=True)
    (systems / "old" / "file").write_bytes(bytes(2**20))
    (systems / "old" / "link").symlink_to(mine := systems / "mine")
    mine.mkdir()
    (systems / "mine.lock").write_text("another program's")
    cached(systems / "busy", (systems / "busy").exists, (systems / "busy").mkdir)
    for path in systems.glob("old*"):
        os.utime(path, (0, time.time() - 40 * 86_400))

    listing = omh("cache", env=env).out
    assert "1 MB   40 days ago" in listing and "systems/busy" in listing and "mine" not in listing
    assert "Did you mean 'systems/old'" in omh("cache", "--remove", "systems/odl", env=env).err
    assert "Removed 1 of 2" in omh("cache", "--unused", "30", env=env).out
    assert "a running omh uses" in omh("cache", "--remove", "systems/busy", env=env).out
    assert {each.name for each in systems.iterdir() if each.is_dir()} == {"mine", "busy"}
