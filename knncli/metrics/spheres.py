"""Cosine and haversine distance rank rows as the chord between points on a unit sphere does."""

from collections.abc import Callable

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.threads import for_slices

EARTH_RADIUS_KM = 6371.0088  # the IUGG's mean radius
SHORTEST_CHORD = 1e-15  # on a unit sphere, anything shorter is rounding
_CACHED_VALUES = 1 << 17


@frozen
class Sphere:
    """`embed` takes points without category codes, and whether they are queries."""

    embed: Callable[[Points, bool], Points]
    from_chords: Callable[[Floats], Floats]
    to_chord: Callable[[float], float]


def on_globe(points: Points, as_queries: bool = False) -> Points:
    """From latitude and longitude in degrees to x, y and z."""
    latitude, longitude = np.radians(points.numbers).T
    ring = np.cos(latitude)
    return Points.of(np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]))


def _kilometres(chords: Floats) -> Floats:
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1))


def _chord_of_kilometres(kilometres: float) -> float:
    return 2 * float(np.sin(min(kilometres / (2 * EARTH_RADIUS_KM), np.pi / 2)))


def _unit_vectors(points: Points, as_queries: bool) -> Points:
    """A zero vector has no direction. Two extra axes give it one that nothing else has, at distance 1."""
    numbers = points.numbers
    norms = np.zeros(len(points)) + sum(map(csr.squared_norms, points.tfidf))
    unit = np.zeros((len(points), numbers.shape[1] + 2))

    def normalize(part: slice) -> None:
        lengths = np.sqrt(np.einsum("ij,ij->i", numbers[part], numbers[part]) + norms[part])
        unit[part, -1 if as_queries else -2] = lengths == 0
        norms[part] = np.where(lengths == 0, 1, lengths)
        np.divide(numbers[part], norms[part, None], out=unit[part, :-2])

    for_slices(normalize, len(unit), _CACHED_VALUES // unit.shape[1])
    return Points.of(unit, tuple(csr.scale_rows(terms, 1 / norms) for terms in points.tfidf))


def _cosine_distances(chords: Floats) -> Floats:
    return chords**2 / 2


def _chord_of_cosine(distance: float) -> float:
    return float(np.sqrt(2 * distance))


HAVERSINE = Sphere(on_globe, _kilometres, _chord_of_kilometres)
COSINE = Sphere(_unit_vectors, _cosine_distances, _chord_of_cosine)
