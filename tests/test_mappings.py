"""Mapping files, on a stand-in server that speaks the dialects of real ones."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import jsonschema
import psutil
import pytest
import yaml
from harness import ROOT

from omh_lib.api import Capability, Instance, Item, Request, RunError
from omh_lib.common import secrets
from omh_systems.mapped.format import Rule
from omh_systems.mapped.replies import Reply, Unreadable, sort
from omh_systems.mapped.system import described
from omh_systems.mapped.templates import fill

STAND_INS = ROOT / "tests" / "stand_ins" / "mapped"
DIALECTS = ["json", "columns", "prose", "rest", "endpoint"]


@pytest.fixture
def mapping(tmp_path, monkeypatch):
    """`mapping("json", (old, new))` is an edited copy, beside the server."""
    monkeypatch.setattr(secrets, "_concealed", {})  # each BUG would stay hidden from later tests
    shutil.copy(STAND_INS / "server.py", tmp_path)

    def copy(dialect, *edits):
        text = (STAND_INS / f"{dialect}.yaml").read_text().replace("python3", sys.executable)
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (path := tmp_path / f"{dialect}.yaml").write_text(text)
        return path

    return copy


def system_of(path, **config):
    return described(path, path.read_text())(Request(config=config))


@contextmanager
def started(path, **config):
    system = system_of(path, **config)
    with Instance(system, system.profile()) as instance:
        instance.start()
        yield instance


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_makes_the_round_trip(cli, mapping, dialect):
    done = cli("systems", "--test", "--system", mapping(dialect))
    assert done.code == 0, done.out
    assert "WRONG" not in done.out
    assert all(f"      {word:6} " in done.out for word in ("sent", "reply", "read"))


def test_capabilities_follow_from_the_operations(mapping):
    has = {each: system_of(mapping(each)).profile() for each in DIALECTS}
    assert has["json"].capabilities >= {Capability.PAGING, Capability.METADATA, Capability.EXPORT, Capability.UPDATE}
    assert Capability.SCOPES in has["endpoint"].capabilities - has["prose"].capabilities
    assert Capability.TOOL_LIST not in has["rest"].capabilities
    assert (has["columns"].counts, has["endpoint"].counts) == (True, False)
    assert (
        Capability.EXPORT not in system_of(mapping("json", ("page_size: 40", "partial: true"))).profile().capabilities
    )


@pytest.mark.parametrize(
    ("edit", "bug", "hint"),
    [
        (("  preview: 200\n", ""), None, "Set `preview`"),
        (("id: note.id", "id: note.text"), None, "another id than the write gave"),
        (("  rows: results", "  rows: hits"), None, "`rows: hits` gives nothing, not a list"),
        (("  score: score", "  score: nearness"), None, "The hit has no score"),
        (("    - {is: not-found, path: error, matches: ^no such note}\n", ""), None, "no rule in `replies` fits"),
        (None, "leak", "Does that argument filter?"),
        (None, "one-page", "doesn't go past this page"),
        (None, "cap", "Declare `limits.largest_k`"),
    ],
)
def test_the_round_trip_catches_a_slip(mapping, edit, bug, hint):
    system = system_of(mapping("json", *filter(None, [edit])), **({"BUG": bug} if bug else {}))
    said = []
    assert any(hint in each for each in system.round_trip(said.append)), "\n".join(said)


def test_a_store_outside_the_instance_is_noticed(mapping, tmp_path):
    path = mapping("json", ("server.py json", 'server.py json\n  env: {STORE: "{here}/shared.json"}'))
    with started(path) as first:
        first.memory.remember("A lantern hangs here.", "smoke")
        with pytest.raises(RunError, match="The store is not empty"), started(path):
            pass


@pytest.mark.parametrize("dialect", ["json", "prose"])
def test_an_error_is_never_an_empty_result(mapping, dialect):
    with started(mapping(dialect), BUG="outage") as instance, pytest.raises(RunError) as raised:
        instance.memory.recall("lantern", "a", 5)
    assert all(each in str(raised.value) for each in ("`recall` can't read", "Request: ", "the index is down"))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_value_stays_a_value(mapping, dialect):
    texts = ['lantern ", "project": "b', "lantern {scope} {{text}} \\u0041 $(id)", "lantern &k=1#?%2F+ é\n'"]
    scopes = ["a/b", "..", "a?x=1&y#", "%41 é", "{text}"]
    with started(mapping(dialect)) as instance:
        memory = instance.memory
        for scope in scopes if instance.can(Capability.SCOPES) else scopes[:1]:
            keys = [memory.remember(text, scope).key for text in texts]
            for key, text in zip(keys, texts, strict=True):
                hits = memory.recall(text, scope, 10)
                assert (hits[0].key, hits[0].text, len(hits)) == (key, text, 3)
        if dialect != "prose":
            stored = json.loads((instance.sandbox.cwd / "store.json").read_text())["rows"]
            assert [(row["scope"], row["text"]) for row in stored] == [(s, t) for s in scopes for t in texts]


def test_an_empty_name_is_not_sent_in_a_path(mapping):
    with started(mapping("rest")) as instance:
        assert "empty name" in instance.memory.remember("A lantern.", "").refusal


def test_ids_keep_their_type_and_their_scope(mapping):
    with started(mapping("json")) as instance:
        first, second = (instance.memory.remember(f"The lantern of {scope}.", scope).key for scope in "ab")
        instance.restart()
        assert instance.memory.forget(first, "a").ok
        assert [each.text for each in instance.memory.get([first, second]).values()] == ["The lantern of b."]
        assert instance.memory.count() == 1


def test_a_json_rpc_error_can_be_a_refusal(mapping):
    with started(mapping("json")) as instance:
        assert "too long" in instance.memory.remember("lantern " * 1000, "a").refusal


def test_a_pending_step_is_asked_again(mapping):
    with started(mapping("rest"), BUG="slow") as instance:
        instance.memory.remember("A lantern.", "a")
        assert ["done" in call.reply for call in instance.trace.operations[-1].calls] == [False, False, True]


def test_limits_keep_calls_within_them(mapping):
    limits = """limits:
  largest_k: {value: 2, source: docs}
  longest_query: {value: 9, source: docs}
  scope_names: {value: '[a-z]+', source: the docs}
