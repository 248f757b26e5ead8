"""The gateway: what it answers, what it logs, and what it keeps from the system. No real model is called."""

import base64
import json
import shutil
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from harness import ROOT, eventually
from stand_ins.models import INPUT_TOKENS, KEY, OUTPUT_TOKENS, Models, Says, refusal

from omh_lib.api import Case, Instance, Memory, OverBudget, Profile, Queue, Request, RunError, System, Traces, Verdict
from omh_lib.common.provider import Provider
from omh_lib.instances.budget import Budget
from omh_lib.run.attempts import drive
from omh_lib.run.records import record_of
from omh_systems.mapped.system import described

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Echo: vorbeka7"}]
SMOKE = ("--suites", "smoke", "--jobs", "1")


class Echoing(System):
    accepts = frozenset({"--model"})

    def model_script(self):
        return "def answer(prompt):\n    return {'said': prompt.last[6:]} if prompt.last.startswith('Echo: ') else None"

    def profile(self):
        return Profile(version="1")

    def start(self, sandbox) -> Memory:
        raise NotImplementedError


@contextmanager
def gateway(model="scripted", limit=1):
    system = Echoing(Request(model=model))
    with Instance(system, system.profile()) as instance:
        instance.budget = Budget(limit)
        headers = {"Authorization": f"Bearer {instance.gateway.key}"}
        with httpx.Client(base_url=instance.gateway.url, headers=headers, trust_env=False) as client:
            yield instance, client


def chat(client, **more):
    return client.post("/v1/chat/completions", json={"model": "own", "messages": ASKED, **more})


def messages(client):
    return client.post(
        "/v1/messages", json={"model": "own", "max_tokens": 50, "system": "Be brief.", "messages": ASKED[1:]}
    )


@pytest.fixture
def provider(monkeypatch):
    with Models() as models:
        for name, value in models.env.items():
            monkeypatch.setenv(name, value)
        models.override = lambda text: Says(json.dumps({"facts": [text.partition(": ")[2]]}))
        yield models


@pytest.fixture
def extractor(tmp_path):
    folder = ROOT / "tests" / "stand_ins" / "mapped"
    shutil.copy(folder / "extractor.py", tmp_path)
    (path := tmp_path / "extractor.yaml").write_text(
        (folder / path.name).read_text().replace("python3", sys.executable)
    )
    return path


def test_the_providers_own_libraries_read_its_answers():
    openai, anthropic = pytest.importorskip("openai"), pytest.importorskip("anthropic")
    said, tool = {"said": "vorbeka7"}, {"name": "note", "parameters": {"type": "object"}}
    with gateway() as (instance, _):
        url, key = instance.gateway.url, instance.gateway.key
        ask = openai.OpenAI(base_url=f"{url}/v1", api_key=key).chat.completions.create
        assert json.loads(ask(model="m", messages=ASKED).choices[0].message.content) == said
        assert (
            json.loads("".join(each.choices[0].delta.content for each in ask(model="m", messages=ASKED, stream=True)))
            == said
        )
        called = ask(model="m", messages=ASKED, tools=[{"type": "function", "function": tool}], tool_choice="required")
        assert json.loads(called.choices[0].message.tool_calls[0].function.arguments) == said
        claude = anthropic.Anthropic(base_url=url, api_key=key).messages
        with claude.stream(model="m", max_tokens=9, messages=ASKED[1:]) as stream:
            assert json.loads(stream.get_final_text()) == said
        forced = {"tools": [{"name": "note", "input_schema": {}}], "tool_choice": {"type": "tool", "name": "note"}}
        assert claude.create(model="m", max_tokens=9, messages=ASKED[1:], **forced).content[0].input == said
        assert [call.holding("VORBEKA7") for call in instance.model_calls()] == ["Echo: vorbeka7"] * 5


def test_embeddings_are_minilms_in_either_encoding_and_any_size():
    with gateway() as (instance, client):
        texts = ["A cat sleeps.", "A kitten naps.", "Tax is due."]
        cat, kitten, tax = (
            each["embedding"] for each in client.post("/v1/embeddings", json={"input": texts}).json()["data"]
        )
        near, far = (sum(a * b for a, b in zip(cat, other, strict=True)) for other in (kitten, tax))
        assert (len(cat), near > 0.5 > far) == (384, True)
        packed = client.post("/v1/embeddings", json={"input": texts[0], "dimensions": 400, "encoding_format": "base64"})
        assert struct.unpack("<400f", base64.b64decode(packed.json()["data"][0]["embedding"])) == pytest.approx(
            [*cat, *[0] * 16]
        )
        assert [(call.chat, len(call.texts)) for call in instance.model_calls()] == [(False, 3), (False, 1)]


