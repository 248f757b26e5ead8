"""The scoreboard page, made from separate runs."""

import json
import re
import runpy
import shutil

import pytest
from harness import ROOT, run_here

from omh_lib.api import Build, Capability, Outcome, Profile
from omh_lib.run import registry
from omh_systems.yardsticks.in_memory import InMemory, WordStore

page = runpy.run_path(str(ROOT / "benchmarks" / "scoreboard.py"))["page"]


class Diary(WordStore):
    """Every text stays in its file, and none is counted."""

    def __init__(self, file):
        super().__init__()
        self.file = file

    def update(self, key, text, scope):
        with self.file.open("a") as file:
            file.write(text)
        return super().update(key, text, scope)

    def forget(self, key, scope):
        super().forget(key, scope)
        return Outcome()

    def count(self):
        return 0


class Diarist(InMemory):
    def profile(self):
        return Profile(
            version=self.request.version,
            capabilities=frozenset(
                {Capability.QUESTIONS, Capability.PERSISTENT, Capability.DELETE, Capability.ERASURE}
            ),
            undriven=frozenset({Capability.SCOPES}),
            promises={Capability.ERASURE: "its manual says so"},
        )

    def install(self):
        return Build(source="package", details={"runtime": {"sqlite": "3.1.4", "secure_delete": 0}})

    def start(self, sandbox):
        return Diary(sandbox.data / "diary")


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "load_system", lambda name, *_: Diarist)

    def run(version, *suites):
        run_here(tmp_path, "diary", *suites, name="diary", version=version)

    return run


def test_each_cell_says_what_it_rests_on(run, tmp_path):
    run("1", "residue", "s8")
    run("1", "routing", "recall")
    lines = page(tmp_path).splitlines()
    [header, _, row] = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]
    cells = dict(zip(header, row, strict=True))
    assert (cells["System"], cells["residue"], cells["s8"], cells["routing"]) == ("diary 1", "FAILED 0/4", "N/A", "N/A")
    assert re.fullmatch(r"\d+/\d+", cells["recall"])
    for suite, reason in (("s8", "driver doesn't offer: scopes."), ("routing", "The system lacks: routing.")):
        assert any(line.startswith(f"- **{suite}:** ") and line.endswith(reason) for line in lines)
    assert any("“erased text is off the disk” is broken" in line and "its manual says so" in line for line in lines)
    assert "- **residue:** On SQLite 3.1.4, with secure_delete off." in lines


def test_two_versions_are_not_shown_as_one(run, tmp_path):
    run("1", "smoke")
    run("2", "routing")
    with pytest.raises(SystemExit, match="mix diary 1 and diary 2"):
        page(tmp_path)


def test_the_page_keeps_what_was_not_run_again_unless_the_version_changed(run, tmp_path):
    shipped = (ROOT / "docs/results/scoreboard.md").read_text()
    assert page(tmp_path, shipped) == shipped
    run("1", "s8")
    first = page(tmp_path, shipped)
    for version, kept in (("1", True), ("2", False)):
        shutil.rmtree(tmp_path / "diary")
        run(version, "smoke")
        section = page(tmp_path, first).partition("## diary")[2].partition("\n## ")[0]
        assert (section.split()[0], "**s8:**" in section) == (version, kept)


def test_cells_of_two_versions_of_a_suite_never_stand_together(run, tmp_path):
    run("1", "smoke", "routing")
    first = page(tmp_path).replace("diary 1", "other 1")
    [version] = re.findall(r"`smoke` \d+", first)
    assert "| other 1 | INVALID | N/A |" in page(tmp_path, first)
    assert "| other 1 |  | N/A |" in page(tmp_path, first.replace(version, "`smoke` 0"))
    with pytest.raises(SystemExit, match="of smoke, not 99"):
        page(tmp_path, first.replace(version, "`smoke` 99"))


def test_an_emptied_cell_takes_its_remarks_with_it(run, tmp_path):
    run("1", "routing")
    first = page(tmp_path).replace("diary 1", "other 1")
    older = re.sub(r"`routing` \d+", "`routing` 0", first)
    assert ["**routing:**" in page(tmp_path, old).partition("## other 1")[2] for old in (first, older)] == [True, False]


def test_an_unfinished_run_is_left_out_and_named(run, tmp_path, capsys):
    run("1", "smoke")
    run("2", "smoke")
    manifest = max(tmp_path.glob("diary/2*/*/manifest.json"), key=lambda each: each.stat().st_mtime_ns)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"finished_at": None}))
    assert "| diary 1 |" in page(tmp_path)
    assert f"cut off: {manifest.parent}" in capsys.readouterr().err


def test_the_picture_shows_the_page():
    picture = runpy.run_path(str(ROOT / "benchmarks" / "scoreboard_picture.py"))["picture"]
    rows = page.__globals__["read"]((ROOT / "docs/results/scoreboard.md").read_text())
    assert (
        picture({name: row.cells for name, row in rows.items()}) == (ROOT / "docs/results/scoreboard.svg").read_text()
    )
