"""What the tests of attention-router share."""

import pytest
from stand_ins import routers
from stand_ins.loopback import closed_port

from omh_lib.api import Instance, Request
from omh_lib.instances import sandbox
from omh_systems.attention_router import AttentionRouter

__all__ = ["answer_with", "instance", "offline"]


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    """No test may reach for the pinned address."""
    with closed_port() as url:
        (tmp_path / "pins.lock").write_text(f'[attention-router]\nurl = "{url}"\n')
        monkeypatch.setenv("OMH_LOCK", str(tmp_path / "pins.lock"))
        monkeypatch.setenv("OMH_DATA", str(tmp_path / "data"))
        yield


@pytest.fixture
def answer_with(monkeypatch):
    """Puts a function of the arguments and the environment in the place of the script's process."""

    def use(answer):
        monkeypatch.setattr(sandbox, "run_program", lambda argv, env, *_: answer(argv[3:], env))
        return answer

    return use


@pytest.fixture
def instance():
    system = AttentionRouter(Request(binary=routers.SCRIPT))
    with Instance(system, system.profile()) as instance:
        instance.memory = system.start(instance.sandbox)
        yield instance
