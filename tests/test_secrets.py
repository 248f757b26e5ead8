"""A value that isn't known to be harmless reaches no file and no console."""

import html
import json
import os
import shutil
import subprocess
from urllib.parse import quote

import pytest
from harness import BIN, script
from stand_ins import toy_omnimem
from stand_ins.loopback import Loopback, Reply

from omh_lib.common import secrets
from omh_lib.errors import UsageError
from omh_lib.run import settings

SECRETS = {
    "DB_PASS": "hunter2",
    "OPENAI_APIKEY": 'sk-"quoted"/slash',
    "UPSTREAM": "https://db.example/x?token=tok-in-the-query",
    "EMBEDDING_MODEL": "https://me:pw-in-the-login@models.example/m",
    "PEM": "first-line-of-the-key\nsecond-line-of-the-key",
}
PIECES = ("hunter2", "quoted", "tok-in-the-query", "pw-in-the-login", "line-of-the-key")


def flags(config):
    return [word for name, value in config.items() for word in ("--config", f"{name}={value}")]


def leaks(folder, *outputs, pieces=PIECES):
    texts = [path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()]
    return [piece for piece in pieces if any(piece in text for text in (*texts, *outputs))]


@pytest.fixture
def remote(tmp_path):
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "remote.git"], check=True)
    return tmp_path / "remote.git"


def test_a_server_that_prints_its_settings_and_dies_leaks_none(omh):
    seen = omh.cwd / "seen"
    body = f'[ "$1" = serve ] || exec {toy_omnimem.command()}\nenv > {seen}; env | grep -v ^PATH | tail -40; exit 1'
    config = flags(SECRETS | {"GRAVEYARD_SCOPE": "all", "PAGE": "50", "FAST": "off"})
    result = omh("run", "--binary", script(omh.cwd / "omnimem", body), "--suites", "smoke", *config)
    assert result.code == 4
    assert "DB_PASS=hunter2" in seen.read_text()
    assert "DB_PASS=[redacted]" in result.run.text("logs/smoke.log")
    assert leaks(omh.cwd / "results", result.output) == []
    stored = result.run.json("manifest.json")["config"]
    assert {name: value for name, value in stored.items() if name not in SECRETS} == {
        "GRAVEYARD_SCOPE": "all",
        "PAGE": "50",
        "FAST": "off",
    }
    assert all(secrets.is_digest(stored[name]) for name in SECRETS)


def test_a_resume_asks_for_a_withheld_value_and_takes_only_the_same(toy, cli, tmp_path):
    assert toy("--config", "DB_PASS=hunter2", "--config", "A=1", CRASH="note:2").code == 4
    bare, other = cli("run", "--resume", "toy"), cli("run", "--resume", "toy", "--config", "DB_PASS=hunter3")
    assert (bare.code, other.code) == (2, 2)
    assert "--config DB_PASS=VALUE" in bare.err
    assert "another value of --config DB_PASS" in other.err and "hunter" not in other.err
    same = cli("run", "--resume", "toy", "--config", "DB_PASS=hunter2")
    assert (same.code, leaks(tmp_path / "results", same.output)) == (0, [])


def test_the_repeat_command_takes_a_withheld_value_from_the_shell(toy, omh):
    first = toy("--config", "DB_PASS=hunter2", "--config", "KEEP=note:2").run
    [command] = {line for line in first.text("report.md").splitlines() if line.startswith("omh run")}
    env = omh.env | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    unset = subprocess.run(["sh", "-c", command], cwd=omh.cwd, env=env, capture_output=True, text=True)
    assert "DB_PASS" in unset.stderr and not unset.stdout
    again = subprocess.run(["sh", "-c", command], cwd=omh.cwd, env=env | {"DB_PASS": "hunter2"}, capture_output=True)
    [manifest] = omh.cwd.glob("results/toy-only/latest/manifest.json")
    assert (again.returncode, json.loads(manifest.read_text())["config"]) == (1, first.json("manifest.json")["config"])


@pytest.mark.parametrize("word", ["label", "background", "note", "PASSED"])
def test_a_withheld_value_that_is_an_ordinary_word_damages_no_file(toy, cli, word):
    run = toy("--config", f"MODE={word}").run
    assert run.labels("notes") == {f"note:{n}": "PASS" for n in range(5)}
    assert (run.statuses, "background:" in run.text("report.html")) == ({"notes": "PASSED"}, True)
    assert cli("validate", run.path).code == 0


def test_an_earlier_run_s_clear_value_goes_no_further(toy, cli, remote):
    old = toy("--system", "toy==1.0", "--config", "DB_PASS=hunter2").run
    (old.path / "manifest.json").write_text(json.dumps(old.json("manifest.json") | {"config": {"DB_PASS": "hunter2"}}))
    new = toy("--system", "toy==1.1", "--config", "DB_PASS=hunter2", "--compare", "auto", "--no-pdf")
    assert "the differences are the system's" in new.out
    assert leaks(new.run.path, new.output) == []
    refused = cli("publish", old.path, "--remote", remote)
    assert (refused.code, "the setting DB_PASS" in refused.err, "hunter2" in refused.err) == (2, True, False)
    assert cli("publish", new.run.path, "--remote", remote).code == 0


def test_publish_refuses_a_run_that_does_not_validate(toy_run, cli, remote, tmp_path):
    copy = shutil.copytree(toy_run.path, tmp_path / "run")
    (copy / "notes.jsonl").write_text((copy / "notes.jsonl").read_text().replace('"PASS"', '"FAIL"', 1))
    result = cli("publish", copy, "--remote", remote)
    assert (result.code, "omh validate" in result.err) == (2, True)
    assert not any((remote / "refs" / "heads").iterdir())


