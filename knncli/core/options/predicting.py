"""How a model is fitted, and what is asked of it."""

from collections.abc import Sequence
from typing import TypedDict

from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import Names, Options, flag
from knncli.core.options.columns import (
    ColumnKeywords,
    DistanceKeywords,
    DistanceOptions,
    TargetKeywords,
)
from knncli.core.options.reading import ReadKeywords
from knncli.core.options.running import RunKeywords

WEIGHTS = ("uniform", "distance", "triangular", "gaussian", "optimal", "softmax:T")
EFFORTS = ("low", "normal", "high")


class FitKeywords(DistanceKeywords, total=False):
    k: int | None
    weights: str | None
    balance: bool
    agghoo: bool
    effort: str | None
    seed: int
    group_column: str | None
    time_column: str | None


@frozen
class FitOptions(DistanceOptions):
    k: int | None = None
    weights: str | None = None
    balance: bool = False
    agghoo: bool = False
    effort: str | None = None
    seed: int = 0
    group_column: str | None = None
    time_column: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_count("k", 1)
        self._check_count("seed", 0)
        self._check_choice("weights", WEIGHTS)
        self._check_choice("effort", EFFORTS)
        for name in ("k", "group_column", "time_column"):
            if self.agghoo and getattr(self, name):
                raise UsageError(
                    f"--agghoo draws its own ten splits to choose k, so it cannot take {flag(name)}"
                )
        default_scale = "standard" if self.k or self.agghoo else "learned"
        if self.effort and (self.scale or default_scale) != "learned":
            raise UsageError("--effort sets how long a scaling is learned, and these options fix the scaling")


class PredictKeywords(TypedDict, total=False):
    query: str | Sequence[str]
    fill: bool
    proba: bool
    neighbours: bool
    explain: bool
    interval: float | None
    positive: object
    threshold: float | None
    prediction_column: str
    keep: Names | None


@frozen
class PredictOptions(Options):
    query: Sequence[str] = ()
    fill: bool = False
    proba: bool = False
    neighbours: bool = False
    explain: bool = False
    interval: float | None = None
    positive: str | None = None
    threshold: float | None = None
    prediction_column: str = "prediction"
    keep: Names | None = None

    def __post_init__(self) -> None:
        self._as_strings("query", "keep")
        self._check_share("interval", 0.9)
        self._check_share("threshold", 0.2)
        if (self.positive is None) != (self.threshold is None):
            raise UsageError("--positive LABEL and --threshold P go together: LABEL is predicted from P up")
        if self.positive is not None:
            self._set("positive", str(self.positive))
        if not self.prediction_column.strip():
            raise UsageError("--prediction-column needs a name")
        if self.fill and not self.lists_neighbours and self.prediction_column != "prediction":
            raise UsageError("--fill writes into the target's own column, so it takes no --prediction-column")

    @property
    def lists_neighbours(self) -> bool:
        return self.neighbours or self.explain


class TrainKeywords(ReadKeywords, ColumnKeywords, TargetKeywords, FitKeywords, RunKeywords, total=False):
    """All that `knncli.fit` takes."""


class AskKeywords(ReadKeywords, PredictKeywords, RunKeywords, total=False):
    """All that `Model.predict` takes."""


class TrainAndAskKeywords(TrainKeywords, AskKeywords, total=False):
    """All that `knncli.predict` takes."""
