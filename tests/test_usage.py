"""Bad usage gets one message and exit code 2, and changes nothing."""

import subprocess
import sys
import tomllib

import pytest
from harness import ROOT, script

from omh_lib.cli import checkout

REFUSED = {
    "rnu": "Did you mean 'run'?",
    "run --suit s5": "Did you mean '--suites'?",
    "run --suites isolaton": "Did you mean 'isolation'?",
    "run --system mem0=1.0.1": "Write mem0==1.0.1",
    "campaign --output-dir gone": "gone holds no campaign to resume",
    "run smoke": "write --suites smoke",
    "--suites smoke": "invalid choice",
    "--dry-run": "--dry-run needs a command before it",
    "--version run": "--version takes no command",
    "run --binary .": "it is a folder",
    "mutate --fault hook-silnt": "Did you mean 'hook-silent'? docs/results/faults.md",
    "run --suites ,": "--suites: The list is empty",
    "run --system memo": "Did you mean 'mem0'?",
    "run --suites s7 --only offtopic:01": "Did you mean 'off-topic:01'?",
    "run --name ../up": "can't name a folder",
    "run --name auto": "can't name a folder",
    "run --config RECALL_WEAK_SCORE": "is not KEY=VALUE",
    "run --config A=1 --config A=2": "gives A twice",
    "run --omnimem latest": "is not a version",
    "run --omnimem 7.0.8 --reference 7.0.8": "each say what to test",
    "run --system mem0 --fault hook-silent": "--fault: It has no meaning",
    "run --fault hook-silnt": "the nearest is hook-silent",
    "run --reference 6.6.0": "from 7.0.3 on",
    "run --jobs 0": "--jobs: '0' is not a whole number",
    "run --resume nowhere": "There is no run 'nowhere'",
    "report .": "is not a run folder",
    "validate": "required: RUN",
}


@pytest.mark.parametrize(("command", "message"), REFUSED.items())
def test_refusal(cli, tmp_path, command, message):
    done = cli(*command.split())
    assert done.code == 2
    assert message in done.err
    assert done.err.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


def test_the_version_is_the_project_s(cli):
    done = cli("--version")
    assert (done.code, done.out) == (
        0,
        f"omh {tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['version']}\n",
    )


def test_only_a_real_enriched_run_needs_a_key(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    assert "model calls" in cli("run", "--suites", "smoke", "--enrichment", "--dry-run").out
    done = cli("run", "--suites", "smoke", "--enrichment")
    assert (done.code, "needs an API key" in done.err, list(tmp_path.iterdir())) == (2, True, [])


def test_the_launcher_installs_only_what_has_changed(tmp_path, monkeypatch):
    def installs():
        made = []
        checkout.ensure_installed(environment, "run.txt", lambda *words: made.append(words[-2]))
        return made

    monkeypatch.setattr(checkout, "ROOT", tmp_path)
    environment = tmp_path / "env"
    link = environment / "lib" / "python" / "site-packages" / "__editable__.omh-1.pth"
    for file in (
        link,
        environment / "bin" / "python",
        tmp_path / "requirements" / "run.txt",
        tmp_path / "pyproject.toml",
    ):
        file.parent.mkdir(parents=True, exist_ok=True)
        script(file, "")
    assert (installs(), installs()) == (["-r", "-e"], [])
    (tmp_path / "pyproject.toml").write_text("another entry point")
    assert (installs(), installs()) == (["-e"], [])
    link.unlink()
    assert installs() == ["-e"]


def test_names_work_as_people_type_them(cli):
    result = cli("run", "--reference", "v7.0.8", "--suites", "S5, contradiction ,s5", "--dry-run")
    assert "reference 7.0.8+reference as reference-7.0.8" in result.out
    assert [line.split()[0] for line in result.out.splitlines()[3:]] == ["s5", "s2"]


def test_the_lists_name_what_is_built_in(cli):
    assert {"smoke", "s8", "s6", "s7", "s5", "s2", "s4"} <= set(cli("suites").out.split())
    assert {"omnimem", "reference", "mem0"} <= set(cli("systems").out.split())


def test_help_imports_no_library():
    code = "import sys, omh_lib.cli.main; print(*{'pydantic', 'httpx', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_a_path_that_starts_with_a_tilde_but_is_no_home_is_taken_as_it_is(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OMH_DATA", "~cache")
    assert cli("run", "--system", "in-memory", "--suites", "smoke", "--results", "~drafts").code == 0
    assert cli("browse", "--results", "~drafts", "--export", "~site").code == 0
    assert (tmp_path / "~site" / "index.html").is_file()
    assert "~gone: there is no such file" in cli("run", "--binary", "~gone").err


@pytest.mark.parametrize("listing", ["--suites S5, s2", "--suites s5 , s2", "--suites=s5, s2"])
def test_a_list_of_suites_needs_no_quotes(cli, listing):
    done = cli("run", *listing.split(), "--system", "in-memory", "--dry-run")
    assert (done.code, "Ranking" in done.out, "Contradictions" in done.out) == (0, True, True)


def test_reading_runs_loads_nothing_that_starts_a_system():
    script = "import sys, omh_lib.cli.compare, omh_lib.cli.report; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "omh_lib.reports" in loaded
    assert not {"httpx", "omh_lib.instances.system"} & set(loaded)
