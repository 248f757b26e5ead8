"""`omh browse`: a real server process, and its export in a real Chromium."""

import http.client
import json
import re
import shutil
import signal
import socket
from contextlib import closing
from urllib.parse import quote, unquote, urljoin

import pytest
from harness import Omh, omh_here

from omh_lib.artifacts.reader import open_run
from omh_tools.browse import server
from omh_tools.browse.export import export
from omh_tools.browse.scoreboard import scoreboard
from omh_tools.browse.site import Site
from omh_tools.browse.trends import trends

HOSTILE = "</script><img src=x onerror=alert(1)> | `x` =1+1"
DAY = "2026-01-01"
GATE = {"suite": "notes", "name": "notes are gone", "detail": "", "held": True, "checks": ["gone"]}


def write_run(folder, version="1.0", *, cases=3, failing=(), status=None, minute=0, faults=(), **manifest):
    """A run of one suite, with no more fields than the format asks for."""
    (folder / "calls").mkdir(parents=True)
    status = status or ("FAILED" if failing else "PASSED")
    records = [
        {"case_id": f"note:{n}", "label": "PASS", "category": ("even", "odd")[n % 2], "elapsed_ms": n, "checks": {}}
        for n in range(cases)
    ]
    for n in failing:
        evidence = [{"check": "gone", "expected": f"no {HOSTILE}", "seen": f"Zebra {HOSTILE}"}]
        records[n] |= {"label": "FAIL", "checks": {"gone": "failed"}, "failures": ["gone"], "evidence": evidence}
    calls = [
        {"case_id": f"note:{n}", "calls": [{"request": f"recall {n}", "reply": HOSTILE, "ms": 1}]} for n in failing
    ]
    gates, time = [GATE | {"held": not failing}], f"{DAY}T00:{minute:02}:00+0000"
    documents = {
        "manifest.json": {
            **{"name": "toy", "started_at": time, "finished_at": time, "suites": ["notes"], "format_version": 1},
            **{"config": {}, "enrichment": False, "harness": {"commit": "0", "dirty": False}, "host": {}},
            **{"system": {"name": "toy", "version": version}, "invocation": {"system": "toy", "faults": faults}},
            **manifest,
        },
        "gates.json": {"status": status, "suites": {"notes": status}, "gates": gates},
        "notes.summary.json": {
            **{"suite": "notes", "status": status, "counts": {"PASS": cases - len(failing), "FAIL": len(failing)}},
            **{"failing_ids": [f"note:{n}" for n in failing], "fixtures": {}, "gates": gates, "notes": []},
            **{"latency_ms": {"p50": minute}, "settle_ms": {}, "extra": {}},
        },
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document))
    for name, lines in (("notes.jsonl", records), ("calls/notes.jsonl", calls)):
        (folder / name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


def slot(home, name):
    return home / name / DAY / "000000"


def command(capsys, *words):
    done = omh_here(capsys, "browse", *words)
    return done.code, done.output


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    home = tmp_path_factory.mktemp("browse")
    results, outside = home / "results", write_run(home / "outside", "6.6.6")
    write_run(slot(results, "old"), "1.9", cases=230, failing=[7, 8], minute=1)
    write_run(slot(results, "new #2"), "1.10", minute=2)
    (results / "old" / "latest").symlink_to(f"{DAY}/000000")
    write_run(slot(results, "mutate/bug"), "2.0", cases=1, failing=[0], minute=3, faults=["bug"])
    write_run(slot(results, "part"), "2.1", cases=1, minute=4, partial=True)
    write_run(slot(results, "going"), finished_at=None)
    (write_run(slot(results, "cut")) / "notes.jsonl").write_text("")
    (write_run(slot(results, "no-calls"), "0.1", failing=[0]) / "calls" / "notes.jsonl").write_text("{\n")
    (results / "elsewhere").symlink_to(outside)
    for name, file in (("linked-file", "notes.jsonl"), ("linked-calls", "calls")):
        link = write_run(slot(results, name)) / file
        shutil.rmtree(link) if link.is_dir() else link.unlink()
        link.symlink_to(outside / file)
    (results / "private.html").write_text("private")
    return results


@pytest.fixture(scope="module")
def port(results):
    process = Omh(results.parent).start("browse")
    try:
        yield int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
    finally:
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (130, "omh: Interrupted.\n")


def ask(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


@pytest.fixture(scope="module")
def page(browser):
    """Holds that no page logs an error, which a refused script or style would."""
    with closing(browser.new_context(viewport={"width": 360, "height": 800})) as context:
        page, noise = context.new_page(), []
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", lambda error: noise.append(error))
        yield page
        assert noise == []


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def test_from_the_table_to_a_case_on_a_phone(page, port):
    assert page.goto(f"http://127.0.0.1:{port}/").headers["cross-origin-resource-policy"] == "same-origin"
    assert " ".join(page.locator(".board td").inner_text().split()) == "notes PASSED 3 of 3 v1.10 source 1"
    assert f"new #2/{DAY}" in page.locator(".sources").inner_text() and fits(page)
    page.click("text=the largest run >> nth=0")
    assert "228 of 230" in page.locator(".board td").inner_text()
    page.click(".board td a")
    assert page.url.endswith("#finding-notes-1")
    page.click("text=Cases that didn’t pass, with")
    page.click("details.case > summary >> nth=1")
    assert fits(page)
    page.click("text=The whole case >> visible=true")
    assert page.url.endswith(f"/runs/old/{DAY}/000000/notes/9.html")
    assert f"Zebra {HOSTILE}" in page.locator("#verdict").inner_text()
    page.click("text=1 raw call")
    assert f"recall 8\n{HOSTILE}" in page.locator("#calls").inner_text()
    assert page.locator("script:not([src]), img").count() == 0 and fits(page)
    page.click("text=Trends")
    page.wait_for_load_state()
    assert page.locator(".trend thead a").all_inner_texts() == ["0.1", "1.9", "1.10"]
    assert page.locator(".share td").all_inner_texts() == ["2 of 3", "228 of 230", "3 of 3"] and fits(page)


@pytest.fixture(scope="module")
def exported(results):
    export(Site(results, exported=True), results.parent / "site")
    return results.parent / "site"


def test_search_filters_and_pages_work_from_files_and_live_in_the_url(page, exported):
    def ids():
        return page.locator("#cases code").all_inner_texts()

    cases = (exported / "runs" / "old" / DAY / "000000" / "cases.html").as_uri()
    page.goto(f"{cases}?page=2")
    assert ids() == [f"note:{n}" for n in range(100, 200)] and fits(page)
    page.click("[name=next]")
    assert page.locator("#found").inner_text() == "230 of 230 cases, showing 201 to 230"
    page.fill("[name=q]", "zebra NOTE")
    assert ids() == ["note:7", "note:8"]
    assert page.locator("#cases small").first.inner_text() == f"Expected no {HOSTILE}"
    page.select_option("[name=category]", "odd")
    assert (ids(), page.url) == (["note:7"], f"{cases}?q=zebra+NOTE&category=odd")
    page.go_back()
    assert (ids(), page.input_value("[name=category]")) == (["note:7", "note:8"], "")
    page.goto(f"{cases}?suite=notes&result=unclean&order=slowest&page=99")
    assert ids() == ["note:8", "note:7"]
    assert page.get_attribute("#cases a >> nth=0", "href") == "notes/9.html?suite=notes&result=unclean&order=slowest"


def test_the_export_is_the_served_site_and_no_link_is_broken(exported, port, results):
    files = {path.relative_to(exported).as_posix(): path.read_text() for path in exported.rglob("[!.]*.*")}
    for name, text in files.items():
        assert str(results) not in text and "6.6.6" not in text
        if not re.search(r"/\d\d+\.html", name):
            assert ask(port, f"/{quote(name)}") == (200, text)
        for link in re.findall(r'(?:href|src)="(?!data:)([^"#?]+)', text) if name.endswith(".html") else ():
            assert unquote(urljoin(quote(name), link)) in files, (name, link)


def test_what_is_no_result_is_shown_as_such(port):
    listing = ask(port, "/runs.html")[1]
    unreadable, counted, left_out = re.findall("<section.*?</section>", listing, re.DOTALL)
    assert "notes.jsonl: it has 0 records" in unreadable and "has no finished_at" in unreadable
    assert unreadable.count("is a link that leads outside") == 3
    assert (counted.count("<tr><td>"), left_out.count("<tr><td>")) == (3, 2) and "faulted: bug" in left_out
    assert "Unreadable" in ask(port, f"/runs/cut/{DAY}/000000/")[1]
    assert "Faults switched on: bug" in ask(port, f"/runs/mutate/bug/{DAY}/000000/notes/1.html")[1]
    for name in ("index.html", "notes/1.html"):
        text = ask(port, f"/runs/no-calls/{DAY}/000000/{name}")[1]
        assert "calls/notes.jsonl, line 1: Invalid JSON" in text and "FAIL" in text


def test_it_answers_only_for_its_own_pages_and_its_own_name(port):
    run = f"/runs/old/{DAY}/000000"
    for path in (
        *("/private.html", "/../outside/manifest.json", "/runs/%2e%2e/outside/index.html", "/%00", "/%ff"),
        *(f"{run}/manifest.json", f"{run}/notes/0.html", f"{run}/notes/231.html", f"{run}/calls/1.html"),
        f"/runs/linked-file/{DAY}/000000/cases.js",
    ):
        assert ask(port, path)[0] == 404, path
    hosts = {"localhost:1": 200, "rebound.invalid": 403, f"localhost.invalid:{port}": 403, "": 403}
    assert {host: ask(port, "/", Host=host)[0] for host in hosts} == hosts
    assert (ask(port, "/", "HEAD"), ask(port, "/", "POST")[0]) == ((200, ""), 501)


def test_a_run_that_arrives_or_changes_shows_without_a_restart(port, results):
    case = f"/runs/late/{DAY}/000000/notes/1.html"
    folder = write_run(slot(results, "late"))
    assert "note:0" in ask(port, case)[1]
    (folder / "gates.json").write_text("{")
    assert "gates.json: Invalid JSON" in ask(port, case)[1]
    shutil.rmtree(results / "late")
    assert ask(port, case)[0] == 404


def test_one_run_stands_for_each_cell_and_each_version(tmp_path):
    runs = [
        open_run(write_run(slot(tmp_path, name), minute=minute, **how))
        for minute, (name, how) in enumerate(
            {
                "large": {"cases": 5},
                "as-large": {"cases": 5},
                "next": {"version": "1.1", "failing": [0], "suite_versions": {"notes": 2}, "host": {"os": "other"}},
                "crashed": {"version": "1.2", "cases": 1, "status": "ERROR"},
                "faulted": {"cases": 9, "faults": ["bug"]},
                "partial": {"cases": 9, "partial": True},
                "tuned": {"config": {"K": "1"}, "enrichment": True},
                "stand-in": {"system": {"name": "toy", "version": "1.0+reference"}},
                "campaign/alone": {"system": {"name": "other"}},
                "campaign/one-agent": {},
                "campaign/another-agent": {},
            }.items()
        )
    ]
    (tmp_path / "campaign" / "run_config.1.yaml").touch()

    def chosen(pick):
        return {row: cells["notes"].run.folder.parents[1].name for row, cells in scoreboard(runs, pick).rows.items()}

    assert chosen("latest") == {
        ("other", ""): "alone",
        ("Reference server", ""): "stand-in",
        ("toy", ""): "crashed",
        ("toy", "enriched, K=1"): "tuned",
        ("toy", "experiment another-agent"): "another-agent",
        ("toy", "experiment one-agent"): "one-agent",
    }
    assert chosen("largest")["toy", ""] == "as-large"
    [trend] = trends(runs)["toy", ""].lines
    assert trend.shares == [1, 2 / 3, None]
    assert (trend.measures["failing cases"], trend.measures["case time p50, ms"]) == ([0, 1, None], [1, 2, None])
    assert "From 1.0 to 1.1 times can’t be compared, because the hosts differ." in trend.changes


def test_no_failure_is_hidden_by_another_build_a_smaller_run_or_an_unsound_one(tmp_path):
    def board(*runs, page="index.html"):
        home = tmp_path / str(len([*tmp_path.iterdir()]))
        for minute, how in enumerate(runs):
            write_run(slot(home, f"run-{minute}"), minute=minute, **how)
        return Site(home).file(page).decode()

    def binary(sha256):
        return {"system": {"name": "toy", "version": "1.0", "source": "binary", "sha256": sha256}}

    assert "1.0 fails" in board(binary("a") | {"failing": [0]}, binary("b"))
    assert "1.0 fails" in board(
        {"failing": [2]}, {"cases": 1, "invocation": {"system": "toy", "options": {"limit": 1}}}
    )
    assert "Nothing fails" in board({"failing": [2]}, {})
    assert "is ERROR" in board({}, {"version": None, "status": "ERROR"})
    assert "1 of 1 system fails" in board({"cases": 5}, {"version": "2.0", "failing": [0]}, page="largest.html")
    assert "Fixed in" not in board({"failing": [2]}, {"version": "2.0", "status": "INVALID"}, page="trends.html")


def test_the_original_s_run_and_one_of_ours(original_run, toy_run):
    original, ours = Site(original_run.path), Site(toy_run.path)
    assert b"221 of 400" in original.file("index.html")
    assert b"no records of s4" in original.file("runs/original/cases.html")
    assert b'class="matrix"' in original.file("runs/original/s6/1.html")
    assert b"recall &lt;note:4&gt; secret" in ours.file(f"runs/{toy_run.path.name}/notes/5.html")


def test_an_export_replaces_only_an_export(tmp_path, capsys):
    write_run(slot(tmp_path, "a")), write_run(slot(tmp_path, "b"))
    site = tmp_path / "site"
    assert command(capsys, tmp_path, "--export", site)[0] == 0
    (site / "CNAME").touch()
    assert "Exporting 2 runs from" in command(capsys, "--folder", tmp_path, "--export", site)[1]
    assert command(capsys, "a", "--results", tmp_path, "--export", site)[0] == 0
    assert [path.name for path in (site / "runs").iterdir()] == ["000000"] and (site / "CNAME").exists()


def test_bad_usage_is_refused(tmp_path, capsys, monkeypatch):
    run = write_run(tmp_path / "run")
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    for words, message in (
        ([], "There is no folder results"),
        (["absent"], "There is no run 'absent'"),
        (["empty"], "holds no run"),
        ([run, "--folder", run], "shows one folder"),
        ([run, "--export", run], "is not an earlier export"),
        ([run, "--export", run / "gates.json"], "is a file"),
        ([run, "--export", run / "gates.json" / "site"], "Can't write in"),
        ([run, "--export", "site", "--port", "0"], "takes no --port"),
        ([run, "--port", "65536"], "There is no port"),
    ):
        code, said = command(capsys, *words)
        assert code == 2 and message in said, said
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in command(capsys, run, "--port", taken.getsockname()[1])[1]
    # So that a broken guard fails the test without touching these ports.
    monkeypatch.setattr(server, "ports", None)
    monkeypatch.setattr(server, "Server", None)
    for protected in (6399, 8080, 8765, 8766, 8767):
        assert "is protected" in command(capsys, run, "--port", protected)[1]
