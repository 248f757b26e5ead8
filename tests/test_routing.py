"""attention-router and the routing suite, on a stand-in script."""

import sqlite3
import sys
from subprocess import CompletedProcess

import pytest
from harness import RunFolder, run_here, script
from routing_fixtures import *  # noqa: F403
from stand_ins import routers
from stand_ins.loopback import Loopback, Reply
from stand_ins.router import memory_router

from omh_lib.api import Capability, Instance, Request, RunError, SetupRequired, Stored, check_system
from omh_lib.common.files import sha256
from omh_lib.run import registry
from omh_lib.run.attempts import drive
from omh_suites.routing import Routing, payloads
from omh_systems.attention_router import AttentionRouter, source
from omh_systems.yardsticks.in_memory import InMemory

GATES = {gate.checks[0].removesuffix(":*"): gate.name for gate in Routing.gates}


@pytest.fixture
def cli(cli):
    """The exit code, and all that was printed on one line."""

    def run(*words):
        done = cli(*words)
        return done.code, " ".join(done.output.split())

    return run


def run(tmp_path, suite="routing", only=None, binary=routers.SCRIPT):
    return run_here(tmp_path / "results", "attention-router", suite, name="router", binary=str(binary), only=only)


@pytest.mark.slow
@pytest.mark.ci
def test_the_whole_command(cli, tmp_path, monkeypatch):
    # Every call is a real process. -S saves a third of what each costs.
    monkeypatch.setattr(sys, "executable", str(script(tmp_path / "python", f'exec "{sys.executable}" -S "$@"')))
    code, output = cli("run", "--system", "attention-router", "--suites", "routing", "--binary", routers.SCRIPT)
    assert code == 0, output
    folder = RunFolder(tmp_path / "results" / "attention-router-binary" / "latest")
    assert list(folder.labels("routing").values()) == ["PASS"] * 11
    assert [gate["held"] for gate in folder.summary("routing")["gates"]] == [True] * 12
    assert folder.summary("routing")["fixtures"] == {"positive": True, "negative": True}
    system = folder.json("manifest.json")["system"]
    assert system["version"].startswith("unpinned-") and "commit" not in system["details"]
    assert system["details"]["files"]["memory_router.py"] == sha256(routers.SCRIPT)
    assert "differs from the pinned" in folder.text("report.md")
    assert cli("validate", folder.path)[0] == 0


# Fault: the case that is enough to see it, and the check that has to fail.
BREAKERS = {
    "init-makes-no-file": ("setup", "setup:created"),
    "planner-loses-rules": ("A", "A:constraints"),
    "executor-loses-rules": ("B", "B:constraints"),
    "procedures-empty": ("B", "B:procedures"),
    "executor-refused": ("B", "B:accepted"),
    "reflection-makes-no-procedure": ("C", "C:procedures"),
    "reflection-loses-lessons": ("C", "C:pitfalls"),
    "retiring-skips-is_active": ("D", "D:retired:inspect:inactive"),
    "retiring-skips-replaced_by_memory_id": ("D", "D:retired:inspect:successor"),
    "retiring-skips-retired_reason": ("D", "D:retired:inspect:reason"),
    "list-hides-retired": ("D", "D:retired:list:inactive"),
    "retired-still-routed": ("D", "D:unrouted"),
    "ranking-skips-contradiction": ("E", "E:edge-decides"),
    "contradiction-hurts-both": ("E", "E:edge-decides"),
    "edges-refused": ("E", "E:accepted"),
    "ranking-skips-support": ("F", "F:edge-decides"),
    "selected-over-cap": ("caps:facts", "cap:selected"),
    "constraints-over-cap": ("caps:constraints", "cap:constraints"),
    "facts-over-cap": ("caps:facts", "cap:facts"),
    "procedures-over-cap": ("caps:procedures", "cap:procedures"),
    "pitfalls-over-cap": ("caps:pitfalls", "cap:pitfalls"),
}


def gate_of(check):
    return GATES.get(check) or GATES[check.partition(":")[0]]


def test_every_gate_has_a_fault():
    assert {gate_of(check) for _, check in BREAKERS.values()} == set(GATES.values())


