"""One pinned environment for each group. `nox -s GROUP -- ARGS` is `omh run --suites GROUP ARGS`."""

import shutil
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))
from omh_lib.cli.checkout import ensure_installed, hand_over

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True
nox.options.sessions = ["lint", "selftest"]


def install(session: nox.Session, requirements: str, *, bytecode: bool = True) -> None:
    def pip_install(*arguments: str) -> None:
        # uv writes no bytecode by default, which would slow the first run.
        session.install(*arguments, env={"UV_COMPILE_BYTECODE": str(int(bytecode))})

    ensure_installed(Path(session.bin).parent, requirements, pip_install)


def omh(session: nox.Session, *arguments: str, requirements: str = "run.txt") -> None:
    install(session, requirements)
    # Nox would turn every exit code into 1, and read relative paths from its own folder.
    if code := hand_over([Path(session.bin).resolve() / "omh", *arguments, *session.posargs], session.invoked_from):
        raise SystemExit(code)


@nox.session
def smoke(session: nox.Session) -> None:
    """Remember one memory and recall it."""
    omh(session, "run", "--suites", "smoke")


@nox.session
def core(session: nox.Session) -> None:
    """Isolation, deletion, abstention, ranking, contradictions and forgetting."""
    omh(session, "run", "--suites", "core")


@nox.session
def deep(session: nox.Session) -> None:
    """Durability, residue on disk, fidelity, scale and generated sequences."""
    omh(session, "run", "--suites", "deep")


@nox.session
def judged(session: nox.Session) -> None:
    """LongMemEval with a model, which costs money. This environment alone has the model library."""
    omh(session, "run", "--suites", "judged", requirements="judged.txt")


@nox.session
def systems(session: nox.Session) -> None:
    """Install the other memory systems, and find their known defects again. Arguments go to pytest."""
    install(session, "dev.txt")
    session.run("pytest", "--numprocesses", "2", "-m", "systems", *session.posargs)


@nox.session
def mutate(session: nox.Session) -> None:
    """Show that the suites catch every fault of the reference server."""
    omh(session, "mutate")


@nox.session
def bench(session: nox.Session) -> None:
    """Speed and memory, as ratios. Arguments name the benchmarks to run."""
    install(session, "run.txt")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session
def selftest(session: nox.Session) -> None:
    """The harness's own tests. Arguments go to pytest."""
    install(session, "dev.txt")
    session.run("pytest", "--numprocesses", "2", *session.posargs)


@nox.session(reuse_venv=False, venv_backend="uv")
def floors(session: nox.Session) -> None:
    """Run the tests on the oldest releases that pyproject.toml allows. Needs Python 3.11."""
    session.install("pytest", "pytest-xdist", "hypothesis", "pypdf", "nox", "invoke", "setuptools>=77")
    # Afterwards, and with --upgrade, so that the test tools leave no newer release in place.
    session.install("--upgrade", "--resolution", "lowest-direct", "--editable", ".[judged,cluster]")
    session.run("pytest", "--numprocesses", "2", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Style, types, the direction of imports and the workflows."""
    install(session, "dev.txt", bytecode=False)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy", "--strict")
    session.run("lint-imports")
    if shutil.which("actionlint"):
        workflows = sorted(Path(".forgejo/workflows").glob("*.yml"))
        session.run("actionlint", "-config-file", ".forgejo/actionlint.yaml", *workflows, external=True)
    else:
        session.warn(
            "actionlint is not on the PATH, so the workflows were not linted. docs/reference/ci.md says how to get it."
        )


@nox.session
def lock(session: nox.Session) -> None:
    """Write requirements/ again from pyproject.toml. Arguments go to uv, such as --upgrade."""
    install(session, "run.txt")
    options = "--quiet --universal --generate-hashes --no-header --no-annotate --python-version 3.11"
    contents = {"run": "--group run", "judged": "--group run --extra judged", "dev": "--group dev --all-extras"}
    for name, content in contents.items():
        command = f"uv pip compile pyproject.toml {content} {options} -o requirements/{name}.txt"
        session.run(*command.split(), *session.posargs)
