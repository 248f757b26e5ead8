"""Mistakes in a mapping file, and the ways in which people save one."""

import re
from itertools import product

import pytest
from harness import ROOT

from omh_lib.api import UsageError
from omh_systems.mapped.mistakes import load

STAND_INS = ROOT / "tests" / "stand_ins" / "mapped"
PATH = ROOT / "my.yaml"
GOOD = """\
name: notes
install: {pypi: notes-mcp, version: 1.10}
start:
  command: notes-mcp --folder {data}
  env: {QUIET: on}
remember:
  tool: add
  arguments: {content: "{text}", project: "{scope}"}
  id: note.id
recall:
  tool: search
  arguments: {query: "{query}", project: "{scope}", limit: "{k}"}
  rows: results
  id: id
forget:
  tool: delete
  arguments: {id: "{id}"}
  replies: [{is: ok, path: deleted}]
"""
MISTAKES = [
    ("name: notes", "name: My Notes", 1, "should match"),
    ("pypi: notes-mcp", "pypi: a, npm: b", 2, "either `pypi` or `npm`"),
    (", version: 1.10", "", 2, "either `version`"),
    ("notes-mcp --folder", "npx -y notes-mcp --folder", 4, "Name the package under `install`"),
    ("notes-mcp --folder", "notes-mcp 'folder", 4, "Close the quote"),
    ("--folder {data}", "--folder {data} && echo", 4, "without a shell"),
    ("--folder {data}", "--folder {dat}", 4, "Did you mean 'data'"),
    ("--folder {data}", "--folder=/srv/notes", 4, "/srv/notes is outside the instance"),
    ("QUIET: on", "URL: 'http://localhost:6333'", 5, "is outside the instance"),
    ("QUIET: on", "DB: 'sqlite:////srv/notes.db'", 5, "is outside the instance"),
    ("QUIET: on", "API_KEY: sk-0a1b2c3d4e5f6a7b8c9d", 5, "looks like a secret"),
    ("QUIET: on", "QUIET=1: on", 5, "can't be a variable's name"),
    ("  env:", "  ready: /health\n  env:", 5, "for a server on HTTP"),
    ("  env:", "  mcp: /mcp\n  env:", 3, "never told its port"),
    ('content: "{text}"', "content: {text}", 8, 'Put it in quotes: "{text}"'),
    ('content: "{text}"', """content: '{"text": "{text}"}'""", 8, "would break this JSON"),
    ('content: "{text}"', "content: hello", 6, 'never sends "{text}"'),
    ("id: note.id", "id: note..id", 9, "Not a JMESPath"),
    ("id: note.id", "pattern: 'id (\\d+)'", 9, "needs a named group"),
    ("id: note.id", "pattern: '(?P<id>'", 9, "Not a regular expression"),
    ('project: "{scope}", limit', "limit", 10, "Only one of a search and `remember`"),
    ("  rows: results", "  rowz: results", 13, "Did you mean 'rows'"),
    ("  id: id\n", "", 10, "where a row has its id"),
    ("recall:", "recal:", 10, "Did you mean 'recall'"),
    ("  tool: delete", "  tool: delete\n  request: DELETE /notes", 15, "either `tool`"),
    ("  replies: [{is: ok, path: deleted}]\n", "", 15, "what a success looks like"),
    ("is: ok, path: deleted}", "is: ok, path: deleted}, {is: gone, path: x}", 18, "'not-found'"),
    ("is: ok, path: deleted", "is: ok", 18, "fits every reply"),
    ("is: ok, path: deleted", "is: ok, status: 200", 18, "no status"),
    ("forget:", "limits: {largest_k: {value: 5}}\nforget:", 15, "source is missing"),
    ("forget:", "promises: {forgetting: README}\nforget:", 15, "'erasure'"),
]


def lines_of(text):
    with pytest.raises(UsageError) as raised:
        load(PATH, text)
    return [(int(line), said) for line, said in re.findall(r"my\.yaml, line (\d+): (.*)", str(raised.value))]


@pytest.mark.parametrize(("old", "new", "line", "words"), MISTAKES)
def test_a_mistake_is_named_once_with_its_line(old, new, line, words):
    assert old in GOOD
    [(found, said)] = lines_of(GOOD.replace(old, new))
    assert (found, words in said) == (line, True), said


