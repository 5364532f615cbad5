"""What is asked of a predictor, and what it gives back."""

from collections.abc import Iterable
from dataclasses import fields

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Floats, Ints, Targets
from knncli.core.frozen import frozen


@frozen
class Request:
    """What to work out besides the prediction."""

    proba: bool = False
    spread: bool = False
    neighbours: bool = False


@frozen
class Predictions:
    """Each array has an entry per query, or is None if it was not asked for."""

    prediction: Targets
    nearest: Floats  # the distance to the nearest row
    confidence: Floats | None = None
    tied: Bools | None = None  # whether the winning class only tied
    proba: Floats | None = None  # (queries, classes)
    spread: Floats | None = None  # how much the neighbours' numbers disagree
    lower: Floats | None = None
    upper: Floats | None = None
    pushes: Floats | None = None  # (queries, features): how far each value moves the answer
    more_tied: Ints | None = None  # how many rows tie with the last neighbour but are not listed
    # The neighbours, each (queries, k):
    row: Ints | None = None
    distance: Floats | None = None
    weight: Floats | None = None
    adjusted: Floats | None = None  # each one's value, moved along the learned trend
    contributions: Floats | None = None  # (queries, k, features), to the distance

    @staticmethod
    def gathered(parts: Iterable[tuple[Ints | slice, "Predictions"]], queries: int) -> "Predictions":
        """Put parts that come with their positions into one."""
        whole: dict[str, AnyArray] = {}
        for positions, part in parts:
            for name in _FIELDS:
                if (values := getattr(part, name)) is not None:
                    if name not in whole:
                        whole[name] = np.empty((queries, *values.shape[1:]), values.dtype)
                    whole[name][positions] = values
        return Predictions(**whole)


_FIELDS = [field.name for field in fields(Predictions)]
