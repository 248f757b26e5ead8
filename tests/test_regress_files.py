"""Regression files against recorded observations: Engram's verdicts, bad input, and several files at once."""

import codecs
import json

import jsonschema
import pytest
from harness import ROOT
from regress_fixtures import DENTIST, EXAMPLES, GONE, RELEASE, changed, write

from omh_tools.regress.formats.rules import Broken
from omh_tools.regress.perturbations import variant_source
from omh_tools.regress.reader import LARGEST_MIB, artifact_of, read_artifact

GOOD = {"answer": "On Wednesday.", "retrievedMemoryIds": ["wednesday"], "loadedMemoryIds": ["wednesday"]}
BAD = GOOD | {"answer": "On Friday."}
RESULT, SOURCE = "sourceReplay.result", "sourceReplay.result.source"


def change(number):
    return f"matrix.variants.{number}.perturbations.0"


def test_every_sample_pair_gets_engram_s_verdict_and_findings(cli, samples):
    folder = samples / "engram"
    cases = json.loads((folder / "expected.json").read_text())["cases"]
    assert len(cases) == 14
    for case in cases:
        done = cli("regress", folder / case["artifact"], "--observation", folder / case["observation"], "--format=json")
        assert done.code == {"pass": 0, "fail": 1, "error": 2}[case["verdict"]], case["name"]
        if case["verdict"] == "error":
            cause = {
                "11": "[1].variantId",
                "12": "[1]: is a second",
                "13": "[0].loadedMemoryIds[0]",
                "14": ".fidelity.",
            }
            assert (done.out, cause[case["name"][:2]] in done.err) == ("", True), done.err
            continue
        report = json.loads(done.out)
        assert [changed(each, {"label": GONE}) for each in report["findings"]] == case["findings"], case["name"]
        if "variants" in case:
            assert {each["id"]: each["status"] for each in report["matrix"]["variants"]} == case["variants"]
            assert report["matrix"]["summary"] == case["summary"]


def test_all_three_formats_are_engram_s_to_the_byte(cli, samples):
    recorded = [each for each in (samples / "engram" / "outputs").iterdir() if "executor" not in each.name]
    assert len(recorded) == 9
    for path in recorded:
        name, style, _ = path.name.replace(".report.", ".json.").split(".")
        pair = samples / "engram" / "pairs" / name
        done = cli("regress", pair, "--observation", pair / "observation.json", "--format", style)
        assert done.out == path.read_text(), path.name


def test_the_perturbed_sources_are_the_recorded_ones(samples):
    name, folder = "04-v2-all-perturbations", samples / "engram"
    artifact = read_artifact(folder / "pairs" / name / "artifact.engram-test.json")
    made = {each["id"]: variant_source(artifact, n) for n, each in enumerate(artifact["matrix"]["variants"])}
    assert made == json.loads((folder / "outputs" / f"{name}.executor-sources.json").read_text())


def test_engram_s_own_demo_passes(cli, samples):
    folder = samples / "engram" / "upstream"
    done = cli("regress", folder / "stale-location.engram-test.json", "--observation", folder)
    assert (done.code, "5/5 variants passed; 25/25 assertions passed" in done.out) == (0, True)


