"""A stand-in for a Forgejo runner: it runs a workflow's own `run:` steps, with their `if:` and `env:`."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from harness import BIN, ROOT, script

from .forge import PLAIN_GIT

JOB_TOKEN = "job-token-0123456789"
# The session's environment is the tests' own, so nothing is installed.
NOX = """
[ "$1 $3 $5" = "--noxfile --session --" ] && grep -q "^def $4(" "$2" || exit 3
session=$4
shift 5
exec omh run --suites "$session" "$@"
"""


def workflow(name):
    return yaml.safe_load((ROOT / ".forgejo" / "workflows" / name).read_text())


def evaluate(expression, context):
    """`||`, `&&`, `==` and `!=` over strings, `always()` and names. An unknown name is empty, as on a runner."""

    def value(text):
        if "!=" in text:
            return not value(text.replace("!=", "=="))
        if "==" in text:
            left, right = text.split("==")
            return value(left) == value(right)
        if literal := re.fullmatch(r"'(.*)'", text := text.strip()):
            return literal[1]
        assert re.fullmatch(r"always\(\)|(inputs|vars|secrets|steps)\.[\w.-]+", text), text
        return text == "always()" or context.get(text, "")

    for option in expression.split("||"):
        for term in option.split("&&"):
            if not (result := value(term)):
                break
        if result:
            break
    return result


def fill(text, context):
    def shown(match):
        result = evaluate(match[1], context)
        return json.dumps(result) if isinstance(result, bool) else result

    return re.sub(r"\$\{\{(.*?)\}\}", shown, text)


@dataclass
class Job:
    green: bool = True
    log: str = ""
    artifacts: dict = field(default_factory=dict)  # the files of each, by name
    containers: dict = field(default_factory=dict)  # the variables passed into each, by step
    argv: str = ""  # of every `docker run`


class Runner:
    def __init__(self, folder, forge):
        self.folder, self.forge, self.jobs = folder, forge, 0
        self.settings = {}  # such as "vars.NAME" and "secrets.NAME"
        self.bin = folder / "bin"
        self.bin.mkdir(parents=True)
        script(self.bin / "docker", f'exec bash "{Path(__file__).with_name("docker")}" "$@"')
        script(self.bin / "nox", NOX)

    def push(self, tag):
        return self._run("harness.yml", "push", tag, {})

    def dispatch(self, name, ref="main", **inputs):
        declared = workflow(name)[True]["workflow_dispatch"]["inputs"]  # YAML reads `on` as true
        assert inputs.keys() <= declared.keys()
        values = {f"inputs.{key}": inputs.get(key) or each.get("default", "") for key, each in declared.items()}
        return self._run(name, "workflow_dispatch", ref, values)

    def _run(self, name, event, ref, inputs):
        self.jobs += 1
        home = self.folder / f"job-{self.jobs}"
        workspace, daemon = home / "workspace", home / "daemon"
        workspace.mkdir(parents=True)
        daemon.mkdir()
        path = os.pathsep.join([str(self.bin), str(BIN), os.environ["PATH"]])
        image = PLAIN_GIT | {"PATH": path, "HOME": str(home), "OMH_DATA": str(home / "data"), "HF_HUB_OFFLINE": "1"}
        image["OMH_CHROMIUM"] = "none"  # printing is slow, and has tests of its own
        (daemon / "image").write_text("".join(f"{key}={value}\n" for key, value in image.items()))
        facts = {"EVENT_NAME": event, "REF_NAME": ref, "RUN_ID": str(self.jobs), "OUTPUT": str(home / "output")}
        facts |= {"SERVER_URL": self.forge.url, "REPOSITORY": "team/omh", "TOKEN": JOB_TOKEN}
        env = {f"{prefix}_{key}": value for key, value in facts.items() for prefix in ("GITHUB", "FORGEJO")}
        env |= {"PATH": path, "STAND_IN_DAEMON": str(daemon)}

        job, context = Job(), self.settings | inputs
        (definition,) = workflow(name)["jobs"].values()
        for step in definition["steps"]:
            condition = step.get("if", "")
            if (job.green or "always()" in condition) and (not condition or evaluate(condition, context)):
                own = definition.get("env", {}) | step.get("env", {})
                step_env = env | {key: fill(value, context) for key, value in own.items()}
                job.green &= run_step(step, workspace, step_env, context, job)
        job.containers = {file.stem: file.read_text() for file in daemon.glob("*.env")}
        job.argv = "".join(file.read_text() for file in daemon.glob("*.argv"))
        assert list(daemon.glob("*/*")) == [], "an image, a container or a volume outlived the job"
        return job


def run_step(step, workspace, env, context, job):
    action = step.get("uses", "").partition("@")[0]
    if action == "actions/checkout":
        shutil.copytree(ROOT / "ci", workspace / "ci")
        return True
    if action == "actions/upload-artifact":
        folder = workspace / fill(step["with"]["path"], context)
        if files := sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()):
            job.artifacts[fill(step["with"]["name"], context)] = files
        return True
    output = Path(env["GITHUB_OUTPUT"])
    output.write_text("")
    done = subprocess.run(
        [step.get("shell", "sh"), "-e", "-c", step["run"]],
        cwd=workspace,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    job.log += done.stdout
    assert "Traceback" not in done.stdout, job.log
    context[f"steps.{step.get('id')}.outcome"] = "failure" if done.returncode else "success"
    for key, value in (line.split("=", 1) for line in output.read_text().splitlines()):
        context[f"steps.{step['id']}.outputs.{key}"] = value
    return done.returncode == 0
