"""The drivers on releases before their pins. The tests marked `systems` install and run those."""

import pytest

from omh_lib.api import Capability, Request, RunError, check_system
from omh_lib.instances.instance import Instance
from omh_lib.run.registry import load_system
from omh_systems.mcp_memory_service import system as mcp_memory_service


def profile(name, version=None):
    return load_system(name)(Request(version)).profile()


def test_a_profile_claims_nothing_that_came_with_a_later_release():
    assert "driver doesn't offer: expiry" in profile("langgraph", "3.1.1").lacks(frozenset({Capability.EXPIRY}))
    assert Capability.EXPIRY in profile("langgraph").capabilities
    assert profile("mcp-memory-service", "12.3.1").allowances.tombstones is None
    assert profile("mcp-memory-service").allowances.tombstones.value


@pytest.mark.systems
@pytest.mark.parametrize("name", ["langgraph", "mcp-memory-service", "server-memory"])
def test_each_driver_conforms_on_its_oldest_release(name):
    class Oldest(load_system(name)):
        def __init__(self, request):
            super().__init__(Request(self.oldest))

    check_system(Oldest)


@pytest.mark.systems
def test_an_old_mcp_memory_service_is_not_tested_on_hash_embeddings(monkeypatch):
    def lend_damaged_model(folder):
        folder.mkdir(parents=True)
        for name in ("model.onnx", "tokenizer.json"):
            (folder / name).write_text("damaged")

    monkeypatch.setattr(mcp_memory_service, "_lend_model", lend_damaged_model)
    system = mcp_memory_service.McpMemoryService(Request("11.0.0"))
    system.install()
    with Instance(system, system.profile()) as instance, pytest.raises(RunError, match="fell back to hash embeddings"):
        instance.start()
