"""What `omh regress` prints and writes. Standard output holds the reports alone."""

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ..common import files
from ..common.files import typed_path
from ..common.secrets import redact
from ..errors import OmhError, UsageError
from ..regressions import printing
from ..regressions.reporting import Json, suite_report

STYLES = ("pretty", "json", "github")


def writable(text: str) -> Path:
    """Refuses now what would only fail after the work is done."""
    path = Path(os.path.realpath(typed_path(text)))
    if text.endswith("/") or (os.path.exists(path) and not path.is_file()):
        raise UsageError(f"--output {text} is not an ordinary file. Name one, such as report.json.")
    if not (path.parent.is_dir() and files.is_writable(path.parent)):
        raise UsageError(
            f"--output {text}: {path.parent} is not a folder that can be written. Make it, or choose another."
        )
    return path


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
        self.code = max(self.code, int(report["pass"] is False))
        if self.style != "json":
            print(printing.text(report, self.style), flush=True)

    def add_error(self, file: Path, error: OmhError) -> None:
        message = str(error) if str(file) in str(error) else f"{file}: {error}"
        self._errors.append({"file": str(file), "message": message, "exitCode": error.exit_code})
        self.code = max(self.code, error.exit_code)
        print(f"omh: {printing.line(message)}", file=sys.stderr)
        if self.style == "github":
            print(printing.annotation("error", message))

    def finish(self) -> int:
        if self._reports:
            self._publish()
        failed = sum(each["pass"] is False for each in self._reports)
        for count, fate in ((failed, "failed"), (len(self._errors) * (self.expected > 1), "could not be checked")):
            if count:
                print(f"omh: {count}/{self.expected} memory regressions {fate}.", file=sys.stderr)
        return self.code

    def _publish(self) -> None:
        if self.style != "json" and self.output is None:
            return
        whole = (
            self._reports[0] if self.expected == 1 else suite_report(self._reports, self._errors, passed=not self.code)
        )
        text = redact(json.dumps(whole, indent=2))
        if self.style == "json":
            print(text)
        if self.output:
            files.replace(self.output, f"{text}\n")
            print(printing.line(f"Report: {self.output}"), file=sys.stderr if self.style == "json" else sys.stdout)
