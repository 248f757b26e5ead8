"""`omh-reference` with Nagle's algorithm left on, so that a reused connection stalls as it does with OmniMem."""

import socket
import sys
from importlib import import_module

# Every hook call starts this file, so it imports no more than the real program does.
if __name__ == "__main__":
    if "serve" in sys.argv:
        # With no protocol named, asyncio doesn't set TCP_NODELAY.
        server = import_module("omh_fixtures.reference.server")
        assert callable(server._listen)
        vars(server)["_listen"] = lambda host, port: socket.create_server((host, port))
    sys.exit(import_module("omh_fixtures.reference.cli").main())
