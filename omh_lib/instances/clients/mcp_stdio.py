"""Carries MCP messages over a server's standard input and output."""

from ..deadline import Deadline
from .channel import Channel, Message
from .mcp_messages import response_to

_EXIT_SECONDS, _LENIENT_EXIT_SECONDS = 10, 2


class StdioTransport(Channel):
    def ask(self, message: Message, request: str, deadline: Deadline, protocol: str | None) -> Message:
        return self._exchange(message, request, deadline)

    def notify(self, message: Message, deadline: Deadline, protocol: str) -> None:
        self._tell(message)

    def _receive(self, message: Message) -> bool:
        if "method" not in message:
            return self._deliver(message)
        if "id" in message:
            self._tell(response_to(message))
        return True

    def _await_stop(self) -> None:
        # MCP lets a server outlive its input. The sandbox then sends it SIGTERM.
        if self._child.exit_code(min(_EXIT_SECONDS, self.sandbox.timeout)):
            raise self.sandbox.failure("The server failed when asked to stop.")


class LenientTransport(StdioTransport):
    def _understood(self, line: bytes) -> bool:
        if not super()._understood(line):
            if b'"jsonrpc"' in line:  # a damaged answer, which its call would wait for in vain
                return False
            with self.sandbox.log.open("ab") as log:
                log.write(line)
        return True

    def _await_stop(self) -> None:
        self._child.exit_code(_LENIENT_EXIT_SECONDS)
