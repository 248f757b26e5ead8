"""`core` as omh runs it, against the same cases the plain way."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import psutil

from .measuring import Figure, labels_of


def _make_plain() -> None:
    """One kept-alive connection, each case making its own slow probes, and the baseline loaded for each suite."""
    import httpx

    from omh_lib.instances.clients import mcp_http
    from omh_lib.run import attempts, baseline

    find, in_step, limits = mcp_http.find_answer, attempts._in_step, httpx.Limits(keepalive_expiry=60)
    plain: dict[str, Any] = {
        "httpx.Limits": lambda **_: limits,
        # A connection can be used again only once its reply has been read to the end.
        "omh_lib.instances.clients.mcp_http.find_answer": lambda kind, chunks, *rest: find(
            kind, iter(list(chunks)), *rest
        ),
        "omh_lib.run.attempts._in_step": lambda on, cases, empty: (
            done for one in cases for done in in_step(on, [one], empty)
        ),
        "omh_lib.run.runner.BaselineLoader": lambda **_: baseline.BaselineLoader(shared=False),
    }
    for name, replacement in plain.items():
        patch(name, replacement).start()


def _time_waits() -> dict[str, list[float]]:
    """Fills up with the seconds of every call, subcommand and start: fixtures and the baseline too."""
    from omh_lib.api import McpClient
    from omh_systems.omnimem.connection import Connection

    waits: dict[str, list[float]] = defaultdict(list)

    def timed(method: Callable[..., Any], name: str) -> Callable[..., Any]:
        def call(self: object, *arguments: Any, **options: Any) -> Any:
            started = time.perf_counter()
            try:
                return method(self, *arguments, **options)
            finally:
                waits[name.format(*arguments)].append(time.perf_counter() - started)

        return call

    patch.object(McpClient, "call", timed(McpClient.call, "{}")).start()
    patch.object(Connection, "lines", timed(Connection.lines, "`{}` process")).start()
    patch.object(Connection, "serve", timed(Connection.serve, "`serve` start-up")).start()
    return waits


def _side(name: str, folder: Path) -> None:
    """Runs in a process of its own, whose CPU time is then the harness's."""
    from omh_lib.cli.main import main

    if name == "plain":
        _make_plain()
    waits = _time_waits()
    options = ["--binary", str(folder / "omnimem"), "--name", name, "--results", str(folder)]
    code = main(["run", *options, "--jobs", "1" if name == "plain" else "2"])
    (folder / f"{name}.json").write_text(json.dumps({"cpu": time.process_time(), "waits": waits}))
    sys.exit(code)


def _timed(name: str, folder: Path) -> tuple[float, float]:
    """Seconds, and the most megabytes that all the processes held at one time."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", __name__, name, folder], stdout=subprocess.DEVNULL)
    while True:
        try:
            if process.wait(0.5):
                raise SystemExit(f"The {name} run of core did not pass.")
            return time.perf_counter() - started, peak / 2**20
        except psutil.TimeoutExpired:
            peak = max(peak, sum(map(_resident, [process, *process.children(recursive=True)])))


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def _profile(waits: dict[str, list[float]]) -> str:
    longest = sorted(waits, key=lambda name: -sum(waits[name]))
    waits = {name: waits[name] for name in longest[:7]} | {"the rest": [s for n in longest[7:] for s in waits[n]]}
    return ", ".join(f"{name} {sum(seconds):.1f} s ({len(seconds)})" for name, seconds in waits.items())


def measure(folder: Path) -> Iterator[Figure]:
    server = shlex.join([sys.executable, str(Path(__file__).with_name("stalling_server.py"))])
    (folder / "omnimem").write_text(f'#!/bin/sh\nexec {server} "$@"\n')
    (folder / "omnimem").chmod(0o755)
    # The servers' time reaches a parent only once the run's process has ended.
    before = _children_seconds()
    ours, megabytes = _timed("ours", folder)
    total = _children_seconds() - before
    plain, _ = _timed("plain", folder)
    if labels_of(folder / "ours") != labels_of(folder / "plain"):
        raise SystemExit("The two ways of running core gave different labels.")
    yield Figure(
        "core, wall time", f"{plain / ours:.1f}x ({ours:.0f} s against {plain:.0f} s)", "10x faster", plain >= 10 * ours
    )
    sides = {name: json.loads((folder / f"{name}.json").read_text()) for name in ("ours", "plain")}
    share = sides["ours"]["cpu"] / total
    yield Figure("the harness's CPU in core", f"{share:.0%} of {total:.0f} s", "at most 10%", share <= 0.1)
    yield Figure("core, peak memory of all processes", f"{megabytes:.0f} MB")
    for name, side in sides.items():
        middle = median(seconds for each in side["waits"].values() for seconds in each)
        yield Figure(f"core, waits, {name}", f"median {middle * 1000:.0f} ms: {_profile(side['waits'])}")


if __name__ == "__main__":
    _side(sys.argv[1], Path(sys.argv[2]))
