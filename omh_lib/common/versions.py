"""Version numbers as people type them and servers report them."""

import re

from packaging.version import InvalidVersion, Version

from ..errors import UsageError

_SHAPE = re.compile(r"(\d{1,9}(?:\.\d{1,9}){0,3})([-.]?[A-Za-z][0-9A-Za-z.-]{0,60})?(\+[0-9A-Za-z.-]+)?", re.ASCII)


def order(text: str) -> Version | None:
    """The version for sorting and ranges, or None. `+reference` and other build labels don't count."""
    match = _SHAPE.fullmatch(text)
    if not match:
        return None
    try:
        return Version(match[1] + (match[2] or ""))
    except InvalidVersion:  # such as 7.2.0-nightly, which still comes before 7.2.0
        return Version(f"{match[1]}.dev0") if match[2].startswith("-") else None


def typed(text: str) -> str:
    """What the user meant by `v7.0.8`."""
    version = text.strip().removeprefix("v").removeprefix("V")
    if order(version) is None:
        raise UsageError(f"{text!r} is not a version. Write one such as 7.0.8.")
    return version
