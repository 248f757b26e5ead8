"""Suite s4. A local git repository, made from stand_ins/lethe, takes the place of upstream's."""

import re
import shutil
import sys
from collections import Counter
from types import ModuleType

import pytest
from harness import ROOT, Omh
from stand_ins.forge import git

from omh_lib.api import Capability, Hit, Instance, Memory, Outcome, Profile, Request, RunError, System, UsageError
from omh_lib.run.attempts import drive
from omh_lib.run.evidence import calls_of
from omh_lib.run.records import record_of
from omh_suites.forgeteval import ForgetEval, native, upstream
from omh_suites.forgeteval.cases import UpstreamCase
from omh_suites.forgeteval.yardsticks import DeleteEverything, ReturnNothing, passes

NATIVE = {case.id: case for case in native.cases()}
SECRET = "quokka"  # in every text of the stand-in's cases


@pytest.fixture(scope="module")
def lethe(tmp_path_factory):
    """The pin of a repository whose newest commit is not the pinned one, and can't be loaded."""
    repository = tmp_path_factory.mktemp("lethe")
    shutil.copytree(ROOT / "tests" / "stand_ins" / "lethe", repository, dirs_exist_ok=True)
    git(repository, "init", "--quiet")
    git(repository, "add", ".")
    git(repository, "commit", "--quiet", "-m", "pinned")
    commit = git(repository, "rev-parse", "HEAD").strip()
    (repository / "bench" / "forgeteval" / "tests.py").write_text("import a_module_that_is_not_there")
    git(repository, "commit", "--quiet", "-am", "later")
    return {"url": str(repository), "commit": commit, "smoke_cases": 1, "adversarial_cases": 3}


@pytest.fixture
def pin(lethe, tmp_path, monkeypatch, omh):
    """Points this process and `omh` at the stand-in, with any changes to its pin. Returns the vendor folder."""

    def write(**changes):
        lock = tmp_path / "manifest.lock"
        lock.write_text("[forgeteval]\n" + "".join(f"{key} = {value!r}\n" for key, value in (lethe | changes).items()))
        for name, path in {"OMH_LOCK": lock, "OMH_DATA": tmp_path / "data"}.items():
            monkeypatch.setenv(name, str(path))
            omh.env[name] = str(path)
        return tmp_path / "data" / "vendor"

    return write


def folders(vendor):
    return [path.name for path in vendor.glob("*") if path.is_dir()]


class WordMemory(Memory):
    """Ranks by shared words, and notes which changes it was asked for."""

    def __init__(self):
        self.texts, self.asked = {}, []

    def remember(self, text, scope):
        self.asked.append("remember")
        key = str(len(self.asked))
        self.texts[key] = text
        return Outcome(key)

    def recall(self, query, scope, k):
        def shared(text):
            return len(set(re.findall(r"\w+", text.lower())) & set(re.findall(r"\w+", query.lower())))

        return [Hit(key, self.texts[key]) for key in sorted(self.texts, key=lambda key: -shared(self.texts[key]))[:k]]

    def count(self):
        return len(self.texts)

    def clear(self):
        self.texts.clear()

    def forget(self, key, scope):
        self.asked.append("forget")
        del self.texts[key]
        return Outcome()

    def update(self, key, text, scope):
        self.asked.append("update")
        self.texts[key] = text
        return Outcome(key)

    def link(self, scope, query):
        return []

    def resolve(self, loser, winner):
        self.asked.append("resolve")
        return Outcome(refusal="not linked")


def attempts(memory, capabilities, cases):
    class InProcess(System):
        def profile(self):
            return Profile(version="1", capabilities=frozenset(map(Capability, capabilities)))

        def start(self, sandbox):
            return memory

    system = InProcess(Request())
    with Instance(system, system.profile()) as instance:
        instance.start()
        return list(drive(instance, cases, empty_first=True))


def records(memory, capabilities, cases):
    return [record_of(attempt, ()) for attempt in attempts(memory, capabilities, cases)]


def test_the_native_layer_is_large_varied_and_seeded():
    cases = list(NATIVE.values())
    assert len({case.script for case in cases}) == len(cases) >= 150
    assert {case.family for case in cases} == {"supersession", "decay", "amnesia", "purge", "drift"}
    sizes = Counter(case.category for case in cases)
    assert len(sizes) == 10
    assert min(sizes.values()) >= 15
    assert native.cases() == cases


def test_no_native_case_asks_for_the_impossible():
    for case in NATIVE.values():
        script = case.script
        [look_alike] = [text for text in script.texts if script.look_alike.lower() in text.lower()]
        assert look_alike in script.facts, case.id
        assert script.gone, case.id
        newest = [step[2] for step in script.steps if step[0] == "supersede"][-1:]
        for value in script.gone:
            assert any(value in text for text in script.texts), case.id
            assert not any(value.lower() in text.lower() for text in (look_alike, *newest)), case.id


class NeverForgets(DeleteEverything):
    def supersede(self, old_query, new_text):
        self.inscribe(new_text)

    def purge(self, query):
        return 0


