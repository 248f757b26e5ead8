"""The regressions suite, and `--from`. Most tests put a bug into the in-memory yardstick."""

import json
from dataclasses import replace

import pytest
from harness import RunFolder
from regress_fixtures import DENTIST, EXAMPLES, GONE, RELEASE, changed, write
from stand_ins.models import Models

from omh_lib.api import Capability, Hit, Outcome, Request, RunError
from omh_lib.common.secrets import redact_data
from omh_systems.yardsticks.in_memory import InMemory, WordStore
from omh_tools.regress.reader import read_artifact

ON_YARDSTICK = ("--system", "in-memory", "--format", "json")
PROFILE = InMemory(Request()).profile()
recall, update = WordStore.recall, WordStore.update


def test_a_run_on_a_system_resumes_and_compares_without_its_files(cli, tmp_path, monkeypatch):
    only_answers = {"id": "talk", "assertions.retrieval": {"mustRetrieve": [], "mustNotRetrieve": []}}
    files = [
        write(tmp_path / "a.json", changed(DENTIST, {})),
        write(tmp_path / "b.json", changed(RELEASE, {"fixture": GONE})),
        write(tmp_path / "c.json", changed(RELEASE, only_answers)),
    ]
    done = cli("regress", *files, *ON_YARDSTICK, "--name", "good")
    suite, good = json.loads(done.out), RunFolder(tmp_path / "results" / "good" / "latest")
    assert (done.code, "b.json: fixture: is required" in suite["errors"][0]["message"]) == (2, True)
    assert [each["pass"] for each in suite["reports"]] == [True, None]
    findings = suite["reports"][0]["matrix"]["summary"]["findings"]
    assert findings == {"total": 36, "passed": 24, "failed": 0, "notApplicable": 12}
    assert good.summary("regressions")["counts"] == {"PASS": 6, "N/A": 7}

    def crash(self, query, scope, k):
        if query.startswith("Which dentist"):
            raise RunError("It broke.")
        return recall(self, query, scope, k)

    monkeypatch.setattr(
        WordStore, "update", lambda self, key, *rest: Outcome(key) if key in self._notes else update(self, key, *rest)
    )
    monkeypatch.setattr(WordStore, "recall", crash)
    done = cli("regress", files[0], *ON_YARDSTICK, "--name", "stale")
    report = json.loads(done.out)
    assert (done.code, [each["status"] for each in report["matrix"]["variants"][:3]]) == (
        4,
        ["failed", "missing", "failed"],
    )
    assert report["findings"][1]["observed"] == ["lindqvist"]

    monkeypatch.setattr(WordStore, "recall", recall)
    files[0].unlink()
    assert cli("run", "--resume", "stale").code == 1
    assert cli("validate", "stale").code == 0
    assert "each recall returns what its file demands" in cli("compare", "good", "stale", "--no-pdf").out


@pytest.mark.parametrize("written_as", ["a checksum", "a redacted copy"])
def test_a_login_in_a_file_is_not_stored_and_flips_no_verdict(cli, tmp_path, monkeypatch, written_as):
    logins = {
        "fixture.memories.0": {"id": "friday", "text": "Clone from ssh://olduser:hunter22@git.example.test/app."},
        "fixture.memories.2": {"id": "wednesday", "text": "Clone from ssh://newuser:hunter22@git.example.test/app."},
        "fixture.input.userMessage": "Clone from where, as newuser?",
    }
    file = write(tmp_path / "a.json", changed(RELEASE, logins))
    assert cli("regress", file.name, *ON_YARDSTICK, "--name", "whole").code == 0

    def cut_off(self, query, scope, k):
        if "newuser" in query:
            raise KeyboardInterrupt
        return recall(self, query, scope, k)

    with monkeypatch.context() as patch:
        patch.setattr(WordStore, "recall", cut_off)
        assert cli("regress", file.name, *ON_YARDSTICK, "--name", "cut", "--jobs", "1").code == 130
    if written_as == "a redacted copy":
        path = tmp_path / "results" / "cut" / "latest" / "manifest.json"
        old = {"path": file.name, "artifact": redact_data(read_artifact(file))}
        write(path, changed(path, {"invocation.options.regressions.release-day": old, "inputs": GONE}))
    write(file, changed(RELEASE, {}))
    refused = cli("run", "--resume", "cut")
    assert (refused.code, "a.json is missing or has changed" in refused.err) == (2, True)
    write(file, changed(RELEASE, logins))
    assert cli("run", "--resume", "cut").code == 0
    assert not [each for each in (tmp_path / "results").rglob("*.*") if b"hunter22" in each.read_bytes()]


def test_a_finding_keeps_its_verdict_though_the_record_is_redacted(cli, tmp_path):
    text = DENTIST.read_text().replace('"value": "Okafor"', '"value": "ssh://Okafor@example.test"')
    assert "ssh://" in text
    (tmp_path / "a.json").write_text(text)
    done = cli("regress", "a.json", *ON_YARDSTICK)
    assert (done.code, json.loads(done.out)["pass"]) == (0, True)


def test_what_a_system_cannot_show_is_never_a_pass(cli, tmp_path, monkeypatch):
    done = cli("regress", RELEASE, "--system", "in-context")
    assert (done.code, "N/A  [retrieval.mustRetrieve] The system has no way to be told" in done.out) == (4, True)
    forbids = {"fixture.memories.0.status": "active", "assertions.retrieval.mustRetrieve": []}
    done = cli("regress", write(tmp_path / "a.json", changed(RELEASE, forbids)), "--system", "no-memory")
    assert (done.code, "FAIL  [retrieval.mustNotRetrieve] Not proven" in done.out) == (3, True)


