"""Which columns are compared, as what, and how far apart they put two rows."""

from collections.abc import Mapping
from dataclasses import field
from typing import TypedDict

from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import Names, Options

METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski:P", "cosine", "gower", "haversine")
SCALES = ("standard", "range", "robust", "none", "learned")
TASKS = ("classify", "regress")
LARGEST_WEIGHT = 1e12


class ColumnKeywords(TypedDict, total=False):
    features: Names
    ignore: Names
    categorical: Names
    numeric: Names
    text: Names
    column_weight: Mapping[str, float]
    embed: bool
    embed_model: str | None


@frozen
class ColumnOptions(Options):
    features: Names = ()
    ignore: Names = ()
    categorical: Names = ()
    numeric: Names = ()
    text: Names = ()
    column_weight: Mapping[str, float] = field(default_factory=dict)
    embed: bool = False
    embed_model: str | None = None

    def __post_init__(self) -> None:
        self._as_strings("features", "ignore", "categorical", "numeric", "text")
        if self.embed_model is not None:
            self._set("embed_model", str(self.embed_model))
            self._set("embed", True)
        if not all(0 <= weight <= LARGEST_WEIGHT for weight in self.column_weight.values()):
            raise UsageError("--column-weight takes weights from 0 to 1e12")


class TargetKeywords(TypedDict, total=False):
    target: str | None
    task: str | None


@frozen
class TargetOptions(Options):
    target: str | None = None
    task: str | None = None

    def __post_init__(self) -> None:
        self._check_choice("task", TASKS)


class DistanceKeywords(TypedDict, total=False):
    metric: str | None
    scale: str | None


@frozen
class DistanceOptions(Options):
    metric: str | None = None
    scale: str | None = None

    def __post_init__(self) -> None:
        self._check_choice("metric", METRICS)
        self._check_choice("scale", SCALES)
