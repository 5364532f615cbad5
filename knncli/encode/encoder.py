"""The encoder turns feature values into points. It knows only the rows that it was fitted on."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.core.threads import in_parallel, slices
from knncli.encode import kinds
from knncli.encode.categories import CategoryMap
from knncli.encode.features import Feature, Values, take
from knncli.encode.globe import coordinate_features
from knncli.encode.likeness import Rarity, is_missing, missing_axes, rarity_vectors
from knncli.encode.scaling import NumberScaler, Origin, Scale, VectorScale
from knncli.encode.schema import Schema
from knncli.encode.terms import idf, tfidf
from knncli.metrics.metric import Definition, Metric, definition
from knncli.read.date_fields import SECONDS_A_DAY

if TYPE_CHECKING:  # with -k, nothing is learned
    from knncli.encode.embedding import Embedding

LONG_COLUMN = 50_000  # rows; on shorter ones, threads mostly wait for one another
VALUES_PER_TASK = 1 << 21
HIGHEST_SUMMED_POWER = 8  # above it, the largest difference is all but the whole distance
LARGEST_DIFFERENCE = 1e30  # its eighth power is still a float64

# What is fitted to one feature; the array is the IDFs of its terms. A constant feature gets None.
Transformer = Scale | VectorScale | CategoryMap | Rarity | Floats | None
Kind = TypeVar("Kind")


@frozen
class Policy:
    """Where an encoder departs from scikit-learn's imputer, scaler, one-hot encoder and TF-IDF."""

    # Numbers beyond Tukey's fences are drawn in, and a vector column is scaled to its spread.
    tames_outliers: bool = False
    # A shared category, tag or word counts by how rare it is, and a whole column adds at most 1.
    weighs_rarity: bool = False
    # A missing value is like nothing, not even another missing value. Needed for `weighs_rarity`.
    missing_is_unlike: bool = False
    # A query's terms that training lacks count in its length, so that half a match is not a whole one.
    counts_unseen_terms: bool = False
    # Under --scale none, constant numbers stay and vectors keep their lengths.
    keeps_geometry: bool = False


TEXTBOOK = Policy()


