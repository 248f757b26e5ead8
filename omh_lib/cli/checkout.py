"""What the launcher, noxfile.py and tasks.py share. Standard library only: it runs before any install."""

import hashlib
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def ensure_installed(environment: Path, requirements: str, pip_install: Callable[..., object]) -> None:
    """Installs only when a pin has changed, so that a ready environment needs no network."""
    pins = ROOT / "requirements" / requirements
    wanted = hashlib.sha256(bytes(ROOT) + pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = environment / "omh-installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        pip_install("--quiet", "--require-hashes", "--no-deps", "-r", str(pins))
        pip_install("--quiet", "--no-deps", "--no-build-isolation", "-e", str(ROOT))
        # Container images often set PYTHONDONTWRITEBYTECODE, and every command would then compile omh anew.
        sources = [ROOT / name for name in ("omh_lib", "suites", "fixtures")]
        subprocess.run([environment / "bin" / "python", "-m", "compileall", "-qq", *sources], check=False)
        stamp.write_text(wanted)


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
