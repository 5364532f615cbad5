"""What impute and audit are asked."""

from collections.abc import Sequence

from knncli.core.frozen import frozen
from knncli.core.options.base import Names, Options
from knncli.core.options.columns import ColumnKeywords, DistanceKeywords, TargetKeywords
from knncli.core.options.reading import ReadKeywords
from knncli.core.options.running import RunKeywords


class CleaningKeywords(ReadKeywords, ColumnKeywords, DistanceKeywords, RunKeywords, total=False):
    k: int | None
    weights: str | None
    effort: str | None
    seed: int
    keep: Names | None


class ImputeKeywords(CleaningKeywords, total=False):
    """All that `knncli.impute` takes."""

    columns: Names | None


class AuditKeywords(CleaningKeywords, TargetKeywords, total=False):
    """All that `knncli.audit` takes."""

    balance: bool


@frozen
class CleaningOptions(Options):
    columns: Sequence[str] | None = None  # to fill; None for all that can be
    keep: Sequence[str] | None = None  # to write; None for all

    def __post_init__(self) -> None:
        self._as_strings("columns", "keep")
