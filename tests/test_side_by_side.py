"""`omh compare` on different systems."""

import pytest

from omh_lib.api import MINILM, Capability, Profile
from omh_lib.run import registry
from omh_suites.invented import word
from omh_systems.yardsticks.in_memory import InMemory, WordStore

QUESTIONS = 30
MARKUP = "<script>alert(1)</script>"


def missing(*numbers, in_order=True):
    """A system that doesn't find these facts."""

    class Store(WordStore):
        def recall(self, query, scope, k):
            return [
                hit for hit in super().recall(query, scope, k) if not any(word(str(n)) in hit.text for n in numbers)
            ]

    class System(InMemory):
        embedder = MINILM

        def profile(self):
            return Profile(version="1", capabilities=frozenset({Capability.QUESTIONS, Capability.SCOPES}))

        def start(self, sandbox):
            return Store() if in_order else Backwards()

    return System


class Backwards(WordStore):
    def recall(self, query, scope, k):
        return super().recall(query, scope, k)[::-1]


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    systems = {
        "whole": missing(),
        "near": missing(3, 29),
        "poor": missing(*range(10, 25)),
        "odd": missing(in_order=False),
    }
    monkeypatch.setattr(registry, "load_system", lambda name, *_: systems[name])
    rows = [
        f"Crate {word(str(n))} is blue.,What of {word(str(n))}? {MARKUP if n == 29 else ''}" for n in range(QUESTIONS)
    ]
    (tmp_path / "notes.csv").write_text("\n".join(["fact,question", *rows]))

    def each(*names, suites="dataset"):
        data = ("--option", "data=notes.csv") if suites == "dataset" else ()
        return [cli("run", "--system", name, "--suites", suites, *data).run for name in names]

    return each


def test_a_real_difference_gives_a_pick(run, cli):
    _, poor = run("whole", "poor")
    done = cli("compare", "whole", "poor", "--no-pdf")
    assert (done.code, "Pick whole." in done.out) == (0, True), done.output
    page = poor.text("compare-whole.html")
    assert not any(each in page.lower() for each in ("got worse", "was fixed"))
    assert f"search with the same embedder, {MINILM}" in page
    assert (cli("validate", poor.path).code, poor.json("compare-whole.json")["verdict"]) == (0, "worse")


def test_a_small_difference_does_not(run, cli):
    run("whole", "near")
    assert "This data can't tell them apart." in cli("compare", "whole", "near", "--no-pdf").out


def test_three_systems_on_a_page(run, cli, browser):
    run("odd", suites="smoke")
    *_, odd = run("near", "poor", "odd")
    assert cli("compare", "near", "poor", "odd", "--no-pdf").code == 0
    for width in (1280, 390):
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.goto((odd.path / "compare-near+poor.html").as_uri())
        assert page.inner_text(".verdict") == "Pick odd or near"
        assert "Mind that odd breaks 1 gate." in page.inner_text(".lede")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        rows = [row.inner_text() for row in page.locator(".questions tbody tr").all()]
        assert ["missed" in row for row in rows] == [True] * 17 + [False] * 13
        assert sum(MARKUP in row for row in rows) == 1
        page.close()


def test_runs_on_other_data_are_not_set_against_each_other(run, cli, tmp_path):
    run("whole", "near")
    (tmp_path / "notes.csv").write_text((tmp_path / "notes.csv").read_text() + "\nA distractor.,")
    run("poor")
    assert (
        "poor is left out of Your data: it ran on other data" in cli("compare", "whole", "near", "poor", "--no-pdf").out
    )
    assert "They took no benchmark in common" in cli("compare", "whole", "poor", "--no-pdf").out
    assert cli("compare", "whole", "poor", "whole").code == 2
