"""The driver, the judges and the stand-in, against the real attention-router's recorded replies."""

import json
import re
from collections import defaultdict
from dataclasses import replace

import pytest
from routing_fixtures import *  # noqa: F403
from stand_ins import routers

from omh_lib.api import Note, Outcome, RunError, Stored
from omh_suites.routing import payloads


@pytest.fixture(scope="module")
def recorded(samples):
    scenarios = defaultdict(list)
    for line in (samples / "attention-router" / "exchanges.jsonl").read_text().splitlines():
        exchange = json.loads(line)
        scenarios[exchange["scenario"]].append(exchange)
    return scenarios


def recorded_case(case, steps):
    """Our case with the recorded texts. Its kinds, roles, levels and weights stay, so a replay checks them too."""
    inputs = [step["input"] for step in steps if step["command"] in ("add", "reflect")]

    def worded(note, given):
        rules = tuple(given.get("details", {}).get("hard_constraint", ()))
        return replace(note, title=given["title"], text=given["summary"], task=given["task_id"], rules=rules)

    if case is payloads.C:
        [given] = inputs
        [failed], [lesson], [plan] = given["what_failed"], given["lessons"], given["next_time"]
        case = replace(case, earlier_goal=given["goal"], worked=given["what_worked"])
        case = replace(case, failed=failed, lesson=lesson, plan=plan)
    elif hasattr(case, "notes"):
        case = replace(case, notes=tuple(map(worded, case.notes, inputs)))
    else:
        names = [name for name, value in vars(case).items() if isinstance(value, Note)]
        case = replace(case, **{name: worded(getattr(case, name), inputs.pop(0)) for name in names})
    asked = next(step["input"] for step in steps if step["command"] == "route")
    return replace(case, goal=asked["goal"], task=asked["task_id"])


def held(case, instance):
    return {check.name: check.held for check in case.judge(case.drive(instance)).checks}


@pytest.mark.parametrize("name", [*"ABCDEF", 0, 1, 2, 3])
def test_the_real_replies_pass(recorded, instance, answer_with, monkeypatch, name):
    if isinstance(name, int):
        case, steps = payloads.OVERFLOWS[name], recorded["caps"][1 + 7 * name : 8 + 7 * name]
    else:
        case, steps = getattr(payloads, name), recorded[name][1:] + recorded.get(f"{name}-control", [])[1:]
    replay = answer_with(routers.Replay(step for step in steps if step["command"] != "packets"))
    monkeypatch.setattr(instance, "empty", lambda: None)
    assert set(held(recorded_case(case, steps), instance).values()) == {True}
    assert replay.waiting == []


@pytest.mark.parametrize("name", "EF")
def test_real_rankings_that_do_not_flip_never_pass(recorded, instance, answer_with, monkeypatch, name):
    monkeypatch.setattr(instance, "empty", lambda: None)
    for scenario, expected in ((name, (True, None)), (f"{name}-control", (False, True))):
        steps = recorded[scenario][1:]
        answer_with(routers.Replay(steps * 2, check_requests=False))
        checks = held(recorded_case(getattr(payloads, name), steps), instance)
        assert (checks[f"{name}:edge-decides"], checks[f"{name}:control"]) == expected


def test_the_driver_reads_the_other_real_replies(recorded, instance, answer_with, tmp_path):
    memory, (_, _, _, listing, inspection, _) = instance.memory, recorded["D"]
    old, added = inspection["reply"]["memory"], recorded["E"][2]
    steps = [recorded["A"][0], listing, inspection, recorded["errors"][6], *[recorded["refresh"][3]] * 2]
    answer_with(routers.Replay([*steps, recorded["E"][3], recorded["D"][5], inspection], check_requests=False))
    assert memory.initialise(tmp_path / "new") == Outcome()
    assert memory.count() == 2
    assert memory.get([old["id"], "absent"]) == {old["id"]: Stored(old["summary"], "archived")}
    assert [memory.archive(key, "scope").ok for key in ("old", "absent")] == [True, False]
    [hit] = memory.recall("query", "scope", 1)
    assert (hit.key, hit.text) == (added["reply"]["memory_id"], added["input"]["summary"])
    with pytest.raises(RunError, match="`inspect` doesn't show it"):
        memory.recall("query", "scope", 1)


def test_the_three_real_shapes_of_failure(recorded, instance, answer_with):
    memory, shapes = instance.memory, set()
    for step in (step for step in recorded["errors"] if step["exit_code"]):
        answer_with(routers.Replay([step] * 4, check_requests=False))
        shapes.add((step["exit_code"], bool(step["reply"])))
        if step["reply"]:
            assert memory.remember("text", "scope") == Outcome(refusal=step["reply"]["error"])
            assert held(payloads.A, instance) == {"A:accepted": False}
        else:
            cause = {1: "crashed with exit code 1", 2: "turned down its command line"}[step["exit_code"]]
            with pytest.raises(RunError, match=re.escape(f"{cause}: {step['stderr_last_line']}")) as raised:
                memory.remember("text", "scope")
            assert "Request: add --input-json" in str(raised.value)
        for read in (memory.count, lambda: memory.recall("query", "scope", 5)):
            with pytest.raises(RunError):
                read()
    assert shapes == {(1, True), (1, False), (2, False)}


def agrees(ours, real):
    """Whether all that the stand-in says is as recorded. It may leave fields out, and has its own wording."""
    if isinstance(real, dict):
        own = {"error", "retired_reason", "packet_id", "edge_ids"}
        return all(bool(ours[k]) == bool(real[k]) if k in own else agrees(ours[k], real[k]) for k in real.keys() & ours)
    if isinstance(real, list):
        return len(ours) == len(real) and all(map(agrees, ours, real))
    return ours == (pytest.approx(real, abs=1e-5) if isinstance(real, float) else real)


def test_the_stand_in_agrees_with_the_real_router(recorded, tmp_path):
    compared = 0
    for scenario, steps in recorded.items():
        real_ids = {}
        for step in (step for step in steps if step["command"] != "packets"):
            arguments = routers.arguments_of(step)
            for ours, real in real_ids.items():
                arguments = [each.replace(real, ours) for each in arguments]
            done = routers.call(arguments, {"MAR_DB_PATH": tmp_path / scenario})
            assert (done.returncode, bool(done.stdout)) == (step["exit_code"], bool(step["reply"])), step
            if done.stdout:
                reply = json.loads(done.stdout)
                assert step["reply"].keys() - reply.keys() <= {"db_path", "edges"}
                real_ids |= {reply[k]: v for k, v in step["reply"].items() if k.endswith("memory_id") and v}
                reply = json.loads(re.sub(r"mem_\w{12}", lambda found, ids=real_ids: ids[found[0]], done.stdout))
                assert agrees(reply, step["reply"]), (reply, step)
            compared += 1
    assert compared == 81
