"""Suite s1, on stand-ins for OmniMem's script, the data set, the server and `claude`.

The stand-in script is moved to a port of the test's own, except in the one test that needs a real omh process.
"""

import hashlib
import json
import os
import socket
import time
from contextlib import suppress

import pytest
from harness import eventually, omh_here
from stand_ins import judged_stage
from stand_ins.loopback import Loopback, Reply, closed_port

from omh_lib.api import Capability, RunError
from omh_lib.instances import ports
from omh_suites.benchmarks import files
from omh_suites.judged import Judged, script, source
from omh_systems.omnimem import contract

KEY = "sk-ant-stand-in-0123456789"
GATE = "memory beats no memory"
KAYAK, HIVES, FERRET = (each[2] for each in judged_stage.QUESTIONS)


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    """The script's pin, the data set's host, and a cache for the tests that don't need one of their own."""
    folder = tmp_path_factory.mktemp("upstream")
    with Loopback(lambda request: Reply(judged_stage.data_set())) as host:
        yield judged_stage.repository(folder / "omnimem"), host, folder / "cache"


class Stage:
    """A logged-in user, who runs omh in this process."""

    def __init__(self, folder, upstream, monkeypatch, capsys):
        self.folder, self.capsys = folder, capsys
        self.scripts, self.host, cache = upstream
        self.home = judged_stage.user_home(folder / "home")
        self.binary = judged_stage.server(folder / "omnimem", folder / "server.json")
        self.env = {"HOME": self.home, "PATH": judged_stage.programs(folder / "bin"), "OMH_DATA": cache}
        self.env["OMH_LOCK"] = self.pin()
        for name in [name for name in os.environ if name.startswith(("ANTHROPIC", "CLAUDE", "OPENAI", "XDG"))]:
            monkeypatch.delenv(name)
        for name, value in self.env.items():
            monkeypatch.setenv(name, str(value))
        with closed_port() as url:
            self.port = int(url.rpartition(":")[2])
        monkeypatch.setattr(script, "PORT", self.port)
        monkeypatch.chdir(folder)
        self.trouble()

    def pin(self, data=None, **changes):
        return judged_stage.write_lock(self.folder / "pins.lock", self.scripts | changes, self.host.url, data)

    def use(self, data):
        self.pin(data)
        files.data_file(source.DATA).parent.mkdir(parents=True, exist_ok=True)
        files.data_file(source.DATA).write_bytes(data)

    def trouble(self, claude=":", **troubles):
        (self.home / "claude.sh").write_text(f"trouble() {{ {claude}; }}\n")
        (self.home / "troubles.json").write_text(json.dumps({"port": self.port, **troubles}))

    def omh(self, *words):
        done = omh_here(self.capsys, *words)
        assert ports.is_free(self.port) or done.code == 2, "a server was left running"
        return done

    def run(self, limit, *options, max_cost=5):
        target = ["--binary", self.binary, "--suites", "judged"]
        return self.omh("run", *target, "--limit", limit, "--max-cost", max_cost, *options)

    def resume(self):
        return self.omh("run", "--resume", "omnimem-binary", "--max-cost", 5)

    @property
    def calls(self):
        """The kind, question, Anthropic key and OpenAI key of each call of `claude`."""
        path = self.home / "calls"
        return [line.split("|") for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def asked(self):
        return [question for kind, question, *_ in self.calls if kind == "memory"]


@pytest.fixture
def stage(tmp_path, upstream, monkeypatch, capsys):
    return Stage(tmp_path, upstream, monkeypatch, capsys)


def reasons(result):
    return [record.get("reason", "") for record in result.run.records("s1")]


def test_a_whole_run_in_a_shell_full_of_secrets(stage, monkeypatch):
    (precious := stage.folder / "precious" / "notes.txt").parent.mkdir()
    precious.write_text(f"ANTHROPIC_API_KEY={KEY}")
    secrets = dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"), KEY)
    theirs = {"OMNIMEM_BENCH_TMP": precious.parent, "OMNIMEM_ENV_FILE": precious, "XDG_DATA_HOME": stage.home}
    for name, value in (secrets | theirs | {"OPENAI_API_KEY": KEY, "CI_TOKEN": KEY}).items():
        monkeypatch.setenv(name, str(value))
    stage.trouble(f'[ "$kind$question" = "verdict{FERRET}" ] && reply "That is INCORRECT."')

    result = stage.run(4, "--config", "RECALL_WEAK_SCORE=0.3", "--config", f"OMNIMEM_BENCH_TMP={precious.parent}")

    assert result.code == 0, result.output
    run = result.run
    assert list(run.labels("s1").items()) == [
        *[("question:1", "PASS"), ("question:2", "PASS"), ("question:3", "FAIL")],
        *[("question:4", "N/A"), ("overall", "PASS")],  # the data set has three
    ]
    second = run.records("s1")[1]
    assert (second["qid"], second["gold"], second["writes"]) == ("q2", "47", 3)
    assert second["answers"]["none"] == "I don't know."
    summary = run.summary("s1")
    assert summary["fixtures"] == {"positive": True, "negative": True}
    assert [(gate["name"], gate["held"]) for gate in summary["gates"]] == [(GATE, True)]
    assert summary["extra"]["cost_usd"] == pytest.approx(len(stage.calls) * 0.05) == 0.9
    for words in (
        "strict rubric: 2 of 3 (67%, 21% to 94%) with memory, 0 of 3 (0%, 0% to 56%) without",
        "multi-session`, strict: 1 of 2",
        "p = 0.5, so chance could explain",
        "4 verdicts ended in INCORRECT",
        "can't be compared with official",
        "drops as duplicates count as written",
    ):
        assert words in run.text("report.md")
    assert stage.omh("validate", run.path).code == 0

    assert {tuple(keys) for _, _, *keys in stage.calls} == {(KEY, "")}
    server = json.loads((stage.folder / "server.json").read_text())
    assert (server["settings"], server["env"]["RECALL_WEAK_SCORE"]) == ("", "0.3")
    assert [name for name, value in server["env"].items() if KEY in value or str(stage.home) in value] == []
    assert precious.exists()
    assert "INFO remember" in run.text("logs/s1.log")
    assert sorted(path.name for path in run.path.glob("files/s1/*")) == ["answers.jsonl", "sample.json"]
    vendored = [path for path in source.pinned().folder.rglob("*") if path.is_file()]
    assert {path.parent for path in vendored} == {source.pinned().program.parent}


def test_a_memory_that_recalls_nothing_breaks_the_gate(stage):
    result = stage.run(1, "--config", "RECALL_MIN_SCORE=1")
    assert (result.code, result.run.broken_gates) == (1, {GATE})
    assert result.run.records("s1")[-1]["evidence"][0]["seen"] == "0 of 1 with memory, 0 without"


def test_a_resume_asks_only_for_a_failed_answer_and_a_torn_line(stage, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    refusal = f'[ "$kind$question" = "none{KAYAK}" ] && echo "Overloaded for $ANTHROPIC_API_KEY" >&2 && exit 1'
    stage.trouble(refusal, script={"q3_abs": "tears"})
    result = stage.run(3)
    assert result.code == 4
    assert list(result.run.labels("s1").values()) == ["ERROR", "PASS", "ERROR", "ERROR"]
    failed, _, torn, overall = reasons(result)
    assert "q1 can't be scored: the answer in mode none failed (Overloaded for [redacted])" in failed
    assert all(words in torn for words in ("exited with 1", "the connection broke"))
    assert "lacks 2 of 3" in overall
    summary = result.run.summary("s1")
    assert (summary["gates"][0]["held"], summary["extra"]["scored"], summary["extra"]["errors"]) == (None, 1, 2)
    assert not any(KEY in path.read_text() for path in result.run.path.rglob("*") if path.is_file())

    stage.trouble()
    result = stage.resume()
    assert result.code == 0, result.output
    assert "s1 will cost about $1.00" in result.out
    assert stage.asked == [KAYAK, HIVES, FERRET, KAYAK, FERRET]
    qids = {record["case_id"]: record.get("qid") for record in result.run.records("s1")}
    assert qids == {"question:1": "q1", "question:2": "q2", "question:3": "q3_abs", "overall": None}
    assert "1.45 on answers and verdicts, of which \\$0.55 on failed attempts" in result.run.text("report.md")


def test_max_cost_stops_the_script_and_a_resume_has_to_be_of_the_same_sample(stage):
    # The first question costs $0.90, so that $0.50 is too little to set aside for the second.
    stage.trouble("price=0.15", script={"q2": "hangs"})
    result = stage.run(2, max_cost=1.5)
    assert result.code == 4
    assert result.run.labels("s1") == {"question:1": "PASS", "question:2": "ERROR"}
    assert "Stopped at the limit of $1.50" in result.out

    stage.trouble()
    stage.use(judged_stage.data_set("Another turn."))
    refused = stage.resume()
    assert refused.code == 2 and "longmemeval" in refused.err
    stage.pin()
    (sample := result.run.path / "files" / "s1" / "sample.json").write_text(sample.read_text().replace('"20"', '"5"'))
    assert "Can't resume s1: its flags was" in stage.resume().out
    (journal := result.run.path / "files" / "s1" / "answers.jsonl").write_text(journal.read_text()[:50])
    assert "answers.jsonl is damaged" in stage.resume().out
    assert stage.asked == [KAYAK]


def test_max_cost_stops_a_dear_question_between_two_calls(stage):
    stage.trouble("price=0.3")
    result = stage.run(1, max_cost=1)
    assert (result.code, len(stage.calls)) == (4, 3)
    assert "Stopped at the limit of $1.00" in result.out
    assert result.run.summary("s1")["extra"]["cost_usd"] == 0.9
    assert stage.resume().run.summary("s1")["extra"]["cost_usd"] == 2.7


def test_turns_that_are_too_long_are_named_and_hits_that_fill_no_argument_are_answered(stage):
    longest = 50_000 - len("[2023/05/20 (Sat) 02:21] user: ")
    stage.use(judged_stage.data_set("a" * (longest + 1), "語" * longest, "nul \0"))
    stage.trouble("[ $kind = memory ] && reply green")
    result = stage.run(1)
    assert result.run.labels("s1") == {"question:1": "PASS", "overall": "PASS"}, result.output
    assert result.run.records("s1")[0]["too_long_turns"] == ["session 1, turn 3: 50,001 characters"]
    assert "refused 1 turn as too long" in result.run.text("report.md")
    assert (stage.home / "prompt").read_text().count("語") == longest


def test_a_question_that_fails_twice_at_one_step_is_left_out(stage):
    stage.use(judged_stage.data_set("UNSTORABLE"))
    stage.trouble(f'[ "$kind$question" = "memory{FERRET}" ] && reply "never mentioned"')
    assert "1 of its writes failed" in reasons(stage.run(3))[0]
    result = stage.resume()
    assert result.run.labels("s1") == dict.fromkeys(("question:2", "question:3", "overall"), "PASS") | {
        "question:1": "N/A"
    }
    assert "q1 failed twice at the same step" in result.run.text("report.md")
    assert result.run.summary("s1")["extra"]["cost_usd"] == 1.2
    assert (result.code, stage.resume().code, stage.asked) == (0, 0, [KAYAK, HIVES, FERRET, KAYAK])


def test_a_question_that_never_leaves_a_line_is_paid_for_only_twice(stage):
    stage.trouble(script={"q1": "tears"})
    stage.run(1)
    stage.resume()
    assert "paid for twice" in reasons(stage.resume())[0]
    assert stage.asked == [KAYAK, KAYAK]


def test_inputs_name_the_data_and_the_script_as_it_is(stage, monkeypatch):
    monkeypatch.setenv("OMH_DATA", str(stage.folder / "cache"))
    assert Judged().inputs() == {}
    Judged().fetch()
    before = Judged().inputs()
    assert before["longmemeval"] == hashlib.sha256(judged_stage.data_set()).hexdigest()
    assert before["omnimem-benchmark"] == stage.scripts["commit"]
    source.pinned().program.with_name("judge.py").write_text("# edited")
    assert [name for name, value in Judged().inputs().items() if value != before[name]] == ["omnimem-benchmark files"]


def test_a_killed_harness_leaves_no_server_and_pays_for_nothing_twice(stage, omh):
    try:
        ports.Lease(8766).release()
    except RunError as error:
        pytest.skip(str(error))
    stage.trouble(port=8766, script={"q2": "hangs"})
    options = ["--binary", stage.binary, "--suites", "s1", "--limit", 2, "--max-cost", 5]
    omh.env = dict(os.environ, TMPDIR=str(omh.scratch))
    with omh.start("run", *options) as harness:
        records = "results/*/????-??-??/*/s1.jsonl"
        while not ((stage.home / "hanging").exists() and any(path.read_text() for path in omh.cwd.glob(records))):
            assert harness.poll() is None, harness.communicate()
            time.sleep(0.02)
        assert not ports.is_free(8766)
        harness.kill()
    eventually(lambda: not omh.leftovers() and ports.is_free(8766))

    next(omh.cwd.glob(records)).unlink()  # as if it had died between the line and its record
    stage.trouble()
    result = stage.resume()
    assert result.code == 0, result.output
    assert stage.asked == [KAYAK, HIVES]
    assert result.run.summary("s1")["extra"]["cost_usd"] == 0.6


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"answers": {}}, "wrote a line that omh can't read (answers: "),
        ({"qid": "q1"}, "asked q1 out of its turn"),
        ({"omnimem_version": "7.0.3"}, "a server of version 7.0.3, not 7.0.10"),
    ],
)
def test_a_line_that_cannot_be_trusted_stops_the_script(stage, change, problem):
    stage.trouble(script={"q2": change, "q3_abs": "hangs"})
    result = stage.run(3)
    _, second, third, _ = reasons(result)
    assert (result.code, third) == (4, "Not asked, after the error in question:2.")
    assert problem in second


