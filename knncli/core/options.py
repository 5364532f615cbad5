"""Every setting, under the name of its command-line option. Importing this loads no NumPy."""

import codecs
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from knncli.core.errors import UsageError

METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski:P", "cosine", "gower", "haversine")
SCALES = ("standard", "range", "robust", "none", "learned")
WEIGHTS = ("uniform", "distance", "triangular", "gaussian", "optimal")
TASKS = ("classify", "regress")
SCHEMES = ("stratified", "kfold", "shuffle", "holdout", "loo", "group", "time")
CLASS_SCORES = ("accuracy", "balanced-accuracy", "f1-macro", "roc-auc", "log-loss")
NUMBER_SCORES = ("mae", "rmse", "r2")
FORMATS = ("table", "csv", "tsv", "json", "jsonl")

MOST_GRID_POINTS = 10_000

Names = str | Sequence[str]  # columns by header or position, as a list or joined by commas


@dataclass(frozen=True, kw_only=True)
class Options:
    """None means that knn infers the value. A command ignores the settings that it does not have."""

    # reading
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int = 0
    na: Sequence[str] = ()
    sheet: str | None = None
    date_format: str | None = None
    # columns
    target: str | None = None
    features: Names = ()
    ignore: Names = ()
    categorical: Names = ()
    numeric: Names = ()
    text: Names = ()
    keep: Names | None = None
    # distance and vote; tune-k takes comma lists for metric, scale and weights
    k: int | None = None
    metric: str | None = None
    scale: str | None = None
    column_weight: Mapping[str, float] = field(default_factory=dict)
    task: str | None = None
    weights: str | None = None
    balance: bool = False
    # predict
    query: Sequence[str] = ()
    fill: bool = False
    proba: bool = False
    neighbours: bool = False
    explain: bool = False
    interval: float | None = None
    agghoo: bool = False
    # tune-k
    grid: Sequence[int] | None = None
    cv: str | None = None
    folds: int | None = None
    repeats: int | None = None
    test_size: float | None = None
    group_column: str | None = None
    time_column: str | None = None
    score: str | None = None
    # recommend
    title_column: str | None = None
    id_column: str | None = None
    where: Sequence[str] = ()
    user: Sequence[str] = ()
    all_items: bool = False
    all_users: bool = False
    # running
    seed: int = 0
    jobs: int | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        for name in ("na", "query", "where", "user"):
            values = getattr(self, name)
            object.__setattr__(
                self, name, tuple(map(str, [values] if isinstance(values, str | int) else values))
            )
        for name, allowed in _CHOICES.items():
            if (given := getattr(self, name)) is not None:
                chosen = (_choice(name, part, allowed) for part in given.split(","))
                object.__setattr__(self, name, ",".join(dict.fromkeys(chosen)))
        if self.delimiter is not None:
            object.__setattr__(self, "delimiter", _SPELLED.get(self.delimiter.lower(), self.delimiter))
        self._check_ranges()

    def _check_ranges(self) -> None:
        for name, least in {"k": 1, "skip_rows": 0, "folds": 2, "repeats": 1, "jobs": 1, "seed": 0}.items():
            if (value := getattr(self, name)) is not None and not least <= value < 2**32:
                bound = f"at least {least}" if value < least else f"under {2**32:,}"
                raise UsageError(f"{flag(name)} must be {bound}, not {value}")
        for name, example in (("interval", 0.9), ("test_size", 0.3)):
            if (value := getattr(self, name)) is not None and not 0 < value < 1:
                raise UsageError(f"{flag(name)} must lie between 0 and 1, such as {example}, not {value:g}")
        if self.grid is not None and not (0 < len(self.grid) <= MOST_GRID_POINTS and min(self.grid) >= 1):
            raise UsageError(f"-k must give 1 to {MOST_GRID_POINTS:,} values, each at least 1")
        if not all(0 <= weight <= 1e12 for weight in self.column_weight.values()):
            raise UsageError("--column-weight takes weights from 0 to 1e12")
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal is '.' or ',', not '{self.decimal}'")
        if self.delimiter is not None and (not self.delimiter or set(self.delimiter) & set('"\r\n')):
            raise UsageError("--delimiter cannot be empty, a quote or a line break")
        try:
            codecs.getincrementaldecoder(self.encoding)
            "".encode(self.encoding)
        except LookupError:
            raise UsageError(f"unknown --encoding '{self.encoding}'; try cp1252, latin-1 or utf-16") from None

    def check_single_setting(self) -> None:
        for name in ("metric", "scale", "weights"):
            if "," in (getattr(self, name) or ""):
                raise UsageError(f"{flag(name)} takes one value here; knn tune-k compares several")


_SPELLED = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_CHOICES = {
    "metric": METRICS,
    "scale": SCALES,
    "weights": WEIGHTS,
    "task": TASKS,
    "cv": SCHEMES,
    "score": CLASS_SCORES + NUMBER_SCORES,
}


def flag(name: str) -> str:
    return "-k" if name == "k" else "--" + name.replace("_", "-")


def _choice(name: str, given: str, allowed: Sequence[str]) -> str:
    value = given.strip().lower()
    if name == "metric" and value.startswith("minkowski"):
        try:
            power = float(value.removeprefix("minkowski:"))
        except ValueError:
            power = math.nan
        if not power >= 1:
            raise UsageError("--metric minkowski:P needs a power P of at least 1, such as minkowski:3")
    elif value not in allowed:
        raise UsageError(f"{flag(name)} is one of {', '.join(allowed)}, not '{given}'")
    return value
