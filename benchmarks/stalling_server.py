"""`omh-reference` with Nagle's algorithm left on, so that a reused connection stalls as it does with OmniMem."""

import socket
import sys
from importlib.metadata import entry_points
from unittest.mock import patch


def _listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port))  # with no protocol named, asyncio doesn't set TCP_NODELAY


if __name__ == "__main__":
    if "serve" in sys.argv:
        patch("omh_fixtures.reference.server._listen", _listen).start()
    sys.exit(entry_points(group="console_scripts")["omh-reference"].load()())