def test_a_script_that_hangs_is_ended(stage, monkeypatch):
    monkeypatch.setattr(script, "_PATIENCE", 0.005)
    stage.trouble(script={"q1": "hangs"})
    assert "finished no question in" in reasons(stage.run(1))[0]


def test_nothing_is_spent_on_a_second_judge_or_on_skipped_questions(stage):
    stage.trouble(second_judge=True)
    assert "plans 20 model calls for 2 questions" in reasons(stage.run(2))[0]
    stage.trouble()
    assert "asks its questions in order" in reasons(stage.run(2, "--only", "question:2"))[0]
    assert "lacks 2 of 2" in reasons(stage.run(2, "--only", "overall"))[0]
    assert stage.calls == []


def test_nothing_starts_without_consent_the_port_and_claude(stage):
    def refusal(result):
        assert (result.code, result.err.count("omh: "), stage.calls) == (2, 1, [])
        assert not (stage.folder / "results").exists()
        return result.err

    assert "--max-cost 45" in refusal(stage.omh("run", "--binary", stage.binary, "--suites", "judged"))
    with socket.create_server(("127.0.0.1", stage.port)) as stranger:
        assert f"Port {stage.port} is in use" in refusal(stage.run(1))
        stranger.setblocking(False)
        with suppress(BlockingIOError):
            pytest.fail(f"the stranger was called: {stranger.accept()}")
    other_run = ports.Lease(stage.port)  # between two of its questions, when nothing listens
    assert f"Port {stage.port} is in use" in refusal(stage.run(1))
    other_run.release()
    (stage.env["PATH"] / "claude").unlink()
    assert "`claude` is not on PATH" in refusal(stage.run(1))


