"""Find and check the two columns that haversine distance compares."""

from collections.abc import Mapping, Sequence

import numpy as np

from knncli.core.arrays import Bools
from knncli.core.errors import DataError, UsageError
from knncli.encode import kinds
from knncli.encode.features import Column, Feature
from knncli.read.table import Table
from knncli.read.texts import name_words

DEGREE_LIMITS = (90, 360)  # longitudes may run from 0 to 360
AXIS_WORDS = ({"lat", "latitude"}, {"lon", "lng", "long", "longitude"})


def coordinate_features(features: Sequence[Feature]) -> list[int]:
    """Which are latitude and longitude: by name, or else the only two numbers, in file order."""
    numbers = [at for at, feature in enumerate(features) if feature.kind == kinds.NUMBER]
    named = [
        [at for at in numbers if axis.intersection(name_words(features[at].name))] for axis in AXIS_WORDS
    ]
    if len(named[0]) == len(named[1]) == 1 and named[0] != named[1]:
        return named[0] + named[1]
    if len(numbers) != 2:
        raise UsageError("--metric haversine compares latitude and longitude. Name the two with --features")
    return sorted(numbers, key=lambda at: features[at].position)


def coordinate_readings(
    table: Table, columns: Sequence[Column], matched: Mapping[int, int] | None = None
) -> tuple[list[Column], Bools]:
    """The two columns in file order, and which rows (rows,) lack either.

    For queries, `matched` says where `table` has each training column.
    """
    pair = [columns[at] for at in coordinate_features([column.feature for column in columns])]
    lacking = np.zeros(len(table), bool)
    for column, axis, limit in zip(pair, ("latitude", "longitude"), DEGREE_LIMITS, strict=True):
        if (outside := np.abs(column.values) > limit).any():
            row = int(outside.argmax())
            position = column.feature.position
            place = table.place(row, position if matched is None else matched[position])
            raise DataError(f"{place}: {column.values[row]:g} is no {axis} in degrees")
        lacking |= np.isnan(column.values)
    return sorted(pair, key=lambda column: column.feature.position), lacking
