"""Runs one omh command again and again, and ends it with SIGKILL at a later change to its folder each time.

Usage: killer.py POINTS WORD... Each try works in a copy of this folder, which it prints if it was killed.
POINTS is a JSON list: each is the number of a change, or a glob over `EVENT PATH [PATH]` as Python audits it.
The tries are forks, so that omh is imported only once.
"""

import itertools
import json
import os
import shutil
import signal
import sys
from contextlib import redirect_stdout
from fnmatch import fnmatchcase
from pathlib import Path

from omh_lib.cli.main import main

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.symlink"}
points, *words = sys.argv[1:]
template = Path.cwd()


def attempt(name):
    os.chdir(shutil.copytree(template, f"{template}-{name}", symlinks=True))
    return Path.cwd()


def die_at(point):
    changes = itertools.count()

    def hook(event, arguments):
        writing = event == "open" and arguments[2] & os.O_WRONLY
        # Scratch folders have absolute paths, and the campaign's is relative.
        if not (writing or event in CHANGES) or str(arguments[0]).startswith("/"):
            return
        change = " ".join([event, *map(str, arguments[: 2 if event == "os.rename" else 1])])
        if next(changes) == point or fnmatchcase(change, str(point)):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


with redirect_stdout(sys.stderr):
    main([*words, "--dry-run"])  # for its imports
for number, point in enumerate(json.loads(points)):
    folder = attempt(number)
    if not (child := os.fork()):
        die_at(point)
        with redirect_stdout(sys.stderr):
            os._exit(main(words))
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
        break
    print(folder, flush=True)