@pytest.fixture
def run_with(answer_with, monkeypatch, tmp_path):
    def run_with(fault, only=None, suite="routing"):
        answer_with(routers.call)
        monkeypatch.setattr(memory_router, "FAULT", fault)
        return run(tmp_path, suite, only)

    return run_with


@pytest.mark.parametrize("fault", BREAKERS)
def test_the_gate_breaks(run_with, fault):
    case, check = BREAKERS[fault]
    verdict = run_with(fault, case).verdict
    [broken] = [gate for gate in verdict.gates if gate.held is False]
    assert (verdict.status, broken.name) == ("FAILED", gate_of(check))
    assert check in broken.detail


@pytest.mark.parametrize(
    ("fault", "only", "counts"),
    [
        ("routes-nothing", None, {}),
        ("newest-wins", "[EF]", {"UNPROVEN": 2}),
        ("pitfalls-empty", "caps:pitfalls", {"UNPROVEN": 1}),
        ("critic-refused", "caps:pitfalls", {"UNPROVEN": 1}),
    ],
)
def test_what_proves_nothing_is_invalid(run_with, fault, only, counts):
    summary = run_with(fault, only).summaries["routing"]
    assert (summary.status, summary.counts) == ("INVALID", counts)


def test_it_is_a_plain_memory_too(run_with, instance):
    assert run_with(None, suite="smoke").verdict.status == "PASSED"
    check_system(lambda _: instance.system)
    memory, texts = instance.memory, [f"Shelf {n}{n} holds the rye." for n in range(25)]
    keys = [memory.remember(text, "shop").key for text in texts]
    hits = memory.recall(texts[7], "shop", 10)
    assert (memory.count(), len(hits), hits[0].key) == (25, 5, keys[7])
    assert all(hit.text == texts[keys.index(hit.key)] for hit in hits)
    new = memory.update(keys[7], "Shelf 77 holds the spelt.", "shop").key
    found = [hit.key for hit in memory.recall("Shelf 77", "shop", 5)]
    assert found[0] == new and keys[7] not in found
    assert memory.archive(new, "shop").ok
    assert {each.state for each in memory.get([keys[7], new]).values()} == {"archived"}


def test_awkward_texts_cross_the_command_line(instance):
    text = "--db 'x' \"$HOME\" `id` \\ \0 größe 🥐"
    key = instance.memory.remember(text, "-scope").key
    assert instance.memory.get([key]) == {key: Stored(text)}
    assert "too long" in instance.memory.remember("x" * 3_000_000, "scope").refusal


@pytest.mark.parametrize(
    ("code", "out"),
    [(0, ""), (0, "[]"), (0, '{"ok": true}'), (0, '{"ok": false, "error": "x"}'), (1, '{"ok": true, "items": []}')],
)
def test_an_unreadable_reply_is_never_an_empty_store(instance, answer_with, code, out):
    answer_with(lambda arguments, _: CompletedProcess(arguments, code, out, ""))
    with pytest.raises(RunError, match=r"(?s)can't be read.*Request: list.*Reply: "):
        instance.memory.count()


def test_a_script_that_ignores_its_variable_leaves_the_users_folder_alone(tmp_path):
    own = routers.copy(tmp_path / "workspace" / "scripts", "ignores-MAR_DB_PATH")
    summary = run(tmp_path, binary=own).summaries["routing"]
    assert summary.status == "ERROR" and "The store is not empty" in summary.error
    assert {path.name for path in own.parents[1].rglob("*")} == {"scripts", own.name, "schema.sql"}


def test_routing_is_not_applicable_elsewhere(tmp_path):
    finished = run_here(tmp_path, "in-memory", "routing")
    summary = finished.summaries["routing"]
    assert (summary.status, summary.counts) == ("N/A", {"N/A": 11})
    for name in ("omnimem", "reference", "mem0", "no-memory", "in-context"):
        assert Capability.ROUTING not in registry.load_system(name)(Request()).profile().capabilities


def test_a_memory_that_is_no_router_is_told():
    system = InMemory(Request())
    with Instance(system, system.profile()) as instance:
        instance.start()
        [attempt] = drive(instance, [payloads.A], empty_first=False)
    assert "its Memory is no Router" in attempt.error