def test_only_the_instance_may_use_it(provider):
    with gateway("openai:gpt-4o-mini") as (instance, client):
        client.headers["Authorization"] = "Bearer guessed"
        assert (chat(client).status_code, provider.requests, instance.trace.problem) == (401, [], None)
        assert "lacked the gateway's key" in str(instance.trace.calls)


def test_a_request_may_come_in_chunks():
    with gateway() as (_, client):
        raw = json.dumps({"messages": ASKED}).encode()
        reply = client.post("/v1/chat/completions", content=iter([raw[:20], raw[20:]]))
        assert reply.json()["choices"][0]["message"]["content"] == '{"said": "vorbeka7"}'


def test_an_answer_without_a_limit_is_reserved_for_in_full(provider):
    with gateway("openai:gpt-4o-mini", limit=0.001) as (instance, client):
        assert chat(client, max_tokens=-1).status_code == 400
        assert (provider.requests, type(instance.trace.problem)) == ([], OverBudget)


def test_moods():
    with gateway() as (instance, client), ThreadPoolExecutor() as pool:
        for mood in ("500", "429"):
            instance.set_model(mood)
            assert chat(client).status_code == int(mood)
        instance.set_model("prose")
        assert chat(client).json()["choices"][0]["message"]["content"].startswith("Certainly")
        for count, mood in enumerate(("silence", "late"), 4):
            instance.set_model(mood)
            waiting = pool.submit(chat, client)
            eventually(lambda count=count: len(instance.gateway.calls) == count)
            assert mood == "silence" or not waiting.done()
            instance.set_model("normal")
            assert isinstance(waiting.exception(), httpx.TransportError) == (mood == "silence")
        assert "vorbeka7" in waiting.result().text
        assert instance.trace.problem is None


@pytest.mark.parametrize("model", ["openai:gpt-4o-mini", "anthropic:claude-haiku-4-5"])
def test_either_api_reaches_either_provider_and_is_counted(provider, model):
    with gateway(model) as (instance, client):
        texts = chat(client).json()["choices"][0]["message"]["content"], messages(client).json()["content"][0]["text"]
        assert texts == ('{"facts": ["vorbeka7"]}',) * 2
        for request in provider.requests:
            assert (request.body["model"], "Be brief." in str(request.body)) == (model.partition(":")[2], True)
            assert instance.gateway.key not in str(request.headers)
        assert [request.body["max_tokens"] for request in provider.requests] == [4096, 50]
        each = Provider(model).price(INPUT_TOKENS, OUTPUT_TOKENS)
        assert [instance.trace.cost_usd, instance.budget.committed] == pytest.approx([2 * each] * 2)


def test_a_call_that_may_pass_the_limit_is_not_sent(provider):
    with gateway("openai:gpt-4o-mini", limit=0.001) as (instance, client):
        assert (chat(client, max_tokens=100).status_code, chat(client, max_tokens=100_000).status_code) == (200, 400)
        assert (len(provider.requests), type(instance.trace.problem)) == (1, OverBudget)


def test_a_providers_failure_is_tried_again_and_never_shown_to_the_system(provider):
    with gateway("openai:gpt-4o-mini") as (instance, client):
        provider.script += [refusal(429, "busy"), refusal(500, "down")]
        assert (chat(client).status_code, instance.trace.problem) == (200, None)
        provider.script += [refusal(401, "authentication_error", f"Incorrect API key: {KEY}")]
        reply = chat(client)
        with pytest.raises(RunError, match="Check OPENAI_API_KEY") as raised:
            instance.set_model("normal")
        assert "MARKED" not in reply.text + str(raised.value) + str(instance.trace.calls)


