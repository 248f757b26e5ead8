"""Checks that a plugin keeps to omh's interfaces. Whether its system is any good is for the suites to say."""

import inspect
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import SetupRequired
from ..instances.budget import Budget
from ..instances.instance import Instance
from ..instances.memory import FEATURES, METHODS, Capability, Hit, Memory, Outcome
from ..instances.system import Profile, Request, System
from .attempts import explain
from .baseline import BaselineLoader
from .batch import Batch, BatchContext, run_batch
from .plan import Plan, SuitePlan
from .spec import RunSpec
from .suite import Suite

_SCOPE = "omh-sentinel"
_SENTINEL = "The sentinel lantern hangs at gate vorbeka7."
_OTHERS = ("The lantern oil is kept in the cellar.", "A night ferry passes the gate at two.")


@dataclass(frozen=True)
class Trial:
    result: Literal["pass", "failure", "setup-required"]
    note: str = ""


def try_system(make: Callable[[], System], say: Callable[[str], None] = lambda _: None) -> Trial:
    """Installs and starts the system, stores a sentinel, and looks for it."""
    try:
        system = make()
        profile = system.profile()
        system.install()
        if (problems := system.round_trip(say)) is not None:
            return Trial("failure", "".join(f"\n- {each}" for each in problems)) if problems else Trial("pass")
        with Instance(system, profile) as instance:
            instance.start()
            if missing := list(_missing_methods(instance.memory, profile)):
                return Trial("failure", f"Its driver is incomplete: {'; '.join(missing)}.")
            key = instance.key_of(instance.memory.remember(_SENTINEL, _SCOPE), _SENTINEL)
            found = instance.settle(key, _SENTINEL, _SCOPE)
            instance.sandbox.stop()
    except SetupRequired as error:
        return Trial("setup-required", str(error))
    except Exception as error:
        return Trial("failure", explain(error))
    if profile.keeps_nothing:
        return Trial("pass", "It starts and takes a write. It has no recall, so nothing was expected back.")
    return Trial("pass") if found else Trial("failure", "It took the sentinel, but a search for it didn't find it.")


def check_system(system_class: type[System]) -> None:
    """Raises AssertionError, listing every way in which the driver breaks the memory interface."""
    system = system_class(Request())
    profile = system.profile()
    system.install()
    with Instance(system, profile) as instance:
        instance.start()
        _raise(system_class, list(_missing_methods(instance.memory, profile)) or list(_misbehaviour(instance)))


def _missing_methods(memory: Memory, profile: Profile) -> Iterator[str]:
    for name, needs in METHODS.items():
        if needs <= profile.capabilities and inspect.unwrap(getattr(memory, name)) is inspect.unwrap(
            vars(Memory)[name]
        ):
            yield f"it declares {' and '.join(sorted(needs))}, but doesn't write `{name}`"
    for capability, interface in FEATURES.items():
        if capability in profile.capabilities and not isinstance(memory, interface):
            yield f"it declares {capability}, but its Memory is not a {interface.__name__}"
    for name in (*profile.searches, *profile.shared_searches):
        if not callable(getattr(memory, name, None)):
            yield f"its profile names the search `{name}`, which its Memory doesn't have"


def _misbehaviour(instance: Instance) -> Iterator[str]:
    memory, texts = instance.memory, (_SENTINEL, *_OTHERS)
    outcomes = [memory.remember(text, _SCOPE) for text in texts]
    keys = [each.key for each in outcomes if isinstance(each, Outcome) and isinstance(each.key, str)]
    if len(set(keys)) != len(texts):
        yield f"`remember` has to give an Outcome with a new string key for each text, and gave {outcomes}"
        return
    if instance.profile.keeps_nothing:
        return
    if instance.profile.counts and memory.count() != len(texts):
        yield f"`count` gave {memory.count()!r} after {len(texts)} writes"
    instance.settle(keys[0], _SENTINEL, _SCOPE)
    hits = memory.recall(_SENTINEL, _SCOPE, 1)
    if not hits or not isinstance(hits[0], Hit) or (hits[0].key, hits[0].text) != (keys[0], _SENTINEL):
        yield f"`recall` of a stored text has to give a Hit with that text and its key first, and gave {hits}"
    if len(hits) > 1 and not instance.profile.yardstick:
        yield f"`recall` gave {len(hits)} hits for k=1"
    if instance.can(Capability.SCOPES) and memory.recall(_SENTINEL, "omh-elsewhere", 5):
        yield "it declares scopes, but `recall` found a memory from another scope"
    if instance.can(Capability.GET) and [each.text for each in memory.get(keys[:1]).values()] != [_SENTINEL]:
        yield "`get` didn't give the stored text"
    if instance.can(Capability.PERSISTENT):
        instance.restart()
        if not instance.settle(keys[0], _SENTINEL, _SCOPE):
            yield "it declares persistent, but a memory was gone after a restart"
    if instance.can(Capability.DELETE):
        deleted = instance.memory.forget(keys[0], _SCOPE).ok
        time.sleep(instance.profile.settle_seconds)
        if not deleted or any(hit.key == keys[0] for hit in instance.memory.recall(_SENTINEL, _SCOPE, 5)):
            yield "it declares delete, but `forget` left the memory in `recall`"


def check_suite(suite_class: type[Suite], system_class: type[System]) -> None:
    """Raises AssertionError, unless the suite is well formed and its fixtures answer rightly on this system."""
    suite, system = suite_class(), system_class(Request())
    profile = system.profile()
    cases = suite.cases(profile)
    ids = Counter(case.id for case in cases)
    problems = [f"{count} cases have the id {case_id!r}" for case_id, count in ids.items() if count > 1]
    lacks = {
        "`title`": not getattr(suite, "title", None),
        "case": not cases,
        "docstring to describe it": inspect.getdoc(suite_class) == inspect.getdoc(Suite),
    }
    problems += [f"it has no {what}" for what, missing in lacks.items() if missing]
    system.install()
    # The fixtures of a real run, which a yardstick would be spared.
    spec = RunSpec(system=system_class.__name__, name="check", suites=["suite"])
    plan = Plan(spec, system, replace(profile, yardstick=False), [SuitePlan("suite", suite)])
    context = BatchContext(plan, BaselineLoader(shared=False))
    outcome = run_batch(context, Batch("suite", (), fixtures_first=True), Budget(), lambda *_: None)
    if outcome.error:
        problems.append(outcome.error)
    elif not all(outcome.fixtures.values()):
        problems += outcome.notes
    else:
        untried = [kind for kind in ("positive", "negative") if kind not in outcome.fixtures]
        problems += [f"it has no {kind} fixture that this system can run" for kind in untried]
    _raise(suite_class, problems)


def _raise(plugin: type, problems: list[str]) -> None:
    if problems:
        raise AssertionError("\n- ".join([f"{plugin.__name__} doesn't conform:", *problems]))
