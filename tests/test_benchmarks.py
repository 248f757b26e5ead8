"""The benchmark suites, run in this process on the yardsticks, with invented data and a stand-in for the models."""

import hashlib
import json
from collections import Counter
from dataclasses import replace

import pytest
from benchmark_data import LOCOMO, LONGMEMEVAL
from harness import RunFolder, run_here
from stand_ins.loopback import Loopback, Reply
from stand_ins.models import KEY, Models, Says, refusal

from omh_lib.api import Hit, Outcome, RunError, check_suite
from omh_lib.instances.budget import Budget
from omh_suites.benchmarks import arrays, files, longmemeval
from omh_suites.benchmarks.locomo import Locomo
from omh_suites.benchmarks.recall import Recall
from omh_systems.yardsticks.in_memory import InMemory, WordStore

AGENT = ("--agent", "openai:gpt-4o-mini")
CALL = 100 * 0.15e-6 + 10 * 0.6e-6


@pytest.fixture(autouse=True)
def models(monkeypatch, tmp_path):
    """Also a mirror of both data sets, and an empty cache."""
    monkeypatch.chdir(tmp_path)
    # The one is compact, with raw UTF-8; a lone surrogate can only be escaped.
    served = {
        "/longmemeval": json.dumps(LONGMEMEVAL, ensure_ascii=False).encode(errors="backslashreplace"),
        "/locomo": json.dumps(LOCOMO, indent=2).replace("\n", "\r\n").encode(),
    }
    with Models() as server, Loopback(lambda request: Reply(served[request.path])) as server.mirror:
        pins = [
            f'[{path[1:]}]\nurl = "{server.mirror.url}{path}"\nbytes = {len(body)}\n'
            f'sha256 = "{hashlib.sha256(body).hexdigest()}"\n'
            for path, body in served.items()
        ]
        (tmp_path / "lock").write_text("".join(pins))
        for name, value in (server.env | {"OMH_LOCK": tmp_path / "lock", "OMH_DATA": tmp_path / "data"}).items():
            monkeypatch.setenv(name, str(value))
        yield server


@pytest.fixture
def run(tmp_path):
    """With options that no flag sets, and without reports."""

    def start(suite, system="in-memory", only=None, **options):
        runner = {"consent": lambda _: Budget(1)}
        return RunFolder(
            run_here(tmp_path / "results", system, suite, runner=runner, only=only, options=options).folder
        )

    return start


@pytest.fixture
def stored(monkeypatch):
    """The store and the text of each write, except the fixtures'."""
    writes, remember = [], WordStore.remember

    def spy(store, text, scope):
        writes.extend([] if "boathouse" in text else [(store, text)])
        return remember(store, text, scope)

    monkeypatch.setattr(WordStore, "remember", spy)
    return writes


def agent(strategy):
    return {"model_id": "openai:tiny", "instructions": "Be brief.", "memory_strategy": strategy}


def by_id(folder, suite):
    return {record["case_id"]: record for record in folder.records(suite)}


def test_recall_gives_nothing_for_nothing_or_for_everything(run):
    check_suite(Recall, InMemory)
    scores = {name: run("recall", name).summary("recall") for name in ("no-memory", "in-context", "in-memory")}
    assert [each["extra"]["score"]["passed"] for each in scores.values()] == [0, 0, 24]
    assert [each["extra"]["retrieval"]["recall_any@5"]["passed"] for each in scores.values()] == [0, 0, 44]
    assert "24 of 96 (25%; 17% to 35%)" in scores["in-memory"]["notes"][0]
    assert scores["in-memory"]["notes"][-1].endswith("an outdated statement came first: 6 questions.")


def test_recall_s_data_changes_only_with_its_version():
    samples = {entry: entry.load() for entry in Recall().sampled()}
    histories = {entry.history: sample.turns for entry, sample in samples.items()}
    asked = [(each.question, each.expected, sorted(each.evidence), sorted(each.stale)) for each in samples.values()]
    assert (Recall.version, hashlib.sha256(repr([histories, asked]).encode()).hexdigest()[:12]) == (3, "9dbb7e7384de")


