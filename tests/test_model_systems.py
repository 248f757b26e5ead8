"""The systems that call a model. The tests marked `systems` install and run them; the others try their scripts."""

import json
from contextlib import contextmanager

import pytest

from omh_lib.errors import RunError
from omh_lib.instances.gateway.protocols import Prompt
from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Capability, Item
from omh_lib.instances.system import Request
from omh_lib.run.registry import load_system

systems = pytest.mark.systems
NAMES = ("crewai", "cognee", "hipporag", "hindsight")
MARKER = "bakodumi2h3x"
TEXT = f'The "gate" code {{of}} the lighthouse is {MARKER}.'


def answer(name, last, system="", schema=None):
    names = {}
    exec(load_system(name)(Request(model="scripted")).model_script(), names)
    return names["answer"](Prompt([*([("system", system)] if system else []), ("user", last)], schema))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("schema", [None, "SomethingNew"])
def test_a_script_has_no_answer_for_an_unknown_prompt(name, schema):
    assert answer(name, f"Summarise this: {TEXT}", "You summarise.", schema) is None


@pytest.mark.parametrize(("name", "model"), [*((each, "scripted") for each in NAMES[:3]), ("hindsight", None)])
def test_a_system_that_needs_a_model_is_scripted_by_default(name, model):
    assert load_system(name)(Request()).chat_model == model


def test_crewai_keeps_a_marker_out_of_the_categories_that_every_scope_shares():
    asked = f"Content to store:\n{TEXT}\n\nExisting scopes: ['/']\nExisting categories: []"
    analysis = answer("crewai", asked, schema="MemoryAnalysis")
    assert analysis.pop("extracted_metadata")["entities"] == ["lighthouse", MARKER]
    assert MARKER not in json.dumps(analysis)


def test_cognee_gets_an_edge_for_each_sentence_with_the_marker_at_one_end():
    graph = answer("cognee", f"{TEXT} Hello! ?", schema="KnowledgeGraph")
    edges = [(each["source_node_id"], each["relationship_name"], each["target_node_id"]) for each in graph["edges"]]
    assert edges == [("lighthouse", "is", MARKER), ("Hello", "goes_with", "Hello")]
    assert [each["id"] for each in graph["nodes"]] == ["lighthouse", MARKER, "Hello"]


def test_hipporag_gets_entities_a_triple_and_only_a_fact_that_the_question_names():
    entities = answer("hipporag", TEXT, "Your task is to extract named entities from the given paragraph.")
    assert entities == {"named_entities": [MARKER, "lighthouse"]}
    asked = f"Convert it.\nParagraph:\n```\n{TEXT}\n```\n\n{json.dumps(entities)}"
    assert answer("hipporag", asked, "Construct an RDF graph.") == {"triples": [["lighthouse", "is", MARKER]]}
    facts = json.dumps({"fact": [["harbour", "is", "closed"], ["lighthouse", "is", MARKER]]})
    asked = f"[[ ## question ## ]]\nAnd the Lighthouse?\n\n[[ ## fact_before_filter ## ]]\n{facts}\n\nRespond with it."
    assert json.loads(answer("hipporag", asked).splitlines()[1]) == {"fact": [["lighthouse", "is", MARKER]]}


def test_hindsight_gets_the_whole_text_as_a_fact():
    [fact] = answer("hindsight", f"Extract facts from the following chunk.\n\nChunk: 1/1\n\nContent:\nA.\n{TEXT}")[
        "facts"
    ]
    assert (fact["what"], fact["entities"]) == (f"A.\n{TEXT}", [MARKER])


@pytest.mark.parametrize("count", [1, 3, 8, 9])
def test_hindsight_gets_an_observation_for_each_fact_of_a_batch_or_no_answer(count):
    facts = {f"F{n}": f"Fact {n} (of many)\nis {MARKER}." for n in range(1, count + 1)}
    lines = [
        f"[{n}] {text} (mentioned_at=2026-01-01)\n  closest existing observations: O1" for n, text in facts.items()
    ]
    said = answer("hindsight", "\n".join(["### New facts\n", *lines, "\n### Existing observations\n\n[]"]))
    given = said and {each["fact_id"]: each["new"][0] for each in said["facts"] if "new" in each}
    assert given == (facts if count <= 8 else None)


@systems
@pytest.mark.parametrize("system", [*NAMES, "hindsight --model scripted"])
def test_each_passes_smoke(omh, system):
    done = omh("run", "--system", *system.split(), "--suites", "smoke")
    assert done.code == 0, done.output


@contextmanager
def started(name):
    system = load_system(name)(Request(model="scripted"))
    system.install()
    with Instance(system, system.profile()) as instance:
        instance.start()
        yield instance


def showing(instance, scope):
    """The searches and traces that hold the marker."""
    memory, question = instance.memory, "What is the code of the lighthouse?"
    seen = {path: str(memory.search(path, question, scope, 5)) for path in instance.profile.searches}
    seen |= memory.traces(scope) if instance.can(Capability.TRACES) else {}
    return {surface for surface, text in seen.items() if MARKER in text}


@systems
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("crewai", {"recall", "shallow"}, set()),
        ("cognee", {"recall", "summaries", "context", "search-history"}, set()),
        ("hipporag", {"recall", "dense"}, set()),
        ("hindsight", {"recall", "with_observations", "llm-requests", "entities"}, {"llm-requests"}),
    ],
)
def test_every_surface_shows_a_memory_and_only_hindsights_trace_keeps_it_after_a_delete(name, before, after):
    with started(name) as instance:
        instance.plant([Item("The harbour closes at dusk.", "alpha")])
        key = instance.store(TEXT, "alpha")
        assert any(call.chat and call.holding(MARKER) for call in instance.model_calls())
        assert showing(instance, "alpha") == before
        assert instance.memory.recall(TEXT, "alpha", 5)[0].key == key
        assert not instance.can(Capability.SCOPES) or showing(instance, "beta") == set()
        assert instance.memory.forget(key, "alpha").ok
        assert (showing(instance, "alpha"), instance.memory.count()) == (after, 1)


@systems
def test_crewais_scope_reads_and_deletes_one_whose_name_is_longer():
    with started("crewai") as instance:
        instance.store(TEXT, "alphabet")
        assert showing(instance, "alpha") == {"recall", "shallow"}
        assert instance.memory.forget_scope("alpha").ok
        assert instance.memory.count() == 0


@systems
def test_hipporag_takes_no_write_after_its_last_passage_is_deleted():
    with started("hipporag") as instance:
        assert instance.memory.forget(instance.store(TEXT, "alpha"), "alpha").ok
        with pytest.raises(RunError, match="AssertionError"):
            instance.memory.remember("The harbour closes at dusk.", "alpha")
