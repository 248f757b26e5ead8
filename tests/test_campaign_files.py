"""What a campaign's YAML files may hold, and what is said of a mistake in them."""

import codecs
import os
import sys
from pathlib import Path

import pytest
import yaml
from campaign_fixtures import FILES, START, here, listing, write  # noqa: F401
from harness import ROOT

from omh_lib.common import yaml_files
from omh_lib.common.secrets import digest
from omh_lib.run import registry
from omh_tools.campaign.config import configure

# ruff: noqa: F811, E501
RUN, MEMORY, BENCHMARK, AGENT = (
    "runs/trial.yaml",
    "memory_systems/toy.yaml",
    "benchmarks/recall.yaml",
    "agents/agent.yaml",
)
TOY = FILES[MEMORY]
ENTRY = "  - name: {}\n    memory_system_config_file: {}\n    benchmark_config_file: notes.yaml\n"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


def run_file(*entries):
    return "run_name: trial\nexperiments:\n" + "".join(ENTRY.format(*each) for each in entries)


MISTAKES = [
    (RUN, run_file(("a", "toy.yaml"), ("A", "toy.yaml")), "line 6: experiments[1].name: Line 3 has this name too"),
    (RUN, run_file(("../a", "toy.yaml")), "line 3: experiments[0].name: '../a' can't name a folder"),
    (RUN, run_file(("report.md", "toy.yaml")), "line 3: experiments[0].name: A campaign's folder has another use"),
    (RUN, run_file(("a", "toi.yaml")), "line 4: experiments[0].memory_system_config_file: There is no file"),
    (RUN, run_file(("a", "../agents/agent.yaml")), "line 4: experiments[0].memory_system_config_file: '../agents"),
    (RUN, run_file(("a", "t*.yaml")), "line 4: experiments[0].memory_system_config_file: 't*.yaml' is absolute, a glob"),
    (RUN, run_file(("a", "toy.yaml")) + "    agent_config_file: agent.yaml", "line 6: experiments[0].agent_config_file: notes runs without"),
    (RUN, "run_name: trial\nexperiments: []", "line 2: experiments: The list is empty"),
    (RUN, "run_name: trial\nexperiments:\n- name: a\n  benchmark_config_file: notes.yaml", "line 3: experiments[0]: The key memory_system_config_file is missing"),
    (RUN, "run_name: a\nexperiment: []", "line 2: experiment: Unknown key. Did you mean 'experiments'?"),
    (MEMORY, TOY + "  type: mem0", "line 3: backend_config.type: This key is also on line 2"),
    (MEMORY, "backend_config:\n  type: nosuch", "line 2: backend_config.type: Unknown system 'nosuch'"),
    (MEMORY, "backend_config: toy", "line 1: backend_config: Expected keys with values, not 'toy'"),
    (MEMORY, TOY + "  version: newest", "line 3: backend_config.version: 'newest' is not a version"),
    (MEMORY, TOY + "  topk: 3", "line 3: backend_config.topk: Unknown key. Did you mean 'top_k'?"),
    (MEMORY, TOY + "  faults: [x]", "line 3: backend_config.faults: It has no meaning for Toy"),
    (MEMORY, "backend_config:\n  type: reference\n  faults:\n  - reason-dropped\n  - nope", "line 5: backend_config.faults[1]: unknown fault"),
    (MEMORY, TOY + "  settings:\n    A:", "line 4: backend_config.settings.A: Expected text, not nothing"),
    (MEMORY, TOY + "  settings: DB_PASS=abc", "line 3: backend_config.settings: Expected keys with values. Write"),
    (MEMORY, TOY + "  settings: {DB_PASS=abc}", "line 3: backend_config.settings: That can't name a setting"),
    (AGENT, "model_id: openai:a\ninstructions: See http://a:b@c/", "line 2: instructions: A secret"),
    (MEMORY, "backend_config:\n  type: omnimem\n  settings:\n    MCP_PORT: 1", "line 4: backend_config.settings.MCP_PORT: the harness"),
    (MEMORY, TOY + "  consolidation: {enabled: yes}", "line 3: backend_config.consolidation.enabled: omh can't honour"),
    (MEMORY, TOY + "  max_approx_recall_tokens: 9", "line 3: backend_config.max_approx_recall_tokens: Only in_context has"),
    (MEMORY, TOY + "privacy_config: {rules: [{content_substrings: [a]}]}", "line 3: privacy_config: notes takes no filter"),
    (BENCHMARK, "type: beam", "line 1: type: Unknown suite 'beam'"),
    (BENCHMARK, "limit: 3", "line 1: The key type is missing"),
    (BENCHMARK, "type: recall\nlimit: true", "line 2: limit: Expected a whole number, not true"),
    (BENCHMARK, "type: recall\nlimit: 0", "line 2: limit: Input should be greater than or equal to 1, not 0"),
    (BENCHMARK, "type: recall\nonly: x", "line 2: only: recall picks its samples by `limit`"),
    (BENCHMARK, "type: recall\nlimit_stimuli: 3", "line 2: limit_stimuli: omh can't honour"),
    (BENCHMARK, "type: recall\nevaluator:\n  judge: x", "line 3: evaluator.judge: Unknown key"),
    ("benchmarks/notes.yaml", "type: notes\nlimit: 3", "line 2: limit: The cases of notes are fixed"),
    ("benchmarks/notes.yaml", "type: notes\nonly: x", "line 2: only: 'x' matches no case of notes. It is a glob over case ids, such as 'note:0'; `omh run --suites notes --dry-run --only '*'` lists them."),
    (MEMORY, TOY + "  size: 3", "line 3: backend_config.size: Unknown key. The keys here are: type, version, binary, source, faults"),
    (MEMORY, "type: toy", "line 1: type: It belongs under backend_config"),
    (AGENT, "instructions: x\nmodel_id: gpt", "line 2: model_id: 'gpt' is not anthropic:MODEL"),
    (AGENT, "model_id: openai:a", "line 1: The key instructions is missing"),
    (AGENT, FILES[AGENT] + "memory_strategy: all", "line 4: memory_strategy: Input should be 'no_memory'"),
    (AGENT, FILES[AGENT] + "model_args:\n  temprature: 0", "line 5: model_args.temprature: Unknown key. Did you mean"),
    (BENCHMARK, "type: recall\nlimit: '3'", "line 2: limit: Expected a whole number, not the text '3'. Type it without"),
    (BENCHMARK, "type:\xa0recall\nlimit: 3", "line 1: Not valid YAML: this line has a no-break space"),
    (MEMORY, f"```yaml\n{TOY}```", "line 1: Not valid YAML: this line is a Markdown fence"),
    (MEMORY, "# nothing", "line 1: The file is empty"),
    (MEMORY, "backend_config:\n\ttype: toy", "line 2: Not valid YAML"),
    (MEMORY, TOY + "---\nid: b", "line 4: A second document"),
    (MEMORY, TOY + "id: !!python/name:os.system", "line 3: id: The tag"),
    (MEMORY, TOY + "id: \x07", "line 3: YAML doesn't allow the character"),
    (MEMORY, TOY + 'id: "\\ud800"', "line 3: id: An escape here stands for no character"),
    (MEMORY, TOY + "id: &a [*a]", "line 3: id[0]: No complete &a"),
    (MEMORY, "[" * 60_000, "line 1: " + "[0]" * 16 + ": Values are nested more than 16 deep"),
    (MEMORY, LAUGHS, "line 5: a4[3]: Aliases repeat more than 64 KB"),
]  # fmt: skip