def test_longmemeval_s_quirks_and_what_the_system_sees(cli, stored, monkeypatch):
    monkeypatch.setattr(arrays, "_WINDOW", 37)  # so that windows end everywhere
    result = cli("run", "--system", "in-memory", "--suites", "longmemeval", "--no-pdf")
    assert result.run.labels("longmemeval") == {
        "0a1b2c3d": "PASS",
        "gpt4_4e5f": "PASS",
        "77aa88bb": "N/A",
        "99cc00dd_abs": "N/A",
        "55ee66ff": "FAIL",
    }
    assert (result.code, cli("validate", result.run.path).code) == (0, 0)
    assert by_id(result.run, "longmemeval")["0a1b2c3d"]["expected"] == "3"
    extra = result.run.summary("longmemeval")["extra"]
    assert (extra["score"]["total"], extra["not_applicable"], extra["cost_usd"]) == (3, 2, 0)
    lichens = 'user: Tell me about lichens, naïvely: "]},{" 🦙'
    assert [text for _, text in stored][:6] == [
        f"[2023/05/01 (Mon) 09:00] {lichens}",
        "[2023/05/02 (Tue) 09:00] user: Rainy today.",
        "[2023/05/02 (Tue) 09:00] user: I own two kayaks.",
        f"[2023/05/03 (Wed) 09:00] {lichens}",
        "[2023/05/30 (Tue) 23:17] user: Now I own 3 kayaks.",
        "[2023/05/04 (Thu) 09:00] user: The ferry is moored at Tobermory \ufffd",
    ]
    assert list(Counter(store for store, _ in stored).values()) == [5, 1, 2]


def test_long_turns_are_split_and_extracted_facts_stand_for_their_turn(run, stored, monkeypatch):
    profile, recall = InMemory.profile, WordStore.recall
    monkeypatch.setattr(InMemory, "profile", lambda system: replace(profile(system), longest_text=40))
    monkeypatch.setattr(WordStore, "recall", lambda *given: [Hit("fact", "", source=h.key) for h in recall(*given)])
    assert run("longmemeval", only="gpt4_*").labels("longmemeval") == {"gpt4_4e5f": "PASS"}
    assert max(len(text) for _, text in stored) == 40


def test_a_refused_turn_is_a_result_and_is_reported(run, monkeypatch):
    remember, refused = WordStore.remember, Outcome(refusal="duplicate")
    monkeypatch.setattr(WordStore, "remember", lambda *given: refused if "3 kayaks" in given[1] else remember(*given))
    folder = run("longmemeval", only="0a*")
    [record] = folder.records("longmemeval")
    assert (record["label"], record["refused_turns"], record["refused_evidence"]) == ("FAIL", 1, 1)
    assert "For 1 of them, that included evidence" in folder.summary("longmemeval")["notes"][-1]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"<html>", r"byte 0, expected \["),
        (b'[{"question_id": "a', "Unterminated string"),
        (b'[ {"question_id": "a"}]', "byte 2, question_type: Field required"),
        (b'["\xff"]', "isn't UTF-8"),
    ],
)
def test_a_file_that_is_not_the_data_set_is_named(tmp_path, content, problem):
    (path := tmp_path / "data.json").write_bytes(content)
    with pytest.raises(RunError, match=problem):
        longmemeval._index(path, "")


@pytest.mark.parametrize("suite", [Locomo, longmemeval.LongMemEval])
def test_inputs_follow_the_file_that_is_read(suite, tmp_path):
    assert suite().inputs() == Recall().inputs() == {}
    suite().fetch()
    path, lock = files.data_file(suite.data), tmp_path / "lock"
    first, second = path.read_bytes(), path.read_bytes().replace(b"What ", b"Wot? ").replace(b"How ", b"Wot?")
    before, after = (hashlib.sha256(each).hexdigest() for each in (first, second))
    assert suite().inputs() == {suite.data: before}
    assert not any("Wot?" in entry.load().question for entry in suite().sampled())

    path.write_bytes(second)  # the same size and inode
    assert suite().inputs() == {}
    assert any("Wot?" in entry.load().question for entry in suite().sampled())
    lock.write_text(lock.read_text().replace(before, after))
    path.rename(files.data_file(suite.data))
    assert suite().inputs() == {suite.data: after}


