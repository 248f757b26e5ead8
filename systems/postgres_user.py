"""Runs one of Postgres's programs on a cluster's folder: `python postgres_user.py FOLDER PROGRAM ARGUMENT...`.

Postgres refuses to run as root. So root hands the folder to `nobody`, and runs the program as that user.
"""

import grp
import os
import pwd
import sys

_LAST_GROUP = 65533


def _leave_root(folder: str) -> str:
    """Returns a path by which the new user reaches the folder, although the folders above it stay closed."""
    user = pwd.getpwnam("nobody").pw_uid
    # In a group that no account has, the program is out of reach of nobody's other processes.
    taken = {each.gr_gid for each in grp.getgrall()} | {each.pw_gid for each in pwd.getpwall()}
    group = next(number for number in range(_LAST_GROUP, 0, -1) if number not in taken)
    for parent, _, names in os.walk(folder):
        for path in (parent, *(f"{parent}/{name}" for name in names)):
            os.lchown(path, user, group)
    opened = os.open(folder, os.O_RDONLY)
    os.set_inheritable(opened, True)
    os.chdir("/")
    os.setgroups([])
    os.setgid(group)
    os.setuid(user)
    return f"/proc/self/fd/{opened}"


if __name__ == "__main__":
    try:
        os.environ["PGDATA"] = _leave_root(sys.argv[1]) if os.geteuid() == 0 else sys.argv[1]
        os.execv(sys.argv[2], sys.argv[2:])
    except OSError as error:
        sys.exit(f"{sys.argv[2]} can't be run as user {os.geteuid()}: {error.strerror}")
