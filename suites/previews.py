"""Reading hits in full, also after their memories were deleted or replaced."""

from collections.abc import Sequence
from dataclasses import replace

from omh_lib.api import Hit, Instance


def in_full(instance: Instance, hits: Sequence[Hit]) -> list[Hit]:
    """Like `Instance.whole`, but a preview that `get` no longer completes has the text that it last had.

    Otherwise a search that still serves a deleted memory would seem to serve some other text.
    """
    known: dict[str, str] = instance.shared.setdefault(in_full, {})
    read = instance.whole(hits)
    known |= {hit.key: hit.text for hit, given in zip(read, hits, strict=True) if given.preview and not hit.preview}
    return [
        replace(hit, text=known[hit.key], preview=False) if hit.preview and hit.key in known else hit for hit in read
    ]
