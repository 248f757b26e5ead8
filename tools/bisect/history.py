"""What is searched: a line of points, which are releases or commits."""

from abc import ABC, abstractmethod
from typing import ClassVar

from omh_lib.run.spec import RunSpec


class History(ABC):
    noun: ClassVar[str]

    def __init__(self, test: RunSpec, first: str, last: str) -> None:
        self.test, self.first, self.last = test, first, last

    @abstractmethod
    def between(self) -> list[str]:
        """The points, with both ends, oldest first."""

    @abstractmethod
    def at(self, point: str) -> RunSpec:
        """The test on that point, good until the next call. Raises RunError."""

    def merged(self, before: str, after: str) -> list[list[str]]:
        """The branches that joined between two neighbours, each from where it began."""
        return []

    def title(self, point: str) -> str | None:
        return None
