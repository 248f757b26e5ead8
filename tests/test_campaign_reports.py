"""What `omh report` makes of a campaign, and of a sampled suite's run."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import pytest
from campaign_fixtures import START, here, listing, run_of, write  # noqa: F401

from omh_lib.artifacts.reader import open_run
from omh_tools.side_by_side.contests import holm

# ruff: noqa: F811
HOSTILE = "=1+1 <script>alert(1)</script> | ```"


def table(title, path="out/report.md"):
    section = Path(path).read_text().partition(f"## {title}\n")[2].partition("\n## ")[0]
    header, _, *rows = [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("|")]
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_on_recall_keeping_nothing_and_returning_everything_both_score_nothing(here):
    write("memory_systems/deeper.yaml", "backend_config: {type: in-memory, top_k: 20}")
    listing(words="words recall", deeper="deeper recall", all="all recall", none="none recall")
    assert here(*START).code == here("validate", "out").code == 0
    passed = {row["Experiment"]: int(row["Passed"].split()[0]) for row in table("Experiments")}
    assert passed["none"] == passed["all"] == 0 < passed["words"] <= passed["deeper"]
    # Evidence in the top 20 is another measure than in the top 5, so `deeper` has no partner.
    pairs = [(row["Experiment"], row["Against"], int(row["Won"])) for row in table("recall: paired tests")]
    assert pairs == [("all", "none", 0), ("words", "none", passed["words"]), ("words", "all", passed["words"])]
    [row] = [row for row in table("recall: retrieval") if row["Measure"] == "recall_any@5"]
    assert row["none"] == row["all"] == "0.000" != row["words"]
    types = table("recall: by question type")
    assert sum(int(row["words"].split()[0]) for row in types) == passed["words"] and len(types) == 14
    for report in (Path("out/report.md").read_text(), Path("out/report.html").read_text()):
        assert (
            f"top 5), words scored highest, with {5 * passed['words']}%." in report and "recall has no gate" in report
        )


@pytest.fixture
def answered(here, monkeypatch):
    """Ten samples. `good` passes all; `poor` passes the first two, fails seven and breaks on the last."""
    import toy

    def judge(case, seen):
        transcript = [{"role": "user", "content": f"line one\n{HOSTILE}"}, {"role": "tool", "name": "recall"}]
        fields = {"question": f"Where is {case.id}?", "expected": "Gone", "answer": HOSTILE, "transcript": transcript}
        fields |= {"judge_output": "The judge's view", "input_tokens": 100, "output_tokens": 7, "latency_ms": 2.5}
        return replace(toy.Forgotten.judge(case, seen), fields=fields | {"retrieval": {"ndcg": 0.25}})

    def forget(memory, key, scope):
        if not ("POOR" in memory.faults and re.search("note:[2-9]", memory.texts[key])):
            del memory.texts[key]

    monkeypatch.setattr(toy.Paid, "judge", judge)
    monkeypatch.setattr(toy.ToyMemory, "forget", forget)
    monkeypatch.setenv("TOY_PRICE", "0.01")
    write("benchmarks/priced.yaml", "type: priced\nlimit: 10")
    write(
        "memory_systems/poor.yaml",
        f"id: '{HOSTILE}'\nbackend_config:\n  type: toy\n  settings: {{POOR: 1, CRASH: 'note:9'}}",
    )
    listing(poor="poor priced", good="toy priced")
    assert here(*START, "--max-cost", 1).code == 4


def test_a_campaign_s_report(answered, here):
    assert not Path("out/submetrics.csv").exists()
    assert here("report", "out", "--detailed", "--max-examples", 3).code == 0
    poor, good = table("Experiments")
    columns = ("Passed", "95% interval", "Errors", "Tokens in", "Tokens out", "Cost", "p50 ms")
    # The intervals are those of published Wilson tables, and p is 2 / 2**7.
    assert [poor[name] for name in columns] == ["2 of 9", "6.3% to 54.7%", "1", "900", "63", r"\$0.1000", "2.5"]
    assert [good[name] for name in columns[:3]] == ["10 of 10", "72.2% to 100.0%", "0"]
    [pair] = table("priced: paired tests")
    assert list(pair.values()) == ["good", "poor", "9", "7", "0", r"\+77.8", "0.0156", "0.0156", "better"]

    report, page = (run_of("poor").text(name) for name in ("report.md", "report.html"))
    assert re.findall(r"### (\w+): note:(\d)", report) == [("FAIL", "2"), ("FAIL", "3"), ("PASS", "0")]
    assert run_of("good").text("report.md").count("### PASS") == 3
    assert "fixed, not sampled" not in report and "6.3% to 54.7%" in report and "6.3% to 54.7%" in page
    for detail in ("Where is note:0?", "Gone", "s view", "user: line one\n", "tool (name recall)", "recall [note:0]"):
        assert detail in report and detail in page
    bodies = [html.partition("<body>")[2] for html in (page, Path("out/report.html").read_text())]
    assert all(bodies) and "<script" not in "".join(bodies) + Path("out/report.md").read_text().replace(r"\<", "")

    with Path("out/submetrics.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    documented = (
        "campaign,experiment,run_id,memory_system,benchmark,metric_name,metric_value,agent_model_name,timestamp"
    )
    assert header == [*documented.split(","), "sample_id"]
    values = {(row[-1], row[5]): row[6] for row in rows if row[1] == "poor"}
    assert [values[f"note:{n}", "category=note"] for n in (0, 2, 9)] == ["1.0000", "0.0000", ""]
    assert (values["note:0", "retrieval:ndcg"], values["note:0", "LLM input tokens"]) == ("0.2500", "100.0000")
    assert {row[3] for row in rows} == {f"'{HOSTILE}", "toy"}

    assert here("report", "out/poor", "--max-examples", 20).code == 0
    assert re.findall(r"### (\w+): note", run_of("poor").text("report.md")) == ["FAIL"] * 7 + ["ERROR"] + ["PASS"] * 2


def test_holm_s_correction():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]


def test_the_command_that_repeats_a_case_has_its_suite_s_options(here):
    here("run", "--system", "toy", "--suites", "notes,priced", "--limit", 2, "--config", "KEEP=<note:1>")
    run = open_run(run_of("toy", "results").path)
    commands = re.findall("^omh run .*", (run.folder / "report.md").read_text(), re.MULTILINE)
    assert {command.partition("--suites ")[2].partition(" --only")[0] for command in commands} == {
        "notes",
        "priced --limit 2",
    }