# Getting the script


@pytest.fixture
def mirror(tmp_path):
    """Serves the stand-in, pinned as version 1.2.3."""
    paths = {f"skills/{name}": routers.SCRIPT.with_name(name) for name in (source.SCRIPT, source.SCHEMA)}
    served = {f"/abcdef0/{path}": Reply(file.read_bytes()) for path, file in paths.items()}
    with Loopback(lambda request: served[request.path]) as server:
        server.served = served
        lines = ["[attention-router]", 'version = "1.2.3"', f'url = "{server.url}"', 'commit = "abcdef0"']
        lines += ["[attention-router.files]", *(f'"{path}" = "{sha256(file)}"' for path, file in paths.items())]
        (tmp_path / "pins.lock").write_text("\n".join(lines))
        yield server


TRY = ("systems", "--test", "--system", "attention-router")


def test_the_files_are_fetched_once_and_again_if_damaged(mirror, cli, tmp_path):
    assert cli("fetch", "--system", "attention-router==1.2.3")[0] == 0
    assert cli(*TRY) == (0, "attention-router: pass")
    assert len(mirror.requests) == 2
    [cached] = (tmp_path / "data").rglob(source.SCRIPT)
    cached.write_text("damaged")
    build = AttentionRouter(Request()).install()
    assert (len(mirror.requests), sha256(cached), build.details["commit"]) == (3, sha256(routers.SCRIPT), "abcdef0")


def test_a_wrong_checksum_is_a_failure_and_is_not_kept(mirror, cli, tmp_path):
    mirror.served["/abcdef0/skills/schema.sql"] = Reply(b"-- something else")
    code, output = cli(*TRY)
    assert code == 1 and "failure. Wrong checksum" in output
    assert not list((tmp_path / "data").rglob(source.SCHEMA))


def test_no_download_is_setup_required(cli):
    code, output = cli(*TRY)
    assert code == 0 and "setup-required. Can't download" in output and "--binary path/to/memory_router.py" in output
    code, output = cli("run", "--system", "attention-router", "--suites", "routing")
    assert code == 4 and "--binary path/to/memory_router.py" in output


def test_a_host_that_turns_us_away_is_setup_required(mirror):
    mirror.answer = lambda _: Reply(b"", 403)
    with pytest.raises(SetupRequired, match=r"HTTP 403.*--binary"):
        AttentionRouter(Request()).install()


def test_sqlite_without_full_text_search_is_setup_required(monkeypatch):
    class Plain(sqlite3.Connection):
        def execute(self, statement):
            return super().execute(statement.replace("fts5", "absent"))

    monkeypatch.setattr(sqlite3, "connect", Plain)
    with pytest.raises(SetupRequired, match="needs FTS5"):
        AttentionRouter(Request(binary=routers.SCRIPT)).install()


def test_own_files_have_the_pinned_version_only_if_both_match(mirror, tmp_path):
    request = Request(binary=routers.copy(tmp_path / "own"))
    before = AttentionRouter(request)
    (tmp_path / "own" / source.SCHEMA).write_text("-- edited")
    after = AttentionRouter(request)
    assert before.profile().version == "1.2.3" and after.profile().version.startswith("unpinned-")
    assert before.install().sha256 != after.install().sha256
    assert mirror.requests == []


def test_bad_input_is_refused_before_anything_is_written(cli, tmp_path):
    def complaint(system, *options):
        code, output = cli("run", "--suites", "routing", "--system", system, *options)
        assert code == 2 and not (tmp_path / "results").exists()
        return output

    (tmp_path / "alone.py").touch()
    assert "is a folder" in complaint("attention-router", "--binary", tmp_path)
    assert "no schema.sql beside it" in complaint("attention-router", "--binary", "alone.py")
    assert "not 9.9" in complaint("attention-router==9.9")
    assert "--config: It has no meaning" in complaint("attention-router", "--config", "MAR_DB_PATH=x")
    with (tmp_path / "pins.lock").open("a") as pins:
        pins.write('files = { "memory_router.py" = "0" }')
    assert "one memory_router.py and one schema.sql" in complaint("attention-router")
