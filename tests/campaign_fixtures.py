"""Config trees for campaigns, and `omh` in this process with the toy plugin."""

from functools import partial
from pathlib import Path

import pytest
from harness import ROOT, RunFolder, omh_here

PLUGIN = ROOT / "tests" / "stand_ins" / "plugin"
START = ("campaign", "--config", "configs/runs/trial.yaml", "--output-dir", "out")
FILES = {
    "memory_systems/toy.yaml": "backend_config:\n  type: toy\n",
    "memory_systems/keeps.yaml": "id: keeper\nbackend_config:\n  type: toy\n  settings:\n    KEEP: <note:1>\n",
    "memory_systems/none.yaml": "backend_config:\n  type: no_memory\n",
    "memory_systems/all.yaml": "backend_config:\n  type: in_context\n",
    "memory_systems/words.yaml": "backend_config:\n  type: in-memory\n",
    "benchmarks/notes.yaml": "type: notes\nonly: note:[01]\n",
    "benchmarks/priced.yaml": "type: priced\nlimit: 4\n",
    "benchmarks/recall.yaml": "type: recall\nlimit: 20\n",
    "agents/agent.yaml": "type: agent\nmodel_id: openai:gpt-4o-mini\ninstructions: Answer.\n",
}


def write(name, text):
    (path := Path("configs") / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def listing(**experiments):
    """`listing(good="toy notes")` writes the run file. A third word names an agent."""
    lines = ["run_name: trial", "experiments:"]
    for name, words in experiments.items():
        keys = ("memory_system_config_file", "benchmark_config_file", "agent_config_file")
        lines += [f"  - name: {name}", *(f"    {k}: {w}.yaml" for k, w in zip(keys, words.split(), strict=False))]
    write("runs/trial.yaml", "\n".join(lines) + "\n")


def run_of(name, folder="out"):
    [path] = Path(folder).glob(f"{name}/????-??-??/*")
    return RunFolder(path)


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in Path(folder).rglob("*")}


@pytest.fixture
def here(toy_plugin, tmp_path, monkeypatch, capsys):
    """`here(*words)` is omh, in a folder with a config tree."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv("PYTHONPATH", str(PLUGIN))
    for name, text in FILES.items():
        write(name, text)
    listing(good="toy notes", bad="keeps notes")
    return partial(omh_here, capsys)