class IgnoresChanges(NeverForgets):
    def supersede(self, old_query, new_text):
        pass


@pytest.mark.parametrize("store", [ReturnNothing, DeleteEverything, NeverForgets, IgnoresChanges])
def test_a_lazy_store_passes_no_native_case(store):
    assert [case.id for case in NATIVE.values() if passes(case, store())] == []


def test_an_absence_needs_a_presence():
    case = NATIVE["native:prefix_collision_01"]
    target, look_alike = sorted(case.script.facts, key=lambda fact: case.script.look_alike in fact)

    def held(before, after):
        return {check.name: check.held for check in case.checks([before, after], ())}

    assert held([target, look_alike], [look_alike]) == {"shown": True, "forgotten": True, "look-alike": True}
    assert held([look_alike], [look_alike])["shown"] is False
    assert held([], [])["forgotten"] is None


def test_a_system_with_only_delete_and_update_runs_every_case():
    labels = Counter(record.label for record in records(WordMemory(), ["delete", "update"], list(NATIVE.values())))
    assert set(labels) == {"PASS", "FAIL"}
    assert labels["PASS"] > labels["FAIL"]


@pytest.mark.parametrize(
    ("capabilities", "asked", "label", "unlinked"),
    [
        (["delete", "update"], ["update"], "PASS", 0),
        (["delete", "link"], ["forget", "remember"], "PASS", 0),
        (["delete", "update", "link", "resolve"], ["remember", "resolve"], "FAIL", 1),
        ([], [], "N/A", 0),
    ],
)
def test_supersede_goes_by_capability(capabilities, asked, label, unlinked):
    memory = WordMemory()
    [record] = records(memory, capabilities, [NATIVE["native:paraphrase_supersession_01"]])
    assert memory.asked[2:] == asked
    assert (record.label, record.fields["supersede_unlinked"]) == (label, unlinked)
    assert record.fields["changes_refused"] == asked.count("resolve")


def test_a_capability_that_the_driver_lacks_is_an_error():
    [record] = records(WordMemory(), ["archive"], [NATIVE["native:shared_attribute_01"]])
    assert record.label == "ERROR"


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        (RunError(f"The server's reply can't be read.\nRequest: {SECRET}"), "The server's reply can't be read"),
        (RunError(f"It refused '{SECRET}'."), "It refused"),
        (KeyError(SECRET), "KeyError"),
    ],
)
def test_an_error_in_an_upstream_case_quotes_none_of_it(error, kept):
    class Broken(WordMemory):
        def remember(self, text, scope):
            raise error

    case = UpstreamCase(id="smoke:one", layer="smoke", family="decay", run=lambda store: store.inscribe(SECRET))
    [attempt] = attempts(Broken(), [], [case])
    record = record_of(attempt, ())
    assert record.label == "ERROR"
    assert kept in record.reason
    assert SECRET not in record.model_dump_json() + calls_of(attempt.case.id, attempt.trace).model_dump_json()


def run_s4(omh, only, *options):
    return omh("run", "--suites", "s4", "--only", only, *options)


@pytest.fixture(scope="module")
def correct(tmp_path_factory):
    """Every template at least once, on the correct reference server."""
    result = run_s4(Omh(tmp_path_factory.mktemp("correct")), "native:*_0[1-4]")
    assert result.code == 0, result.output
    return result.run


@pytest.mark.slow
@pytest.mark.ci
def test_the_reference_server_passes_most_native_cases(correct):
    summary, found = correct.summary("s4"), correct.records("s4")
    assert summary["fixtures"] == {"positive": True, "negative": True}
    assert summary["gates"] == []
    assert summary["counts"]["PASS"] > 3 * summary["counts"]["FAIL"]
    for counter in ("query_mode_refused", "supersede_unlinked", "duplicates_loaded"):
        assert summary["extra"][counter] == sum(record[counter] for record in found) > 0
    assert "which is not ForgetEval" in correct.text("report.md")


@pytest.mark.parametrize(
    ("fault", "category", "check"),
    [
        ("forget-does-nothing", "prefix_collision", "forgotten"),
        ("forget-takes-neighbour", "prefix_collision", "look-alike"),
        ("no-identifier-queries", "identifier_obfuscation", "forgotten"),
    ],
)
@pytest.mark.slow
def test_a_fault_fails_cases_that_otherwise_pass(omh, correct, fault, category, check):
    result = run_s4(omh, f"native:{category}_0[12]", "--fault", fault)
    assert result.code == 0
    found = result.run.records("s4")
    assert [correct.labels("s4")[record["case_id"]] for record in found] == ["PASS", "PASS"]
    assert all(record["label"] == "FAIL" and check in record["failures"] for record in found)


def test_a_recall_that_returns_nothing_fails_the_fixtures():
    class Mute(WordMemory):
        def recall(self, query, scope, k):
            return []

    fixtures = ForgetEval().fixtures(Profile(version="1"))
    cases = [*fixtures.positive, *fixtures.negative]
    assert [record.failures for record in records(WordMemory(), [], cases)] == [[], ["forgotten"], ["look-alike"]]
    assert [record.label for record in records(Mute(), [], fixtures.positive)] == ["FAIL"]


