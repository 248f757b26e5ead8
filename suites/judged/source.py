"""OmniMem's benchmark script and its data set, at their pins."""

import hashlib
from contextlib import suppress
from pathlib import Path

from omh_lib.api import RunError
from omh_lib.common.places import pin, vendor_folder

from ..benchmarks import files
from ..vendored import Repository

DATA = "longmemeval"
_MODULES = ("run_memory_bench", "answerer", "corpus", "instances", "judge", "metrics", "mcpclient")


class Scripts(Repository):
    title = "OmniMem's benchmark script"
    table = "omnimem-benchmark"
    command = "omh fetch --suites s1"
    part = "scripts/benchmarking"  # it works its default paths out from two folders up

    @property
    def folder(self) -> Path:
        return vendor_folder() / "omnimem" / self.commit

    @property
    def program(self) -> Path:
        return self.folder / self.part / f"{_MODULES[0]}.py"

    def check(self, folder: Path, remedy: str) -> None:
        for module in _MODULES:
            if not (path := folder / self.part / f"{module}.py").is_file():
                raise RunError(f"{self.title} is not all there: {path} is missing. {remedy}")


def pinned() -> Scripts:
    return pin(Scripts.table, Scripts)


def fetch() -> None:
    pinned().fetch()
    files.fetch(DATA)


def inputs() -> dict[str, str]:
    """The script's checksum goes with its commit, since anyone can edit the fetched copy."""
    scripts, found = pinned(), files.inputs(DATA)
    with suppress(OSError):
        modules = [files.checksum(scripts.program.with_stem(module)) for module in _MODULES]
        checksum = hashlib.sha256("".join(modules).encode()).hexdigest()
        found |= {scripts.table: scripts.commit, f"{scripts.table} files": checksum}
    return found


def require_fetched() -> None:
    scripts, remedy = pinned(), f"Run `{Scripts.command}`, then resume the run."
    scripts.check(scripts.folder, remedy)
    if not files.is_fetched(DATA):  # the script would take any file of the right name
        raise RunError(f"LongMemEval's data is missing or damaged: {files.data_file(DATA)}. {remedy}")
