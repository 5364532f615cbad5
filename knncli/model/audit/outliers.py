"""How far each row of a table is from the others: its nearest row, and a score as an outlier."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import Points
from knncli.encode.encoder import Encoder
from knncli.encode.features import Values
from knncli.encode.schema import Schema
from knncli.metrics.metric import definition
from knncli.model.explaining import contributions, largest
from knncli.model.table_inputs import with_stand_ins
from knncli.model.table_order import content_order
from knncli.neighbours.index import Index
from knncli.neighbours.results import Neighbours

NEAR_ROWS = 10
# Outliers that come in a clump are each other's nearest rows. A tenth of the table is more than a clump.
WIDE_SHARE = 0.1
SAMPLED_ROWS = 600  # that stand for the table in the wide distance
TWIN_RATIO = 0.5  # of the distance to the last near row; a nearer row may be the same outlier again
NOTABLE = 0.1  # of a pair's distance


@frozen
class Distances:
    """All four: (rows,)."""

    nearest_row: Ints  # of the table; the first of several that tie
    nearest: Floats
    near: Floats  # the mean over the nearest few rows
    wide: Floats  # the mean over the nearest tenth of the table

    @staticmethod
    def joined(parts: Sequence["Distances"]) -> "Distances":
        names = [field.name for field in fields(Distances)]
        return Distances(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@frozen
class Case:
    """What a terminal shows beside a suspect row."""

    row: int
    neighbour: int
    positions: Sequence[int]  # of the columns that make the case, the strongest first


@frozen
class Outliers:
    schema: Schema
    values: Sequence[Values]  # with stand-ins for missing numbers
    encoder: Encoder
    rows: Ints  # of the table, rising: those that have something to be compared on
    points: Points
    index: Index
    k: int
    sampled: Ints | None  # places in `rows`, rising. None under -k, which needs no wide distance
    sample_index: Index | None

    @staticmethod
    def fit(
        schema: Schema,
        values: Sequence[Values],
        comparable: Bools,
        *,
        metric: str,
        scale: str,
        k: int | None,
        seed: int,
    ) -> "Outliers":
        """comparable: (table rows,), true of at least two."""
        places, order, _ = content_order(schema.features, values, seed)
        schema, values, order = schema.select(places), [values[at] for at in places], order[comparable[order]]
        if not definition(metric).skips_missing:
            values = with_stand_ins(schema.features, values, order)
        encoder, rows = Encoder.fit(schema, values, order, scale, metric), np.sort(order)
        points = encoder.encode(values, rows)[0]
        index = Index(points, encoder.metric)
        index.expected_queries = len(rows)
        if k is not None:
            return Outliers(schema, values, encoder, rows, points, index, k, None, None)
        sampled = np.sort(np.searchsorted(rows, order[:SAMPLED_ROWS]))
        sample_index = Index(points.take(sampled), encoder.metric)
        k = int(np.clip(len(rows) // 4, 1, NEAR_ROWS))
        return Outliers(schema, values, encoder, rows, points, index, k, sampled, sample_index)

    def distances(self, part: slice) -> Distances:
        """Of that part of `rows`."""
        places = np.arange(part.start, part.stop)
        found, distances = self.index.nearest(self.points.take(part), self.k, places)
        near = wide = distances.mean(axis=1)
        if self.sampled is not None and self.sample_index is not None:
            k, wide = max(self.k, int(WIDE_SHARE * len(self.sampled))), np.empty(len(places))
            is_sampled = np.isin(places, self.sampled)
            own_rows = np.searchsorted(self.sampled, places[is_sampled])
            for chosen, own in ((is_sampled, own_rows), (~is_sampled, None)):
                wide[chosen] = _mean_distances(self.sample_index, self.points.take(places[chosen]), k, own)
        return Distances(self.rows[found[:, 0]], distances[:, 0], near, wide)

    def scores(self, distances: Distances) -> Floats:
        """1 for an average row. Under -k, the plain mean distance. Both are of all the `rows`."""
        if self.sampled is None:
            return distances.near
        both = distances.near + distances.wide
        mean = np.sort(both).mean()  # sorted, so that the order of the rows changes no digit
        return both / mean if mean > 0 else np.ones(len(both))

    def outlier_cases(self, rows: Ints) -> list[Case]:
        places = np.searchsorted(self.rows, rows)
        found, distances = self.index.nearest(self.points.take(places), self.k, places)
        first_apart = (distances >= TWIN_RATIO * distances[:, -1:]).argmax(axis=1)
        return self._differences(rows, self.rows[found[np.arange(len(rows)), first_apart]], NOTABLE)

    def closest_pairs(self, distances: Distances, count: int) -> list[Case]:
        """No row twice. Among equally close pairs, the most isolated are the least likely to be chance."""
        pairs, seen = [], set[int]()
        for at in np.lexsort((-distances.near, distances.nearest)):
            pair = int(self.rows[at]), int(distances.nearest_row[at])
            if seen.isdisjoint(pair):
                pairs.append(pair)
                seen.update(pair)
            if len(pairs) == count:
                break
        rows, others = np.transpose(pairs)
        return self._differences(rows, others, 0.0)

    def _differences(self, rows: Ints, others: Ints, least_share: float) -> list[Case]:
        """The columns that make up most of each pair's distance. Both: (pairs,), of the table."""
        asked = [column[rows] for column in self.values]
        parts = contributions(self.encoder, asked, self.values, others[:, None])[:, 0]
        features = largest(parts, least_share * parts.sum(axis=1, keepdims=True))
        return cases(self.schema, rows, others, features)


def cases(schema: Schema, rows: Ints, neighbours: Ints, features: Ints) -> list[Case]:
    """rows, neighbours: (cases,). features: (cases, few), places in the schema, padded with -1."""
    return [
        Case(row, neighbour, [schema.positions[at] for at in places if at >= 0])
        for row, neighbour, places in zip(rows.tolist(), neighbours.tolist(), features.tolist(), strict=True)
    ]


def _mean_distances(index: Index, queries: Points, k: int, own_rows: Ints | None) -> Floats:
    """From each query to its k nearest rows: (queries,)."""

    def mean(_: Ints, neighbours: Neighbours) -> Floats:
        amounts = neighbours.distance * neighbours.count * neighbours.share(k)
        return np.bincount(neighbours.query, amounts, neighbours.queries) / k

    means = np.empty(len(queries))
    for positions, block in index.search(queries, k, mean, own_rows):
        means[positions] = block
    return means
