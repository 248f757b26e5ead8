"""Fetches Lethe's repository at its pin, and loads ForgetEval's cases from that copy."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from omh_lib.api import RunError
from omh_lib.common.places import pin, vendor_folder

from ..vendored import Repository
from .cases import UpstreamCase

LAYERS = ("smoke", "adversarial")
FETCH_COMMAND = "omh fetch --suites s4"


class Lethe(Repository):
    title = "ForgetEval"
    table = "forgeteval"
    command = FETCH_COMMAND

    smoke_cases: int
    adversarial_cases: int

    @property
    def folder(self) -> Path:
        return vendor_folder() / f"lethe-{self.commit}"

    def check(self, folder: Path, remedy: str) -> None:
        load(self, folder, remedy)


def pinned() -> Lethe:
    return pin(Lethe.table, Lethe)


def load(lethe: Lethe, folder: Path, remedy: str) -> list[UpstreamCase]:
    try:
        with _bench_package(folder):
            smoke = importlib.import_module("bench.forgeteval.tests")
            adversarial = importlib.import_module("bench.forgeteval.adversarial")
            found = [("smoke", "plain", case) for case in smoke.ALL_TESTS] + [
                ("adversarial", adversarial.case_to_attack_category(case.id), case)
                for case in adversarial.ADVERSARIAL_TESTS
            ]
        cases = [
            UpstreamCase(id=f"{layer}:{case.id}", category=category, layer=layer, family=case.family, run=case.run)
            for layer, category, case in found
        ]
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise RunError(f"ForgetEval at {lethe.commit} can't be loaded ({problem}). {remedy}") from None
    # Upstream carries on with a third of its cases when one of its modules is missing.
    for layer, expected in zip(LAYERS, (lethe.smoke_cases, lethe.adversarial_cases), strict=True):
        if (count := sum(case.layer == layer for case in cases)) != expected:
            raise RunError(f"ForgetEval at {lethe.commit} has {count} {layer} cases, not {expected}. {remedy}")
    return cases


@contextmanager
def _bench_package(folder: Path) -> Iterator[None]:
    """Makes `bench` mean this copy for a while. On sys.path, any other package of that name would win."""

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "bench"}

    others = take_out()
    sys.modules["bench"] = package = ModuleType("bench")
    package.__path__ = [str(folder / "bench")]
    importlib.invalidate_caches()
    try:
        yield
    finally:
        take_out()
        sys.modules.update(others)
