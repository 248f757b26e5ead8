"""The `omh` command: parses arguments, and turns errors into one message and an exit code."""

import argparse
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NoReturn

from ..common.secrets import redact
from ..common.text import inert
from ..errors import OmhError, RunError, UsageError, suggestion, unknown
from ..run.options import describe
from .arguments import parsed
from .commands import COMMANDS, Command

INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _parser() -> _Parser:
    parser = _Parser(prog="omh", description="A black-box test harness for agent-memory systems.", allow_abbrev=False)
    parser.add_argument("--version", action="store_true", help="show omh's version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for command in COMMANDS:
        sub = commands.add_parser(command.name, help=command.help, description=command.help, allow_abbrev=False)
        for option in command.options:
            if option.kind in ("positional", "words"):
                count = "*" if option.kind == "words" else None
                sub.add_argument(option.name, nargs=count, metavar=option.metavar, help=option.help)
            elif option.metavar is None:
                sub.add_argument(f"--{option.name}", action="store_true", help=option.help)
            else:
                action = "append" if option.kind in ("repeated", "pairs") else "store"
                sub.add_argument(f"--{option.name}", action=action, metavar=option.metavar, help=option.help)
    return parser


def _dispatch(argv: Sequence[str]) -> int:
    try:
        asked = _parse(argv)
    except UsageError:
        for command in COMMANDS:
            if command.name == argv[0] and command.on_refusal:
                resolve_name(command.on_refusal)(argv[1:])
        raise
    if asked is None:
        return 0
    command, arguments = asked
    from .console import show_log  # slow, for `omh --help`

    show_log()
    code: int = resolve_name(command.handler)(arguments)
    return code


def _parse(argv: Sequence[str]) -> tuple[Command, argparse.Namespace] | None:
    """None if there is no command, and the help or the version has been printed."""
    parser, commands = _parser(), {command.name: command for command in COMMANDS}
    if argv and not argv[0].startswith("-") and argv[0] not in commands:
        raise unknown("command", argv[0], commands)
    arguments, extra = parser.parse_known_args(_suites_joined(argv))
    if arguments.command is None:
        if extra:
            parser.error(f"{extra[0]} needs a command before it")
        print(f"omh {_version()}" if arguments.version else parser.format_help().rstrip())
        return None
    if vars(arguments).pop("version"):
        parser.error("--version takes no command")
    command = commands[arguments.command]
    for option in command.options:
        while option.kind == "words" and extra and not extra[0].startswith("-"):  # argparse stops at the first flag
            getattr(arguments, option.name).append(extra.pop(0))
    if extra:
        if isinstance(getattr(arguments, "config", None), list) and not extra[0].startswith("-"):  # it may be a secret
            raise UsageError("A word stands without a flag. Write --config KEY=VALUE for each setting.")
        raise _unexpected(command, extra[0].partition("=")[0] if extra[0].startswith("-") else extra[0])
    for option in command.options:
        setattr(arguments, option.attribute, parsed(option, getattr(arguments, option.attribute)))
    return command, arguments


def _suites_joined(argv: Sequence[str]) -> list[str]:
    """A shell splits `--suites s5, s2` at the space."""
    words: list[str] = []
    for word in argv:
        listing = words[-2:-1] == ["--suites"] or (words and words[-1].startswith("--suites="))
        if listing and not word.startswith("-"):
            words[-1] += f" {word}"
        else:
            words.append(word)
    return words


def _version() -> str:
    from importlib.metadata import version  # slow, for `omh --help`

    return version("omh")


def _unexpected(command: Command, word: str) -> UsageError:
    flags = [f"--{option.name}" for option in command.options]
    bare = "--suites" in flags and not word.startswith("-")
    nearest = f" If that is a suite, write --suites {word}." if bare else suggestion(word, flags)
    return UsageError(f"`omh {command.name}` doesn't take {word!r}.{nearest} See `omh {command.name} --help`.")


def _interrupt(*_: object) -> None:
    # Only once: Nox and Invoke pass on a Ctrl-C that the terminal has already delivered.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a server's text must not crash an ASCII console
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt as interrupt:
        return _fail(f"Interrupted. {interrupt}".strip(), INTERRUPTED)
    except UsageError as error:
        return _fail(describe(error), error.exit_code)
    except OmhError as error:
        return _fail(str(error), error.exit_code)
    except BrokenPipeError:  # whoever read the output has gone, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return RunError.exit_code
    except OSError as error:
        return _fail(f"{error}. Check the path, its permissions and the free space.", RunError.exit_code)
    except Exception:  # a bug of ours must not look like FAILED, which Python's own exit code would
        print(inert(redact(traceback.format_exc())), end="", file=sys.stderr)
        return RunError.exit_code


def _fail(message: str, code: int) -> int:
    print(f"omh: {inert(redact(message))}", file=sys.stderr)
    return code
