"""The table of metrics. Other modules ask a metric for its properties, and never compare its name.

Every metric ranks rows as some Minkowski distance does, once the rows are embedded. The search works in
that distance, and only its results are converted to the metric's own units.
"""

from dataclasses import field

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.frozen import frozen
from knncli.metrics import spheres


@frozen
class Definition:
    power: float = 2.0  # the p of the Minkowski distance that ranks rows as this metric does
    fixed_scale: str | None = None  # the scaling that is part of the metric, so that --scale has no say
    skips_missing: bool = False  # it is a weighted mean over the columns in which both rows have a value
    is_angular: bool = False  # only a row's direction counts, so it matters where zero lies
    is_geographic: bool = False  # it compares a latitude and a longitude, and nothing else
    unit: str = ""  # of its distances, where they have one
    sphere: spheres.Sphere | None = None  # the embedding, for a metric that is no Minkowski distance itself

    @property
    def is_euclidean(self) -> bool:
        return self == DEFINITIONS["euclidean"]


DEFINITIONS = {
    "euclidean": Definition(),
    "manhattan": Definition(power=1.0),
    "chebyshev": Definition(power=np.inf),
    "cosine": Definition(is_angular=True, sphere=spheres.COSINE),
    "gower": Definition(power=1.0, fixed_scale="range", skips_missing=True),
    "haversine": Definition(fixed_scale="none", is_geographic=True, unit="km", sphere=spheres.HAVERSINE),
}


def definition(name: str | None) -> Definition:
    """`name` is a value of --metric; None stands for the default."""
    family, _, power = (name or "euclidean").partition(":")
    return Definition(float(power)) if family == "minkowski" else DEFINITIONS[family]


def _no_weights() -> Floats:
    return np.empty(0)


@frozen
class Metric:
    """A distance over `Points`. Numbers arrive already weighted; codes and TF-IDF are weighted here."""

    name: str = "euclidean"
    code_weights: Floats = field(default_factory=_no_weights)  # (categories,)
    tfidf_weights: Floats = field(default_factory=_no_weights)  # (TF-IDF matrices,)
    number_weights: Floats = field(default_factory=_no_weights)  # what each adds to Gower's divisor

    @property
    def definition(self) -> Definition:
        return definition(self.name)

    @property
    def power(self) -> float:
        return self.definition.power

    @property
    def skips_missing(self) -> bool:
        return self.definition.skips_missing

    @property
    def column_weights(self) -> Floats:
        """(Points.width,), for a metric that skips missing values."""
        return np.concatenate([self.number_weights, self.code_weights, self.tfidf_weights])
