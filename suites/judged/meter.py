"""Runs OmniMem's script with its calls of `claude` metered. A program of its own, on the standard library only.

Its arguments: the ledger, the dollars that may be spent, the least to set aside for a call, and the script's command.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

OUT_OF_MONEY = 75  # its exit code
_ARGUMENT_BYTES = 128 * 1024  # Linux refuses an argument of this length
_run = subprocess.run


class Ledger:
    """A file with the cost of each finished call, which outlasts a question that was cut off."""

    def __init__(self, path: Path, least_usd: float) -> None:
        self.path, self.least_usd = path, least_usd

    def _costs(self) -> list[float]:
        return [float(cost) for cost in self.path.read_text().split()]

    def add(self, usd: float) -> None:
        with self.path.open("a") as file:
            file.write(f"{usd}\n")

    def spent_usd(self) -> float:
        return sum(self._costs())

    def next_usd(self) -> float:
        """What to set aside for the next call."""
        return max([self.least_usd, *self._costs()])


def _call(argv: list[str], **options: Any) -> subprocess.CompletedProcess[Any]:
    """Gives `claude -p` on standard input a prompt that can't be an argument."""
    place = argv.index("-p") + 1
    prompt = argv[place].encode(errors="replace")
    if len(prompt) < _ARGUMENT_BYTES and b"\0" not in prompt:
        return _run([*argv[:place], prompt, *argv[place + 1 :]], **options)
    with tempfile.TemporaryFile() as file:
        file.write(prompt)
        file.seek(0)
        options |= {"stdin": file, "input": None}
        return _run([*argv[:place], *argv[place + 1 :]], **options)


def main() -> None:
    _, path, allowed_usd, least_usd, *sys.argv = sys.argv
    ledger = Ledger(Path(path), float(least_usd))

    def run(args: Any, **options: Any) -> subprocess.CompletedProcess[Any]:
        if not isinstance(args, list | tuple) or Path(args[0]).name != "claude" or "-p" not in args:
            return _run(args, **options)
        if ledger.spent_usd() + ledger.next_usd() > float(allowed_usd):
            os._exit(OUT_OF_MONEY)  # an exception could be caught, and scored as a failed answer
        done = _call(list(args), **options)
        with suppress(ValueError, LookupError, TypeError):  # the script reports a reply that it can't read
            ledger.add(float(json.loads(done.stdout)["total_cost_usd"]))
        return done

    subprocess.run = run  # type: ignore[assignment]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
