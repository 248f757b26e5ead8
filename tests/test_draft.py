"""`omh draft`, on stand-in servers of several shapes and on a real one."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml

from omh_lib.errors import UsageError
from omh_systems.mapped.replies import Reply
from omh_tools.draft import arguments, catalog, repairs, rules
from omh_tools.draft.command_line import understand
from omh_tools.draft.document import Draft

SERVER = Path(__file__).parent / "stand_ins" / "shaped_server.py"


@pytest.fixture
def drafted(cli, tmp_path):
    """Drafts my.yaml from a copy of the stand-in, and gives the result and the file's keys."""
    (tmp_path / "code").mkdir()
    shutil.copy(SERVER, tmp_path / "code" / "server.py")

    def draft(shape, env=None):
        command = f"CALLS=calls.txt {sys.executable} -S code/server.py {shape}"
        result, file = cli("draft", command, "--output", "my.yaml", env=env), tmp_path / "my.yaml"
        return result, yaml.safe_load(file.read_text()) if file.exists() else None

    return draft


def called(tmp_path):
    return {*(tmp_path / "code" / "calls.txt").read_text().split()}


def test_a_conventional_server_runs_unedited_and_its_other_tools_are_never_called(drafted, cli, tmp_path):
    result, keys = drafted("conventional")
    assert result.code == 0, result.output
    assert keys["remember"]["arguments"] == {"content": "{text}", "kind": "fact", "user_id": "{scope}"}
    assert {"get", "update", "forget", "list", "count"} < keys.keys()
    assert (keys["list"]["page_size"], keys["list"]["preview"]) == (40, 90)
    assert keys["limits"]["largest_k"]["value"] == 25
    assert called(tmp_path) == {each["tool"] for each in keys.values() if isinstance(each, dict) and "tool" in each}
    run = cli("run", "--system", "./my.yaml", "--suites", "smoke,fidelity", "--jobs", "1")
    assert run.code == 0, run.output


@pytest.mark.parametrize(
    ("shape", "operations", "recall"),
    [
        ("prose", {"forget"}, {"read": "text", "id": "to_number(id)"}),
        ("action", {"forget"}, {"read": "embedded", "arguments": {"action": "search", "query": "{query}"}}),
        ("columns", {"create_scope", "forget_scope"}, {"distance": "distance"}),
        ("blocks forgetful", {"persistent"}, {"read": "blocks", "text": "fact"}),
        pytest.param("blocks late {port}", {"settle_seconds"}, {"tool": "find_facts"}, marks=pytest.mark.slow),
        ("rest {port}", {"get", "update", "forget", "list"}, {"request": "POST /v1/projects/{scope}/notes/search"}),
    ],
)
def test_other_shapes_pass_the_round_trip(drafted, shape, operations, recall):
    result, keys = drafted(shape)
    assert result.code == 0, result.output
    assert keys.keys() - {"name", "start", "remember", "recall", "limits", "notes"} == operations
    assert recall.items() <= keys["recall"].items()


@pytest.mark.parametrize(
    ("trait", "said"), [("leaky", "Another scope's memory was found"), ("undeleting", "A search still finds it")]
)
def test_a_fault_is_reported_and_not_mapped_away(drafted, trait, said):
    result, keys = drafted(f"conventional {trait}")
    assert (result.code, said in result.out) == (1, True), result.output
    assert "forget" in keys
    assert keys["recall"]["arguments"]["user_id"] == "{scope}"


def test_an_argument_that_neither_filters_nor_says_so_is_no_scope(drafted):
    result, keys = drafted("conventional leaky vague")
    assert result.code == 0, result.output
    assert "user_id" not in keys["recall"]["arguments"]
    assert "user_id didn't filter" in keys["notes"][0]