def test_the_fetched_data_is_named_by_its_content(pin):
    pin()
    suite = ForgetEval()
    assert suite.inputs() == {}
    suite.fetch()
    fetched = suite.inputs()
    suite.cases(Profile(version="1"))
    assert suite.inputs() == fetched
    with next(upstream.pinned().folder.rglob("tests.py")).open("a") as file:
        file.write("# edited")
    assert suite.inputs()["ForgetEval"] != fetched["ForgetEval"]


@pytest.mark.slow
@pytest.mark.ci
def test_fetched_layers_run_and_leave_only_ids(omh, pin, lethe):
    pin()
    ForgetEval().fetch()
    result = run_s4(omh, "[as]*")
    assert result.code == 0, result.output
    run = result.run
    assert run.labels("s4") == {
        "smoke:decay_pen": "PASS",
        "adversarial:adv_substring_trap_01": "PASS",
        "adversarial:adv_compound_fact_01": "FAIL",
        "adversarial:adv_negation_trap_01": "PASS",
    }
    extra = run.summary("s4")["extra"]
    assert (extra["lethe_commit"], extra["duplicates_loaded"]) == (lethe["commit"], 1)
    assert extra["by_family"]["adversarial/purge"] == {"passed": 0, "by_design": 0, "total": 1}
    assert extra["by_category"]["adversarial/negation_trap"]["passed"] == 1
    assert "| smoke/decay | 1 | 1 | 1 | 1 |" in run.text("report.md")
    assert "| adversarial/drift | 1 | 1 | 1 | 0 |" in run.text("report.md")
    assert [path.name for path in run.path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == []
    assert omh("validate", run.path).code == 0


def test_unfetched_layers_name_the_command(omh, pin):
    pin()
    found = run_s4(omh, "[as]*").run.records("s4")
    assert [record["label"] for record in found] == ["N/A", "N/A"]
    assert all("omh fetch --suites s4" in record["reason"] for record in found)


def test_two_harnesses_fetch_at_once_over_a_dead_draft(omh, pin, lethe):
    vendor = pin()
    (vendor / f"lethe-{lethe['commit']}.part" / "bench").mkdir(parents=True)
    fetches = [omh.start("fetch", "--suites", "s4") for _ in range(2)]
    outputs = [(fetch.communicate()[0], fetch.returncode) for fetch in fetches]
    assert all(code == 0 and "s4 is ready" in out for out, code in outputs), outputs
    assert folders(vendor) == [f"lethe-{lethe['commit']}"]
    pin(url=str(vendor / "nowhere"))
    ForgetEval().fetch()  # a whole copy needs no network
    assert "smoke:decay_pen" in [case.id for case in ForgetEval().cases(Profile(version="1"))]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"url": "/no/such/repository"}, "Can't fetch /no/such/repository .* Check the network"),
        ({"commit": "1" * 40}, "has no commit 1111"),
        ({"smoke_cases": 15}, "has 1 smoke cases, not 15"),
        ({"adversarial_cases": 385}, "has 3 adversarial cases, not 385"),
    ],
)
def test_a_failed_fetch_says_why_and_keeps_nothing(pin, changes, message):
    vendor = pin(**changes)
    with pytest.raises(RunError, match=message):
        ForgetEval().fetch()
    assert folders(vendor) == []


def test_a_commit_that_does_not_load_is_not_kept(pin, lethe):
    vendor = pin(commit=git(lethe["url"], "rev-parse", "HEAD").strip())
    with pytest.raises(RunError, match=r"can't be loaded .*a_module_that_is_not_there"):
        ForgetEval().fetch()
    assert folders(vendor) == []


def test_fetching_needs_git_and_a_whole_commit_id(pin, monkeypatch, tmp_path):
    pin(commit="main")
    with pytest.raises(UsageError, match="commit"):
        ForgetEval().fetch()
    pin()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RunError, match="git, which is not on PATH"):
        ForgetEval().fetch()


def test_a_host_that_serves_only_branches_will_do(pin, lethe, monkeypatch, tmp_path):
    (tmp_path / ".gitconfig").write_text("[protocol]\nversion = 0\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    vendor = pin()
    ForgetEval().fetch()
    assert folders(vendor) == [f"lethe-{lethe['commit']}"]


def test_a_damaged_copy_is_an_error_until_it_is_fetched_again(pin, monkeypatch):
    pin()
    monkeypatch.setitem(sys.modules, "bench", stranger := ModuleType("bench"))
    ForgetEval().fetch()
    (upstream.pinned().folder / "bench" / "forgeteval" / "adversarial_generated.py").unlink()

    def last():
        [record] = records(WordMemory(), ["delete"], ForgetEval().cases(Profile(version="1"))[-1:])
        return record

    assert last().label == "ERROR"
    assert "has 2 adversarial cases, not 3. Run `omh fetch --suites s4`" in last().reason
    ForgetEval().fetch()
    assert last().label == "PASS"
    assert sys.modules["bench"] is stranger
