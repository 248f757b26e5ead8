"""The bridge, against a real child process."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from omh_lib.errors import RunError
from omh_lib.instances.clients.bridge import Bridge, Refused

ANY = TypeAdapter(object)
ADAPTER = """
import gc, os, signal, sys, threading, time
from pathlib import Path

print("a banner at import")


class Adapter:
    def __init__(self, closed, fail=None):
        if fail == "open":
            raise ValueError("no such store")
        self.closed, self.fail, self.barrier = Path(closed), fail, threading.Barrier(8)
        threading.Thread(target=time.sleep, args=[600]).start()

    def echo(self, *args, **kwargs):
        return [args, kwargs]

    def chatter(self):
        print('{"id": 2, "result": "printed"}')
        os.write(1, b"written from C")
        os.system("echo from a grandchild")
        return sys.stdin.read()

    def meet(self, number):
        self.barrier.wait(20)
        return number

    def on_main_thread(self):
        return threading.current_thread() is threading.main_thread()

    def decline(self):
        raise ValueError("not found")

    def crash(self):
        raise KeyError("payload")

    def unsendable(self):
        return object()

    def die(self):
        print("last words")
        os._exit(7)

    def nap(self, seconds):
        time.sleep(seconds)
        return "awake"

    def freeze(self):
        os.kill(os.getpid(), signal.SIGSTOP)

    def babble(self, line):
        [server] = [each for each in gc.get_objects() if type(each).__name__ == "Server"]
        server._send(line)

    def refuses(self, error):
        return isinstance(error, ValueError)

    def close(self):
        if self.fail == "close":
            raise OSError("disk full")
        self.closed.touch()
"""


def start(sandbox, **settings):
    adapter = sandbox.folder / "adapter.py"
    adapter.write_text(ADAPTER)
    return Bridge(sandbox, Path(sys.executable), adapter, closed=str(sandbox.data / "closed"), **settings)


@pytest.fixture
def bridge(sandbox):
    return start(sandbox)


def test_a_call_goes_there_and_back_and_is_recorded(bridge, sandbox):
    awkward = "two\nlines \u2028 密码 🔑 \ud800" * 20_000
    assert bridge.call(ANY, "echo", awkward) == [[awkward], {}]
    assert bridge.call(ANY, "echo", "é", k=5) == [["é"], {"k": 5}]
    last = sandbox.trace.calls[-1]
    assert (last.request, last.reply) == ("echo('é', k=5)", '[["é"], {"k": 5}]')


def test_the_library_can_neither_write_to_the_protocol_nor_read_from_it(bridge, sandbox):
    assert bridge.call(ANY, "chatter") == ""
    assert bridge.call(ANY, "echo") == [[], {}]
    for noise in ("a banner at import", "printed", "written from C", "from a grandchild"):
        assert noise in sandbox.log_text()


def test_overlapping_calls_overlap_in_the_library_and_each_gets_its_own_reply(bridge):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda number: bridge.call(ANY, "meet", number), range(40))) == list(range(40))


def test_calls_in_turn_stay_on_the_thread_that_opened_the_library(bridge):
    assert all(bridge.call(ANY, "on_main_thread") for _ in range(200))


def test_a_refusal_has_its_reason_and_is_an_error_unless_caught(bridge):
    with pytest.raises(RunError, match=r"Request: decline\(\)") as caught:
        bridge.call(ANY, "decline")
    assert isinstance(caught.value, Refused)
    assert caught.value.reason == "ValueError: not found"


@pytest.mark.parametrize(
    ("method", "said"), [("crash", "KeyError: 'payload'"), ("unsendable", "JSON"), ("missing", "AttributeError")]
)
def test_another_exception_is_no_refusal(bridge, method, said):
    with pytest.raises(RunError, match=f"(?s)unexpected exception.*{said}") as caught:
        bridge.call(ANY, method)
    assert not isinstance(caught.value, Refused)
    assert bridge.call(ANY, "echo") == [[], {}]


def test_a_result_of_the_wrong_shape_is_quoted(bridge):
    with pytest.raises(RunError, match=r"(?s)can't read this reply.*Request: nap\(0\)\nReply: \"awake\""):
        bridge.call(TypeAdapter(list[int]), "nap", 0)


def test_a_library_that_cannot_open_says_why(sandbox):
    with pytest.raises(RunError, match="no such store") as caught:
        start(sandbox, fail="open")
    assert not isinstance(caught.value, Refused)


def test_a_python_that_cannot_start_says_why(sandbox):
    with pytest.raises(RunError, match=r"(?s)has stopped.*exited with 127.*no-python"):
        Bridge(sandbox, sandbox.folder / "no-python", sandbox.folder / "adapter.py")


def test_a_death_fails_the_calls_in_flight_and_all_later_ones(bridge, sandbox):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bridge.call, ANY, "nap", 600)
        with pytest.raises(RunError, match=r"(?s)has stopped.*Request: die\(\).*exited with 7.*last words"):
            bridge.call(ANY, "die")
        assert "has stopped" in str(waiting.exception())
    with pytest.raises(RunError, match="has stopped"):
        bridge.call(ANY, "echo")
    assert sandbox.trace.calls[-1].reply == "(no reply)"


def test_a_hung_child_times_out_even_when_the_request_overfills_the_pipe(bridge, sandbox):
    sandbox.timeout = 0.2
    with pytest.raises(RunError, match=r"No reply in 0\.2 s"):
        bridge.call(ANY, "freeze")
    sandbox.timeout = 0.01
    with pytest.raises(RunError, match=r"No reply in 0\.2 s"):
        bridge.call(ANY, "echo", "x" * 1_000_000, bulk=True)


def test_a_late_reply_is_not_taken_for_the_next_one(bridge, sandbox):
    patient, sandbox.timeout = sandbox.timeout, 0.001
    with pytest.raises(RunError, match="No reply"):
        bridge.call(ANY, "meet", "late")
    sandbox.timeout = patient
    with ThreadPoolExecutor(7) as pool:
        assert list(pool.map(lambda number: bridge.call(ANY, "meet", number), range(7))) == list(range(7))
    assert bridge.call(ANY, "nap", 0) == "awake"


@pytest.mark.parametrize("line", ["<html>", "[]", '{"id": 2}', '{"id": 99, "result": 1}', '{"id": [], "result": 1}'])
def test_nonsense_is_quoted(bridge, line):
    with pytest.raises(RunError, match="answers no call") as caught:
        bridge.call(ANY, "babble", line)
    assert f"Reply: {line}" in str(caught.value)


@pytest.mark.parametrize("kill", [False, True])
def test_only_a_clean_stop_closes_the_stores(bridge, sandbox, kill):
    sandbox.stop(kill=kill)
    assert (sandbox.data / "closed").exists() is not kill
    with pytest.raises(RunError, match="has stopped"):
        bridge.call(ANY, "echo")


def test_a_stop_that_fails_does_not_pass_for_clean(sandbox):
    start(sandbox, fail="close")
    with pytest.raises(RunError, match=r"(?s)did not close its stores.*disk full"):
        sandbox.stop()