def test_a_scripted_run_says_so_and_is_compared_only_with_its_like(cli, extractor):
    plain = cli("run", "--system", extractor, *SMOKE)
    assert (plain.code, plain.run.json("manifest.json")["enrichment"]) == (0, False)
    extractor.write_text(extractor.read_text() + "version: 2\n")
    done = cli("run", "--system", extractor, "--model", "scripted", *SMOKE, "--compare", "auto")
    manifest = done.run.json("manifest.json")
    assert (done.code, manifest["enrichment"], manifest["model"]) == (0, True, "scripted"), done.output
    assert "Nothing to compare" in done.out
    for text in (done.out, done.run.text("report.md"), done.run.text("report.html")):
        assert "nothing about the quality of extraction" in text
    assert "to the model: Reword: The staging cluster" in done.run.text("calls/smoke.jsonl")
    assert (cli("validate", done.run.path).code, cli("run", "--resume", done.run.path).code) == (0, 0)


def test_a_prompt_that_the_script_does_not_know_is_an_error(cli, extractor):
    done = cli("run", "--system", extractor, "--model", "scripted", *SMOKE, "--config", "ASKING=Paraphrase")
    assert (done.code, "script doesn't know this prompt" in done.out) == (4, True), done.output


def test_the_key_is_in_no_file_output_or_child_and_the_limit_stops_the_run(omh, provider, extractor):
    (tools := omh.cwd / "tools").mkdir()
    (tools / "git").write_text(f"#!/bin/sh\nenv >> {omh.cwd}/git-environment\n")
    (tools / "git").chmod(0o755)
    env = provider.env | {"PATH": f"{tools}:{omh.env['PATH']}"}
    asked = ("run", "--system", extractor, "--model", "openai:gpt-4o-mini", *SMOKE)
    unasked = omh(*asked, env=env)
    assert (unasked.code, "--max-cost" in unasked.err, provider.requests) == (2, True, [])
    stopped = omh(*asked, "--max-cost", "0.00012", env=env)
    assert (stopped.code, "Stopped at the limit" in stopped.out) == (4, True), stopped.output
    each = Provider("openai:gpt-4o-mini").price(INPUT_TOKENS, OUTPUT_TOKENS)
    assert 0 < stopped.run.summary("smoke")["spent_usd"] == pytest.approx(len(provider.requests) * each)
    assert len(provider.requests) * each <= 0.00012
    done = omh("run", "--resume", stopped.run.path, "--max-cost", "1", env=env)
    assert (done.code, "The run spent $0.0001" in done.out) == (0, True), done.output
    assert "with openai:gpt-4o-mini" in done.run.text("report.html")
    assert '"LLM_KEY": "omh-' in done.run.text("logs/smoke.log")  # the server's whole environment
    assert "OPENAI_API_KEY" not in done.run.text("logs/smoke.log") + (omh.cwd / "git-environment").read_text()
    assert "MARKED" not in unasked.output + stopped.output + done.output
    assert [path for path in omh.cwd.rglob("*") if path.is_file() and b"MARKED" in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--model", "gpt-4o"), "Write scripted, openai:NAME or anthropic:NAME"),
        (("--model", "scripted", "--system", "in-memory"), "no meaning"),
        (("--model", "scripted", "--enrichment"), "Keep one"),
        (("--model", "openai:gpt-4o-mini"), "needs a key"),
    ],
)
def test_bad_input_starts_nothing(cli, monkeypatch, tmp_path, options, words):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    done = cli("run", *options)
    assert (done.code, words in done.err, list(tmp_path.iterdir())) == (2, True, []), done.output


def test_a_system_that_does_not_settle_leaves_its_case_unproven(extractor):
    class Stuck(Case):
        def drive(self, instance):
            key = instance.memory.remember("A lantern.", "a").key
            assert [hit.key for hit in instance.memory.recall("lantern.", "a", 5)] == [key]
            assert "Reword: A lantern." in instance.memory_as(Traces).traces("a")["prompts"]
            instance.set_model("late")
            assert instance.memory_as(Queue).forget_now(instance.memory.remember("A kettle.", "a").key, "a").ok
            instance.sandbox.timeout = 0.05
            instance.memory.recall("kettle", "a", 5)

        def judge(self, seen):
            return Verdict()

    system = described(extractor, extractor.read_text())(Request(model="scripted"))
    with Instance(system, system.profile()) as instance:
        instance.start()
        [attempt] = drive(instance, [Stuck(id="stuck")], empty_first=False)
    assert (attempt.error, record_of(attempt, ()).label) == (None, "UNPROVEN")
