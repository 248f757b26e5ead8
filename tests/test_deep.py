"""The deep suites and upgrades, on systems that start at once. tests/test_gates.py breaks their gates."""

from pathlib import Path

import pytest
from harness import RunFolder, run_here

from omh_lib.api import Capability, Hit, Instance, Outcome, Profile, Request
from omh_lib.run import registry
from omh_suites.scale import Measured
from omh_systems.yardsticks.in_memory import InMemory, WordStore


class Lines(WordStore):
    """Appends each change to a file. Version 2 reads no deletion from it, and version 3 can't read it."""

    def __init__(self, sandbox, version):
        super().__init__()
        self.file, self.version = sandbox.data / "journal", version
        self.file.touch()
        for line in self.file.read_text().splitlines():
            key, *note = line.split("\t")
            if version == "3":
                raise sandbox.failure("unknown journal format")
            if note:
                super().update(key, *note)
            elif version != "2":
                super().forget(key, "")

    def update(self, key, text, scope):
        self.log(f"{key}\t{text}\t{scope}")
        return super().update(key, text, scope)

    def forget(self, key, scope):
        self.log(key)
        return super().forget(key, scope) and Outcome()

    def log(self, line):
        with self.file.open("a") as file:
            file.write(f"{line}\n")


class Journal(InMemory):
    def profile(self):
        can = super().profile().capabilities | {Capability.PERSISTENT}
        return Profile(version=self.request.version, capabilities=can)

    def start(self, sandbox):
        if self.request.version != "0":
            sandbox.spawn(["sleep", "600"])  # something to kill
        return Lines(sandbox, self.request.version)


@pytest.fixture
def run(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "load_system", lambda *_: Journal)

    def run(suite, version, **asked):
        return RunFolder(run_here(tmp_path, "journal", suite, name="journal", version=version, **asked).folder)

    return run


@pytest.mark.parametrize(
    ("version", "failing"),
    [("1.1", {}), ("2", {"deletion": "intact:recalled"}), ("3", {"memories": "opens", "deletion": "opens"})],
)
def test_an_upgrade_fails_if_state_changes_or_the_store_does_not_open(run, version, failing):
    result = run("upgrade", version, upgrade_from="1")
    assert result.statuses == {"upgrade": "FAILED" if failing else "PASSED"}
    assert {
        each["case_id"]: each["failures"][0] for each in result.records("upgrade") if each.get("failures")
    } == failing
    assert result.json("manifest.json")["system"]["details"]["upgraded_from"]["version"] == "1"


@pytest.mark.parametrize(("version", "broken"), [("1", set()), ("2", {"no acknowledged delete comes back"})])
def test_a_kill_shows_a_deletion_that_was_not_kept(run, version, broken):
    result = run("durability", version, only="kill:*")
    assert result.broken_gates == broken and len(result.records("durability")) == 3


@pytest.mark.parametrize(
    ("suite", "asked", "check"),
    [
        ("durability", {"only": "overlap:writes"}, "write:found"),
        ("upgrade", {"only": "memories", "upgrade_from": "1"}, "intact:recalled"),
    ],
)
def test_returning_everything_is_not_finding(run, monkeypatch, suite, asked, check):
    def unranked(store, query, scope, k):
        if store.version == "1":
            return WordStore.recall(store, query, scope, k)
        return [Hit(key, text) for key, (home, text, _) in list(store._notes.items()) if home == scope]

    monkeypatch.setattr(Lines, "recall", unranked)
    assert [each["failures"] for each in run(suite, "1.1", **asked).records(suite)] == [[check]]


@pytest.mark.parametrize(("suite", "asked"), [("durability", {}), ("residue", {}), ("upgrade", {"upgrade_from": "1"})])
def test_a_store_that_keeps_nothing_proves_nothing(run, monkeypatch, suite, asked):
    monkeypatch.setattr(Lines, "update", lambda store, key, text, scope: Outcome(key))
    assert run(suite, "1.1", **asked).statuses == {suite: "INVALID"}


def test_a_system_without_a_process_is_not_said_to_survive_a_kill(run):
    assert set(run("durability", "0", only="kill:*").labels("durability").values()) == {"N/A"}


