"""`omh validate` holds every file to the schemas in schemas/."""

import json
import shutil
import subprocess
import sys

import jsonschema
import pytest
from harness import ROOT

from omh_lib.artifacts import schemas
from omh_lib.errors import UsageError
from omh_tools.campaign.snapshot_schema import check_snapshot

RELEASED = ROOT / "tests" / "released"
OLD, NEW = (next(RELEASED.glob(f"results/reference-{version}/2*/*")) for version in ("7.0.8", "7.0.9"))


@pytest.fixture
def tighten(tmp_path, monkeypatch):
    """Adds a rule to one field in a copy of the committed schemas, which the models know nothing of."""
    assert schemas.shipped("omh_schemas").samefile(ROOT / "schemas")
    folder = shutil.copytree(ROOT / "schemas", tmp_path / "schemas")
    monkeypatch.setattr(schemas, "shipped", lambda package: folder)

    def change(name, field, rule):
        schema = json.loads((path := folder / f"{name}.schema.json").read_text())
        schema["properties"][field] = rule
        path.write_text(json.dumps(schema))

    return change


@pytest.mark.parametrize(
    ("folder", "name", "field", "place"),
    [
        (OLD, "manifest", "name", "manifest.json"),
        (OLD, "gates", "status", "gates.json"),
        (OLD, "summary", "title", ".summary.json"),
        (OLD, "record", "label", ".jsonl, line 1"),
        (OLD, "calls", "case_id", ".jsonl, line 1"),
        (NEW, "comparison", "verdict", "compare-reference-7.0.8.json"),
        (RELEASED / "campaigns" / "finished", "record", "label", "notes.jsonl, line 1"),
        (RELEASED / "campaigns" / "finished", "campaign", "run_name", ".yaml, line 6"),
    ],
)
def test_each_file_is_held_to_its_schema_file(cli, tighten, folder, name, field, place):
    assert cli("validate", folder).code == 0
    tighten(name, field, {"type": "integer"})
    result = cli("validate", folder)
    assert result.code == 2
    assert f"{place}: {field}: " in result.err and "is not of type 'integer'" in result.err


def test_a_damaged_comparison_is_named(cli, tmp_path):
    path = shutil.copytree(NEW, tmp_path / "run") / "compare-reference-7.0.8.json"
    comparison = json.loads(path.read_text())
    comparison["gates"][1]["direction"] = "sideways"
    for content, problem in ((json.dumps(comparison), "gates.1.direction: 'sideways'"), ("{", "Invalid JSON")):
        path.write_text(content)
        result = cli("validate", path.parent)
        assert (result.code, f"{path.name}: {problem}" in result.err) == (2, True), result.err


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ({"enum": ["a", "b"]}, "a", "c"),
        ({"enum": [1]}, 1, 2),
        ({"type": "integer"}, 1.0, 1.5),
        ({"type": "integer"}, 1, True),
        ({"type": "string"}, "", {}),
        ({"pattern": "^a"}, "a", "b"),
        ({"anyOf": [{"minimum": 1}]}, 1, 0),
        ({"maxItems": 1}, [1], [1, 1]),
        ({"items": {"type": "string"}}, ["a"], ["a", None]),
        ({"required": ["a"]}, {"a": 1}, {"b": 1}),
        ({"additionalProperties": {"const": "a"}}, {"a": "a"}, {"a": "b"}),
    ],
    ids=str,
)
def test_a_valid_record_does_not_vouch_for_a_similar_one(tighten, rule, good, bad):
    tighten("record", "own", rule)
    schema = schemas.Schema("record")
    assert schema.error({"case_id": "x", "label": "PASS", "own": good}) is None
    for _ in range(2):
        assert schema.error({"case_id": "x", "label": "PASS", "own": bad}).absolute_path[0] == "own"


@pytest.mark.parametrize(("name", "fields"), [("record", {"label": "PASS"}), ("calls", {"calls": []})])
def test_lines_of_one_shape_reach_jsonschema_once(monkeypatch, name, fields):
    checked = []
    monkeypatch.setattr(jsonschema.Draft202012Validator, "iter_errors", lambda _, line: checked.append(line) or ())
    schema = schemas.Schema(name)
    for number in range(3):
        schema.error({"case_id": f"case:{number}", **fields})
    assert len(checked) == 1


def test_other_commands_do_not_import_jsonschema():
    modules = "omh_lib.cli.report, omh_lib.cli.run, omh_lib.cli.compare, omh_tools.campaign.folder_commands"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'jsonschema' not in sys.modules"], check=True)


def test_a_snapshot_is_held_to_its_schema_file(tighten):
    [path] = RELEASED.glob("campaigns/finished/run_config.*.yaml")
    check_snapshot(path)
    tighten("campaign", "run_name", {"type": "integer"})
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if text.startswith("run_name:"))
    with pytest.raises(UsageError, match=f"{path.name}, line {line}: run_name: "):
        check_snapshot(path)
