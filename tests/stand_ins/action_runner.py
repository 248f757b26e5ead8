"""A stand-in for a runner that runs the steps of action.yml, with a cache that is a folder."""

import os
import shutil
import sys
from pathlib import Path

import yaml
from harness import ROOT, script

from .workflow_runner import JOB_TOKEN, Job, evaluate, fill, run_step

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


class ActionRunner:
    def __init__(self, folder, *, installs=False):
        """Unless it `installs`, the tests' own environment, with the toy plugin, stands in for the action's."""
        self.folder, self.installs, self.saved = folder, installs, []
        self.workspace, self.temp = folder / "workspace", folder / "temp"
        self.workspace.mkdir(parents=True, exist_ok=True)
        self.env = os.environ | {"OMH_CHROMIUM": "none", "GITHUB_SERVER_URL": "https://github.com"}
        self.env |= dict.fromkeys(("GITHUB_TOKEN", "FORGEJO_TOKEN", "ACTIONS_RUNTIME_TOKEN", "DEPLOY"), JOB_TOKEN)

    def run(self, **inputs):
        inputs = {name.replace("_", "-"): value for name, value in inputs.items()}
        assert inputs.keys() <= ACTION["inputs"].keys()
        context = {f"inputs.{key}": inputs.get(key, each.get("default", "")) for key, each in ACTION["inputs"].items()}
        shutil.rmtree(self.temp, ignore_errors=True)
        self.temp.mkdir()
        (summary := self.folder / "summary").write_text("")
        env = self.env | {"RUNNER_TEMP": str(self.temp), "GITHUB_ACTION_PATH": str(ROOT)}
        env |= {"GITHUB_OUTPUT": str(self.folder / "output"), "GITHUB_STEP_SUMMARY": str(summary)}
        job = Job()
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "")
            if not (evaluate(condition, context) if condition else job.green):
                continue
            if step.get("uses", "").startswith("actions/cache/"):
                self._cache(step, context)
            elif step.get("id") == "install" and not self.installs:
                self._lend_environment()
                context["steps.install.outcome"] = "success"
            else:
                own = {key: fill(value, context) for key, value in step.get("env", {}).items()}
                job.green &= run_step(step, self.workspace, env | own, context, job)
        job.summary, job.results = summary.read_text(), Path(fill(ACTION["outputs"]["results"]["value"], context))
        job.annotations = [line for line in job.log.splitlines() if line.startswith("::")]
        return job

    def _cache(self, step, context):
        key, paths = (fill(step["with"][name], context) for name in ("key", "path"))
        saving = "/save@" in step["uses"]
        if saving:
            self.saved.append(key)
        elif key in self.saved:
            context["steps.cache.outputs.cache-hit"] = "true"
        for path in map(Path, paths.splitlines()) if self.installs else ():
            kept = self.folder / "cache" / key / path.name
            source, target = (path, kept) if saving else (kept, path)
            if source.exists():
                shutil.copytree(source, target, symlinks=True, copy_function=os.link)

    def _lend_environment(self):
        (folder := self.temp / "omh-action" / "omh" / ".venv" / "bin").mkdir(parents=True)
        plugin = Path(__file__).with_name("plugin")
        record = f'env >> "{self.folder / "variables"}"'
        script(folder / "python", f'{record}\nPYTHONPATH="{plugin}" exec "{sys.executable}" "$@"')
