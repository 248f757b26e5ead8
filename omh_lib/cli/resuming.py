"""What a command says when it is cut off with its work half done."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..errors import RunError


@contextmanager
def resumable(way_on: Callable[[], str]) -> Iterator[None]:
    """Adds how to carry on to a Ctrl-C, and to a folder that can't be written."""
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(way_on()) from None
    except OSError as error:
        raise RunError(f"{error}. Check the free space and the permissions. {way_on()}") from None