def test_a_dry_run_and_another_system_need_nothing(stage, monkeypatch):
    (stage.env["PATH"] / "claude").unlink()
    result = stage.omh("run", "--system", "in-memory", "--suites", "judged", "--limit", 1)
    assert result.run.summary("s1")["not_applicable"] == "The system lacks: omnimem-7-binary."
    assert Capability.OMNIMEM_7_BINARY not in contract.profile("6.6.0", {}).capabilities

    monkeypatch.setenv("OMH_DATA", str(stage.folder / "empty"))
    result = stage.omh("run", "--binary", stage.binary, "--suites", "judged", "--dry-run")
    assert (result.code, (stage.folder / "empty").exists()) == (0, False)
    assert "about $30.00: 360 calls" in result.out
    assert "about $250.00" in stage.run(9999, "--dry-run").out


def test_what_is_fetched_is_checked_and_then_needs_no_network(stage, monkeypatch):
    monkeypatch.setenv("OMH_DATA", str(stage.folder / "cache"))
    Judged().fetch()
    program, data = source.pinned().program, files.data_file("longmemeval")
    assert program.is_relative_to(stage.folder / "cache" / "vendor" / "omnimem")
    requests = len(stage.host.requests)
    stage.pin(url="/no/such/repository")
    Judged().fetch()
    assert len(stage.host.requests) == requests

    program.with_name("judge.py").unlink()
    assert "judge.py is missing. Run `omh fetch --suites s1`" in reasons(stage.run(1))[0]
    stage.pin()
    data.write_bytes(data.read_bytes().replace(b"green", b"mauve"))
    assert not files.is_fetched("longmemeval")
    Judged().fetch()
    source.require_fetched()

    stage.pin(data=b"another data set")
    result = stage.run(1)
    assert (result.code, stage.calls) == (4, [])
    assert "Wrong checksum" in result.err
    assert "data is missing or damaged" in reasons(result)[0]
