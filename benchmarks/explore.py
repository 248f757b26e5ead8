"""How much of `explore`'s time on mem0 goes on its calls, and so how near it comes to a bare loop of them."""

import time
from collections.abc import Iterator
from pathlib import Path

from omh_lib.api import Instance, Request
from omh_suites.explore import steps as s
from omh_suites.explore.generator import THEMES
from omh_suites.explore.model_generator import generate
from omh_suites.explore.player import Player, reset
from omh_systems.mem0.system import Mem0

from .measuring import Figure


def measure(folder: Path) -> Iterator[Figure]:
    system = Mem0(Request())
    system.install()
    whole = in_calls = 0.0
    count = 0
    with Instance(system, profile := system.profile()) as instance:
        instance.start()
        for number in range(len(THEMES)):
            reset(instance)
            instance.trace.rewind()
            started = time.perf_counter()
            steps = generate(0, number, profile)
            # Calls that overlap can't be added up, and a wait or a restart is no call.
            if not (s.races(steps) or any(isinstance(step, s.Wait | s.Restart | s.Kill) for step in steps)):
                Player(instance).play(steps)
                whole += time.perf_counter() - started
                in_calls += sum(each.end - each.start for each in instance.trace.operations)
                count += len(instance.trace.operations)
    found = f"{in_calls / whole:.2f}x ({count / whole:.0f} a second against {count / in_calls:.0f}), over {count:,}"
    yield Figure(
        "explore's operations on mem0, against its calls alone", found, "at least 0.8x", in_calls >= 0.8 * whole
    )
