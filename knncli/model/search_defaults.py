"""What a search compares, and by which distance, where the options leave that open.

With no target there is nothing to tune on, so the kinds of the columns decide.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from knncli.core.frozen import frozen
from knncli.core.options.columns import DistanceOptions
from knncli.encode import kinds
from knncli.encode.features import Feature, Values
from knncli.encode.globe import AXIS_WORDS, DEGREE_LIMITS, coordinate_features
from knncli.metrics.metric import definition
from knncli.read.texts import name_words

NARROWEST_EMBEDDING = 16  # fewer numbered columns are as likely separate measurements
MOST_SPREAD_RATIO = 10  # an embedding's dimensions share a unit, so their ranges are alike


@frozen
class Comparison:
    places: Sequence[int]  # among the features on offer
    metric: str
    scale: str
    is_embedding: bool = False  # the places make up one vector, which the user computed


def choose_comparison(
    features: Sequence[Feature], values: Sequence[Values], given: DistanceOptions, *, named: bool
) -> Comparison:
    """Coordinates or an embedding stand for the whole row, and the columns beside them only describe it.

    But where the user has `named` columns, none is dropped.
    """
    metric = definition(given.metric)
    if given.metric and metric.is_geographic:
        return Comparison(sorted(coordinate_features(features)), given.metric, "none")

    def suffices(places: Sequence[int]) -> bool:
        return len(places) == len(features) or (bool(places) and not named)

    if not (given.metric or given.scale) and suffices(places := _coordinates(features, values)):
        return Comparison(places, "haversine", "none")
    if given.scale in (None, "none"):
        if suffices(places := _vector_column(features)):
            default = "euclidean" if given.scale else "cosine"
            return Comparison(places, given.metric or default, "none", is_embedding=True)
        if suffices(places := _numbered_columns(features, values, is_angular=metric.is_angular)):
            return Comparison(places, given.metric or "euclidean", "none", is_embedding=True)
    # For text, cosine ranks as Euclidean distance does, on a scale that makes a radius easy to choose.
    is_text = all(feature.kind in (kinds.TEXT, kinds.TAGS, kinds.VECTOR) for feature in features)
    default = "cosine" if is_text else "euclidean"
    return Comparison(range(len(features)), given.metric or default, given.scale or "standard")


def _axis(name: str) -> int | None:
    """0 for a header that names a latitude, and 1 for a longitude."""
    for axis, words in enumerate(AXIS_WORDS):
        if words.intersection(name_words(name)):
            return axis
    return None


def coordinate_pair(names: Sequence[str]) -> list[int]:
    """Where the one latitude and the one longitude are among the headers, or else nothing."""
    axes = list(map(_axis, names))
    return [axes.index(0), axes.index(1)] if axes.count(0) == axes.count(1) == 1 else []


def _coordinates(features: Sequence[Feature], values: Sequence[Values]) -> list[int]:
    """A latitude and a longitude in degrees, if they are the only numbers."""
    measured = [
        at for at, feature in enumerate(features) if feature.is_numeric or feature.kind == kinds.VECTOR
    ]
    pair = [measured[at] for at in coordinate_pair([features[at].name for at in measured])]
    if not len(pair) == len(measured) == 2 or any(features[at].kind != kinds.NUMBER for at in pair):
        return []
    beyond = (np.abs(values[at]) > limit for at, limit in zip(pair, DEGREE_LIMITS, strict=True))
    return [] if any(rows.any() for rows in beyond) else measured


def _vector_column(features: Sequence[Feature]) -> list[int]:
    vectors = [at for at, feature in enumerate(features) if feature.kind == kinds.VECTOR]
    return vectors if len(vectors) == 1 and features[vectors[0]].sentence_model is None else []


def _numbered_columns(
    features: Sequence[Feature], values: Sequence[Values], *, is_angular: bool
) -> list[int]:
    """Columns such as e0, e1, e2 that hold one vector. Asking for cosine says that there is one."""
    numbers = [at for at, feature in enumerate(features) if feature.is_numeric]
    by_stem = defaultdict(list)
    for at in numbers:
        by_stem[re.sub(r"\d+", "0", features[at].name)].append(at)
    series = max(by_stem.values(), key=len, default=[])
    is_wide, is_alone = len(series) >= NARROWEST_EMBEDDING, len(series) == len(numbers) > 1
    if is_angular:
        return series if is_wide or is_alone else []
    if not (is_wide and is_alone):
        return []
    spreads = np.array([np.fmax.reduce(values[at]) - np.fmin.reduce(values[at]) for at in series])
    spreads = spreads[spreads > 0]
    are_alike = spreads.max(initial=0) <= MOST_SPREAD_RATIO * spreads.min(initial=np.inf)
    # Whole numbers under q1, q2, q3 are a survey's answers.
    return series if are_alike and any((values[at] % 1 > 0).any() for at in series) else []