@frozen
class Encoder:
    """Each dictionary is keyed by a feature's place in the schema.

    A point's numbers are the scaled numbers, then the vectors, then the axes of the learned embedding.
    Its sparse vectors are those of `idfs`, then of `rarities`, then one for all of `missing_spreads`.
    """

    metric: Metric
    scales: dict[int, Scale] = field(default_factory=dict)
    vector_scales: dict[int, VectorScale] = field(default_factory=dict)
    category_maps: dict[int, CategoryMap] = field(default_factory=dict)
    idfs: dict[int, Floats] = field(default_factory=dict)
    embedding: "Embedding | None" = None
    # Empty under the textbook policy. With these, encode all the rows to be compared in one call.
    rarities: dict[int, Rarity] = field(default_factory=dict)
    missing_spreads: dict[int, float] = field(default_factory=dict)

    @staticmethod
    def fit(
        schema: Schema,
        values: Sequence[Values],
        rows: Ints | None,
        scale: str,
        metric: str,
        policy: Policy = TEXTBOOK,
    ) -> "Encoder":
        """Fit on `rows` of the values, or on all of them. `scale` and `metric` are the options' values."""
        distance = definition(metric)
        if distance.is_geographic:
            unscaled = Scale(Origin(), fill=0.0, centre=0.0, factor=1.0)
            return Encoder(Metric(metric), dict.fromkeys(coordinate_features(schema.features), unscaled))
        rows, scale = _unless_all(rows, values), distance.fixed_scale or scale

        def fit_features(places: slice) -> list[Transformer]:
            return [
                _fit_transformer(feature, take(column, rows), weight, scale, distance, policy)
                for feature, column, weight in zip(
                    schema.features[places], values[places], schema.weights[places], strict=True
                )
            ]

        count = values[0].shape[0]
        tasks = slices(len(values), VALUES_PER_TASK // count if count > LONG_COLUMN else len(values))
        fitted = list(chain.from_iterable(in_parallel(fit_features, tasks)))
        encoder = Encoder(
            Metric(metric),
            scales=_of_type(fitted, Scale),
            vector_scales=_of_type(fitted, VectorScale),
            category_maps=_of_type(fitted, CategoryMap),
            idfs=_of_type(fitted, np.ndarray),
            rarities=_of_type(fitted, Rarity),
        )
        if policy.missing_is_unlike:
            encoder = replace(encoder, missing_spreads=encoder._fit_missing_spreads(values, rows))
        return replace(encoder, metric=encoder._weighted_metric(schema.weights, policy))

    def _fit_missing_spreads(self, values: Sequence[Values], rows: Ints | None) -> dict[int, float]:
        """For each number or vector with missing values, the RMS distance between two known ones."""
        spreads = {}
        for at in [*self.scales, *self.vector_scales]:
            column = take(values[at], rows)
            if (missing := is_missing(column)).any() and len(known := column[~missing]):
                if at in self.scales:
                    scaled = NumberScaler([self.scales[at]]).transform([known], None, len(known))
                else:
                    scaled = self.vector_scales[at].apply(known)
                spreads[at] = float(np.sqrt(2 * scaled.var(axis=0).sum()))
        return {at: spread for at, spread in spreads.items() if spread > 0}

    def _weighted_metric(self, weights: Floats, policy: Policy) -> Metric:
        """weights: (features,)."""
        number_weights = [weights[list(self.scales)]]
        for at, scale in self.vector_scales.items():
            number_weights.append(np.full(scale.columns, weights[at] / scale.columns))
        # Unit vectors with nothing in common are √2 apart. Gower's distance allows for that by itself.
        unit = np.sqrt(0.5) if policy.weighs_rarity and not self.metric.definition.skips_missing else 1.0
        sparse_weights = [*weights[list(self.idfs)], *unit * weights[list(self.rarities)]]
        if self.missing_spreads:
            sparse_weights.append(np.linalg.norm(list(self.missing_spreads.values())))
        return Metric(
            self.metric.name,
            code_weights=weights[list(self.category_maps)],
            tfidf_weights=np.array(sparse_weights),
            number_weights=np.concatenate(number_weights),
        )

    @cached_property
    def _number_scaler(self) -> NumberScaler:
        return NumberScaler(list(self.scales.values()))

    def encode(self, values: Sequence[Values], rows: Ints | None = None) -> tuple[Points, Floats | None]:
        """The points of `rows`, or of all the values, and the embedding's trend at each, if it has one."""
        rows = _unless_all(rows, values)
        count = values[0].shape[0] if rows is None else len(rows)
        blocks = [self._number_scaler.transform([values[at] for at in self.scales], rows, count)]
        blocks += [scale.apply(take(values[at], rows)) for at, scale in self.vector_scales.items()]
        trend = None
        if self.embedding is not None:
            axes, trend = self.embedding.transform(values, rows)
            blocks.append(axes)
        blocks = [block for block in blocks if block.shape[1]] or blocks[:1]  # a lone block needs no copy
        numbers = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        codes = np.empty((count, len(self.category_maps)), np.int32)
        for column, (at, category_map) in enumerate(self.category_maps.items()):
            codes[:, column] = category_map.code_of[take(values[at], rows)]
        return Points(numbers, codes, self._sparse_vectors(values, rows)), trend

    def _sparse_vectors(self, values: Sequence[Values], rows: Ints | None) -> tuple[csr.Matrix, ...]:
        vectors = [tfidf(take(values[at], rows), idfs) for at, idfs in self.idfs.items()]
        if self.rarities:
            columns = [take(values[at], rows) for at in self.rarities]
            vectors += rarity_vectors(list(self.rarities.values()), columns)
        if self.missing_spreads:
            incomplete = {at: take(values[at], rows) for at in self.missing_spreads}
            vectors.append(missing_axes(self.missing_spreads, incomplete))
        return tuple(vectors)

    def contributions(self, left: Sequence[Values], right: Sequence[Values], differences: Floats) -> Floats:
        """What each feature adds to the distance between pairs of rows: (pairs, features).

        differences: (pairs, Points.width), from `ExactDistance.differences`.
        """
        widths = [len(self.scales), *(scale.columns for scale in self.vector_scales.values())]
        widths.append(0 if self.embedding is None else self.embedding.width)
        numbers, *vectors, learned, others = np.split(self._powered(differences), np.cumsum(widths), axis=1)
        parts = np.zeros((len(differences), len(left)))
        parts[:, list(self.scales)] = numbers
        categorical = [*self.category_maps, *self.idfs, *self.rarities]
        parts[:, categorical] = others[:, : len(categorical)]
        for at, sizes in zip(self.vector_scales, vectors, strict=True):
            parts[:, at] = sizes.sum(axis=1)
        return parts if self.embedding is None else parts + self.embedding.contributions(left, right, learned)

    def _powered(self, differences: Floats) -> Floats:
        """Each of the differences, (pairs, Points.width), as it counts in the metric's sum."""
        sizes = np.abs(np.nan_to_num(differences))
        if self.metric.power <= HIGHEST_SUMMED_POWER:
            return np.minimum(sizes, LARGEST_DIFFERENCE) ** self.metric.power
        is_largest = sizes == sizes.max(axis=1, keepdims=True, initial=0)
        return sizes * is_largest


def _fit_transformer(
    feature: Feature, values: Values, weight: float, scale: str, distance: Definition, policy: Policy
) -> Transformer:
    """Numbers and vectors take their weight here; the metric weighs the others."""
    if feature.kind == kinds.VECTOR:
        return _fit_vectors(values, weight, scale, distance, policy)
    if feature.is_numeric:
        per_unit = weight / SECONDS_A_DAY if feature.kind == kinds.DATE and scale == "none" else weight
        return _fit_numbers(values, per_unit, scale, distance, policy)
    if policy.missing_is_unlike:
        return Rarity.fit(feature, values, shrunk=policy.weighs_rarity)
    if feature.categories is not None:
        return CategoryMap.fit(feature.categories, values, distance.skips_missing)
    return idf(values, counts_unseen=policy.counts_unseen_terms)


def _fit_numbers(
    values: Floats, weight: float, scale: str, distance: Definition, policy: Policy
) -> Scale | None:
    """values: (rows,), NaN where missing."""
    fenced = policy.tames_outliers and scale == "range"
    fitted = Scale.fit(values, scale, centred=distance.is_angular, fenced=fenced)
    if fitted is None:
        constant = float(np.fmax.reduce(values))
        if not (policy.keeps_geometry and scale == "none") or np.isnan(constant):
            return None
        fitted = Scale(Origin(), fill=constant, centre=0.0, factor=1.0)
    keeps_missing = distance.skips_missing and not policy.missing_is_unlike
    return replace(fitted, factor=fitted.factor * weight, fill=np.nan if keeps_missing else fitted.fill)


def _fit_vectors(
    vectors: Floats, weight: float, scale: str, distance: Definition, policy: Policy
) -> VectorScale:
    """vectors: (rows, width), a row of NaN where missing."""
    width = vectors.shape[1]
    if policy.keeps_geometry and scale == "none":
        return VectorScale(width, weight, fill=0.0, normalises=False)
    if policy.tames_outliers:
        return VectorScale.fit_to_spread(vectors, weight, distance.power)
    if policy.missing_is_unlike:
        return VectorScale(width, weight, fill=0.0)
    if distance.skips_missing:
        # Gower's sum must stay within the weight, and unit vectors differ by up to 2√width in sum.
        return VectorScale(width, weight / (2 * width**0.5), fill=np.nan)
    return VectorScale(width, weight, fill=0.0, missing_axis=bool(is_missing(vectors).any()))


def _of_type(fitted: Sequence[Transformer], kind: type[Kind]) -> dict[int, Kind]:
    return {at: part for at, part in enumerate(fitted) if isinstance(part, kind)}


def _unless_all(rows: Ints | None, values: Sequence[Values]) -> Ints | None:
    """None for all the rows in order, which saves copying them."""
    if rows is None or (len(rows) == values[0].shape[0] and (rows[1:] > rows[:-1]).all()):
        return None
    return rows
