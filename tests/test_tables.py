"""The tables that a suite declares."""

import json
from dataclasses import dataclass

import pytest
from harness import RunFolder, run_here

from omh_lib.api import Breakdown, Case, Check, Fixtures, Suite, Table, Verdict
from omh_lib.run import registry


@dataclass(frozen=True, kw_only=True)
class Topical(Case):
    topic: str = "none"
    holds: bool = True

    def drive(self, instance):
        return None

    def judge(self, seen):
        fields = {"topic": self.topic, "matrix": {"4": {"recall": True}}, "resolve_status": "resolved"}
        return Verdict([Check("holds", self.holds, "it to hold", seen)], fields)


class Plain(Suite):
    """Its records have the fields that the tables of s6 and s2 are made from."""

    title = "Topics"

    def cases(self, profile):
        return [Topical(id="a", topic="cats"), Topical(id="b", topic="cats", holds=False)]

    def fixtures(self, profile):
        return Fixtures([Topical(id="sound")], [Topical(id="unsound", holds=False)])


class Declaring(Plain):
    breakdowns = (Breakdown(key="by_topic", fields=["topic"], title="Topic", chart_title="Passes by topic"),)

    @classmethod
    def tables(cls, records):
        records = list(records)
        yield Table(caption="<b>Labels", header=["Case", "Label"], rows=[[r.case_id, r.label] for r in records])
        yield Table(header=["Case", "Mark", "Tries"], rows=[[r.case_id, ("<seen>", "bad"), 3] for r in records])


@pytest.fixture
def run_of(tmp_path):
    """Runs a suite that is installed only for that long."""

    def run(suite):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(registry, "suite_class", lambda name: suite)
            return RunFolder(run_here(tmp_path, "in-memory", "topics").folder)

    return run


def test_no_table_is_drawn_for_a_field_s_name(run_of, cli):
    run = run_of(Plain)
    assert cli("report", run.path).code == 0
    assert 'class="matrix"' not in run.text("report.html")


def test_declared_tables_come_from_the_folder_alone(run_of, cli):
    run = run_of(Declaring)
    assert cli("report", run.path).code == 0
    report, page = run.text("report.md"), run.text("report.html")
    assert "| b | FAIL |" in report and "| cats | 2 | 1 |" in report and "Tries" not in report
    assert "<caption>&lt;b&gt;Labels</caption>" in page
    assert page.count('<td class="bad">') == page.count("&lt;seen&gt;") == page.count("<td>3</td>") == 2
    later = run_of(Declaring)
    assert cli("compare", run.path, later.path, "--no-pdf").code == 0
    [comparison] = later.path.glob("compare-*.html")
    assert "<h2>Passes by topic</h2>" in comparison.read_text()


def test_validate_counts_a_breakdown_again(run_of, cli):
    run = run_of(Declaring)
    assert cli("validate", run.path).code == 0
    summary = run.summary("topics")
    summary["extra"]["by_topic"]["cats"]["passed"] = 2
    (run.path / "topics.summary.json").write_text(json.dumps(summary))
    result = cli("validate", run.path)
    assert (result.code, "by_topic is" in result.out) == (1, True)


def test_a_row_must_be_as_long_as_the_header():
    with pytest.raises(ValueError, match="each row needs 2 cells"):
        Table(header=["Case", "Label"], rows=[["a"]])


@pytest.mark.parametrize("method", ["tables", "digest"])
def test_a_suite_that_crashes_over_its_records_ends_as_an_error(run_of, cli, method):
    run = run_of(type("Crashing", (Plain,), {method: lambda self, records: [Table(rows=[])]}))
    assert (run.statuses, len(run.records("topics"))) == ({"topics": "ERROR"}, 2)
    assert cli("validate", run.path).code == cli("report", run.path).code == 0
    assert "crashed" in run.text("report.md")