def test_an_unreadable_reply_is_left_to_do_by_line_and_stays_inert(drafted, cli, tmp_path):
    result, keys = drafted("garbled")
    lines = (tmp_path / "my.yaml").read_text().splitlines()
    assert (result.code, keys["name"]) == (1, "server")
    assert "evil" not in str(keys)
    assert any(line.startswith("# Reply:") and "evil" in line for line in lines)
    assert all(line.isprintable() and "##[" not in line for line in lines + result.output.splitlines())
    number = lines.index("recall:") + 2
    for command in (["systems", "--test"], ["run"]):
        refused = cli(*command, "--system", "./my.yaml")
        assert (refused.code, f"line {number}:" in refused.err) == (2, True), refused.output


def test_a_server_with_no_search_is_told_so(drafted, tmp_path):
    result, _ = drafted("conventional searchless")
    assert (result.code, "seems to have no search" in result.out) == (1, True)
    assert "search_web" not in called(tmp_path)


def test_nothing_is_written_to_a_store_in_use(drafted, tmp_path):
    result, keys = drafted("conventional in-use")
    assert (result.code, keys, "The store is not empty" in result.err) == (4, None, True)
    assert called(tmp_path) <= {"list_memories", "memory_stats", "search_memories"}


def test_a_store_beside_the_code_is_named_and_removed(drafted, tmp_path):
    result, keys = drafted("conventional stray")
    assert (result.code, keys, "own-store.json, outside the instance" in result.err) == (2, None, True)
    assert not (tmp_path / "code" / "own-store.json").exists()


@pytest.mark.slow
@pytest.mark.ci
def test_a_server_on_a_port_of_its_own_is_told_to_take_one(drafted):
    result, keys = drafted("rest 0", env={"OMH_TIMEOUT": 3})
    assert (result.code, keys, "Put {port} where" in result.err) == (2, None, True), result.output


@pytest.mark.parametrize(
    ("command", "output", "said"),
    [
        ("server", "kept.yaml", "exists already"),
        ("server", "my.txt", "Call it my.yaml"),
        ("server", "nowhere/my.yaml", "not a folder"),
        ("server 'x", "my.yaml", "Close the quote"),
        ("A=1", "my.yaml", "names no program"),
        ("'' serve", "my.yaml", "names no program"),
        ("PGPORT=5432 server", "my.yaml", "in place of 5432"),
        ("server --port 8000", "my.yaml", "Write {port} in place of 8000"),
        ("server --db /var/lib/notes.db", "my.yaml", "outside the instance"),
        ("cd x && server", "my.yaml", "without a shell"),
        ("docker run x", "my.yaml", "container"),
        ("npx -y github:a/b", "my.yaml", "no release on npm"),
    ],
)
def test_bad_input_changes_nothing(cli, tmp_path, command, output, said):
    (tmp_path / "kept.yaml").write_text("mine")
    result = cli("draft", command, "--output", output)
    assert (result.code, said in result.err) == (2, True), result.output
    assert {each.name: each.read_text() for each in tmp_path.glob("*.*")} == {"kept.yaml": "mine"}


