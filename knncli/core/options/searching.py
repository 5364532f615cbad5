"""What is asked of a search."""

from collections.abc import Sequence
from numbers import Real

from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import Names, Options
from knncli.core.options.columns import ColumnKeywords, DistanceKeywords
from knncli.core.options.reading import ReadKeywords
from knncli.core.options.running import RunKeywords

DEFAULT_K = 5


class SearchKeywords(ReadKeywords, ColumnKeywords, DistanceKeywords, RunKeywords, total=False):
    """All that `knncli.search` takes."""

    query: str | Sequence[str]
    all_rows: bool
    k: int | None
    radius: float | None
    keep: Names | None


@frozen
class SearchOptions(Options):
    query: Sequence[str] = ()
    all_rows: bool = False
    k: int | None = None  # stays None only beside a radius, and then means no limit
    radius: float | None = None
    keep: Names | None = None

    def __post_init__(self) -> None:
        self._as_strings("query", "keep")
        self._check_count("k", 1)
        if self.radius is None:
            self._set("k", self.k or DEFAULT_K)
        elif not (isinstance(self.radius, Real) and self.radius >= 0):
            raise UsageError(f"--radius takes a distance of 0 or more, not {self.radius!r}")
