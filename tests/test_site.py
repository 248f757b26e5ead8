"""The ways through the site, in a real browser: served, and as an export that is opened from the disk."""

import json
import re
import shutil
import signal
import socket
import subprocess
from contextlib import closing

import pytest
from harness import ROOT, Omh, eventually
from test_browse import DAY, HOSTILE, slot, write_run

from omh_tools.browse import cases
from omh_tools.browse.export import export
from omh_tools.browse.site import Site

CANDIDATE = f"runs/candidate/{DAY}/000000"
LEAK = "A suppressed topic still shows in"


def with_gaps(folder, *places):
    """Gives a passing run a finding that known gaps excuse."""
    path = folder / "notes.summary.json"
    summary = json.loads(path.read_text())
    finding = {"title": f"{LEAK} {' and '.join(places)}", "cause": LEAK, "places": places, "checks": places}
    summary |= {"terms": {}, "findings": [finding | {"cases": ["note:0"], "weight": "gap"}]}
    summary["gates"][0]["detail"] = "3 cases, 1 with a known gap"
    path.write_text(json.dumps(summary))
    first, *rest = (folder / "notes.jsonl").read_text().splitlines(keepends=True)
    evidence = [{"check": each, "expected": "", "seen": "", "says": LEAK, "where": each} for each in places]
    (folder / "notes.jsonl").write_text("".join([json.dumps(json.loads(first) | {"evidence": evidence}), "\n", *rest]))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    results = tmp_path_factory.mktemp("site") / "results"
    write_run(slot(results, "oldest"), "0.9", failing=[0])
    path = write_run(slot(results, "candidate"), "1.1", cases=9, failing=[2, 6], minute=1) / "notes.summary.json"
    matrix = {"header": ["Surface", *(f"Step {n}" for n in range(12))], "rows": [["briefing", *[["seen", "bad"]] * 12]]}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"title": "Deletion", "tables": [matrix]}))
    write_run(slot(results, "baseline"), "1.0", cases=9, minute=2)
    for version, places in (("1.0", ("the hook", "the briefing")), ("1.1", ("the briefing",))):
        with_gaps(write_run(slot(results, f"gappy-{version}"), system={"name": "gappy", "version": version}), *places)
    for number in range(18):
        write_run(slot(results, f"a{number}"), cases=1, system={"name": f"a{number}", "version": "1.0"})
    write_run(slot(results, "none"), failing=[0], system={"name": "no-memory", "version": "1"})
    shutil.copytree(ROOT / "tests/released/campaigns/finished", results / "trial")
    return results


@pytest.fixture(scope="module")
def exported(results):
    export(Site(results, exported=True), results.parent / "site")
    return results.parent / "site"


@pytest.fixture(scope="module", params=["served", "exported"])
def site(request, results):
    if request.param == "exported":
        yield request.getfixturevalue("exported").as_uri()
        return
    process = Omh(results.parent).start("browse")
    try:
        yield re.search(r"(http://127\.0\.0\.1:\d+)/", process.stdout.readline())[1]
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)


@pytest.fixture(scope="module")
def page(browser):
    with closing(browser.new_context(viewport={"width": 390, "height": 800})) as context:
        page, noise = context.new_page(), []
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error))
        yield page
        assert noise == []


def test_the_board_has_the_newest_version_and_a_sign_of_another_that_fails(page, site):
    page.goto(f"{site}/index.html")
    row = page.locator(".board tr", has=page.locator("th", has_text="toy"))
    assert "FAILED" in row.inner_text() and "v1.1" in row.inner_text() and "0.9 fails" in row.inner_text()
    assert "yardstick" in page.locator(".board th", has_text="no-memory").inner_text()
    row.locator("td a").click()
    page.wait_for_load_state()
    assert "The check “gone” fails" in page.locator(":target").inner_text()


