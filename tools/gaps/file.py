"""Adds entries to the end of a known-gaps file. What is there stays, byte for byte."""

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from omh_lib.common import files
from omh_lib.common.text import encodable
from omh_lib.errors import UsageError
from omh_lib.run.gap_files import read_gaps
from omh_lib.run.gaps import Gap

_HEADER = """\
# Accepted failures, for `omh run --known-gaps`. Edit the reasons, and remove what you fix.
# `omh gaps` only ever adds to this file.
"""


def append(path: Path, gaps: Sequence[Gap]) -> None:
    try:
        before = path.read_bytes() if os.path.exists(path) else b""
        text = "" if before.endswith((b"\n", b"\r")) else "\n" if before else _HEADER
        text += "".join(f"\n{_table(gap)}" for gap in gaps)
        content = before + text.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
        _require_readable(path, content)
        path = path.resolve()  # a link stays a link
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = path.stat().st_mode if path.exists() else None
        files.replace(path, content)
        if mode is not None:
            path.chmod(mode)
    except OSError as error:
        raise UsageError(f"Can't write {path}: {error.strerror}. Give another --output.") from None


def _require_readable(path: Path, content: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix="omh-gaps-") as scratch:
        (draft := Path(scratch, path.name)).write_bytes(content)
        try:
            read_gaps(draft)
        except UsageError as error:
            cause = str(error).replace(str(draft), "it")
            raise UsageError(
                f"{path} was left as it is. With the new [[gap]] tables at its end, {cause} Or give another --output."
            ) from None


def _table(gap: Gap) -> str:
    fields = gap.model_dump(exclude_defaults=True)
    return "[[gap]]\n" + "".join(f"{name} = {_value(value)}\n" for name, value in fields.items())


def _value(value: object) -> str:
    if isinstance(value, tuple):
        items = [_value(each) for each in value]
        return f"[{', '.join(items)}]" if len(items) < 2 else "[\n" + "".join(f"    {each},\n" for each in items) + "]"
    # JSON's texts and booleans are TOML's too, but for DEL.
    return json.dumps(encodable(value) if isinstance(value, str) else value, ensure_ascii=False).replace(
        "\x7f", "\\u007f"
    )
