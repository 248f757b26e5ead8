"""Executors, in real Node and Python processes."""

import json

from regress_fixtures import DENTIST, EXAMPLES, RELEASE, changed, write

NOISY = f"""
import {{ readFileSync, writeSync }} from "node:fs";
import {{ executor as real }} from "{(EXAMPLES / "executor.mjs").as_uri()}";
setInterval(() => {{}}, 1000);
export async function executor(given) {{
  const {{ id }} = given.artifact;
  writeSync(1, `{{"id": 2, "json": "null"}}\\n::error::${{process.env.MINE}} ${{readFileSync(0).length}}\\n`);
  if (id === "throws") given.source.memoryState.before.pop();
  if (id === "exits") process.exit(0);
  if (id === "invalid") return {{ ...real(given), answer: undefined }};
  if (id === "mislabelled") return {{ ...real(given), variantId: "other" }};
  return real(given);
}}
"""
REPLAY = """
import { readFileSync, appendFileSync } from "node:fs";
const recorded = JSON.parse(readFileSync("a.json")).sourceReplay.result;
export default {
  manifest: { id: "notebook-agent", executorVersion: "2", sideEffects: { defaultMode: "blocked" } },
  async replay(request, options) {
    if (!this.manifest) throw new Error("not called as a method");
    appendFileSync("requests", JSON.stringify({ request, options }) + "\\n");
    const result = JSON.parse(JSON.stringify(recorded).replaceAll("Okafor", request.answerAssertion.values[0]));
    result.reproduction.reproduced = result.verification.passed = !request.intervention.id.startsWith("unrepeated");
    return result;
  },
};
"""
PYTHON = """
import time
from beside import ANSWER

async def run(fixture):
    print("thinking")
    time.sleep(600 * (fixture is None))
    ids = [fixture["memories"][-1]["id"]]
    return {"answer": ANSWER, "retrievedMemoryIds": ids, "loadedMemoryIds": ids}

def executor(given):
    memories = given["source"]["memoryState"]["before"]
    return {"variantId": given["variant"]["id"], "memories": memories, "selectedMemoryIds": ["okafor"],
            "loadedMemoryIds": ["okafor"], "answer": memories[1]["content"]}
"""


def test_the_example_observation_passes(cli):
    done = cli("regress", EXAMPLES / "release-day.engram-test.json", "--observation", EXAMPLES)
    assert done.code == 0


def test_the_examples_pass_as_configured_and_fail_without_their_fix(cli, tmp_path, monkeypatch):
    unfixed = (EXAMPLES / "executor.mjs").read_text().replace('status !== "superseded"', "true")
    (tmp_path / "unfixed.mjs").write_text(unfixed)
    monkeypatch.chdir(EXAMPLES)
    for arguments, verdict in (([], True), (["--executor", tmp_path / "unfixed.mjs"], False)):
        done = cli("regress", "--format", "json", *arguments)
        assert [each["pass"] for each in json.loads(done.out)["reports"]] == [verdict] * 3
        assert done.code == (not verdict)


def test_a_module_s_noise_and_faults_leave_the_other_results_whole(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "from-my-shell")
    (tmp_path / "noisy.mjs").write_text(NOISY)
    faults = {
        "throws": "threw TypeError",
        "exits": "exited with 0",
        "invalid": "answer: is required",
        "mislabelled": "variantId: must be 'source'",
    }
    files = [write(tmp_path / name, changed(DENTIST, {"id": name})) for name in faults]
    done = cli("regress", *files, RELEASE, DENTIST, "--executor", "noisy.mjs", "--format", "json")
    suite = json.loads(done.out)
    assert (done.code, [each["pass"] for each in suite["reports"]]) == (4, [True])
    for error, message in zip(suite["errors"], [*faults.values(), "nothing to call for version 1"], strict=True):
        assert (error["exitCode"], message in error["message"]) == (4, True), error
    assert "\nexecutor: :\\:error::from-my-shell 0\n" in done.err


def test_a_replay_executor_gets_each_variant_s_request(cli, tmp_path):
    (tmp_path / "replay.mjs").write_text(REPLAY)
    files = [
        write(tmp_path / "a.json", changed(DENTIST, {})),
        write(tmp_path / "b.json", changed(DENTIST, {"sourceReplay.result.intervention.id": "unrepeated"})),
        write(tmp_path / "c.json", changed(DENTIST, {"sourceReplay.result.executor.version": "1"})),
    ]
    suite = json.loads(cli("regress", *files, RELEASE, "--executor", "replay.mjs", "--format", "json").out)
    assert [each["pass"] for each in suite["reports"]] == [True]
    causes = ("reproduced: must be true", "manifest.executorVersion: is '2'", "can't run version 1")
    assert all(cause in error["message"] for cause, error in zip(causes, suite["errors"], strict=True))
    calls = [json.loads(line) for line in (tmp_path / "requests").read_text().splitlines()]
    request, fix = calls[2]["request"], calls[2]["request"]["intervention"]
    assert (len(calls), calls[2]["options"]) == (6 + 1, {"sideEffectMode": "blocked"})
    assert (fix["id"], fix["targetRunId"]) == ("skip-superseded-renamed", "incident-regression-renamed")
    assert request["baseline"]["memoryState"]["before"][1]["value"] == "Marchetti"
    assert request["answerAssertion"] == {"type": "contains_all", "values": ["Marchetti"], "forbidden": ["Lindqvist"]}


def test_a_python_executor_works_the_same_way_and_has_a_timeout(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OMH_TIMEOUT", "3")
    (tmp_path / "mine.py").write_text(PYTHON)
    (tmp_path / "beside.py").write_text("ANSWER = 'Wednesday'")
    hangs = write(tmp_path / "hangs.json", changed(RELEASE, {"fixture": None}))
    done = cli("regress", hangs, RELEASE, DENTIST, "--executor", "mine.py", "--format", "json")
    suite = json.loads(done.out)
    assert (done.code, [each["pass"] for each in suite["reports"]]) == (4, [True, True])
    assert "No reply in 3 s" in suite["errors"][0]["message"] and "executor: thinking" in done.err


def test_a_module_that_cannot_load_is_a_broken_executor(cli, tmp_path):
    (tmp_path / "bad.mjs").write_text("export default (")
    done = cli("regress", RELEASE, "--executor", "bad.mjs")
    assert (done.code, done.out, "Loading bad.mjs threw SyntaxError" in done.err) == (4, "", True)