@pytest.mark.parametrize("width", [1024, 390])
def test_what_fails_is_at_the_top_of_a_board_of_twenty(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{site}/index.html")
    assert page.locator("h1").inner_text() == "1 of 21 systems fails"
    box = page.locator(".failing a").bounding_box()
    assert box["y"] < 300 and box["x"] + box["width"] <= width


def test_comparisons_and_campaigns_are_linked_and_link_back(page, site):
    page.goto(f"{site}/trends.html")
    page.locator("section", has_text="0.9 with").get_by_text("1.0 with 1.1").click()
    from_trends = page.url
    page.goto(f"{site}/{CANDIDATE}/index.html")
    page.click("text=Compare with toy 1.0")
    page.wait_for_load_state()
    assert page.url == from_trends and "New since 1.0" in page.locator("#worse").inner_text()
    page.click("text=Its cases")
    page.click("#worse .ids a >> nth=1")
    assert page.locator("h1").inner_text() == "note:6"
    page.goto(f"{site}/index.html")
    page.click("a:text-is('trial')")
    page.click("a:text-is('bad')")
    assert "trial/bad/" in page.locator(".actions").inner_text()
    page.click("text=Its campaign’s report")
    assert page.locator("h1").inner_text() == "trial"


def test_any_two_runs_can_be_compared(page, site):
    page.goto(f"{site}/{CANDIDATE}/index.html")
    if site.startswith("file:"):
        assert "too many runs to hold every pair" in page.locator("main").inner_text()
        return
    page.click("text=Compare with any run")
    page.click(f"text=a7/{DAY}")
    assert page.locator("h1").inner_text() == "a7, toy"


def test_a_small_export_has_every_pair(tmp_path):
    for name in "abc":
        write_run(slot(tmp_path, name))
    assert sum("/compare-" in path for path in Site(tmp_path, exported=True).paths()) == 6


def test_trends_show_an_excused_gate_and_name_each_fix(page, site):
    page.goto(f"{site}/trends.html")
    gappy = page.locator("section", has_text="excused")
    assert gappy.locator("tr", has_text="Gate:").locator("td").all_inner_texts() == ["excused"] * 2
    assert gappy.locator(".steps li").all_inner_texts() == [f"Fixed in 1.1: {LEAK} the hook."]


def test_next_stays_in_the_filtered_list(page, site):
    page.goto(f"{site}/{CANDIDATE}/cases.html")
    page.select_option("[name=result]", "unclean")
    page.click("#cases a >> nth=0")
    page.get_by_text("1 of 2").wait_for()
    page.click("[rel=next]")
    page.get_by_text("2 of 2").wait_for()
    assert page.locator("h1").inner_text() == "note:6" and not page.locator("[rel=next]").is_visible()
    page.click("#list")
    page.get_by_text("2 of 9 cases").wait_for()
    assert page.locator("#cases code").all_inner_texts() == ["note:2", "note:6"]


def test_a_search_takes_a_suite_or_a_phrase_and_gives_a_hint(page, site):
    page.goto(f"{site}/{CANDIDATE}/cases.html")
    for query, found in {"deletion": 9, "notes": 9, '"zebra </script>"': 2, "“gone no”": 2, '"no gone"': 0}.items():
        page.fill("[name=q]", query)
        assert (page.locator("#cases tr").count(), page.is_visible("#hint")) == (found, not found), query


def test_a_wide_table_keeps_its_names_on_a_phone(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{site}/{CANDIDATE}/index.html")
    page.click("text=Its table")
    table = page.locator(".scroll.more")
    assert "sideways" in table.evaluate("each => getComputedStyle(each, '::before').content")
    assert table.evaluate("each => (each.scrollLeft = 9999, each.scrollLeft)") > 100
    assert 0 <= table.locator("tbody th").bounding_box()["x"] < 40


def test_a_large_suite_s_passing_cases_open_from_chunks(page, tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "_MOST_PAGES", 1)
    write_run(slot(tmp_path, "big"), cases=600, failing=[7, 550])
    export(Site(tmp_path, exported=True), tmp_path / "site")
    run = tmp_path / "site" / "runs" / "big" / DAY / "000000"
    assert {path.name for path in (run / "notes").iterdir()} == {"8.html", "case.html", "chunk-1.js", "chunk-2.js"}
    page.goto(f"{(run / 'notes' / '8.html').as_uri()}?result=unclean")
    page.get_by_text("1 of 2").wait_for()
    page.click("[rel=next]")
    page.get_by_text("recall 550").wait_for()
    assert HOSTILE in page.locator("#exchanges").inner_text() and page.locator("img").count() == 0
    assert page.locator(".command pre").inner_text().endswith("--only note:550")


class Marionette:
    """Firefox's own remote control. Playwright can drive only its patched build."""

    def __init__(self, port):
        self.link = socket.create_connection(("127.0.0.1", port), timeout=60).makefile("rwb")
        self.read()

    def read(self):
        size = b"".join(iter(lambda: self.link.read(1) or b":", b":"))
        return json.loads(self.link.read(int(size)))

    def __call__(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self.link.write(b"%d:%s" % (len(message), message))
        self.link.flush()
        _, _, error, result = self.read()
        assert error is None, error
        return result.get("value")

    def js(self, expression):
        return self("ExecuteScript", script=f"return {expression}", args=[])


@pytest.mark.slow
@pytest.mark.ci
def test_the_export_works_in_firefox(exported, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    (tmp_path / "user.js").write_text('user_pref("marionette.port", 0);\n')  # any free one
    command = [program, "--headless", "--marionette", "--no-remote", "--offline", "--profile", tmp_path]
    with subprocess.Popen(command, env={"HOME": str(tmp_path)}, stderr=subprocess.DEVNULL) as process:
        try:
            port = tmp_path / "MarionetteActivePort"
            eventually(lambda: port.exists() and port.read_text().strip())
            firefox = Marionette(int(port.read_text()))
            firefox("NewSession")

            def follow(selector, text):
                firefox("Navigate", url=firefox.js(f"document.querySelector({selector!r}).href"))
                eventually(lambda: text in firefox.js("document.body.innerText"))

            firefox("Navigate", url=(exported / "index.html").as_uri())
            assert "Plex" in firefox.js("getComputedStyle(document.body).fontFamily")
            follow(".failing a", "What broke a gate")
            assert firefox.js("getComputedStyle(document.querySelector('button.copy')).display") == "block"
            follow("a[href*='result=unclean']", "2 of 9 cases")
            follow("#cases a", "1 of 2")
            follow("[rel=next]", "note:6")
        finally:
            process.terminate()
