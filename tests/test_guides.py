"""The commands of the guides and the README, read from the pages themselves.

A command in an `sh` block has to exit with 0, unless its comment says `exits N`. `writes A, B` names files that it
leaves. A `text` block quotes the output of the command before it.
"""

import re
import shlex
import shutil
import sys
from itertools import takewhile

import pytest
from harness import REFERENCE, ROOT, Omh, script
from markdown_it import MarkdownIt
from stand_ins.mirror import Mirror
from test_source_mem0 import DELETE, published_tree

from omh_lib.cli.commands import COMMANDS
from omh_lib.cli.main import _parse

README, GUIDES = ROOT / "README.md", ROOT / "docs" / "guides"


def tokens(page):
    return MarkdownIt("commonmark").parse(page.read_text("utf-8"))


def fences(page, *languages):
    return [each for each in tokens(page) if each.type == "fence" and each.info in languages]


def understood(line):
    """A line's variables, and the words of its command."""
    words = shlex.split(line, comments=True)
    variables = [*takewhile(lambda word: "=" in word, words)]
    return dict(each.split("=", 1) for each in variables), words[len(variables) :]


def assert_quoted(block, result):
    printed = [line.strip() for line in result.out.splitlines()]
    assert [line for line in block.content.splitlines() if line.strip() not in printed] == [], result.output


def follow(guide, omh, changes=None):
    """Runs a guide, and gives its last result. `changes` are patterns to replace: a placeholder, or a costly suite."""
    unused, result = set(changes or {}), None
    for block in fences(GUIDES / guide, "sh", "text"):
        if block.info == "text":
            assert_quoted(block, result)
            continue
        for line in block.content.splitlines():
            command, _, comment = map(str.strip, line.partition(" # "))
            promised = dict(part.split(" ", 1) for part in comment.split("; ") if part)
            assert promised.keys() <= {"exits", "writes"}, line
            for pattern, replacement in (changes or {}).items():
                command, count = re.subn(pattern, replacement, command)
                unused -= {pattern} if count else set()
            variables, (program, *arguments) = understood(command)
            assert program == "omh", line
            result = omh(*arguments, env=variables)
            assert result.code == int(promised.get("exits", 0)), f"{command}\n{result.output}"
            for name in filter(None, promised.get("writes", "").split(", ")):
                assert [*omh.cwd.glob(name)], f"{command} didn't write {name}\n{result.output}"
    assert not unused
    return result


@pytest.mark.parametrize("page", [README, *sorted(GUIDES.glob("*.md"))], ids=lambda page: page.name)
def test_the_parser_takes_every_command(page):
    lines = [line for block in fences(page, "sh") for line in block.content.splitlines()]
    spans = [each.content for token in tokens(page) for each in token.children or [] if each.type == "code_inline"]
    asked = [understood(line)[1] for line in lines] + [shlex.split(span) for span in spans if "omh " in span]
    commands = [words[1:] for words in asked if words[0] in ("omh", "./omh")]
    assert commands
    for arguments in commands:
        assert arguments[0] in [command.name for command in COMMANDS]
        if arguments[1:]:  # a bare name only mentions the command
            _parse(arguments)


def test_every_guide_is_followed_below():
    followed = re.findall(r'follow\(\s*"(.*?)"', (ROOT / "tests" / "test_guides.py").read_text())
    assert sorted(followed) == sorted(page.name for page in GUIDES.glob("*.md"))


@pytest.mark.slow
@pytest.mark.ci
def test_an_omnimem_release(tmp_path):
    build = tmp_path / "omnimem" / "target" / "release"
    build.mkdir(parents=True)
    script(build / "omnimem", f'exec {shlex.quote(str(REFERENCE))} "$@"')
    (tmp_path / "omh").mkdir()
    omh = Omh(tmp_path / "omh")
    with Mirror() as mirror:
        mirror.publish("7.0.8")
        mirror.publish("7.0.10")
        # A cache of its own, or the stand-ins would later pass for those releases.
        omh.env |= {"OMH_RELEASE_URL": mirror.url, "OMH_DATA": str(tmp_path / "data")}
        follow(
            "omnimem-release.md",
            omh,
            {r"--omnimem 7\.0\.8$|--compare auto": r"\g<0> --suites s7", "--suites deep": r"\g<0> --only restart"},
        )


@pytest.mark.slow
@pytest.mark.systems
def test_your_own_system(omh):
    published_tree(omh.cwd)
    server = shutil.copy(ROOT / "tests" / "stand_ins" / "shaped_server.py", omh.cwd)
    changes = {
        "npx -y my-memory-server": f"{sys.executable} -S {server} conventional",
        "--suites core": r"\g<0> --only F:v0",
        "--suites s6": r"\g<0> --only F:v0 --name mem0-source",
    }
    follow("your-system.md", omh, changes)


@pytest.mark.slow
@pytest.mark.systems
def test_a_pull_request(omh):
    code = published_tree(omh.cwd) / "mem0" / "memory" / "main.py"
    code.write_text(code.read_text().replace(DELETE, "pass"))
    follow("pull-requests.md", omh, {"--suites core,explore": r"\g<0> --only F:v0"})


@pytest.mark.slow
def test_after_a_red_run(omh):
    follow("after-a-red-run.md", omh, {"--suites s6(?! --only)": r"\g<0> --only F:v0"})


@pytest.mark.slow
@pytest.mark.systems
def test_hunting_and_the_finding_in_the_readme(omh):
    shrunk = follow("hunting.md", omh, {"--suites explore": r"\g<0> --only 0:0 --name mem0-2.0.14"})
    [finding] = fences(README, "text")
    assert_quoted(finding, shrunk)


@pytest.mark.slow
@pytest.mark.systems
def test_choosing(omh):
    shutil.copytree(ROOT / "examples" / "datasets", omh.cwd / "examples" / "datasets")
    follow("choosing.md", omh)