def test_a_mistake_is_named_by_file_line_and_key_and_nothing_is_written(here):
    listing(good="toy notes", asked="words recall agent")
    for name, text, message in MISTAKES:
        before = Path("configs", name).read_text()
        write(name, text)
        refused = here(*START, "--dry-run")  # or the agent's key is missed too
        assert (refused.code, refused.err.count("\n")) == (2, 1), (message, refused.err)
        assert refused.err.startswith(f"omh: configs/{name}, {message}")
        write(name, before)
    assert here(*START).code == 2
    assert not Path("out").exists()


def places(error):
    return [line.strip().removeprefix("configs/").split(": ")[:2] for line in error.splitlines()[1:]]


def test_one_message_names_the_mistakes_of_all_files_once(here):
    listing(a="toy recall agent", b="toy recall agent", c="absent notes", d="keeps priced")
    write(RUN, Path("configs", RUN).read_text() + "colour: red\n")
    write(MEMORY, "backend_config:\n  type: mem0\n  topk: 3\n  top_k: 0\n  version: newest\n  llm:\n"
          "    model: a\n    temperature: hot\n    tokens: 3\n")  # fmt: skip
    write("memory_systems/keeps.yaml", "backend_config: [")
    write(BENCHMARK, "type: recall\nlimit: 0\nsead: 1\n")
    write(AGENT, "model_id: gpt\ninstructions: x\nmemory_strategy: all\n")
    refused = here(*START)
    assert (refused.code, refused.err.splitlines()[0]) == (2, "omh: The campaign has 12 mistakes:")
    assert sorted(where for where, *_ in places(refused.err)) == sorted(
        f"{name}, line {line}"
        for name, lines in {
            RUN: (12, 17),
            MEMORY: (3, 4, 5, 8, 9),
            "memory_systems/keeps.yaml": (1,),
            BENCHMARK: (2, 3),
            AGENT: (1, 3),
        }.items()
        for line in lines
    )


def test_one_message_names_what_the_systems_refuse(here):
    listing(a="toy recall", b="keeps recall", c="words notes")
    write(MEMORY, "backend_config:\n  type: milamem\n  recall_strategy: {kind: best, filter_ratio: 2}\n")
    write("memory_systems/keeps.yaml", "backend_config:\n  type: in-memory\n  max_entries: 0\n")
    write("benchmarks/notes.yaml", "type: notes\nonly: x\n")
    assert [key for _, key in places(here(*START).err)] == [
        "backend_config.recall_strategy.kind",
        "backend_config.recall_strategy.filter_ratio",
        "backend_config.max_entries",
        "only",
    ]


