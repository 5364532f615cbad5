"""The grid that tune-k scores, and the splits that it is scored on."""

from collections.abc import Sequence

from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import Options, choice
from knncli.core.options.columns import METRICS, SCALES, ColumnKeywords, TargetKeywords
from knncli.core.options.predicting import EFFORTS, WEIGHTS
from knncli.core.options.reading import ReadKeywords
from knncli.core.options.running import RunKeywords

SCHEMES = ("stratified", "kfold", "shuffle", "holdout", "loo", "group", "time")
CLASS_SCORES = ("accuracy", "balanced-accuracy", "f1-macro", "roc-auc", "log-loss")
NUMBER_SCORES = ("mae", "rmse", "r2")
MOST_GRID_POINTS = 10_000


class TuneKeywords(ReadKeywords, ColumnKeywords, TargetKeywords, RunKeywords, total=False):
    """All that `knncli.tune_k` takes."""

    metric: str | Sequence[str] | None
    scale: str | Sequence[str] | None
    weights: str | Sequence[str] | None
    balance: bool
    score: str | None
    effort: str | None
    seed: int
    cv: str | None
    folds: int | None
    repeats: int | None
    test_size: float | None
    shuffle: bool
    group_column: str | None
    time_column: str | None


@frozen
class GridOptions(Options):
    grid: Sequence[int] | None = None  # the values of k
    metric: Sequence[str] = ("euclidean",)
    scale: Sequence[str] = ("standard",)
    weights: Sequence[str] = ("uniform",)
    balance: bool = False
    score: str | None = None
    effort: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, allowed in (("metric", METRICS), ("scale", SCALES), ("weights", WEIGHTS)):
            self._as_strings(name)
            given = ",".join(getattr(self, name)).split(",")
            self._set(name, tuple(dict.fromkeys(choice(name, value, allowed) for value in given)))
        self._check_choice("score", CLASS_SCORES + NUMBER_SCORES)
        self._check_choice("effort", EFFORTS)
        self._check_count("seed", 0)
        if self.grid is not None and not (0 < len(self.grid) <= MOST_GRID_POINTS and min(self.grid) >= 1):
            raise UsageError(f"-k must give 1 to {MOST_GRID_POINTS:,} values, each at least 1")
        if self.effort and "learned" not in self.scale:
            raise UsageError("--effort sets how long a scaling is learned, so it goes with --scale learned")


@frozen
class SplitOptions(Options):
    cv: str | None = None
    folds: int | None = None
    repeats: int | None = None
    test_size: float | None = None
    shuffle: bool = True
    group_column: str | None = None
    time_column: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._check_choice("cv", SCHEMES)
        self._check_count("folds", 2)
        self._check_count("repeats", 1)
        self._check_share("test_size", 0.3)
