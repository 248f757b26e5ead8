"""What a run folder holds, and what `report` and `validate` make of it."""

import json
import xml.etree.ElementTree as ET

import jsonschema
import pytest
from harness import ROOT, RunFolder
from markdown_it import MarkdownIt

from omh_tools.schemas import generate

HOSTILE = "<script>alert(1)</script> | `x` ``` =1+1 [a](b) \x1b[31m ]]>"
FILES = {"manifest.json": "manifest", "gates.json": "gates", "*.summary.json": "summary"}
LINES = {"*.jsonl": "record", "calls/*.jsonl": "calls"}


def schema(name):
    return jsonschema.Draft202012Validator(json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text()))


def check_schemas(folder):
    for pattern, name in (FILES | LINES).items():
        validator = schema(name)
        for path in folder.glob(pattern):
            for document in path.read_text().splitlines() if pattern in LINES else [path.read_text()]:
                validator.validate(json.loads(document))


def test_the_committed_schemas_are_the_models():
    committed = {str(path.relative_to(ROOT / "schemas")): path.read_text() for path in ROOT.glob("schemas/**/*.json")}
    assert committed == generate(), "run `python -m omh_tools.schemas`"


def test_a_core_run_is_valid(good_release, cli):
    check_schemas(good_release.path)
    assert cli("validate", good_release.path).code == 0


def test_our_files_keep_every_field_of_the_original_s(good_release, samples):
    theirs = RunFolder(samples / "omnimem-7.0.10-run")
    for name in ("gates.json", "s6.summary.json"):
        assert set(theirs.json(name)) <= set(good_release.json(name))
    assert set(theirs.json("manifest.json")) - set(good_release.json("manifest.json")) == {"vendor_omnimem"}
    for suite in ("s2", "s5", "s6", "s7", "s8"):
        fields = [{name for record in run.records(suite) for name in record} for run in (theirs, good_release)]
        assert fields[0] <= fields[1]


def test_the_original_harness_s_run_opens_as_it_is(original_run, cli):
    before = {path: path.read_bytes() for path in original_run.path.rglob("*.json*")}
    their_report = original_run.text("report.md")
    check_schemas(original_run.path)
    assert cli("validate", original_run.path).code == 0
    assert cli("report", original_run.path).code == 0
    assert "| s4 | SCORED (221 of 400) | 221 | 124 | BY_DESIGN 55 |" in original_run.text("report.md")
    assert original_run.text("report.original.md") == their_report
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "message"),
    [
        ("notes.jsonl", '"FAIL"', '"PASS"', 1, "notes.summary.json: counts is"),
        ("notes.summary.json", '"FAILED"', '"PASSED"', 1, "status is PASSED"),
        ("gates.json", '"held": false', '"held": true', 1, "gates.json: `gates` differs"),
        ("notes.jsonl", '"label"', '"lable"', 2, "notes.jsonl, line 1: label"),
        ("gates.json", "{", "", 2, "gates.json: Invalid JSON"),
        ("manifest.json", '"format_version": 1', '"format_version": 99', 2, "Upgrade omh"),
    ],
)
def test_validate_names_what_was_changed(toy, cli, file, old, new, code, message):
    run = toy(KEEP="note:2").run
    (run.path / file).write_text(run.text(file).replace(old, new))
    result = cli("validate", "toy")
    assert result.code == code
    assert message in result.output


def test_a_server_s_text_stays_text(toy):
    result = toy(KEEP="note:2", TEXT=HOSTILE)
    page = MarkdownIt("commonmark").enable("table").render(result.run.text("report.md"))
    assert "<script" not in page and "<a " not in page and "\x1b" not in page
    assert "<td>&lt;note:2&gt; &lt;script&gt;alert(1)&lt;/script&gt; | `x` ``` =1+1 [a](b)" in page

    [failure] = ET.fromstring(result.run.text("junit.xml")).findall(".//testcase[@name='note:2']/failure")
    assert "<script>alert(1)</script> | `x`" in failure.text


def test_report_writes_the_same_reports_again(toy, cli):
    run = toy(KEEP="note").run
    first = run.text("report.md")
    (run.path / "report.md").unlink()
    assert cli("report", "/".join(run.path.parts[-3:])).code == 0
    assert run.text("report.md") == first
    cli("report", "results/toy/latest", "--max-examples", "2")
    assert (first.count("### FAIL"), run.text("report.md").count("### FAIL")) == (5, 2)