def test_files_that_can_not_be_read_are_refused(here):
    os.mkfifo("configs/runs/pipe.yaml")
    write("runs/large.yaml", "#" * 70_000)
    write("runs/latin.yaml", "run_name: é".encode("latin-1"))
    write("astray.yaml", run_file(("a", "toy.yaml")))
    for name, message in {
        "runs/pipe.yaml": "is not a file",
        "runs/large.yaml": "larger than 64 KB",
        "runs/latin.yaml": "not UTF-8",
        "runs/absent.yaml": "No such file",
        "astray.yaml": "not under a folder named runs",
    }.items():
        refused = here("campaign", "--config", f"configs/{name}", "--dry-run")
        assert (refused.code, message in refused.err) == (2, True), refused.err


def experiments(name=RUN):
    return configure(Path("configs", name), Path("out"))[0].experiments


def test_the_original_format_s_files_become_an_order(here):
    listing(asked="toy recall agent")
    write(MEMORY, "id: 2026\nbackend_config:\n  type: in_context\n  name: agent_memory\n  top_k: 3\n  version: 7.10\n"
          "  consolidation: {enabled: false}\n  settings: {A: no, B: 010, C: 0.50, D: 2026-01-01, E: 1:30}\n")  # fmt: skip
    write(BENCHMARK, "type: long_mem_eval\nlimit: 1_0\nevaluator:\n  judge_model_id: openai:judge\n")
    write(AGENT, FILES[AGENT] + "model_args: {temperature: 1e-1, stop_sequences: [1]}\n")
    [found] = experiments()
    assert (found.memory_system, found.suites) == ("2026", ["longmemeval"])
    assert (found.invocation.system, found.invocation.version) == ("in-context", "7.10")
    assert found.config == {
        "A": "no",
        "B": "010",
        "C": "0.50",
        "D": digest("D", "2026-01-01"),
        "E": digest("E", "1:30"),
    }
    agent = yaml.safe_load(FILES[AGENT]) | {"model_args": {"temperature": 0.1, "stop_sequences": ["1"]}}
    evaluator = {"judge_model_id": "openai:judge"}
    assert found.invocation.options == {"limit": 10, "top_k": 3, "agent": agent, "evaluator": evaluator}


def test_a_top_k_that_a_suite_has_no_use_for_is_pointed_out(here):
    write(MEMORY, TOY + "  top_k: 3\n")
    shown = here(*START, "--dry-run")
    assert (shown.code, Path("out").exists()) == (0, False)
    assert "toy.yaml, line 3: backend_config.top_k: It has no effect on notes" in shown.err


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_how_windows_saves_a_file_changes_nothing(here, mark, encoding):
    listing(asked="keeps recall agent")
    write(AGENT, "model_id: openai:a\ninstructions: |\n  Réponds\n  vite\n")
    before = experiments()
    for path in Path("configs").rglob("*.yaml"):
        path.write_bytes(mark + path.read_text().replace("\n", "\r\n").encode(encoding))
    assert experiments() == before


def test_a_snapshot_gives_back_text_that_looks_like_something_else(tmp_path):
    values = ["1e3", "08", "no", "", "~", "7.10", "<<", "a\nb\n", "\x85\u2028\x1b é", " x " * 90, 1e-7, 1e20, -3, None]
    (path := tmp_path / "dumped.yaml").write_text(yaml_files.dump(values))
    assert [node.value for node in yaml_files.read(path).children] == values == yaml.safe_load(path.read_text())


def test_the_shipped_campaigns_are_valid_and_cover_every_real_system(here):
    shipped = {path.stem: experiments(path) for path in (ROOT / "configs" / "runs").glob("*.yaml")}
    assert all("agent" in each.invocation.options for each in shipped["judged"])
    ours = {name for name, point in registry._points("omh.systems").items() if point.dist.name == "omh"}
    assert {each.invocation.system for each in shipped["systems"] + shipped["smoke"]} == ours - {"plain-store"}


def test_a_type_may_be_a_mapping_file_beside_it(here):
    folder = ROOT / "tests" / "stand_ins" / "mapped"
    text = (folder / "json.yaml").read_text().replace("python3", sys.executable)
    write("memory_systems/Own/My_Server.yaml", text)
    write("memory_systems/Own/server.py", (folder / "server.py").read_text())
    write(MEMORY, "backend_config:\n  type: Own/My_Server.yaml\n")
    write("benchmarks/smoke.yaml", "type: smoke\n")
    listing(own="toy smoke")
    [experiment] = configure(Path("configs", RUN), Path("out"))[0].experiments
    assert (experiment.memory_system, experiment.invocation.mapping) == (yaml.safe_load(text)["name"], text)
    done = here(*START, "--jobs", "1")
    assert done.code == 0, done.out
