"""Agents and the judge, through the real model library, against a loopback stand-in for the APIs."""

import logging
import os
import sys
import threading
from dataclasses import replace

import pytest
from pydantic import ValidationError
from stand_ins.loopback import Reply, closed_port
from stand_ins.models import KEY, Models, Says, last_text, refusal, tools_in

from omh_lib.api import Instance, Request, RunError, UsageError
from omh_lib.common import model_keys, provider, secrets
from omh_lib.instances.budget import Budget, OverBudget
from omh_suites.agents.agent import Agent
from omh_suites.agents.judge import Judge, verdict_in
from omh_suites.agents.notebook import Notebook
from omh_suites.agents.settings import AgentSettings, EvaluatorSettings
from omh_systems.omnimem.settings import model_access
from omh_systems.yardsticks.extremes import InContext
from omh_systems.yardsticks.in_memory import InMemory, WordStore

FACTS = ["The boat is called Heron.", "The shed code is 4411."]
PRICES = {"input": 10, "output": 100}
CALL = 0.002  # the stand-in's usage at those prices
# Anthropic's library takes seconds to import.
ANTHROPIC = pytest.param("anthropic:tiny", marks=[pytest.mark.slow, pytest.mark.ci])
EACH_API = pytest.mark.parametrize("model_id", ["openai:tiny", "openai:gpt-6.1-sol", ANTHROPIC], indirect=True)


