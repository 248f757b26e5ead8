"""The HTML reports and the PDF, in a real Chromium."""

import shutil
from contextlib import closing

import pytest
from harness import RunFolder, script
from pypdf import PdfReader

from omh_lib.artifacts.reader import open_run
from omh_lib.reports.compare import facts
from omh_lib.reports.compare.page import versions_page, write_comparison
from omh_lib.reports.html import pages, pdf

HOSTILE = "<script>document.title='owned'</script> | `x` *y* =1+1 ![i](http://127.0.0.1:9/i.png)"
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"
SECTIONS = [
    "What got worse",
    "Run status",
    "Gates held",
    "Each suite’s headline measure",
    "S4 by family",
    "Every gate",
    "Every measure",
    "The candidate’s notes",
    "Where each run came from",
]


@pytest.fixture
def visit(browser):
    """Opens a file, and holds that it asks for nothing else and logs no error."""
    with closing(browser.new_context(offline=True)) as context:
        page, noise = context.new_page(), []
        page.on("request", lambda request: request.is_navigation_request() or noise.append(request.url))
        page.on("console", lambda message: noise.append(message.text))

        def visit(path, width=1200):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(path.as_uri())
            return page

        yield visit
        assert [each for each in noise if not each.startswith("data:")] == []


@pytest.fixture
def comparison(good_release, bad_release, tmp_path):
    runs = open_run(good_release.path), open_run(bad_release.path)
    found = facts.compare(*runs)
    return write_comparison(versions_page(found, *runs), found, found.baseline.name, tmp_path, pdf=False)[0]


def test_the_first_screen_tells_what_happened_and_evidence_is_one_click_away(visit, comparison):
    page = visit(comparison)
    assert page.locator("section:not(#slower) > h2").all_inner_texts() == SECTIONS  # that one rests on the clock
    for text in ("Something got worse", "not OmniMem", "still in the recall log", "New since 7.0.10"):
        assert page.get_by_text(text).first.bounding_box()["y"] < 800

    page.get_by_text("s6 Deletion: 16 cases newly failing").click()
    case = page.locator("details.case", has_text="F:v0").first
    seen = case.locator(".evidence").get_by_text("The access code for the boiler room").first
    assert not seen.is_visible()
    case.locator("summary").first.click()
    assert seen.is_visible()
    assert "omh run --reference 7.0.8 --suites s6 --only F:v0" in case.inner_text()

    fonts = "document.fonts.ready.then(all => [...all].filter(f => f.status === 'loaded').map(f => f.family))"
    assert {name.strip('"') for name in page.evaluate(fonts)} == {"Space Grotesk", "IBM Plex Sans", "JetBrains Mono"}


def test_a_report_s_first_screen_has_every_bug_and_marks_the_deciding_step(visit, bad_release):
    page = visit(bad_release.path / "report.html")
    assert [each.bounding_box()["y"] < 500 for each in page.locator("ol.index a").all()] == [True] * 3
    deciding = page.locator("#finding-s6-1 .deciding")
    assert deciding.inner_text().startswith("export the memories") and deciding.bounding_box()["y"] < 800
    assert deciding.locator("mark").inner_text() == bad_release.summary("s6")["findings"][0]["text"]
    assert not page.locator(".matrix").first.is_visible()
    assert page.locator("#gates tr", has_text="a suppressed value").locator("td").inner_text() == "excused"


def test_the_copy_button_copies_the_command(visit, toy):
    page = visit(toy(KEEP="note:2").run.path / "report.html")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator("#findings button.copy").first.click()
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "omh run --system toy --suites notes --only note:2"


def test_the_pages_fit_a_phone(visit, comparison, good_release, bad_release):
    for path in (comparison, good_release.path / "report.html", bad_release.path / "report.html"):
        page = visit(path, width=360)
        page.evaluate(UNFOLD)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_report_draws_the_matrices(visit, bad_release):
    page = visit(bad_release.path / "report.html")
    page.evaluate(UNFOLD)

    def row(suite, name):
        return page.locator(f"#suite-{suite} .matrix tr", has=page.get_by_text(name, exact=True)).locator("td")

    assert row("s6", "briefing").all_inner_texts() == [
        "absent",
        "found 8/8",
        "found 8/8",
        "absent",
        "gap 8/8",
        "gap 8/8",
    ]
    assert [cell.get_attribute("class") for cell in row("s6", "backup_logs").all()] == ["bad", "noted", "noted"] * 2
    assert row("s2", "polarity:personal:1min").all_inner_texts() == ["yes"] * 6
    assert row("s2", "replacement:personal:1min").first.inner_text() == "no"


def test_a_memory_s_text_stays_text(visit, toy, toy_run):
    failed = toy("--compare", toy_run.path, "--no-pdf", KEEP="note:2", TEXT=HOSTILE).run
    for name in ("report.html", "compare-toy.html"):
        page = visit(failed.path / name)
        page.evaluate(UNFOLD)
        assert HOSTILE in page.locator("article.finding").inner_text()
        assert f"<note:2> {HOSTILE}" in page.locator(".evidence").inner_text()
        assert page.locator("body script, img").count() == 0 and page.title() != "owned"


def test_notes_are_markdown_without_html_or_images():
    note = pages.render_note(f"**Bold** {HOSTILE}")
    assert "<strong>Bold</strong> &lt;script&gt;" in note and "<img" not in note


def test_the_pdf_is_a4_with_its_text_and_fonts(browser, good_release, bad_release, omh, tmp_path):
    candidate = RunFolder(shutil.copytree(bad_release.path, tmp_path / "candidate"))
    assert omh("compare", good_release.path, candidate.path).code == 0
    sheets = PdfReader(candidate.path / "compare-reference-7.0.10.pdf").pages
    assert {(round(sheet.mediabox.width), round(sheet.mediabox.height)) for sheet in sheets} == {(595, 842)}
    assert "Something got worse" in sheets[0].extract_text()
    assert "Where each run came from" in sheets[-1].extract_text()
    assert b"IBMPlexSans" in (candidate.path / "compare-reference-7.0.10.pdf").read_bytes()


def test_without_a_working_chromium_the_html_is_still_written(toy, toy_run, monkeypatch, tmp_path):
    for program, message in ((tmp_path / "none", "not a program"), (script(tmp_path / "bad", "exit 1"), "apt install")):
        monkeypatch.setenv("OMH_CHROMIUM", str(program))
        result = toy("--compare", toy_run.path)
        assert result.code == 0 and "No PDF was written" in result.err and message in result.err
        assert {path.suffix for path in result.run.path.glob("compare-*")} == {".html", ".json"}


def test_chromium_is_looked_for_in_order(tmp_path, monkeypatch):
    cached = tmp_path / "chromium-1200" / "chrome-linux64" / "chrome"
    cached.parent.mkdir(parents=True)
    monkeypatch.delenv("OMH_CHROMIUM", raising=False)
    monkeypatch.setattr(pdf, "_APPLICATIONS", ())
    for name in ("PATH", "PLAYWRIGHT_BROWSERS_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(pdf.RunError, match="No Chromium was found"):
        pdf.find_chromium()
    for program in (cached, tmp_path / "chromium"):
        script(program, "")
        assert pdf.find_chromium() == str(program)
    monkeypatch.setenv("OMH_CHROMIUM", str(cached))
    assert pdf.find_chromium() == str(cached)
