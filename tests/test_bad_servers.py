"""Servers that die, hang, talk nonsense or already hold memories."""

import os

import psutil
import pytest
from harness import eventually, script
from stand_ins import toy_omnimem

from omh_lib.errors import RunError
from omh_lib.instances.instance import Instance
from omh_lib.instances.system import Request
from omh_systems.omnimem.system import OmniMem

ELSEWHERE = ("refusal", "protocol error", "result", "structured result")


def toy(folder, *options):
    return script(folder / "omnimem", f"exec {toy_omnimem.command(*options)}")


def serving(folder, body):
    """A program that passes for 7.0.10 until it has to serve."""
    return script(folder / "omnimem", f'[ "$1" = serve ] || {{ echo omnimem 7.0.10; exit; }}\n{body}')


def failure(binary, monkeypatch=None):
    """The error from starting an instance and storing a memory, once it is clear that nothing is left."""
    system = OmniMem(Request(binary=binary))
    with Instance(system, system.profile()) as instance, pytest.raises(RunError) as caught:
        if monkeypatch:
            monkeypatch.setattr(instance.sandbox, "timeout", 0.05)
        instance.start()
        instance.store("A memory.", "kiln")
    folders = [process.info["cwd"] or "" for process in psutil.process_iter(["cwd"])]
    assert not any(folder.startswith(str(instance.sandbox.folder)) for folder in folders)
    assert not instance.sandbox.folder.exists()
    return str(caught.value)


def test_a_death_in_one_suite_spares_the_next_and_the_reports(omh):
    binary = toy(omh.cwd, "--dies-in", "restore_from_file")
    result = omh("run", "--binary", binary, "--suites", "s5,smoke", "--jobs", "1")
    assert result.code == 4
    assert result.run.statuses == {"s5": "ERROR", "smoke": "PASSED"}
    for text in (result.output, result.run.text("report.md"), result.run.text("junit.xml")):
        assert "The server exited with 101" in text
        assert "panic: out of cheese" in text


def test_a_hang_ends_at_the_timeout_even_if_the_server_will_not_stop(omh):
    result = omh("run", "--binary", toy(omh.cwd, "--hangs-in", "recall"), "--suites", "smoke", env={"OMH_TIMEOUT": 1.5})
    assert result.code == 4
    assert result.output.count("did not answer in 1.5 s") == 1
    assert "Request: recall" in result.run.summary("smoke")["error"]


def test_a_death_at_the_start(tmp_path):
    message = failure(serving(tmp_path, "echo 'schema 9 is too new' >&2; exit 1"))
    assert "stopped before it was ready" in message
    assert "exited with 1" in message
    assert "schema 9 is too new" in message


def test_a_server_that_never_listens(tmp_path, monkeypatch):
    assert "was not ready on port" in failure(serving(tmp_path, "sleep 600"), monkeypatch)


def test_nonsense_is_quoted_with_the_request_and_the_log(tmp_path):
    message = failure(toy(tmp_path, "--babbles-in", "recall"))
    assert 'Request: recall {"query": "A memory."' in message
    assert "Reply: <html>Welcome!</html>" in message
    assert "INFO recall" in message


def test_a_store_that_is_not_empty_is_not_written_to(tmp_path):
    message = failure(toy(tmp_path, "--holds", "3"))
    assert "not empty: it holds 3 memories" in message
    assert message.split("End of the server's log:")[1].split() == ["INFO", "version", "INFO", "health"]


def test_a_server_that_is_not_the_version_that_its_program_printed(tmp_path):
    binary = serving(tmp_path, f"exec {toy_omnimem.command('--reports', '7.0.8')}")
    assert "reports version 7.0.8, not 7.0.10" in failure(binary)


@pytest.mark.parametrize("place", ["tool error", *(pytest.param(name, marks=pytest.mark.slow) for name in ELSEWHERE)])
def test_a_lone_surrogate_in_a_reply_is_spelt_out_everywhere(omh, place):
    binary = script(omh.cwd / "omnimem", f"exec {toy_omnimem.command(place, module='garbling')}")
    result = omh("run", "--binary", binary, "--suites", "smoke")
    assert (result.code, result.run.statuses) == (4, {"smoke": "ERROR"})
    assert "crashed" not in result.output
    for text in (
        result.output,
        result.run.summary("smoke")["error"],
        *map(result.run.text, ("report.md", "junit.xml")),
    ):
        assert "half \\ud83d" in text


def test_a_version_without_end_is_one_clear_error(omh):
    result = omh("run", "--binary", script(omh.cwd / "omnimem", "exec yes"), "--suites", "smoke")
    assert result.code == 4
    assert result.output.count("printed more than 64 MB") == 1


def test_a_huge_log_is_neither_read_whole_nor_left_to_grow(sandbox):
    os.truncate(sandbox.log, 2**36)  # sparse
    assert len(sandbox.log_text()) == 1_000_000
    sandbox.spawn(["sh", "-c", "while echo more; do sleep 0.01; done"])
    eventually(lambda: sandbox.log_text().startswith("more"))
