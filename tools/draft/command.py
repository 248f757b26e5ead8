"""`omh draft 'COMMAND' --output FILE`."""

import re
import shlex
import time
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path

from omh_lib.cli.console import say
from omh_lib.errors import RunError, UsageError

from ..paths import require_new
from . import core, edges, repairs
from .bench import Bench
from .command_line import understand
from .document import TODO, Draft, one_line
from .further import Further
from .proof import prove
from .server import Server

_MOST_STARTS = 8
_OPERATIONS = ("remember", "recall", "get", "update", "forget", "list", "count", "create_scope", "forget_scope")


def draft(arguments: Namespace) -> int:
    """Exits 0 if the file is ready, and 1 if something is left to fill in or the round trip found fault."""
    path = _new_file(arguments.output)
    made = Draft(understand(arguments.server, path.parent))
    say(f"Trying {made.keys['name']} on a throwaway store.")
    with closing(Server(made, path)) as server:
        _explore(server)
    start = made.keys["start"]
    if not any(re.search(r"""[\s'"\\]|^$""", word) for word in start["command"]):
        start["command"] = " ".join(start["command"])
    made.keys["start"] = {key: each for key, each in start.items() if each}
    problems = [] if made.unfinished else prove(made, path)
    made.comment(
        "", "Drafted by `omh draft`, from calls on a throwaway store. omh's docs/reference/mappings.md has every key."
    )
    if not (problems or made.unfinished):
        made.comment("", "Each operation below passed the round trip of `omh systems --test`.")
    for problem in problems:
        made.comment("", f"The round trip found, through this file's fault or the server's: {problem}")
    text = made.text()
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"Can't write {path}: {error.strerror}. Choose another --output.") from None
    return _report(made, arguments.output, text, problems)


def _new_file(output: Path | None) -> Path:
    if output is None:
        raise UsageError("Name the new mapping file with --output, such as --output my.yaml.")
    require_new(output)
    if output.suffix not in (".yaml", ".yml"):
        raise UsageError(f"--system knows a mapping file by its ending. Call it {output.stem or 'my'}.yaml.")
    return output.parent.resolve() / output.name


def _explore(server: Server) -> None:
    """Starts again after each repair."""
    made = server.draft
    for last in [False] * _MOST_STARTS + [True]:
        for key in (*_OPERATIONS, "limits", "notes", "unmapped", "settle_seconds"):
            made.keys.pop(key, None)
            made.comments.pop(key, None)
        known = {each for comments in made.comments.values() for each in comments}
        try:
            if not _attempt(server) or last:
                return
        except RunError as error:
            if last or not repairs.mend(made, f"{error}\n{server.sandbox.log_text()}"):
                raise
        news = [each for key in ("start", "install") for each in made.comments[key] if each not in known]
        say(f"Trying again. {one_line(' '.join(news[-1:]))}")


def _attempt(server: Server) -> bool:
    """Whether `install` or `start` has changed, so that it has to be repeated."""
    made, system = server.draft, server.system()
    system.install()
    code = repairs.Code(made, server.path.parent, getattr(system, "programs", None))
    command = made.keys["start"]["command"]
    command[0] = command[0] or code.program()
    if repairs.prepare(made, code):
        return True
    before, began = code.nearby(), time.time() - 1
    server.start()
    bench = Bench(server)
    core.require_empty(bench)
    try:
        found = core.find(bench)
        if found and not any(repairs.holds(each, core.MARKER) for each in server.sandbox.data.rglob("*")):
            # No file of the instance has the texts, so see that a new store lacks them before writing more.
            server.start()
            core.require_empty(bench, written=True)
            found = core.find(bench)
    except core.NotEmpty:
        after = code.nearby()
        if strays := sorted(each for each in after if repairs.holds(each, core.MARKER, since=began)):
            return _recover(server, code, Path(_store_of(strays[0])), after - before)
        raise
    if repairs.lend_model(made, server.sandbox.data / "home"):
        return True
    if not found:
        return repairs.mend(made, "\n".join([*(each.text for each in bench.seen), server.sandbox.log_text()]))
    further = Further(bench, found)
    edges.limits(bench, found)
    edges.searches(bench, found)
    further.find()
    edges.duplicates(bench, found, further)
    edges.previews(bench, found, further)
    edges.refusals(bench, found)
    edges.emptiness(bench)
    used = {made.keys[name].get("tool") for name in _OPERATIONS if name in made.keys}
    if others := sorted({each.name for each in bench.calls if each.places is None} - used):
        made.comment("end", f"Its other tools: {', '.join(others)}")
    return False


def _store_of(path: Path) -> str:
    return re.sub("-(wal|shm|journal)$", "", str(path))


def _recover(server: Server, code: repairs.Code, stray: Path, new: set[Path]) -> bool:
    """The server wrote among its own files. A store that it made there for omh's texts is removed."""
    server.close()
    for each in new if stray in new else ():
        if _store_of(each) == str(stray):
            with suppress(OSError):
                each.unlink()
    if not stray.exists() and repairs.move_store(server.draft, code, stray):
        return True
    left = " It holds a few test sentences now." if stray.exists() else ""
    raise UsageError(
        f"The server keeps its store in {stray}, outside the instance.{left} "
        "Put {data} where the command or a leading VARIABLE=value says where the store is."
    )


def _report(made: Draft, output: Path, text: str, problems: list[str]) -> int:
    for name in (each for each in _OPERATIONS if made.keys.get(each, {TODO: ""}).keys() & {"tool", "request"}):
        say(f"  {name:12} {one_line(made.keys[name].get('tool') or made.keys[name]['request'])}")
    for note in made.keys.get("notes", ()):
        say(one_line(note))
    if unmapped := made.keys.get("unmapped"):
        say(f"Left out, with the replies in comments: {', '.join(unmapped)}.")
    for problem in problems:
        say(f"The round trip found: {one_line(problem)}", "yellow")
    say(f"Wrote {output}")
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith(f"  {TODO}:"):
            say(f"{output}, line {number}: {line.strip()}", "yellow")
    system = shlex.quote(str(output) if output.is_absolute() else f"./{output}")
    say(f"{'Fill in each TODO, then' if made.unfinished else 'Next'}: omh systems --test --system {system}")
    if not made.unfinished:
        say(f"Then: omh run --system {system} --suites core,deep")
    return int(made.unfinished or bool(problems))
