"""The user's own facts and questions, as a benchmark."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from pydantic import Field

from omh_lib.api import UsageError
from omh_lib.common.text import typed_path

from ..benchmarks.samples import Entry, by_type, stratified
from ..benchmarks.suite import Benchmark, BenchmarkOptions
from .history import History, read_history


class DatasetOptions(BenchmarkOptions):
    data: str | None = Field(default=None, min_length=1, json_schema_extra={"format": "path"})
    day_first: bool | None = None  # for dates such as 03/04/2024


class Dataset(Benchmark):
    """Your own facts and questions, from CSV, TSV, xlsx or JSON Lines."""

    title = "Your data"
    private = True
    takes = DatasetOptions
    options: DatasetOptions

    @cached_property
    def _history(self) -> History:
        if self.options.data is None:
            raise UsageError("The suite dataset needs your file. Add --option data=FILE.")
        return read_history(typed_path(self.options.data), self.options.day_first)

    def inputs(self) -> Mapping[str, str]:
        return {"data": self._history.sha256}

    def sampled(self) -> Sequence[Entry]:
        return stratified(self._history.entries, self.options.limit, self.options.seed, by_type)