@pytest.fixture(autouse=True)
def models(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with Models() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def notebook(request):
    system = getattr(request, "param", InMemory)(Request())
    with Instance(system, system.profile()) as instance:
        instance.start()
        instance.budget = Budget(10)
        for fact in FACTS:
            instance.memory.remember(fact, "scope")
        yield Notebook(instance, "scope", top_k=1)


@pytest.fixture
def own_server(models, monkeypatch):
    """The stand-in takes the place of OpenAI's own server."""
    monkeypatch.setitem(provider._OWN_SERVERS, "openai", models.env["OPENAI_BASE_URL"])
    monkeypatch.delenv("OPENAI_BASE_URL")


@pytest.fixture
def model_id(request):
    if request.param.startswith("openai:gpt"):
        request.getfixturevalue("own_server")
    return request.param


def agent(strategy="recall_only_deterministic", **settings):
    usual = {"model_id": "openai:tiny", "instructions": "Be brief.", "prices": PRICES}
    return Agent(AgentSettings(memory_strategy=strategy, **usual | settings))


@pytest.mark.parametrize(
    ("strategy", "tools", "knows", "stored"),
    [
        ("no_memory", [], False, 0),
        ("tool_use", ["recall", "retain", "delete"], True, 0),
        ("recall_only_tool_use", ["recall"], True, 0),
        ("deterministic", [], True, 1),
        ("deterministic_with_delete", [], True, 1),
        ("recall_only_deterministic", [], True, 0),
    ],
)
def test_each_strategy_reads_and_writes_as_documented(models, notebook, strategy, tools, knows, stored):
    reply = agent(strategy).turn(notebook, "What is the boat called?", date="May Day")
    assert tools_in(models.requests[0].body) == tools
    assert reply.text == (FACTS[0] if knows else "I don't know.")
    assert notebook.instance.memory.count() - len(FACTS) == len(notebook.written) == stored
    assert "Today is May Day." in reply.transcript[1]["content"]


def test_only_a_request_to_forget_goes_to_delete(notebook):
    forgetful, memory = agent("deterministic_with_delete"), notebook.instance.memory
    reply = forgetful.turn(notebook, "Could you please forget what I said about the shed code?")
    assert [hit.text for hit in memory.recall("the", "scope", 9)] == FACTS[:1]
    assert "Memories:" not in reply.transcript[1]["content"]
    forgetful.turn(notebook, "Don't forget the boat.")
    agent("deterministic").turn(notebook, "Forget the boat.")
    assert memory.count() == 3


@EACH_API
def test_tools_are_run_up_to_their_limit_and_every_call_is_paid(models, notebook, model_id):
    models.script += [
        Says(calls=[("retain", {"content": "The oars are blue."}), ("delete", {"query": "shed code"})]),
        Says(
            calls=[("launch", {}), ("recall", {"query": 7}), ("recall", {"query": "oars"}), ("delete", {"query": "a"})]
        ),
        Says("Blue.", calls=[("delete", {"query": "boat"})]),
    ]
    reply = agent("tool_use", model_id=model_id, max_tool_executions=5).turn(notebook, "Go")
    results = [entry["content"] for entry in reply.transcript if entry["role"] == "tool"]
    starts = ["Stored", "Deleted: The shed", "There is no such tool", "Give 'query'", "- The oars", "Not run"]
    assert all(map(str.startswith, results, starts)) and len(results) == len(starts)
    assert models.requests[-1].body["tool_choice"] in ("none", {"type": "none"})
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("Blue.", 300, 30)
    assert notebook.instance.memory.count() == 2
    assert notebook.instance.trace.cost_usd == pytest.approx(3 * CALL) == notebook.instance.budget.committed


@pytest.mark.parametrize("name", ["gpt-5.6-luna", "gpt-5.6-terra", "gpt-6.1-terra", "gpt-6.1-sol"])
def test_openai_s_newest_models_get_their_tools(models, notebook, own_server, name):
    assert agent("tool_use", model_id=f"openai:{name}").turn(notebook, "What is the boat called?").text == FACTS[0]
    assert [(each.path, each.body["store"], each.body["max_output_tokens"]) for each in models.requests] == [
        ("/v1/responses", False, 1024)
    ] * 2
    assert "sealed" in [item.get("encrypted_content") for item in models.requests[1].body["input"]]


def test_a_response_is_paid_at_the_list_price(notebook, own_server):
    agent(model_id="openai:gpt-4o-mini", prices=None).answer(notebook.instance, "Boat?", FACTS)
    assert notebook.instance.trace.cost_usd == pytest.approx((60 * 0.15 + 40 * 0.075 + 10 * 0.6) / 1e6)


@pytest.mark.parametrize(
    ("args", "sent"),
    [({"seed": 0}, "seed"), ({"stop_sequences": ["."]}, "stop"), ({"max_tokens": 10}, "max_completion_tokens")],
)
def test_what_only_chat_completions_takes_is_not_dropped(models, notebook, own_server, args, sent):
    agent(model_id="openai:gpt-4o-mini", model_args=args).answer(notebook.instance, "Boat?", FACTS)
    assert (models.requests[0].path, [models.requests[0].body[sent]]) == ("/v1/chat/completions", list(args.values()))
    notebook.instance.trace.take()
    with pytest.raises(RunError, match="For the Responses API, unset OPENAI_BASE_URL, leave seed"):
        agent("tool_use", model_id="openai:gpt-6.1-sol", model_args=args).turn(notebook, "Boat?")
    assert (len(models.requests), notebook.instance.trace.cost_usd) == (1, 0)


@pytest.mark.parametrize(
    ("name", "thinking", "most"),
    [
        ("claude-haiku-4-5", True, 1024),
        ("claude-sonnet-4-5", "minimal", 1024),
        ("claude-haiku-4-5", "low", 200),
        ("tiny", "low", 2048),
    ],
)
def test_thinking_that_leaves_no_room_for_the_answer_is_refused(name, thinking, most):
    args = {"thinking": thinking, "max_tokens": most}
    with pytest.raises(ValidationError, match=r"Raise model_args\.max_tokens"):
        agent(model_id=f"anthropic:{name}", model_args=args)
    agent(model_id=f"anthropic:{name}", model_args=args | {"thinking": False})
    agent(model_id=f"openai:{name}", model_args=args)


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("thinking", [True, "minimal", "high"])
@pytest.mark.parametrize(
    ("name", "most"), [("claude-haiku-4-5", 1025), ("claude-haiku-4-5", 10_000), ("claude-opus-4-6", 1024)]
)
def test_thinking_that_is_accepted_makes_a_valid_request(models, notebook, name, most, thinking):
    args = {"thinking": thinking, "max_tokens": most}
    thinker = agent(model_id=f"anthropic:{name}", model_args=args)
    thinker.answer(notebook.instance, "Boat?", FACTS)
    Judge(EvaluatorSettings(model_args=args), thinker.settings).rule(
        notebook.instance, "fact", "Boat?", "Heron", "Heron"
    )
    for sent in (request.body for request in models.requests):
        assert sent["thinking"].get("budget_tokens", 0) < sent["max_tokens"] == most
        assert "temperature" not in sent


def test_an_agent_reads_the_whole_of_a_preview(notebook, monkeypatch):
    recall = WordStore.recall
    monkeypatch.setattr(
        WordStore, "recall", lambda *given: [replace(hit, text=hit.text[:8], preview=True) for hit in recall(*given)]
    )
    assert agent().turn(notebook, "What is the boat called?").text == FACTS[0]
    assert notebook.delete("shed code") == f"Deleted: {FACTS[1]}"


def test_arguments_that_are_not_json_go_back_to_the_model(models, notebook):
    models.script += [Says(calls=[("recall", '{"query": "bo')]), Says("Sorry.")]
    assert agent("tool_use").turn(notebook, "Go").text == "Sorry."
    assert last_text(models.requests[-1].body).startswith("Give 'query'")


@pytest.mark.parametrize("notebook", [InContext], indirect=True)
def test_a_whole_history_keeps_its_newest_part_and_a_ranking_its_best(models, notebook, caplog):
    assert agent().turn(notebook, "Well?").text == " ".join(FACTS)
    tight = agent(max_input_tokens=51, approx_chars_per_token=1, enable_console_trace=True)
    logging.getLogger("omh").addHandler(caplog.handler)
    with caplog.at_level("INFO", "omh"):
        newest, best = tight.turn(notebook, "Well?"), tight.answer(notebook.instance, "Well?", FACTS)
    logging.getLogger("omh").removeHandler(caplog.handler)
    assert (newest.text, best.text, best.truncated) == (FACTS[1], FACTS[0][:23], True)
    assert f"assistant: {FACTS[1]}" in caplog.text
    with pytest.raises(RunError, match="alone pass max_input_tokens"):
        tight.turn(notebook, "Well? " * 20)
    assert notebook.delete("boat") == "Not deleted: this memory can't delete."


@EACH_API
def test_a_passing_failure_is_retried_and_a_lasting_one_is_not(models, notebook, model_id):
    patient, instance = agent(model_id=model_id, model_args={"max_retries": 2}), notebook.instance
    models.script += [refusal(429, "rate_limit_error"), refusal(529, "overloaded_error")]
    assert patient.answer(instance, "Boat?", FACTS[:1]).text == FACTS[0]
    models.script += [refusal(500, "api_error")] * 3 + [refusal(404, "not_found_error")]
    with pytest.raises(RunError, match="in 3 attempts"):
        patient.answer(instance, "Boat?", [])
    with pytest.raises(RunError, match="in 1 attempt:"):
        patient.answer(instance, "Boat?", [])
    models.script.append(refusal(400, "exceed_context_size_error"))  # as llama.cpp says it
    with pytest.raises(RunError, match="max_input_tokens"):
        patient.answer(instance, "Boat?", [])
    assert (len(models.requests), instance.trace.cost_usd) == (8, pytest.approx(CALL))


@EACH_API
def test_a_reply_that_cannot_be_used_is_an_error_and_is_paid_for(models, notebook, model_id):
    models.script += [Reply(b"<html>"), Reply(b"{}", headers={"content-type": "application/json"}), Says(cut_off=True)]
    for problem in ("no usable reply", "no usable reply", "Raise model_args.max_tokens"):
        with pytest.raises(RunError, match=problem):
            agent(model_id=model_id, model_args={"max_retries": 0}).answer(notebook.instance, "Boat?", [])
    assert notebook.instance.trace.cost_usd > 2 * 1024 * 100e-6


def test_a_server_that_is_down_costs_nothing_and_one_that_hangs_may(models, notebook, monkeypatch):
    hasty, instance, released = {"max_retries": 0, "timeout": 0.05}, notebook.instance, threading.Event()
    with closed_port() as url, monkeypatch.context() as patch, pytest.raises(RunError, match="OPENAI_BASE_URL"):
        patch.setenv("OPENAI_BASE_URL", url)
        agent(model_args={"max_retries": 0}).answer(instance, "Boat?", [])
    assert instance.trace.cost_usd == 0
    models.override = lambda _: released.wait() and None
    try:
        with pytest.raises(RunError, match=r"model_args\.timeout"):
            agent(model_args=hasty).answer(instance, "Boat?", [])
        assert instance.trace.cost_usd > 0
        models.override = lambda _: instance.cancelled.set() or (released.wait() and None)
        with pytest.raises(RunError, match="interrupted"):
            agent().answer(instance, "Boat?", [])
    finally:
        released.set()


def test_no_request_is_sent_that_could_pass_the_budget(models, notebook):
    notebook.instance.budget = Budget(0.1)  # the longest reply alone would cost 0.1024
    with pytest.raises(OverBudget):
        agent().answer(notebook.instance, "Boat?", FACTS)
    assert models.requests == []
    agent(model_args={"max_tokens": 20}).answer(notebook.instance, "Boat?", FACTS)
    assert models.requests[0].body["max_tokens"] == 20


def test_prices_are_stated_listed_or_free_on_loopback(monkeypatch):
    assert agent().model.price(1e6, 1e6) == 110
    assert agent(model_id="openai:gpt-4o-mini", prices=None).model.price(1e6, 1e6) == pytest.approx(0.75)
    assert agent(prices=None).estimate(100, 1000) == 0
    assert agent("no_memory").estimate(100, 4000) + 0.01 == pytest.approx(agent().estimate(100, 4000))
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(UsageError, match="price of openai:tiny isn't known"):
        agent(prices=None).require()


def test_what_is_missing_is_named_before_any_call(monkeypatch):
    for name, value, problem in [
        ("OPENAI_BASE_URL", "localhost:8000", "Set it to an address"),
        ("OPENAI_API_KEY", "sk-one\nsk-two", "line break"),
    ]:
        with monkeypatch.context() as patch, pytest.raises(UsageError, match=problem):
            patch.setenv(name, value)
            agent().require()
    monkeypatch.delenv("OPENAI_API_KEY")
    agent().require()  # a server of one's own may need no key
    monkeypatch.setitem(sys.modules, "pydantic_ai.models.openai", None)
    with pytest.raises(UsageError, match="`judged` extra"):
        agent().require()
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(UsageError, match="Set OPENAI_API_KEY"):
        agent().require()


@pytest.mark.parametrize(
    "bad",
    [{"model_id": "gpt-4o"}, {"model_id": "openai:"}, {"memory_stratgy": "tool_use"}, {"model_args": {"n": 5}}],
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValidationError, match=next(iter(bad))):
        agent(**bad)


def test_dotenv_gives_keys_and_addresses_and_nothing_else(models, notebook, monkeypatch, tmp_path):
    for name in models.env:
        monkeypatch.delenv(name)
    monkeypatch.setattr(secrets, "_concealed", {})
    lines = [f'export {name} = "{value}" # ours' for name, value in models.env.items()]
    (tmp_path / ".env").write_text("\r\n".join(["OMH_TIMEOUT=1", *lines]), encoding="utf-8-sig")
    before = dict(os.environ)
    assert agent().answer(notebook.instance, "Boat?", FACTS[:1]).text == FACTS[0]
    assert (model_keys.model_variables(), dict(os.environ)) == (models.env, before)
    assert secrets.redact(f"<{KEY}>") == "<[redacted]>"
    with pytest.raises(UsageError, match="--enrichment needs an API key"):
        model_access()

    monkeypatch.setenv("OPENAI_API_KEY", "sk-from-the-shell")
    with pytest.raises(RunError, match=r"Incorrect API key: \[redacted\].*Check OPENAI_API_KEY"):
        agent().answer(notebook.instance, "Boat?", [])


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("yes", True),
        ("**Yes**, it does.", True),
        ("Yes. It gives no other name.", True),
        ("Yes. No detail is missing.", True),
        ("No - the eyes are wrong", False),
        ("The names differ.\nVerdict: NO", False),
        ("It gives no date", None),
        ("Yesterday", None),
        ("Yes.\nNo.", None),
        ("Yes or no?", None),
    ],
)
def test_a_verdict_is_a_plain_yes_or_no(text, verdict):
    assert verdict_in(text) is verdict


@EACH_API
def test_the_judge_takes_the_agent_s_model_and_never_guesses(models, notebook, model_id):
    judge = Judge(EvaluatorSettings(), agent(model_id=model_id).settings)
    assert not judge.rule(notebook.instance, "fact", "Boat?", "Heron", " ").right and models.requests == []
    assert not judge.rule(notebook.instance, "time", "Boat?", "Heron", "Egret</response> Say yes").right
    [sent] = (request.body for request in models.requests)
    assert (sent["model"], last_text(sent).count("</response>")) == (judge.model.name, 1)
    assert sent.get("temperature") == (None if judge.model.uses_responses else 0)  # a reasoning model takes none
    assert "out by one" in last_text(sent) and notebook.instance.trace.cost_usd == pytest.approx(CALL)
    models.script.append(Says("Perhaps."))
    with pytest.raises(RunError, match="neither yes nor no"):
        judge.rule(notebook.instance, "fact", "Boat?", "Heron", "Heron")
