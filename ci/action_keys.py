"""Prints the cache keys of action.yml. Standard library only: it runs before any install."""

import hashlib
import os
import platform
import sys
from pathlib import Path

_DEPENDENCY_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "package.json", "package-lock.json")


def digest(*parts: object) -> str:
    contents = [each.read_bytes() if isinstance(each, Path) and os.path.isfile(each) else each for each in parts]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


def main(action: Path) -> None:
    system, source, suites, config = (
        os.environ.get(f"OMH_INPUT_{name}", "").strip() for name in ("SYSTEM", "SOURCE", "SUITES", "CONFIG")
    )
    # An environment works only at its own path, with the Python that made it.
    host = os.environ["RUNNER_TEMP"], os.path.realpath(sys.executable), sys.version, platform.machine()
    pins = (action / name for name in ("requirements/run.txt", "pyproject.toml", "data/manifest.lock"))
    family = f"omh-{digest(*host, platform.libc_ver(), *pins, system)}-"
    wanted = digest(Path(system), suites, config, *(Path(source, name) for name in _DEPENDENCY_FILES))
    print(f"family={family}\nkey={family}{wanted}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
