"""Loopback ports that no other harness, and no real memory server, is using."""

import socket

import psutil

from ..errors import RunError

# Well clear of the ports that a production memory uses: 6399, 8080 and 8765 to 8767.
PORTS = range(8770, 8790)


class Lease:
    """Reserves a TCP port by holding the UDP port of the same number.

    That works across users and checkouts, needs no lock file, and ends with the process.
    """

    def __init__(self, fixed: int | None = None) -> None:
        """`fixed` is for someone else's program that can't be told its port."""
        for port in [fixed] if fixed else PORTS:
            self._token = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            try:
                self._token.bind(("127.0.0.1", port))
            except OSError:
                pass
            else:
                if is_free(port):
                    self.port = port
                    return
            self._token.close()
        if fixed:
            raise RunError(f"Port {fixed} is in use, by a server or by another run. Stop that, or wait for it to end.")
        raise RunError(f"No free port from {PORTS[0]} to {PORTS[-1]}. Stop what is using them, or lower --jobs.")

    def release(self) -> None:
        self._token.close()


def is_free(port: int) -> bool:
    # macOS would let a loopback socket take over from a stranger who listens on every address.
    for address in ("127.0.0.1", ""):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((address, port))
            except OSError:
                return False
    return True


def listens(keeper: int, port: int) -> bool:
    """Whether one of this process's descendants holds the port, and not a stranger."""
    try:
        return any(_holds(child, port) for child in psutil.Process(keeper).children(recursive=True))
    except psutil.Error:
        return False


def _holds(process: psutil.Process, port: int) -> bool:
    try:
        sockets = process.net_connections("tcp")
    except psutil.Error:  # such as a launcher's finished helper, which mustn't hide the server beside it
        return False
    return any(each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port for each in sockets)
