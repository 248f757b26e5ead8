"""Asks before a run that holds the user's own data is shared."""

from collections.abc import Iterable

from omh_lib.artifacts.models import Manifest
from omh_lib.cli.console import agrees, say
from omh_lib.common.text import listed
from omh_lib.errors import UsageError


def confirm_sharing(manifests: Iterable[Manifest], where: str, *, confirmed: bool) -> None:
    """Raises UsageError unless there is no such data, or sharing it is `confirmed` already or now."""
    if not (names := sorted({manifest.name for manifest in manifests if manifest.private})):
        return
    say(f"Your own facts and questions are in {listed(names)}. They would go {where}.", "yellow")
    if not (confirmed or agrees("Share them?")):
        raise UsageError("Nothing was written. To share that data, add --share-data.")