def test_a_mirror_s_login_path_and_query_are_sent_but_not_written(omh):
    with Loopback(lambda request: Reply(b"no", status=403)) as mirror:
        url = mirror.url.replace("://", "://me:pw-in-the-login@") + "/tok-in-the-path/?token=tok-in-the-query"
        env = {"OMH_RELEASE_URL": url, "OMH_DATA": omh.cwd / "data"}
        result = omh("run", "--omnimem", "7.0.10", "--suites", "smoke", env=env)
    assert result.code == 4
    assert mirror.requests[0].path.startswith("/tok-in-the-path/v7.0.10/")
    assert mirror.requests[0].path.endswith(".sha256?token=tok-in-the-query")
    assert leaks(omh.cwd, result.output, pieces=(*PIECES, "tok-in-the-path")) == []


def test_a_remote_s_query_is_not_printed(toy_run, cli):
    with Loopback(lambda request: Reply(b"no", status=403)) as forge:
        result = cli("publish", toy_run.path, "--remote", f"{forge.url}/results.git?token=tok-in-the-query")
    assert (result.code, "/results.git" in result.err, "tok-in-the-query" in result.output) == (4, True, False)


@pytest.mark.parametrize(
    "name",
    [
        "RECALL_WEAK_SCOR",
        "recall_weak_score",
        "RECALL_WAEK_SCORE",
        "RECALL_SCORE_WEAK",
        "WEAK_SCORE",
        "RECALLWEAKSCORE",
        "OMNIMEM_RECALL_WEAK_SCORE",
    ],
)
def test_a_near_miss_of_a_known_setting_is_refused(name):
    with pytest.raises(UsageError, match="Did you mean RECALL_WEAK_SCORE"):
        settings.check("omnimem", {name: "0.35"})


def test_another_unknown_setting_is_flagged_on_every_report(toy):
    result = toy("--config", "COLOUR=1", "--config", "KEEP=nothing")
    assert result.code == 0
    for text in (result.out, *map(result.run.text, ("report.md", "report.html", "junit.xml"))):
        assert text.count("is not a setting that omh knows") == 1
        assert "COLOUR is not a setting" in text


@pytest.fixture
def concealed(monkeypatch):
    monkeypatch.setattr(secrets, "_concealed", {})
    return secrets.conceal


@pytest.mark.parametrize(
    "spell",
    [
        str,
        repr,
        ascii,
        json.dumps,
        html.escape,
        quote,
        lambda text: json.dumps(json.dumps(text)),
        lambda text: json.dumps(text).replace("&", "\\u0026"),
    ],
)
@pytest.mark.parametrize("secret", ['Tr0ub"4dor&xyz', "Tr0ub'4d\\or \"é😀"])
def test_an_escaped_secret_is_hidden(concealed, secret, spell):
    concealed(secret)
    assert "Tr0ub" not in secrets.redact(f"bad login {spell(secret)} here")


def test_the_token_in_a_longer_value_is_hidden(concealed):
    concealed("Bearer Tr0ubTOKEN12345")
    concealed("host=database password=pw-12345-x")
    assert secrets.redact("database: Tr0ubTOKEN12345, pw-12345-x") == "database: [redacted], [redacted]"


def test_an_ordinary_word_is_hidden_in_prose_and_stays_in_names(concealed):
    concealed("decay")
    names = ["decay", "native/decay", "results/decay-binary/latest"]
    assert secrets.redact_data([*names, "DB_PASS=decay."]) == [*names, "DB_PASS=[redacted]."]


def test_a_token_in_a_model_s_path_is_not_written(omh):
    with Loopback(lambda request: Reply(b"no", status=404)) as model:
        env = {"OPENAI_BASE_URL": f"{model.url}/gw/tok-in-the-path/v1"}
        options = ("--suites", "recall", "--limit", "1", "--agent", "openai:local", "--max-cost", "1")
        result = omh("run", "--system", "in-memory", *options, env=env)
    assert (result.code, model.requests[0].path) == (4, "/gw/tok-in-the-path/v1/chat/completions")
    assert leaks(omh.cwd, result.output, pieces=["tok-in-the-path"]) == []


@pytest.mark.parametrize("login", ["me:hunter2/x", "hunter2/x", "me:hunter2?x"])
def test_a_login_that_breaks_its_address_is_refused_unquoted(toy_run, cli, monkeypatch, tmp_path, login):
    monkeypatch.setenv("OMH_RELEASE_URL", url := f"http://{login}@127.0.0.1:1/x")
    monkeypatch.setenv("OMH_DATA", str(tmp_path))
    monkeypatch.setattr("subprocess.Popen", None)  # nothing may be asked of that address
    for result in (cli("publish", toy_run.path, "--remote", url), cli("fetch", "--omnimem", "7.0.10")):
        assert (result.code, "percent-encode" in result.err, "hunter2" in result.output) == (2, True, False)


@pytest.mark.parametrize("words", [("A=1", "DB_PASS=hunter2"), ("DB_PASS", "hunter2"), ("A=1", "--confg=P=hunter2")])
def test_a_slip_on_the_command_line_prints_no_value(cli, words):
    result = cli("run", "--config", *words)
    assert (result.code, "hunter2" in result.output) == (2, False)


def test_a_json_file_keeps_its_own_words_and_its_layout(concealed):
    concealed("update")
    concealed('Tr0ub"4dor')
    text = '{"do": "update",\n  "seen": "MODE is update, as Tr0ub\\"4dor said"}'
    assert secrets.redact_json(text) == '{"do": "update",\n  "seen": "MODE is [redacted], as [redacted] said"}'