def test_a_store_that_refuses_to_grow_proves_nothing_about_scale(run, monkeypatch):
    write = Lines.update
    monkeypatch.setattr(
        Lines, "update", lambda it, *note: write(it, *note) if note[1].endswith(".") else Outcome(refusal="full")
    )
    assert set(run("scale", "1", only="10x:fact:*").labels("scale").values()) == {"UNPROVEN"}


def test_residue_names_the_file_and_is_not_gated_without_a_promise(run):
    result = run("residue", "1")
    ran = [each for each in result.records("residue") if each["label"] != "N/A"]
    assert {(each["label"], *each["sentence_in"], *each["word_in"]) for each in ran} == {
        ("ON_DISK", *["data/journal"] * 2)
    }
    assert (len(ran), result.statuses, result.broken_gates) == (5, {"residue": "N/A"}, set())


def test_a_store_that_is_erased_on_reopening_is_durabilitys_finding_and_not_residues(run, monkeypatch):
    start = Journal.start

    def erasing(system, sandbox):
        (sandbox.data / "journal").write_text("")
        return start(system, sandbox)

    monkeypatch.setattr(Journal, "start", erasing)
    assert [each["failures"] for each in run("durability", "1", only="restart").records("durability")] == [
        ["write:kept"]
    ]
    labels = run("residue", "1").labels("residue")
    assert (labels["forget:fresh"], labels["forget:after-restart"]) == ("ON_DISK", "N/A")


@pytest.mark.parametrize(("version", "failures"), [("1.1", []), ("2", ["intact:recalled", "intact:stored"])])
def test_an_upgrade_is_judged_through_previews(run, monkeypatch, version, failures):
    def previews(store, *asked):
        return [Hit(hit.key, hit.text[:9], preview=True) for hit in WordStore.recall(store, *asked)]

    monkeypatch.setattr(Lines, "recall", previews)
    [record] = run("upgrade", version, upgrade_from="1", only="deletion").records("upgrade")
    assert (record["failures"], record["checks"]["opens"]) == (failures, "held")


def test_a_file_that_goes_while_the_store_is_measured_is_no_error(monkeypatch):
    system, is_file = InMemory(Request()), Path.is_file
    with Instance(system, system.profile()) as instance:
        instance.start()
        (journal := instance.sandbox.data / "journal").write_text("pending")
        monkeypatch.setattr(Path, "is_file", lambda path: is_file(path) and (path != journal or not path.unlink()))
        assert Measured(id="1x:cost", times=1).drive(instance).search_ms


def test_a_scan_reads_utf_16_and_follows_no_link(tmp_path):
    system = InMemory(Request())
    with Instance(system, system.profile()) as instance:
        inside = instance.sandbox.folder
        (tmp_path / "outside").write_text("secret")
        (inside / "link").symlink_to(tmp_path / "outside")
        (inside / "empty").touch()
        (inside / "wide").write_text("a secret", encoding="utf-16")
        assert instance.scan(["secret", "other"]) == {"secret": ["wide"], "other": []}


def test_scale_reaches_ten_times_the_baseline(run):
    result = run("scale", "1", only="10x:fact:*")
    assert set(result.labels("scale").values()) == {"PASS"}
    assert run("scale", "1", only="1x:cost").summary("scale")["extra"]["cost"]["1x"]["bytes_per_memory"] > 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--suites upgrade", "--upgrade-from: The upgrade suite needs two versions"),
        ("--suites s5 --upgrade-from 7.0.8", "--upgrade-from: None of s5 tests an upgrade"),
        ("--suites upgrade --omnimem 7.0.8 --upgrade-from v7.0.10", "newer than 7.0.8"),
        ("--suites upgrade --omnimem 7.0.8 --upgrade-from ./absent", "absent: there is no such file"),
        ("--suites upgrade --upgrade-from ./absent", "takes a version, not a path"),
        ("--suites upgrade --upgrade-from latest", "is not a version"),
        ("--suites s5 --limit 3", "The option limit has no meaning for s5"),
    ],
)
def test_bad_options_are_refused(options, message, cli):
    done = cli("run", "--dry-run", *options.split())
    assert done.code == 2
    assert message in done.err
