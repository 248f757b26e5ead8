"""Everything that s1 needs, as stand-ins: the script's repository, a data set, a server and `claude`."""

import hashlib
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from harness import script

HERE = Path(__file__).parent
# The id, type, question, gold answer and evidence. The last question can't be answered.
QUESTIONS = [
    ("q1", "single-session-user", "What colour is my kayak?", "green", "The colour of my kayak is green"),
    ("q2", "multi-session", "How many hives do I keep?", 47, "These days I keep 47 hives"),
    ("q3_abs", "multi-session", "What is my ferret called?", "never mentioned", "My otter is called Brindle"),
]


def data_set(*turns):
    """The first question's history also gets these turns."""

    def question(qid, kind, text, gold, evidence):
        filler = [{"role": "user", "content": "Suggest a soup."}, {"role": "assistant", "content": "Try leek."}]
        if qid == "q1":
            filler += [{"role": "user", "content": turn} for turn in turns]
        if qid.endswith("_abs"):  # like a real history, this session is too long for one argument of `claude`
            filler = filler * 10 + [{"role": "assistant", "content": "Stir. " * 7500}] * 3
        return {
            "question_id": qid,
            "question_type": kind,
            "question": text,
            "answer": gold,
            "question_date": "2023/05/30 (Tue) 23:17",
            "haystack_session_ids": ["filler_1", f"answer_{qid}"],
            "haystack_dates": ["2023/05/20 (Sat) 02:21", "2023/05/21 (Sun) 11:05"],
            "haystack_sessions": [filler, [{"role": "user", "content": evidence, "has_answer": True}]],
            "answer_session_ids": [f"answer_{qid}"],
        }

    return json.dumps([question(*each) for each in QUESTIONS]).encode()


def repository(folder):
    """Returns its pin."""

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()

    shutil.copytree(HERE / "omnimem_bench", folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "Cargo.toml").write_text("# the rest of OmniMem\n")
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "-m", "pinned")
    return {"url": str(folder), "commit": git("rev-parse", "HEAD")}


def write_lock(path, scripts, data_url, data=None):
    data = data or data_set()
    pins = {
        "omnimem-benchmark": scripts,
        "longmemeval": {"url": data_url, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()},
    }
    tables = [[f"[{table}]", *(f"{key} = {value!r}" for key, value in pin.items())] for table, pin in pins.items()]
    path.write_text("".join(f"{line}\n" for table in tables for line in table))
    return path


def programs(folder):
    """A whole PATH, on which the only `claude` is the stand-in."""
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    (folder / "claude").symlink_to(HERE / "claude.sh")
    return folder


def user_home(folder):
    (folder / ".claude").mkdir(parents=True)
    (folder / ".claude" / "login").touch()
    (folder / "troubles.json").write_text("{}")
    return folder


def server(path, notes):
    """An OmniMem 7 binary, which describes its last start in the file `notes`."""
    serve = shlex.join([sys.executable, "-S", "-m", "stand_ins.benched_omnimem", str(notes)])
    return script(
        path, f'[ "$1" = serve ] && PYTHONPATH={shlex.quote(str(HERE.parent))} exec {serve}\necho omnimem 7.0.10'
    )
