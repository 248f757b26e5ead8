"""The size of a store on disk."""

from contextlib import suppress

from omh_lib.api import Instance


def store_bytes(instance: Instance) -> int:
    size = 0
    for path in instance.sandbox.data.rglob("*"):
        with suppress(FileNotFoundError):  # the system is running
            size += path.lstat().st_size if path.is_file() else 0
    return size
