"""What the launcher, noxfile.py and tasks.py share. Standard library only: it runs before any install."""

import hashlib
import platform
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_NEWEST_PYTHON = (3, 14)


def unsupported() -> str | None:
    """Why the pinned packages can't be installed here, if that is known. onnxruntime's wheels set the limits."""
    python, system, machine = platform.python_version(), platform.system(), platform.machine()
    if platform.python_implementation() != "CPython" or _release(python) > _NEWEST_PYTHON:
        return (
            f"omh's packages aren't built for {platform.python_implementation()} {python}. "
            "Remove that folder, and use an older CPython: python3.13 omh ..."
        )
    if system == "Darwin":
        version = platform.mac_ver()[0]
        found, fits = f"macOS {version}", machine == "arm64" and _release(version) >= (14,)
    else:
        libc, version = platform.libc_ver()
        found = f"{system} with glibc {version}" if libc == "glibc" else f"{system} without glibc"
        fits = libc == "glibc" and machine in ("x86_64", "aarch64") and _release(version) >= (2, 28)
    if fits:
        return None
    return (
        f"omh's packages aren't built for {found} on {machine}. Use Linux with glibc 2.28 or later on x86_64 or "
        "aarch64, in a container if need be, or macOS 14 or later on Apple silicon."
    )


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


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
        sources = [ROOT / name for name in ("omh_lib", "suites", "systems", "tools", "fixtures")]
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
