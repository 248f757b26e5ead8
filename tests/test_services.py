"""A sandbox with several servers and ports, on real processes."""

import sys

import httpx
import pytest

from omh_lib.api import Indeterminate, McpClient, RunError, Sandbox


def serve(sandbox, service=""):
    argv = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(sandbox.port(service))]
    return sandbox.spawn(argv, service=service)


def answers(sandbox, service=""):
    return lambda: httpx.get(f"http://127.0.0.1:{sandbox.port(service)}/for-{service}", trust_env=False).is_error


def test_each_service_has_its_own_port_process_and_log(sandbox):
    database, _ = serve(sandbox, "db"), serve(sandbox)
    assert sandbox.port("db") == sandbox.port("db") != sandbox.port()
    sandbox.wait_until(answers(sandbox, "db"), service="db")
    sandbox.wait_until(answers(sandbox))
    assert "/for-db" in sandbox.log_text(service="db") and "/for-db" not in sandbox.log_text()
    database.kill()
    assert sandbox.await_exit("db")
    said = str(sandbox.failure("It broke."))
    assert "The db server was killed by signal 9" in said and "/for-db" in said
    assert "End of the server's log" in said and "The server was killed" not in said


@pytest.mark.parametrize(("awaited", "said"), [("db", "The db server stopped before"), ("", "another one failed")])
def test_a_service_that_fails_ends_the_wait_with_its_log(sandbox, awaited, said):
    sandbox.spawn(["sh", "-c", "echo disk full; exit 3"], service="db")
    sandbox.spawn(["sleep", "600"])
    with pytest.raises(RunError, match=f"(?s){said}.*The db server exited with 3.*disk full"):
        sandbox.wait_until(lambda: True, service=awaited)


def test_one_server_may_have_two_ports_and_a_finished_helper_is_no_failure(sandbox):
    sandbox.spawn(["true"], service="migration").wait()
    sandbox.spawn([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(sandbox.port("admin"))])
    sandbox.wait_until(answers(sandbox, "admin"), service="admin")
    assert "/for-admin" in sandbox.log_text()


def test_a_fixed_port_is_held_until_its_sandbox_closes(sandbox):
    with Sandbox() as first:
        number = first.port("db")
        with pytest.raises(RunError, match=f"Port {number} is in use"):
            sandbox.port(fixed=number)
    assert sandbox.port(fixed=number) == number


def test_a_wait_for_a_server_that_was_never_started_says_so(sandbox):
    with pytest.raises(RunError, match="has started none"):
        sandbox.wait_until(lambda: True)


DIES_IN_ITS_REPLY = """
import http.server, os, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(f"HTTP/1.0 200 OK\\r\\nContent-Type: {sys.argv[2]}\\r\\n\\r\\n{sys.argv[3]}".encode())
        os._exit(7)

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.mark.parametrize(
    ("kind", "sent"),
    [("text/event-stream", ": alive\n\n"), ("text/event-stream", 'data: {"id"'), ("application/json", '{"id"')],
)
def test_a_death_in_the_middle_of_a_reply_leaves_the_call_indeterminate(sandbox, kind, sent):
    sandbox.spawn([sys.executable, "-c", DIES_IN_ITS_REPLY, str(sandbox.port()), kind, sent])
    with pytest.raises(Indeterminate, match="The server exited with 7"):
        McpClient.http(sandbox, "/mcp")