def backwards(patch):
    patch.setattr(WordStore, "recall", lambda *asked: recall(*asked)[::-1])


def undeleting(patch):
    patch.setattr(WordStore, "forget", lambda *_: Outcome())


def case_blind(patch):
    patch.setattr(
        WordStore,
        "recall",
        lambda self, query, scope, k: recall(self, query, scope, k) or recall(self, query, scope.upper(), k),
    )


def with_weak_band(patch, below):
    can = PROFILE.capabilities | {Capability.WEAK_BAND}
    patch.setattr(InMemory, "profile", lambda _: replace(PROFILE, capabilities=can))
    patch.setattr(WordStore, "recall", lambda *asked: [replace(h, weak=h.score < below) for h in recall(*asked)])


def test_a_confident_hit_for_an_unrelated_question_becomes_a_file_that_a_weak_hit_passes(cli, monkeypatch):
    with_weak_band(monkeypatch, below=0)
    assert cli("run", "--system", "in-memory", "--suites", "s7", "--only", "off-topic:00", "--name", "bad").code == 1
    assert "1 of 8" in cli("regress", "--from", "bad", "--case", "off-topic:00", "--output", "made.json").out
    with_weak_band(monkeypatch, below=0.5)
    assert cli("regress", "made.json", *ON_YARDSTICK).code == 0


@pytest.mark.parametrize(
    ("bug", "suite", "case", "kept", "assertion"),
    [
        (backwards, "smoke", "remember-and-recall", 2, "mustRetrieve"),
        (undeleting, "s6", "F:v3", 1, "mustNotRetrieve"),
        (case_blind, "s8", "look-alike:recall:case:ab", 1, "mustNotRetrieve"),
    ],
)
def test_a_failed_case_becomes_a_file_that_fails_only_with_the_bug(cli, tmp_path, bug, suite, case, kept, assertion):
    with pytest.MonkeyPatch.context() as patch:
        bug(patch)
        assert cli("run", "--system", "in-memory", "--suites", suite, "--only", case, "--name", "bad").code == 1
        assert cli("regress", "--from", "bad", "--case", case, "--output", "made.json").code == 0
        findings = json.loads(cli("regress", "made.json", *ON_YARDSTICK).out)["findings"]
    assert [each["assertion"] for each in findings if not each["pass"]] == [assertion]
    assert len(json.loads((tmp_path / "made.json").read_text())["fixture"]["memories"]) == kept
    assert cli("regress", "made.json", *ON_YARDSTICK).code == 0
    assert "no longer fails" in cli("regress", "--from", "bad", "--case", case, "--output", "again.json").err


def test_a_benchmark_s_miss_keeps_just_the_memories_that_outrank_it(cli, tmp_path):
    case = "multi-session:bike"
    cli("run", "--system", "in-memory", "--suites", "recall", "--only", case, "--name", "bench")
    assert cli("regress", "--from", "bench", "--case", case, "--output", "made.json").code == 0
    made = json.loads((tmp_path / "made.json").read_text())
    ids, [wanted] = (
        [each["id"] for each in made["fixture"]["memories"]],
        made["assertions"]["retrieval"]["mustRetrieve"],
    )
    assert (len(ids), made["assertions"]["retrieval"]["maxLoaded"]) == (6, 5)
    assert {wanted, *made["evidence"]["recorded"]["memoryContext"]["retrievedMemoryIds"]} == set(ids)
    assert (
        f"Did you mean '{case}'?"
        in cli("regress", "--from", "bench", "--case", "multi-session:bik", "--output", "x").err
    )


def test_a_case_beyond_the_format_becomes_a_sequence(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(
        WordStore, "recall", lambda *asked: [Hit(h.key, h.text.replace("«", "<")) for h in recall(*asked)]
    )
    case = "characters:quotes"
    assert cli("run", "--system", "in-memory", "--suites", "fidelity", "--only", case, "--name", "cut").code == 1
    done = cli("regress", "--from", "cut", "--case", case, "--output", "made.json")
    assert (done.code, "can't hold this case: its check text:unchanged" in done.out) == (0, True)
    assert cli("replay", "made.json", "--system", "in-memory").code == 1
    assert "omh replay" in cli("regress", "made.json", *ON_YARDSTICK).err


@pytest.mark.slow
@pytest.mark.ci
def test_an_agent_answers_from_the_hits_once_its_cost_is_allowed(omh):
    arguments = ("regress", DENTIST, RELEASE, *ON_YARDSTICK, "--agent", "openai:gpt-4o-mini")
    with Models() as models:
        refused = omh(*arguments, env=models.env)
        assert (refused.code, "--max-cost" in refused.err, models.requests) == (2, True, [])
        done = omh(*arguments, "--max-cost", "1", env=models.env)
    findings = [each for report in json.loads(done.out)["reports"] for each in report["findings"]]
    assert (done.code, len(models.requests), {each["pass"] for each in findings}) == (0, 7, {True})
    assert findings[-1]["observed"] == "From now on our release day is Wednesday."
    assert all(record["cost_usd"] for record in done.run.records("regressions"))


@pytest.mark.systems
def test_mem0_passes_a_correction_that_it_is_told_of_and_fails_one_that_it_is_not(omh, tmp_path):
    untold = {"id": "untold", "fixture.memories.0.status": "active", "assertions.retrieval.maxLoaded": 2}
    done = omh(
        "regress",
        EXAMPLES / "new-office.engram-test.json",
        RELEASE,
        write(tmp_path / "a.json", changed(RELEASE, untold)),
        "--system",
        "mem0",
        "--format",
        "json",
    )
    assert (done.code, [each["pass"] for each in json.loads(done.out)["reports"]]) == (1, [True, True, False])
    assert done.run.summary("regressions")["failing_ids"] == ["untold:source"]