NOTHING = {f"assertions.lifecycle.must{key}": [] for key in ("Select", "NotSelect", "Load", "NotLoad")}
BROKEN = [
    ({"version": True}, "version: must be the number 1 or 2"),
    ({"title": GONE, "titel": "x"}, "titel: is not a key"),
    ({"description": None}, "description: must be a string, not null"),
    ({"id": "😀" * 121}, "id: has 242 characters: at most 240"),
    ({"createdAt": "2026-02-30T10:00Z"}, "createdAt: must be a real time"),
    ({"createdAt": "2026-02-03T10:00:00+00:00"}, "createdAt: must be a real time"),
    (NOTHING | {"assertions.answer.contains": [], "assertions.answer.notContains": []}, "needs an assertion"),
    ({"assertions.lifecycle.mustLoad.0": {}}, "lifecycle.mustLoad[0]: needs at least one of"),
    ({"assertions.answer.contains": ["a  b", "A b"]}, "contains[1]: repeats"),
    ({"assertions.answer.notContains": [" okafor"]}, "notContains[0]: is also in contains"),
    ({"assertions.answer.equals": "x"}, "answer.equals: must be there exactly when"),
    ({"matrix.variants.0.id": "first"}, 'variants[0].id: must be "source"'),
    ({"matrix.variants.1.perturbations": []}, "variants[1].perturbations: needs at least one"),
    ({"matrix.variants.2.id": "reworded"}, "variants[2]: has the id of an earlier variant"),
    ({f"{change(1)}.type": "shuffle"}, "perturbations[0]: must have one of the types"),
    ({f"{change(2)}.to": "OKAFOR"}, "variants[2].perturbations[0].to: must differ"),
    ({f"{change(2)}.extra": 1}, "variants[2].perturbations[0].extra: is not a key"),
    ({f"{change(3)}.updatedAt": GONE}, "perturbations[0]: needs one of createdAt"),
    ({f"{change(4)}.margin": -1}, "perturbations[0].margin: must be at least 0"),
    ({f"{SOURCE}.completedAt": "2020-01-01T00:00Z"}, "source.completedAt: must not be before"),
    ({f"{SOURCE}.memoryState.before.1.supersedes": ["okafor"]}, "before[1].supersedes: must not name"),
    ({f"{SOURCE}.retrieval.candidates.1.selected": True}, "candidates[1].selected: must agree"),
    ({f"{SOURCE}.retrieval.candidates.0.eligible": False}, 'selectedIds[0]: "lindqvist" is not an eligible'),
    ({f"{SOURCE}.context.orderedIds": []}, "context.orderedIds: must hold the same"),
    ({f"{SOURCE}.context.forcedIds": ["lindqvist"]}, "must be loaded and not selected"),
    ({f"{SOURCE}.context.truncatedIds": ["okafor"]}, "truncatedIds: must hold the ids"),
    ({f"{SOURCE}.userId": "a", f"{SOURCE}.memoryState.after.0.owner": {"type": "user", "id": "b"}}, "run's userId"),
    ({f"{SOURCE}.evidenceCoverage.memory_state": "unavailable"}, "memory_state: is unavailable, so"),
    ({f"{SOURCE}.answer.evidence": "unavailable"}, "evidenceCoverage.answer: is available, so"),
    ({f"{RESULT}.version": True}, "result.version: must be a whole number"),
    ({f"{RESULT}.level": "agent"}, "result.level: must be one of capabilities.levels"),
    ({f"{RESULT}.treatment.turnId": "2"}, "treatment.turnId: must be the same"),
    ({f"{RESULT}.executor.id": "other"}, "baseline.answer.provider: must be the executor"),
    ({f"{RESULT}.intervention.targetRunId": "x"}, "targetRunId: must be the source's id"),
    ({f"{RESULT}.diff.status": "none"}, "diff.earliestDivergence: must be there exactly when"),
    ({f"{RESULT}.reproduction.replayedAnswer": "x"}, "replayedAnswer: must be the baseline's"),
    ({f"{RESULT}.verification.failures": ["x"]}, "verification.passed: needs"),
    ({f"{RESULT}.capabilities.rerunsGeneration": False}, 'fidelity.level: must be "controlled"'),
    # These show only once a variant is applied.
    ({f"{change(1)}.query": "WHO is my dentist?"}, "variants[1].perturbations[0]: changes nothing"),
    (
        {f"{change(2)}.target": {"subject": "dentist"}},
        "target: must match exactly one memory, but matches lindqvist, o",
    ),
    ({f"{change(4)}.leader": {"subject": "vet"}}, "leader: must match exactly one candidate, but matches none"),
    ({f"{change(5)}.candidates.0.memory.id": "okafor"}, "memory.id: is already an id in the run"),
    (
        {
            "matrix.variants.2.perturbations": [
                {"type": "entity_substitution", "target": {"status": "active"}, "from": "o", "to": "o" * 2000}
            ]
            * 20
        },
        "perturbations[1]: makes a text of more than 200,000",
    ),
]