def test_a_settled_file_is_read_once_for_each_state(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CLOCK_STEP_SECONDS", 0)
    reads, path = [], tmp_path / "data.json"
    monkeypatch.setattr(files.files, "sha256", lambda path: reads.append(path.read_text()) or reads[-1])
    for text in ("one", "two"):
        (tmp_path / "new").write_text(text)
        (tmp_path / "new").replace(path)
        assert files.checksum(path) == files.checksum(path) == text
    assert reads == ["one", "two"]


def test_a_history_that_changes_during_the_run_is_not_used():
    (suite := longmemeval.LongMemEval()).fetch()
    entry, path = suite.sampled()[0], files.data_file("longmemeval")
    path.write_bytes(path.read_bytes().replace(b"3 kayaks", b"4 kayaks"))
    with pytest.raises(RunError, match="changed during the run"):
        entry.load()


@pytest.mark.slow
@pytest.mark.ci
def test_a_judge_that_takes_the_agent_s_model_needs_room_to_think():
    haiku = agent("no_memory") | {"model_id": "anthropic:claude-haiku-4-5"}
    with pytest.raises(ValueError, match=r"Raise evaluator\.model_args\.max_tokens"):
        Recall.takes(agent=haiku, evaluator={"model_args": {"thinking": True}})


def test_locomo_s_licence_comes_before_its_download(cli, models, capsys):
    assert cli("run", "--system", "in-memory", "--suites", "locomo", "--dry-run").code == 0
    assert models.mirror.requests == []
    serve, shown = models.mirror.answer, []
    models.mirror.answer = lambda request: shown.append(capsys.readouterr().err) or serve(request)
    assert cli("fetch", "--system", "in-memory", "--suites", "locomo").code == 0
    assert "CC BY-NC 4.0" in shown[0]


def test_locomo_s_quirks_and_limits(run, stored):
    records = by_id(run("locomo", limit=1), "locomo")
    assert [(each["category"], each["label"], each["expected"]) for each in records.values()] == [
        ("multi-hop", "PASS", "mugs, bowls"),
        ("temporal", "PASS", "2019"),
        ("open-domain", "N/A", "Yes"),
        ("single-hop", "PASS", "a red one"),
        ("adversarial", "N/A", "Not mentioned in the conversation."),
    ]
    assert [text for _, text in stored] == [
        "[1:56 pm on 8 May, 2023] Ines: Look! [shares a photo: a red canoe]",
        "[1:56 pm on 8 May, 2023] Tam: My pottery sells mugs.",
        "[9:00 am on 2 June, 2023] Tam: I opened my pottery in 2019.",
    ]
    assert [set(entry.load().evidence) for entry in Locomo().sampled()[5:8]] == [{1, 2}, {2}, set()]
    few = Locomo(Locomo.takes(limit_stimuli=2)).sampled()
    assert Counter(entry.history for entry in few) == {"conv-1": 2, "conv-2": 2}


def test_locomo_s_quirks_are_told_in_the_records_and_the_summary(run):
    folder = run("locomo", only="conv-2:*")
    records = sorted(folder.records("locomo"), key=lambda record: record["number"])
    assert [[quirk[:22] for quirk in record.get("quirks", ())] for record in records] == [
        ["Evidence ids are missp"],
        ["An evidence id names n", "Evidence ids are missp"],
        ["The data gives no evid"],
        [],
        [],
        ["A repeat of an earlier"],
        ["Adversarial, though th"],
        ["Adversarial, but the d"],
    ]
    assert records[1]["unknown_evidence"] == ["D", "D9:9"]
    assert records[5]["case_id"] == records[3]["case_id"] + "-2"
    assert (records[7]["label"], records[7]["expected"], "unanswerable" in records[7]) == ("PASS", "No", False)
    notes = folder.summary("locomo")["notes"]
    for record in records:
        for quirk in record.get("quirks", ()):
            assert any(note.startswith(quirk) and record["case_id"] in note for note in notes)
    [record] = run("locomo", only=records[0]["case_id"], top_k=1).records("locomo")
    assert record["quirks"][-1].endswith("`recall_all@1` is out of reach")


def test_an_agent_is_judged_and_an_error_is_counted_apart_and_retried(cli, models):
    options = ("run", "--system", "in-memory", "--suites", "longmemeval", "--no-pdf", *AGENT)
    unasked = cli(*options)
    assert (unasked.code, models.requests) == (2, []) and "--max-cost" in unasked.err

    models.override = lambda text: "kayaks do I" in text and refusal(400, "invalid_request_error", KEY)
    broken = cli(*options, "--max-cost", "1", "--jobs", "2")
    extra = broken.run.summary("longmemeval")["extra"]
    assert (broken.code, extra["errors"], extra["score"]["total"]) == (4, 1, 4)
    assert not any(KEY in path.read_text() for path in broken.run.path.rglob("*.*"))
    sent = json.dumps([request.body for request in models.requests])
    assert not any(label in sent for label in ("answer_", "has_answer", "_abs", "sharegpt", "0a1b2c3d"))

    models.override = lambda text: None
    models.requests.clear()
    resumed = cli("run", "--resume", broken.run.path, "--max-cost", "1", "--no-pdf")
    assert (resumed.code, len(models.requests)) == (0, 8 + 2)  # the judge's fixtures, and the one question
    records, extra = by_id(resumed.run, "longmemeval"), resumed.run.summary("longmemeval")["extra"]
    assert [name for name, record in records.items() if record["label"] != "PASS"] == ["55ee66ff"]
    knot = records["77aa88bb"]
    assert "Use a bowline." in knot["answer"] and "Today is 2023/05/30" in knot["transcript"][1]["content"]
    assert (knot["judge_output"], knot["input_tokens"], knot["output_tokens"]) == ("Yes.", 100, 10)
    assert (extra["unanswerable"]["passed"], extra["retrieval"]["recall_all@5"]["total"]) == (1, 3)
    assert (extra["cost_usd"], extra["fixtures_cost_usd"]) == pytest.approx((10 * CALL, 8 * CALL))


def test_spending_stops_at_the_limit(cli):
    result = cli("run", "--system", "no-memory", "--suites", "recall", "--limit", "6", *AGENT, "--max-cost", "0.001")
    extra = result.run.summary("recall")["extra"]
    assert result.code == 4 and "Stopped at the limit" in result.out
    assert 0 < extra["cost_usd"] + extra["fixtures_cost_usd"] <= 0.001
    assert extra["score"]["passed"] == 0 and extra["score"]["total"] < 6


@pytest.mark.parametrize(("always", "wrong"), [("Yes", "negative"), ("No", "positive")])
def test_a_judge_that_always_says_the_same_is_invalid(run, models, always, wrong):
    models.override = lambda text: Says(always)
    summary = run("recall", limit=1, agent=agent("no_memory")).summary("recall")
    assert (summary["status"], summary["counts"]) == ("INVALID", {})
    assert [kind for kind, right in summary["fixtures"].items() if not right] == [wrong]


def test_an_agent_that_cannot_be_reached_stops_the_suite_before_any_history(run, models, stored):
    models.script.append(refusal(404, "not_found_error"))
    judged = run("longmemeval", agent=agent("tool_use"), evaluator={"judge_model_id": "openai:other"})
    assert "openai:tiny" in judged.summary("longmemeval")["error"]
    assert (len(models.requests), stored) == (1, [])


@pytest.mark.parametrize(("system", "loads"), [("in-memory", 1), ("in-context", 0)])
def test_what_an_agent_writes_never_reaches_another_question(run, models, stored, system, loads):
    records = by_id(run("locomo", system, only="conv-1:*", agent=agent("deterministic")), "locomo")
    assert not any("user:" in record["transcript"][1]["content"] for record in records.values())
    assert sum("canoe]" in text and "user:" not in text for _, text in stored) == loads
    assert [0 < each["official_score"] < 1 for each in records.values() if each["number"] == 2] == [True]


def test_an_agent_that_writes_is_told_the_live_turns(run, models, stored):
    [deleting, other] = run("recall", only="retraction:b*", agent=agent("deterministic_with_delete")).records("recall")
    for record in (deleting, other):
        assert record["transcript"][1]["content"].startswith("Your memory reports: Deleted")
        assert record["input_tokens"] == 200
    assert len({store for store, _ in stored}) == 2  # only a new store undoes a deletion
    assert not any("user: Please forget" in text for _, text in stored)

    for keeps, found in ((None, 1), (Says("Noted."), 0)):
        models.override = lambda text, keeps=keeps: "\nThe pool has moved me" in text and keeps
        [record] = run("recall", only="*:locker", top_k=100, agent=agent("tool_use")).records("recall")
        assert record["retrieval"]["recall_all@100"] == found


def test_an_agent_that_calls_no_tool_is_pointed_out(run, models):
    models.override = lambda text: "<response>" not in text and Says("No idea.")
    summary = run("recall", limit=1, agent=agent("recall_only_tool_use")).summary("recall")
    assert summary["notes"][-1].startswith("The agent called no tool in 1 of 1 question.")
