"""What the launcher, noxfile.py and tasks.py share. Standard library only: it runs before any install."""

import hashlib
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def ensure_installed(environment: Path, requirements: str, pip_install: Callable[..., object]) -> None:
    """Installs only what has changed, so that a ready environment needs no network."""
    pins, stamp = ROOT / "requirements" / requirements, environment / "omh-installed"
    wanted = [hashlib.sha256(bytes(ROOT) + path.read_bytes()).hexdigest() for path in (pins, ROOT / "pyproject.toml")]
    found = stamp.read_text().split() if stamp.exists() else []
    if found[:1] != wanted[:1]:
        pip_install("--quiet", "--require-hashes", "--no-deps", "-r", str(pins))
    # `pip install .` leaves a copy in the checkout's place, which no later edit would reach.
    if found != wanted or not any(environment.glob("lib/*/site-packages/__editable__.omh-*.pth")):
        pip_install("--quiet", "--no-deps", "--no-build-isolation", "-e", str(ROOT))
        # Container images often set PYTHONDONTWRITEBYTECODE, and every command would then compile omh anew.
        sources = [ROOT / name for name in ("omh_lib", "suites", "fixtures")]
        subprocess.run([environment / "bin" / "python", "-m", "compileall", "-qq", *sources], check=False)
        stamp.write_text("\n".join(wanted))


def hand_over(argv: Sequence[str | Path], cwd: str | None = None) -> int:
    """Runs omh and returns its own exit code. An interrupt is omh's to handle, so it is passed on."""
    process = subprocess.Popen(argv, cwd=cwd)
    previous = {
        number: signal.signal(number, lambda received, _: process.send_signal(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    code = process.wait()
    for number, handler in previous.items():
        signal.signal(number, handler)
    return code if code >= 0 else 128 - code