@pytest.mark.parametrize(
    ("command", "install", "words"),
    [
        ("npx -y @a/b@1.2.3 --x", {"npm": "@a/b", "version": "1.2.3"}, ["", "--x"]),
        ("npx -p b@1.2.3 c", {"npm": "b", "version": "1.2.3"}, ["c"]),
        ("A=1 uvx b@2.0", {"pypi": "b", "version": "2.0"}, [""]),
        (
            "uvx --from b[x]==2 --with 'm>1,<2' --python 3.12 c d",
            {"pypi": "b", "version": "2", "extras": ["x"], "requirements": ["m>1,<2"], "python": "3.12"},
            ["c", "d"],
        ),
        ("pipx run --spec b==2 c", {"pypi": "b", "version": "2"}, ["c"]),
        ("NO_REPORT=1 b --auto-import 0", None, ["b", "--auto-import", "0"]),
        ("uv run serve", {"pypi": "mine", "source": "./.."}, ["serve"]),
        (".venv/bin/python s.py", None, ["../.venv/bin/python", "../s.py"]),
    ],
)
def test_commands_become_installs_and_relative_paths(tmp_path, monkeypatch, command, install, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.py").touch()
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\n')
    keys = understand(command, tmp_path / "mappings")
    assert (keys.get("install"), keys["start"]["command"]) == (install, words)


def test_an_unknown_flag_of_a_fetcher_is_refused(tmp_path):
    with pytest.raises(UsageError, match="uvx's --index"):
        understand("uvx --index x b", tmp_path)


@pytest.mark.parametrize(
    ("registry", "log", "added"),
    [
        ("pypi", "ModuleNotFoundError: No module named 'mcp.server.fastmcp'", {"requirements": ["mcp<2"]}),
        ("pypi", "does not satisfy Python>=3.12 and b==1 depends on Python>=3.12", {"python": "3.12"}),
        ("pypi", "object has no attribute 'enable_load_extension'", {"sqlite_extensions": True}),
        ("npm", "Could not locate the bindings file.\n /x/node_modules/b-sql/build/b.node", {"scripts": ["b-sql"]}),
    ],
)
def test_a_failure_is_mended_once(registry, log, added):
    draft = Draft({"install": {registry: "b"}, "start": {"command": ["b"]}})
    assert [repairs.mend(draft, each) for each in ("Segmentation fault", log, log)] == [False, True, False]
    assert draft.keys["install"] == {registry: "b"} | added


@pytest.mark.systems
@pytest.mark.ci
def test_a_real_server_runs_unedited(omh, tmp_path):
    result = omh("draft", "npx -y mcp-memory-libsql@0.0.17", "--output", "my.yaml")
    assert result.code == 0, result.output
    keys = yaml.safe_load((tmp_path / "my.yaml").read_text())
    assert (keys["list"]["partial"], keys["recall"]["finds"]) == (True, "phrases")
    run = omh("run", "--system", "./my.yaml", "--suites", "smoke,s6,fidelity", "--jobs", "1")
    statuses = [run.run.summary(suite)["status"] for suite in ("smoke", "s6", "fidelity")]
    assert statuses == ["PASSED", "PASSED", "FAILED"], run.output  # it strips control characters


def test_a_batch_of_untyped_items_is_filled_from_its_description_and_read_by_item():
    schema = {"properties": {"updates": {"type": "array", "items": {"type": "object"}}}, "required": ["updates"]}
    about = "Each has ``memory_id``, ``content`` and ``tags``. Returns the ``parent_id`` of each."
    [call] = catalog.of_tools({"update_memories": schema}, {"update_memories": about})
    sent = arguments.fill(call, "update", None).step["arguments"]
    assert sent == {"updates": [{"memory_id": "{id}", "content": "{text}"}]}
    reply = Reply("update", '{"count": 1, "results": [{"status": "not_found"}]}')
    best = next(rules.rules_for("not-found", reply, []))
    assert best == {"is": "not-found", "path": "results[0].status", "matches": "not_found"}


@pytest.mark.parametrize(
    ("tags", "sent"),
    [
        ({"type": ["string", "array"], "items": {"type": "string"}}, "omh"),
        ({"type": ["string", "object"], "properties": {"a": {}}}, "omh"),
        ({"type": "object", "items": {}}, {}),
        ({"items": {"type": "string"}}, []),
    ],
)
def test_an_argument_of_several_types_or_of_none_is_filled(tags, sent):
    schema = {"properties": {"content": {}, "tags": tags}, "required": ["content", "tags"]}
    [call] = catalog.of_tools({"add_memory": schema}, {"add_memory": ""})
    assert arguments.fill(call, "remember", None).step["arguments"] == {"content": "{text}", "tags": sent}


def test_a_required_parameter_is_sent_also_if_it_is_given_by_reference():
    shared = {"name": "lang", "in": "query", "required": True, "schema": {"enum": ["en"]}}
    paths = {"/notes": {"get": {"parameters": [{"$ref": "#/components/parameters/Lang"}]}}}
    [call] = catalog.of_openapi({"paths": paths, "components": {"parameters": {"Lang": shared}}})
    assert arguments.fill(call, "list", None).step == {"request": "GET /notes?lang=en"}
