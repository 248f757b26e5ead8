"""The user's own data: reading it as people save it, scoring it, and keeping it private."""

import csv
import io
import json
import re
import subprocess
from dataclasses import replace
from datetime import datetime

import openpyxl
import pytest
from harness import ROOT
from stand_ins.models import Models

from omh_lib.api import Capability, Outcome, Profile, UsageError
from omh_lib.run import registry
from omh_suites.dataset import tables
from omh_suites.dataset.history import read_history
from omh_systems.yardsticks.in_memory import InMemory, WordStore

HEADER = ["fact", "question", "answer", "scope", "date", "replaces"]
OLD, NEW = "Zoë's café opens at 8, on the quay.", "Zoë's café opens at 9; it moved."
ROWS = [
    [NEW, "When does the café open?", "At 9", "north", "2024-03-25", OLD],
    [OLD, "", "", "north", "2024-01-02", ""],
    ['The sign says "closed"\non Mondays.', "What does the sign say?", "", "north", "2024-02-03", ""],
    ["The gate code is 4471.", "What is the gate code?", "4471", "north", "2024-02-04", ""],
    ["The gate code is 9000.", "", "", "south", "2024-02-05", ""],
    ["", "Who owns the boat?", "", "north", "", ""],
]


def as_text(rows, delimiter=",", ending="\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=ending).writerows(rows)
    return text.getvalue()


def with_dates(spelling):
    dated = ([*row[:4], row[4] and datetime.fromisoformat(row[4]).strftime(spelling), row[5]] for row in ROWS)
    return as_text([HEADER, *dated])


def as_workbook(rows, change=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([int(cell) if str(cell).isdigit() else cell or None for cell in row])
    change(book)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def history(content, suffix=".csv", day_first=None):
        (path := tmp_path / f"notes{suffix}").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_history(path, day_first)

    return history


def merge_scopes(book):
    book.active.merge_cells("D2:D5")
    book.create_sheet("Notes", 0).append(["Nothing here"])


CLEAN = as_text([HEADER, *ROWS])
VARIANTS = {
    "excel in Europe": ("\ufeffsep=;\r\n" + as_text([HEADER, *ROWS], ";", "\r\n"), ".CSV"),
    "a fence": (f"```csv\n{CLEAN}```\n", ".csv"),
    "a chat's reply": (f'Here it is:\n\n```\n{CLEAN}```\n\n"Anything" else, just ask.\n', ".csv"),
    "a rule below the header": (as_text([HEADER, ["---"] * 6, *ROWS], "|"), ".txt"),
    "serial numbers": (
        CLEAN.replace("2024-03-25", "45376").replace("2024-01-02", "45293.0").replace("2024-02-03", '"45325,0"'),
        ".csv",
    ),
    "tabs": (as_text([HEADER, *ROWS], "\t"), ".tsv"),
    "title": (as_text([["Support notes, 2024"], [], HEADER, [], *ROWS[:2], [""] * 6, HEADER, *ROWS[2:]]), ".csv"),
    "headings": (
        as_text([["id", *(f" {each.title()}s " for each in HEADER[::-1])], *([7, *row[::-1]] for row in ROWS)]),
        ".csv",
    ),
    "trailing separators": (as_text([[*row, "", ""] for row in (HEADER, *ROWS)]), ".csv"),
    "another order of rows": (as_text([HEADER, ROWS[1], ROWS[0], *ROWS[2:]]), ".csv"),
    "lines": (
        "\r\n\r\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS)
        .replace('"4471"', "4471")
        .replace('""', "null")
        .replace("\\null", '\\""'),
        ".jsonl",
    ),
    "workbook": (
        as_workbook([["Notes"], HEADER, *([*r[:4], r[4] and datetime.fromisoformat(r[4]), r[5]] for r in ROWS)]),
        ".xlsx",
    ),
    "merged cells": (as_workbook([HEADER, *ROWS], merge_scopes), ".xlsx"),
    **{
        each: (with_dates(each), ".csv")
        for each in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d %B %Y",
            "%b %d, %Y",
            "%Y/%m/%d",
            "%Y%m%d",
            "%Y-%m-%d 00:00:00",
        )
    },
}


def test_what_a_clean_file_means(read):
    entries = read(CLEAN).entries
    corrected, sign, code, boat = (each.load() for each in entries)
    assert [each.type for each in entries] == ["corrected", "fact", "fact", "no-answer"]
    texts = [turn.text(with_reply=False) for turn in corrected.turns]
    assert (texts[0], texts[-1], len(texts)) == (f"[2024-01-02] {OLD}", f"[2024-03-25] {NEW}", 5)
    assert (corrected.evidence, corrected.stale, corrected.expected) == ({4}, {0}, "At 9")
    assert (sign.expected, code.expected, boat.evidence) == (ROWS[2][0], "4471", set())
    assert [turn.scope for turn in code.turns] == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_means_the_same(read, name):
    clean, saved = read(CLEAN), read(*VARIANTS[name])
    assert (saved.sha256, [each.id for each in saved.entries]) == (clean.sha256, [each.id for each in clean.entries])


def test_rows_that_share_a_question_or_a_fact(read):
    rows = [
        "fact,question,replaces",
        "C is new,,B is next",
        "A is old,Which?,",
        "B is next,,a is  OLD.",
        "X,Both?,",
        "Y,both?,",
        "X,Only?,",
    ]
    which, both, only = (each.load() for each in read("\n".join(rows)).entries)
    assert [turn.words for turn in which.turns] == ["A is old", "B is next", "C is new", "X", "Y"]
    assert (which.evidence, which.stale, which.expected) == ({2}, {0, 1}, "C is new")
    assert (both.evidence, both.expected, only.evidence) == ({3, 4}, "X; Y", {3})


@pytest.mark.parametrize(
    ("content", "suffix", "words"),
    [
        ("fact,question\nA,B?\nIt is 8, or 9,When?\n", ".csv", "row 3: it has more cells"),
        ('fact,question\nA,B?\n"It is open,When?\nC,D?\n', ".csv", "row 3: it can't be read"),
        ("fact,question,date\nA,B?,03/04/2024\n", ".csv", "row 2: the date '03/04/2024' may have its day or"),
        ("fact,question,date\nA,B?,25/04/2024\nC,,04/25/2024\nD,,03/04/2024\n", ".csv", "row 4: the date '03/04"),
        ("fact,question,date\nA,B?,March 2024\n", ".csv", "row 2: the date 'March 2024' lacks"),
        ("fact,question,date\nA,B?,453\n", ".csv", "row 2: the date '453' lacks"),
        ("```\nfact,question\nA,B?\n```\n```\nC,D?\n```\n", ".csv", "row 4: a second fenced block"),
        ("fact,question,replaces\nA,B?,Z\n", ".csv", "row 2: it replaces 'Z', and no fact says that"),
        ("fact,question,replaces\nA,B?,C\nC,,A\n", ".csv", "row 3: it replaces itself, or"),
        ("fact,question,answer\nA,B?,\n,,C\n", ".csv", "row 3: it has neither"),
        ("fact,question,Fact\nA,B?,C\n", ".csv", "row 1: there are two columns"),
        ("fact,question,expected_answer\nA,B?,C\n", ".csv", "Name it answer"),
        ("fact,question\n#N/A,B?\n", ".csv", "row 2: its fact is the error #N/A"),
        ("text,query\nA,B?\n", ".csv", "has no header"),
        ("fact,question\nA,\n", ".csv", "has no question"),
        ("fact,question\nA,B?\ncafé,C?\n".encode("cp1252"), ".csv", "on line 3). Save it as UTF-8"),
        ('{"fact": "A", "question": "B?"}\n{"fact": "C",\n', ".jsonl", "row 2: it isn't JSON"),
        ('{"fact": ["A"], "question": "B?"}\n', ".jsonl", "row 1: its fact is a list"),
        ("fact,question\n", ".xlsx", "can't be read as a workbook"),
        # The compression method of each entry is one that zipfile lacks.
        (re.sub(rb"(?s)(PK\x01\x02.{6}).", rb"\1c", as_workbook([HEADER])), ".xlsx", "can't be read as a workbook"),
        (as_workbook([HEADER[:2], ["=B9", "B?"]]), ".xlsx", "row 2: a formula has no value"),
        (as_workbook([HEADER], lambda book: book.create_sheet("More").append(HEADER)), ".xlsx", "'Sheet' and 'More'"),
        ("", ".pdf", "is not a .csv"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_an_ambiguous_file_names_its_row_and_cause(read, content, suffix, words):
    with pytest.raises(UsageError) as raised:
        read(content, suffix)
    assert words in str(raised.value)


def test_an_option_settles_the_order_of_day_and_month(read):
    dates = [
        read("fact,question,date\nA,B?,03/04/2024\n", day_first=each).entries[0].load().turns[0].date
        for each in (True, False)
    ]
    assert dates == ["2024-04-03", "2024-03-04"]


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MOST_ROWS", 5)
    for content, suffix in ((CLEAN, ".csv"), (as_workbook([HEADER, *ROWS * 20]), ".xlsx")):
        with pytest.raises(UsageError, match="more than 5 rows"):
            read(content, suffix)


@pytest.fixture
def run(cli, tmp_path):
    (tmp_path / "notes.csv").write_text(CLEAN)
    return lambda system, *more, **named: cli(
        "run", "--system", system, "--suites", "dataset", "--option", "data=notes.csv", *more, **named
    )


def labels(done):
    return {record["question"]: record["label"] for record in done.run.records("dataset")}


def test_each_question_is_a_case(run, cli):
    # By shared words, the nearest to the first question is the gate code.
    assert list(labels(run("in-memory", "--option", "top_k=1")).values()) == ["FAIL", "PASS", "PASS", "N/A"]
    done = run("in-memory")
    assert (done.code, list(labels(done).values())) == (0, ["PASS", "PASS", "PASS", "N/A"]), done.output
    assert cli("validate", done.run.path).code == 0
    missing = cli("run", "--system", "in-memory", "--suites", "dataset")
    assert (missing.code, "--option data=FILE" in missing.err) == (2, True)


@pytest.mark.parametrize("can", [(), (Capability.UPDATE,)])
def test_a_store_that_serves_the_old_fact_first_misses_the_corrected_question(run, monkeypatch, can):
    class Stubborn(WordStore):
        def update(self, key, text, scope):
            return Outcome(key) if key in self._notes else super().update(key, text, scope)

        def recall(self, query, scope, k):
            return sorted(super().recall(query, scope, k), key=lambda hit: OLD not in hit.text)

    class System(InMemory):
        def profile(self):
            return Profile(version="1", capabilities=frozenset({Capability.QUESTIONS, Capability.SCOPES, *can}))

        def start(self, sandbox):
            return Stubborn()

    monkeypatch.setattr(registry, "load_system", lambda *_: System)
    [record] = [each for each in run("in-memory").run.records("dataset") if each["category"] == "corrected"]
    assert record["checks"] == {"all-evidence": "failed" if can else "held", "right-first": "failed"}


def test_a_correction_retires_every_piece_of_a_long_fact(run, monkeypatch):
    profile, recall, served = InMemory.profile, WordStore.recall, []
    monkeypatch.setattr(InMemory, "profile", lambda system: replace(profile(system), longest_text=30))
    monkeypatch.setattr(WordStore, "recall", lambda *given: served.extend(hits := recall(*given)) or hits)
    assert run("in-memory", "--option", "top_k=50").code == 0
    texts = {hit.text for hit in served}
    assert [text[:12] for text in texts if "Zoë" in text] == ["[2024-03-25]"]
    assert not [text for text in texts if "quay" in text]


@pytest.mark.slow
@pytest.mark.ci
def test_an_agent_is_also_asked_what_has_no_answer(run):
    pytest.importorskip("pydantic_ai")
    with Models() as models:
        done = run("in-memory", "--agent", "openai:tiny", env=models.env)
    assert (done.code, len(labels(done)), "N/A" in labels(done).values()) == (0, 4, False), done.output
    assert labels(done)["What is the gate code?"] == "PASS"


def test_sharing_the_data_has_to_be_confirmed(run, cli, tmp_path, monkeypatch):
    run("in-memory")
    monkeypatch.setattr("sys.stdin", None)  # as when it is closed
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "remote"], check=True)
    for command in (["browse", "--export", "site"], ["publish", "in-memory", "--remote", tmp_path / "remote"]):
        refused = cli(*command)
        assert (refused.code, "Your own facts" in refused.out, "--share-data" in refused.err) == (2, True, True)
        assert not (tmp_path / "site").exists() or command[0] == "publish"
        assert not list((tmp_path / "remote" / "refs" / "heads").iterdir())
        assert cli(*command, "--share-data").code == 0


def test_the_example_runs(cli):
    example = ROOT / "examples" / "datasets" / "support-notes.csv"
    done = cli("run", "--system", "in-memory", "--suites", "dataset", "--option", f"data={example}")
    assert (done.code, len(done.run.records("dataset"))) == (0, 12)


def test_a_campaign_names_its_data_relative_to_the_benchmark_s_file(cli, tmp_path):
    texts = {
        "runs/mine.yaml": "run_name: mine\nexperiments:\n- name: a\n  memory_system_config_file: plain.yaml\n"
        "  benchmark_config_file: notes.yaml\n",
        "memory_systems/plain.yaml": "backend_config:\n  type: in-memory\n",
        "benchmarks/notes.yaml": "type: dataset\ndata: notes.csv\n",
        "benchmarks/notes.csv": "fact,question\nThe shop closes at six.,When does the shop close?\n",
    }
    for name, text in texts.items():
        (path := tmp_path / "configs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    done = cli("campaign", "--config", "configs/runs/mine.yaml", "--output-dir", "out")
    assert done.code == 0 and "1 of 1" in done.out, done.output
