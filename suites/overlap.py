"""Making calls overlap."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

Action = Callable[[], object]


def at_once(actions: Sequence[Action]) -> None:
    """Gives each action a thread, releases them together, and raises what the first to fail raised."""
    start = threading.Barrier(len(actions))

    def released(action: Action) -> None:
        start.wait()
        action()

    with ThreadPoolExecutor(len(actions)) as pool:
        list(pool.map(released, actions))
