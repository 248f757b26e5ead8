"""The tool list that smoke expects: it is what the driver sends, and each kind of hole in it is found."""

import contextlib
import inspect
import json

import pytest
from harness import script
from stand_ins.scripted import scripted

from omh_lib.api import Dump, Item, RunError
from omh_lib.instances.clients.mcp_messages import PREFERRED, STATELESS
from omh_lib.instances.clients.tool_list import Listing, problems
from omh_systems.omnimem import tools
from omh_systems.omnimem.driver import OmniMemDriver

USED = {"recall": {"query", "top_k"}}
RECALL = {"properties": {"query": {}, "top_k": {}, "other": {}}, "required": ["query"]}
CACHED = {"ttlMs": 0, "cacheScope": "private"}


def test_the_expected_list_is_exactly_what_the_driver_sends(tmp_path):
    given = {"k": 5, "keys": ["key"], "scopes": ["kiln"], "items": [Item("text", "kiln")], "backup": Dump({})}
    with scripted() as peer:
        driver = peer.driver(command=[str(script(tmp_path / "omnimem", "exit 0"))])
        peer.says('{"topic": "text"}')  # so that `clear` has a suppression to undo
        driver.suppress("text")
        driver.clear()
        peer.says('{"status": "not_found"}')
        for name, method in vars(OmniMemDriver).items():
            if not name.startswith("_"):
                _, *parameters = inspect.signature(method).parameters
                with contextlib.suppress(RunError):  # only the request matters here
                    method(driver, **{each: given.get(each, "text") for each in parameters})
        sent = {"version": set(), "queue_status": set()}  # the connection's own
        for tool, arguments in peer.calls:
            sent.setdefault(tool, set()).update(arguments)
    assert sent == tools.used_at("7.1.7")


def test_the_real_6_6_lists_what_is_used_at_its_release_and_not_what_came_later(samples):
    recorded = json.loads((samples / "omnimem-6.6-wire" / "tools-list.json").read_text())["tools"]
    lists = {PREFERRED: Listing({tool["name"]: tool["inputSchema"] for tool in recorded}, [{}])}
    assert problems(lists, tools.used_at("6.6.0")) == {PREFERRED: []}
    assert "check_contradictions has no argument mode" in problems(lists, tools.used_at("7.0.6"))[PREFERRED]


@pytest.mark.parametrize(
    ("schemas", "pages", "found"),
    [
        ({"recall": RECALL}, [CACHED], []),
        ({}, [CACHED], ["recall is not listed"]),
        ({"recall": {"properties": {"query": {}, "k": {}}}}, [CACHED], ["recall has no argument top_k"]),
        (
            {"recall": RECALL | {"required": ["other"]}},
            [CACHED],
            ["recall requires other, which the driver doesn't send"],
        ),
        ({"recall": {"properties": []}}, [CACHED], ["recall has a malformed input schema"]),
        ({"recall": RECALL}, [CACHED, {"ttlMs": 5}], ["the list has no valid cacheScope"]),
        ({"recall": RECALL}, [CACHED | {"ttlMs": "5"}], ["the list has no valid ttlMs"]),
    ],
)
def test_each_hole_is_named(schemas, pages, found):
    assert problems({STATELESS: Listing(schemas, pages)}, USED) == {STATELESS: found}


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize(
    ("fault", "revisions"), [("argument-renamed", [PREFERRED, STATELESS]), ("cache-fields-missing", [STATELESS])]
)
def test_smoke_fails_a_server_whose_direct_calls_work(omh, fault, revisions):
    result = omh("run", "--fault", fault, "--suites", "smoke")
    failures = {record["case_id"]: record["failures"] for record in result.run.records("smoke")}
    assert result.code == 1
    assert failures == {"remember-and-recall": [], "tool-list": [f"tools:{each}" for each in revisions]}
