"""What `omh regress` prints and writes. Standard output holds the reports alone."""

import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from omh_lib.common import files
from omh_lib.common.secrets import redact_data
from omh_lib.common.text import typed_path
from omh_lib.errors import OmhError, UsageError

from ..paths import require_folder_for
from . import styles
from .results import Json, suite_report

STYLES = ("pretty", "json", "github")
# Every artifact, observation and config has one of these keys, and no report has.
_INPUT_KEYS = ("assertions", "answer", "regressions")


def writable(text: str) -> Path:
    path = Path(os.path.realpath(typed_path(text)))
    if text.endswith("/") or (os.path.exists(path) and not path.is_file()):
        raise UsageError(f"--output {text} is not an ordinary file. Name one, such as report.json.")
    require_folder_for(path)
    return path


def discard_report(output: str, inputs: Iterable[str]) -> None:
    """Removes an earlier report, so that its verdict can't outlast a command that ends early. Any other file stays."""
    path = Path(os.path.realpath(typed_path(output)))
    if not os.path.isfile(path) or any(os.path.realpath(typed_path(each)) == str(path) for each in inputs):
        return
    with suppress(OSError, ValueError, RecursionError):  # `writable` explains a folder that can't be written
        report = json.loads(path.read_bytes())
        if isinstance(report, dict) and "pass" in report and not report.keys() & _INPUT_KEYS:
            path.unlink()


def discard_report_of_refused(words: Sequence[str]) -> None:
    """The same, for a command line that couldn't be parsed."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--output", "--from"):
        parser.add_argument(flag, nargs="?")
    found, others = parser.parse_known_args(words)
    if found.output and not getattr(found, "from"):
        discard_report(found.output, [each.partition("=")[2] or each for each in others])


@dataclass
class Results:
    style: str
    output: Path | None
    expected: int  # how many files there are
    code: int = 0
    _reports: list[Json] = field(default_factory=list)
    _errors: list[Json] = field(default_factory=list)

    def add(self, report: Json) -> None:
        self._reports.append(report)
        if report["pass"] is False:
            self.code = max(self.code, 1)
        if self.style != "json":
            print(styles.text(report, self.style), flush=True)

    def add_error(self, file: Path, error: OmhError) -> None:
        message = str(error) if str(file) in str(error) else f"{file}: {error}"
        self._errors.append({"file": str(file), "message": message, "exitCode": error.exit_code})
        self.code = max(self.code, error.exit_code)
        print(f"omh: {styles.line(message)}", file=sys.stderr)
        if self.style == "github":
            print(styles.annotation("error", message))

    def finish(self) -> int:
        if self._reports:
            self._publish()
        failed = sum(each["pass"] is False for each in self._reports)
        if failed:
            print(f"omh: {failed}/{self.expected} memory regressions failed.", file=sys.stderr)
        if self._errors and self.expected > 1:
            print(f"omh: {len(self._errors)}/{self.expected} memory regressions could not be checked.", file=sys.stderr)
        return self.code

    def _publish(self) -> None:
        if self.style != "json" and self.output is None:
            return
        whole = (
            self._reports[0] if self.expected == 1 else suite_report(self._reports, self._errors, passed=not self.code)
        )
        if self.code and whole["pass"]:  # its run was INVALID, or ended in an error after the last case
            whole = whole | {"pass": False}
        text = json.dumps(redact_data(whole), indent=2)
        if self.style == "json":
            print(text.replace("##", "#\\u0023"))  # the same JSON, but no command to a CI runner
        if self.output:
            files.replace(self.output, f"{text}\n")
            print(styles.line(f"Report: {self.output}"), file=sys.stderr if self.style == "json" else sys.stdout)