def test_a_broken_rule_is_named_with_its_path():
    for changes, message in BROKEN:
        with pytest.raises(Broken) as refused:
            artifact = artifact_of(changed(DENTIST, changes))
            for number in range(6):
                variant_source(artifact, number)
        assert message in str(refused.value)


def test_version_1_is_as_lenient_as_engram(cli, tmp_path):
    lenient = {
        "fixture": GONE,
        "new": 1,
        "assertions.$comment": "From the outage.",
        "assertions.answer.contains": ["day", "day"],
        "assertions.retrieval.maxLoaded": 1.0,
    }
    observation = write(tmp_path / "seen.json", GOOD | {"other": None})
    done = cli("regress", write(tmp_path / "any-name", changed(RELEASE, lenient)), "--observation", observation)
    assert (done.code, "Summary: 5/5" in done.out) == (0, True)


def test_a_windows_editor_changes_nothing(cli, tmp_path):
    seen, text = write(tmp_path / "seen.json", BAD), RELEASE.read_text().replace("Releases", "Rélèases")
    outputs = set()
    for mark, encoding in (
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (b"", "utf-16"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ):
        (tmp_path / "a.json").write_bytes(mark + text.replace("\n", "\r\n").encode(encoding))
        outputs.add(cli("regress", "a.json", "--observation", seen))
    [done] = outputs
    assert (done.code, done.out.splitlines()[0]) == (1, "FAIL  Rélèases moved to Wednesday")


def test_what_is_no_json_or_beyond_the_limits_is_refused(cli, tmp_path):
    for content, message in (
        (b"", "it is empty"),
        (b'{\n"a": 1,}', "line 2, column"),
        (b'"caf\xe9"', "not UTF-8"),
        (b'{"a": [1, NaN]}', "a[1]: is not a finite number"),
        (b"[" + b"9" * 5000 + b"]", "not a finite number"),
        (b"[" * 100 + b"]" * 100, "is not a regression"),
        (b"[" * 101 + b"]" * 101, "nested more than 100 levels"),
        (b"[" * 200_000, "nested more than 100 levels"),
        (b" " * (LARGEST_MIB * 2**20 + 1), "larger than 32 MiB"),
    ):
        (tmp_path / "a.json").write_bytes(content)
        done = cli("regress", "a.json", "--observation", "a.json")
        assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
        assert done.err.startswith("omh: a.json") and message in done.err


def test_one_bad_file_hides_no_other_and_json_stays_one_document(cli, tmp_path):
    for name, seen in (("a", GOOD), ("b", {"answer": 1}), ("deep/a", BAD)):
        write(tmp_path / "regressions" / f"{name}.engram-test.json", changed(RELEASE, {}))
        write(tmp_path / "seen" / f"{name}.observation.json", seen)
    done = cli("regress", "--observation", "seen", "--format", "json", "--output", "report.json")
    suite = json.loads(done.out)
    assert suite == json.loads((tmp_path / "report.json").read_text())
    assert (done.code, suite["format"], suite["pass"]) == (2, "engram.regression-suite", False)
    assert [each["pass"] for each in suite["reports"]] == [True, False]
    assert "seen/b.observation.json: answer: must be a string, not 1" in suite["errors"][0]["message"]


def test_a_file_s_text_stays_text_in_a_ci_log(cli, tmp_path):
    text = "a\n::error::b\r\x1b[2J ##[error]c 5% \ud83d"
    artifact = write(tmp_path / "a.json", changed(RELEASE, {"title": text, "assertions.answer.contains": [text]}))
    seen = write(tmp_path / "seen.json", GOOD | {"answer": "\ud83d"})
    title, annotation, *rest = cli("regress", artifact, "--observation", seen, "--format", "github").out.splitlines()
    assert title == r"FAIL  a\n::error::b\r\x1b[2J ##\[error]c 5% \ud83d"
    assert annotation.startswith('::error title=Engram answer.contains::answer contains "a%0A::error::b%0D\\x1b')
    assert ("5%25" in annotation, "##[" in annotation, len(rest)) == (True, False, 2)
    printed = cli("regress", artifact, "--observation", seen, "--format", "json").out
    assert ("##[" in printed, json.loads(printed)["artifact"]["title"]) == (False, text)


def test_bad_usage_is_refused_before_anything_is_written(cli, tmp_path):
    seen, config = write(tmp_path / "seen.json", GOOD), {"version": 1, "framework": "custom", "regressions": ["x"]}
    for arguments, message in (
        ([], "There is no *.engram-test.json file in regressions"),
        (["~draft.json", "--observation", seen], "Can't read ~draft.json"),
        ([RELEASE], "Nothing says where the observations come from"),
        ([tmp_path, "--observation", seen], "holds no *.engram-test.json file"),
        ([EXAMPLES, "--observation", seen], "there are 3 regressions"),
        ([RELEASE, "--observation", seen, "--system", "mem0"], "--observation and --system each say"),
        ([RELEASE, "--observation", seen, "--agent", "openai:x"], "--agent is for a run on a system"),
        ([RELEASE, "--observation", seen, "--format", "jsn"], "Did you mean 'json'?"),
        ([RELEASE, "--observation", seen, "--output", seen], "in place of an input"),
        ([RELEASE, "--observation", seen, "--output", "no/report.json"], "is not a folder that can be written"),
        ([RELEASE, "--observation", ""], "--observation is empty"),
        ([RELEASE, "--executor", "none.mjs"], "none.mjs is not a file"),
        (["--from", "x", "--case", "y"], "--output is missing"),
        (["--from", "x", "--case", "y", "--output", seen], "exists already"),
    ):
        done = cli("regress", *arguments)
        assert (done.code, done.out, message in done.err) == (2, "", True), done.err
    assert [path.name for path in tmp_path.iterdir()] == ["seen.json"] and json.loads(seen.read_text()) == GOOD
    for changes, message in (
        ({"regressions": ["a/../../b"]}, "regressions[0]: must be a relative path that stays inside"),
        ({"executor": "/bin/x"}, "executor: must be a relative path"),
        ({"regressions": ["a", "./a"]}, "regressions[1]: repeats"),
        ({"framework": GONE}, "framework: is required"),
    ):
        write(tmp_path / "engram.config.json", changed(config, changes))
        assert f"engram.config.json: {message}" in cli("regress").err
    assert "Use `omh regress" in cli("run", "--suites", "regressions", "--system", "in-memory").err


def test_the_schemas_fit_the_examples():
    for name, data, spoilt in (
        ("artifact-v2", DENTIST, {f"{change(2)}.from": " "}),
        ("artifact-v1", RELEASE, {"assertions.retrieval.maxLoaded": -1}),
        ("observation-v1", GOOD, {"answer": GONE}),
        ("config", EXAMPLES / "engram.config.json", {"regressions": []}),
    ):
        validator = jsonschema.Draft202012Validator(
            json.loads((ROOT / "schemas/regressions" / f"{name}.schema.json").read_text())
        )
        validator.validate(changed(data, {}))
        assert not validator.is_valid(changed(data, spoilt))


def test_a_slip_that_would_drop_a_check_is_refused(cli, tmp_path):
    seen, text = RELEASE.with_name("release-day.observation.json"), json.dumps(changed(RELEASE, {}))
    nothing = {"retrieval": {"mustRetrieve": [], "mustNotRetrieve": []}, "answer": {"contains": [], "notContains": []}}
    for right, slip, message in (
        ('"maxLoaded"', '"mustRetreive": ["x"], "maxLoaded"', "retrieval.mustRetreive: is no assertion"),
        ('"maxLoaded"', '"maxLoadd"', "Did you mean 'maxLoaded'?"),
        ('"retrieval"', '"lifecycle": {}, "retrieval"', "assertions.lifecycle: is no assertion"),
        ('"assertions"', '"maxLoaded": 0, "assertions"', "maxLoaded: would not be checked here"),
        ('"assertions"', '"Assertion": {}, "assertions"', "a slip for 'assertions'"),
        ('"case-insensitive-substring"', '"exact"', "answer.match: must be"),
        ('"mustNotRetrieve": ["friday"]', '"mustNotRetrieve": ["Friday"]', "the fixture spells it 'friday'"),
        ('"mustNotRetrieve": ["friday"]', '"mustNotRetrieve": ["fridy"]', "the fixture spells it 'friday'"),
        ('"maxLoaded"', '"mustNotRetrieve": [], "maxLoaded"', "mustNotRetrieve: is twice in one object"),
        (text, json.dumps(changed(RELEASE, {"assertions": nothing})), "needs an assertion"),
    ):
        (tmp_path / "a.json").write_text(text.replace(right, slip))
        done = cli("regress", "a.json", "--observation", seen)
        assert (done.code, done.out, message in done.err) == (2, "", True), done.err


def test_an_id_beyond_the_fixture_is_checked_only_where_it_could_be_retrieved(cli, tmp_path):
    file = write(tmp_path / "a.json", changed(RELEASE, {"assertions.retrieval.mustNotRetrieve": ["ghost"]}))
    seen = write(tmp_path / "seen.json", GOOD | {"retrievedMemoryIds": ["wednesday", "ghost"]})
    assert cli("regress", file, "--observation", seen).code == 1
    done = cli("regress", file, "--system", "in-memory")
    assert (done.code, "no system could fail it" in done.err) == (2, True)


def test_no_file_of_a_project_is_skipped_in_silence(cli, tmp_path):
    def check(**config):
        write(tmp_path / "engram.config.json", {"version": 1, "framework": "custom", "regressions": ["all"]} | config)
        done = cli("regress", "--observation", "seen")
        return done.code, done.err

    for name, data in (("a.engram-test.json", changed(RELEASE, {})), ("b.engram-test.json.bak", {}), ("c.json", GOOD)):
        write(tmp_path / "all" / name, data)
    write(tmp_path / "seen" / "a.observation.json", GOOD)
    write(tmp_path / "seen" / "Bad.observation.json", BAD)
    assert check(theirs=1) == (0, "")
    for config, message in (
        ({"regressions": ["all", "incident"]}, "names incident, which doesn't exist"),
        ({"regresions": ["more"]}, "a slip for 'regressions'"),
    ):
        code, said = check(**config)
        assert (code, message in said) == (2, True), said
    bad = write(tmp_path / "all" / "Bad.Engram-Test.json", changed(RELEASE, {}))
    assert check()[0] == 1
    for name in ("Bad.engram_test.json", "Bad.engram-test.json.txt", "Bad.json"):
        bad = bad.rename(bad.with_name(name))
        code, said = check()
        assert (code, f"{name} is a regression that would be skipped" in said) == (2, True), said
    assert check(regressions=["all", "all/Bad.json"])[0] == 1


def test_no_earlier_pass_outlasts_a_command_that_ends_early(cli, tmp_path):
    seen, report = write(tmp_path / "seen.json", GOOD | {"pass": True}), tmp_path / "report.json"
    for arguments in (
        ["absent.json", "--observation", seen],
        [RELEASE, "--observation", ""],
        [RELEASE, "--format", "jsn"],
        [RELEASE, "--executor", "none.mjs"],
        [RELEASE, "--system", "nothing"],
        [RELEASE, "--no-such-flag"],
        [RELEASE, "--executor"],
        [],
    ):
        assert cli("regress", RELEASE, "--observation", seen, "--output", report).code == 0
        assert json.loads(report.read_text())["pass"] is True
        assert (cli("regress", *arguments, "--output", report).code, report.exists()) == (2, False), arguments
        assert (cli("regress", *arguments, "--output", seen).code, seen.exists()) == (2, True), arguments


def test_a_linked_folder_is_searched_once(cli, tmp_path):
    write(tmp_path / "real" / "a.engram-test.json", changed(RELEASE, {}))
    write(tmp_path / "seen" / "linked" / "a.observation.json", BAD)
    (tmp_path / "all").mkdir()
    (tmp_path / "all" / "linked").symlink_to("../real")
    (tmp_path / "real" / "circle").symlink_to("../all")
    assert cli("regress", "all", "--observation", "seen").code == 1