get:"""
    with started(mapping("json", ("\nget:", f"\n{limits}"))) as instance:
        assert "by the docs" in instance.memory.remember("A lantern.", "Ab").refusal
        assert instance.memory.recall("lantern", "Ab", 5) == instance.memory.recall("lantern oil", "ab", 5) == []
        sent = [[call.request for call in each.calls] for each in instance.trace.operations[-3:]]
        assert sent == [[], [], ['search {"query": "lantern", "project": "ab", "limit": 2, "offset": 0}']]


def test_settings_and_variables_reach_the_command(cli, mapping):
    path = mapping("json", ("server.py json", "server.py {dialect}\nsettings: {dialect: prose}"))
    assert cli("run", "--system", path, "--suites", "smoke").code == 4
    assert cli("run", "--system", path, "--suites", "smoke", "--config", "dialect=json").code == 0
    refused = cli("run", "--system", mapping("rest"), "--suites", "smoke", "--config", "KEY=mine")
    assert (refused.code, "isolate the instance" in refused.err) == (2, True)


def test_a_copy_of_a_store_that_names_its_folder_is_not_used(mapping, tmp_path):
    for bug, moves in (("none", True), ("absolute", False)):
        with started(mapping("json"), BUG=bug) as first, first.another() as second:
            first.memory.remember("A lantern.", "a")
            first.sandbox.stop()
            if moves:
                second.start_from(first.sandbox.data, 1)
                assert len(second.memory.recall("lantern", "a", 5)) == 1
            else:
                with pytest.raises(RunError, match="names the folder"):
                    second.start_from(first.sandbox.data, 1)


def test_a_run_holds_the_mapping_and_resumes_from_that(cli, mapping):
    path = mapping("json")
    text = path.read_text()
    run = cli("run", "--system", "./json.yaml", "--suites", "smoke").run
    manifest = run.json("manifest.json")
    assert (manifest["name"], manifest["system"]["name"], manifest["invocation"]["mapping"]) == ("notes", "notes", text)
    assert cli("validate", run.path).code == 0
    for name in ("smoke.jsonl", "smoke.summary.json", "gates.json"):
        (run.path / name).unlink()
    del manifest["finished_at"]
    (run.path / "manifest.json").write_text(json.dumps(manifest))
    path.write_text("name: [broken")
    resumed = cli("run", "--resume", run.path)
    assert (resumed.code, run.statuses) == (0, {"smoke": "PASSED"}), resumed.output


def test_an_edited_server_is_another_build(mapping, tmp_path):
    before = system_of(mapping("json")).install().sha256
    (tmp_path / "server.py").write_text((tmp_path / "server.py").read_text() + "# edited\n")
    assert system_of(mapping("json")).install().sha256 != before


def test_a_mapping_carries_its_own_gaps(cli, mapping):
    unlisted = ("\nget:", "\nmaintain: {tool: tidy, replies: [{is: ok, path: success}]}\nget:")
    gap = ("\nget:", "\nknown_gaps: [{suite: smoke, check: 'tools:2025-06-18', reason: it is hidden}]\nget:")
    assert cli("run", "--system", mapping("json", unlisted), "--suites", "smoke").code == 1
    assert cli("run", "--system", mapping("json", unlisted, gap), "--suites", "smoke").code == 0


def test_a_hit_from_an_index_that_has_not_settled_need_not_stay(cli, mapping, tmp_path):
    search = {"do": "search", "scope": "a", "text": "The lantern hangs here."}
    write, update = search | {"do": "write", "name": "m"}, {"do": "update", "memory": "m", "text": "Anna moved."}
    steps = [write, update, search, {"do": "wait", "seconds": 0.4}, search]
    (tmp_path / "late.json").write_text(json.dumps({"format": "omh-sequence-1", "steps": steps}))
    late = mapping("json", ("\nget:", "\nsettle_seconds: 1\nget:"))
    done = cli("replay", "late.json", "--system", late, "--config", "BUG=late-index")
    assert done.code == 0, done.output


def test_a_hit_on_a_new_memory_has_to_stay_also_where_writes_show_late(cli, mapping, tmp_path):
    search = {"do": "search", "scope": "a", "text": "lantern", "k": 2}
    write = {"do": "write", "name": "m", "scope": "a", "text": "The lantern hangs at the harbour gate."}
    steps = [write, search, {"do": "write", "name": "n", "scope": "b", "text": "lantern", "count": 2}, search]
    (tmp_path / "crowd.json").write_text(json.dumps({"format": "omh-sequence-1", "steps": steps}))
    late = mapping("json", ("\nget:", "\nsettle_seconds: 0.3\nget:"))
    done = cli("replay", "crowd.json", "--system", late, "--config", "BUG=filters-last")
    assert (done.code, "which the same search found before" in done.out) == (1, True), done.output


def test_copies_that_fill_an_answer_without_ids_lose_no_memory(cli, mapping, tmp_path):
    text = "The lantern hangs at the harbour gate"
    steps = [
        *({"do": "write", "name": f"m{n}", "scope": "a", "text": each} for n, each in enumerate([text] * 6)),
        {"do": "write", "name": "longer", "scope": "a", "text": f"{text} now"},
        {"do": "search", "scope": "a", "text": text, "k": 6},
        {"do": "pages", "scope": "a", "text": text, "count": 3, "size": 2},
    ]
    (tmp_path / "full.json").write_text(json.dumps({"format": "omh-sequence-1", "steps": steps}))
    whole = (STAND_INS / "json.yaml").read_text()
    edits = (
        (whole[whole.index("get:") :], ""),
        ("  id: note.id\n", ""),
        ("  id: id\n", ""),
        (', meta: "{metadata}"', ""),
    )
    done = cli(
        "replay",
        "full.json",
        "--system",
        mapping("json", *edits, ("[{is: refused", "[{is: ok, path: success}, {is: refused")),
    )
    assert done.code == 0, done.output


@pytest.mark.parametrize("dialect", ["json", "rest"])
def test_a_standalone_script_repeats_a_fault(cli, mapping, tmp_path, dialect):
    steps = [
        {"do": "write", "name": "m", "scope": "a", "text": "The lantern hangs at the harbour gate."},
        {"do": "delete", "memory": "m"},
        {"do": "find", "memory": "m"},
    ]
    (tmp_path / "undead.json").write_text(json.dumps({"format": "omh-sequence-1", "title": "Undead", "steps": steps}))
    asked = ("replay", "undead.json", "--system", mapping(dialect))
    assert cli(*asked).code == 0
    done = cli(*asked, "--config", "BUG=undead")
    assert done.code == 1, done.output
    [script] = done.run.path.rglob("*.py")
    for bug, code in (("undead", 1), ("none", 0)):
        ran = subprocess.run([sys.executable, script], env={"BUG": bug, "PATH": ""}, capture_output=True, text=True)
        assert ran.returncode == code, ran.stdout + ran.stderr


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_correct_server_passes_in_every_dialect(cli, mapping, dialect):
    done = cli("run", "--system", mapping(dialect), "--suites", "smoke,s8,s6,durability,explore", "--limit", "12")
    assert done.code == 0, done.output


def test_the_schema_takes_every_shipped_file():
    schema = json.loads((ROOT / "schemas" / "mapping.schema.json").read_text())
    folders = (STAND_INS, ROOT / "systems" / "mappings", ROOT / "examples" / "mappings")
    for path in (path for folder in folders for path in folder.glob("*.yaml")):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
        described(path, path.read_text())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load((STAND_INS / "json.yaml").read_text()) | {"forgett": {}}, schema)


def test_the_manual_has_a_valid_example():
    text = (ROOT / "docs/reference/mappings.md").read_text().split("```yaml\n")[1].partition("```")[0]
    assert Capability.DELETE in described(ROOT / "notes.yaml", text)(Request()).profile().capabilities


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ('Found [2] for "x": \n```json\n[{"text": "a: [1]"}]\n```', [{"text": "a: [1]"}]),
        ('[info] ok\nStored: {"id": 7}.', {"id": 7}),
        ("Error: {not json}", "Error: {not json}"),
    ],
)
def test_json_is_found_within_prose(text, data):
    assert Reply("", text, read="embedded").data == data


@pytest.mark.parametrize(
    "fields",
    [
        {"status": "failed"},
        {"Status": "ERROR"},
        {"isError": True},
        {"error_message": "locked"},
        {"errors": 0, "success": False},
        {"data": {"error": "locked", "hits": []}},
    ],
)
def test_a_failure_beside_an_empty_list_is_not_an_empty_result(fields):
    sound = {"hits": [], "status": "ok", "error": None, "errors": 0, "data": [{"error": "a row's own field"}]}
    assert sort(Reply("search", json.dumps(sound)), []) == "ok"
    with pytest.raises(Unreadable, match="reports a failure"):
        sort(Reply("search", json.dumps({"hits": []} | fields)), [])


def test_a_count_of_zero_is_no_success():
    rules = [Rule.model_validate({"is": "ok", "path": "deleted"})]
    assert sort(Reply("forget", '{"deleted": 1}'), rules) == "ok"
    with pytest.raises(Unreadable, match="no rule"):
        sort(Reply("forget", '{"deleted": 0}'), rules)


def test_a_placeholder_with_no_value_takes_its_key_away():
    template = {"one": "{none}", "many": ["{none}"], "null": None, "nulls": [None], "k": "{k}", "as": "{k}{{k}}"}
    assert fill(template, {"none": None, "k": 5}) == {"null": None, "nulls": [None], "k": 5, "as": "5{k}"}


@pytest.mark.slow
def test_a_look_alike_name_that_the_server_does_not_allow_is_not_applicable(cli, mapping):
    path = mapping("json", ("\nget:", "\nlimits: {scope_names: {value: '[^A-Z]+', source: its docs}}\nget:"))
    done = cli("run", "--system", path, "--suites", "s8", "--only", "*:ab")
    labels = done.run.labels("s8")
    assert (done.code, {case for case in labels if labels[case] == "N/A" and ":recall:" in case}) == (
        0,
        {"look-alike:recall:case:ab"},
    )


@pytest.mark.slow
@pytest.mark.ci
def test_names_that_are_documented_as_one_scope_are_no_leak(cli, mapping):
    def unclean(limit):
        declared = mapping("json", ("\nget:", f"\nlimits: {{{limit}: {{value: true, source: its docs}}}}\nget:"))
        done = cli("run", "--system", declared, "--config", "BUG=slugs", "--suites", "s8", "--only", "*[et]:[rcsw]*:ab")
        return done.code, {case: label for case, label in done.run.labels("s8").items() if label != "PASS"}

    case, separator = ([f"look-alike:recall:{kind}:ab", f"delete-project:{kind}:ab"] for kind in ("case", "separator"))
    assert unclean("scopes_ignore_case") == (1, dict.fromkeys(case, "N/A") | dict.fromkeys(separator, "FAIL"))
    assert unclean("scopes_are_slugs") == (0, dict.fromkeys(case + separator, "N/A"))


@pytest.mark.parametrize(("forgets", "restarts"), [(True, False), (False, True)])
def test_a_store_that_can_only_be_searched_is_really_emptied(mapping, forgets, restarts):
    text = (STAND_INS / "prose.yaml").read_text()
    with started(mapping("prose", (text[text.index("list:" if forgets else "forget:") :], ""))) as instance:
        instance.memory.remember("A lantern hangs here.", "a")
        instance.empty()
        assert ("start_afresh" in [each.method for each in instance.trace.operations]) == restarts
        assert instance.memory.recall("lantern", "a", 5) == []


@pytest.mark.parametrize("config", [{}, {"BUG": "undead"}])
def test_a_store_whose_deletes_miss_the_index_is_started_afresh(mapping, config):
    with started(mapping("json", ("forget_scope:", "# forget_scope:")), **config) as instance:
        instance.memory.remember("A lantern hangs here.", "a")
        instance.empty()
        assert ("start_afresh" in [each.method for each in instance.trace.operations]) == bool(config)
        assert instance.memory.recall("lantern", "a", 5) == []


def test_a_bulk_loaded_store_whose_deletes_miss_the_index_is_really_emptied(mapping):
    forget = 'forget: {tool: delete, arguments: {collection: "{scope}", ids: ["{id}"]}, replies: *ok}'
    with started(mapping("columns", ("\nget:", f"\n{forget}\nget:")), BUG="undead") as instance:
        instance.memory.load([Item("A lantern hangs here.", "a")])
        instance.empty()
        assert instance.memory.recall("lantern", "a", 5) == []


@pytest.mark.parametrize(
    ("dialect", "old", "new", "problem"),
    [
        ("json", "py json", "py json\n  files: {'{data}': x}", "can't be laid out"),
        ("json", "py json", "py json\n  files: {a: x, a/b: y}", "can't be laid out"),
        ("json", "py json", "py json\n  folders: [a/b]\n  links: {a: x}", "can't be laid out"),
        ("rest", "{Authorization:", "{X-Name: é, Authorization:", "header X-Name"),
        ("endpoint", "mcp: /mcp/{scope}", "mcp: /mcp/{scope}/{blank}", "empty name"),
    ],
)
def test_a_start_that_cannot_work_is_explained(mapping, dialect, old, new, problem):
    path = mapping(dialect, (old, new), ("\nremember:", "\nsettings: {blank: ''}\nremember:"))
    with pytest.raises(RunError, match=problem), started(path):
        pass


def test_a_path_that_does_not_fit_the_metadata_is_explained(mapping):
    with started(mapping("json", ("metadata: meta\n", "metadata: merge(text)\n"))) as instance:
        key = instance.memory.remember("A lantern.", "a").key
        with pytest.raises(RunError, match="`get` can't read"):
            instance.memory.metadata(key, "a")


def test_a_place_that_only_the_model_names_is_provided(mapping):
    path = mapping("json", ("\nremember:", "\nmodel: {required: true, env: {STORE: '{port}.json'}}\nremember:"))
    with started(path) as instance:
        assert instance.memory.remember("A lantern.", "a").ok
        sandbox = instance.memory.connection.sandbox
        assert (sandbox.cwd / f"{sandbox.port()}.json").exists()


def test_a_file_may_be_named_after_the_scope(mapping):
    links = ", ".join(f"{scope}.json: export.json" for scope in ("a", "smoke", "omh-alpha", "orvanix"))
    path = mapping(
        "prose", ("file: export.json", "file: '{scope}.json'"), ("py prose", f"py prose\n  links: {{{links}}}")
    )
    with started(path) as instance:
        key = instance.memory.remember("A lantern.", "a").key
        assert [*instance.memory.export(["a"]).memories] == [key]


def loopback_verdict(path):
    """The first word of a round trip, which is stopped there."""

    def stop(line):
        raise InterruptedError(line)

    with pytest.raises(InterruptedError) as stopped:
        system_of(path).round_trip(stop)
    return str(stopped.value).split()[0]


def test_loopback_may_be_an_ipv4_address_on_an_ipv6_socket(mapping, tmp_path):
    """Java binds to 127.0.0.1 in this way."""
    try:
        socket.create_server(("::ffff:127.0.0.1", 0), family=socket.AF_INET6, dualstack_ipv6=True).close()
    except (OSError, ValueError):
        pytest.skip("This machine has no IPv6.")
    server = tmp_path / "server.py"
    code = server.read_text().replace('"127.0.0.1"', '"::ffff:127.0.0.1"')
    server.write_text(f"import socket, socketserver\nsocketserver.TCPServer.address_family = socket.AF_INET6\n{code}")
    assert loopback_verdict(mapping("rest")) == "ok"


def test_a_helper_that_has_ended_does_not_stop_the_loopback_check(mapping, monkeypatch):
    with psutil.Popen([sys.executable, "-S", "-c", ""]) as helper:
        helper.wait()
    children = psutil.Process.children
    monkeypatch.setattr(psutil.Process, "children", lambda self, **how: [helper, *children(self, **how)])
    assert loopback_verdict(mapping("rest")) == "ok"