@pytest.mark.parametrize(
    ("old", "new"), [("{Authorization:", "{X Y: z, Authorization:"), ("  keep:", "  headers: {é: z}\n  keep:")]
)
def test_a_header_needs_a_name_that_can_be_sent(old, new):
    [(_, said)] = lines_of((STAND_INS / "rest.yaml").read_text().replace(old, new))
    assert "can't be a header's name" in said


def test_all_mistakes_come_at_once_and_nothing_is_written(cli, tmp_path):
    text = (
        GOOD.replace("rows:", "rowz:").replace("{data}", "{dat}").replace("note.id", "note..id").replace('"{id}"', "x")
    )
    (tmp_path / "my.yaml").write_text(text)
    for command in (["run"], ["systems", "--test"]):
        done = cli(*command, "--system", "my.yaml")
        assert (done.code, re.findall(r"line (\d+): ", done.err)) == (2, ["4", "9", "13", "15"]), done.err
    assert [each.name for each in tmp_path.iterdir()] == ["my.yaml"]


def test_values_are_read_as_they_were_typed():
    mapping = load(PATH, GOOD)
    assert (mapping.install.version, mapping.start.env) == ("1.10", {"QUIET": "on"})


@pytest.mark.parametrize(
    "value", ["sqlite:///{data}/a.db", "file:{data}/a.db", "http://127.0.0.1:{port}/v1", "{postgres}", "/mcp"]
)
def test_the_instances_own_places_are_not_outside(value):
    assert load(PATH, GOOD.replace("QUIET: on", f"AT: '{value}'")).start.env == {"AT": value}


def test_a_place_outside_can_be_vouched_for():
    assert load(PATH, GOOD.replace("{QUIET: on}", "{MODEL: /opt/models/a}\n  outside: [/opt/models]"))


def test_a_secret_is_not_repeated():
    [(_, said), *_] = found = lines_of(GOOD.replace("QUIET: on", "DB: 'postgres://me:hunter2222@db/notes'"))
    assert "hunter2222" not in str(found), said


def test_no_shape_of_file_gives_a_traceback():
    lines = (STAND_INS / "rest.yaml").read_text().splitlines()
    for (number, line), value in product(enumerate(lines), ("", " 7", " [a, {b: c}]", " {a: [1]}")):
        try:
            load(PATH, "\n".join([*lines[:number], line.partition(":")[0] + ":" + value, *lines[number + 1 :]]))
        except UsageError as error:
            assert "my.yaml, line " in str(error)


@pytest.mark.parametrize(
    ("encoding", "ending", "refusal"),
    [
        ("utf-8-sig", "\r\n", None),
        ("utf-8", "\r", None),
        ("cp1252", "\r\n", "is not UTF-8 text"),
        ("utf-16", "\r\n", "is not UTF-8 text"),
    ],
)
def test_a_file_as_people_save_it(cli, tmp_path, encoding, ending, refusal):
    text = f"description: Le café de Zoë\n{GOOD}"
    (tmp_path / "mémoire 1.yaml").write_bytes(text.replace("\n", ending).encode(encoding))
    done = cli("systems", "--system", "mémoire 1.yaml", env={"COLUMNS": 300})
    assert (done.code, (refusal or "Le café de Zoë") in done.output) == (2 if refusal else 0, True), done.output


def test_a_missing_or_huge_file_is_refused(cli, tmp_path):
    assert "Can't read" in cli("run", "--system", "./none.yaml").err
    (tmp_path / "big.yaml").write_text(GOOD + "# filler\n" * 10_000)
    assert "larger than 64 KB" in cli("run", "--system", "big.yaml").err


def test_a_todo_stands_for_the_mistakes_of_its_part():
    text = GOOD.replace("  replies: [{is: ok, path: deleted}]", "  TODO: Say what a success is.").replace(
        "rows:", "rowz:"
    )
    assert [(line, said[:40]) for line, said in lines_of(text)] == [
        (13, "recall.rowz: Unknown key. Did you mean '"),
        (18, "forget.TODO: Say what a success is. Then"),
    ]
