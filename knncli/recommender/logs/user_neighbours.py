"""Personal scores: a weighted vote of the most similar users, smoothed by the user's own items' vectors.

Each user needs only the rows around them, so one list is quick on any log and no user-by-user or
item-by-item matrix is built. Users are scored in blocks, and a user's scores do not depend on the block.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.recommender.logs.interactions import Interactions, degree_weights, scale_columns
from knncli.recommender.logs.top_k import TopK, best_two, dense_top_k, sparse_top_k

NEIGHBOURS = 200
CANDIDATES = 80  # the best-voted items, which are then smoothed
OWN_VOTE = 0.5  # with --include-seen the user votes too, with this share of the neighbours' total weight
REASON_SHRINKAGE = 30  # users, added to an item's degree when it competes to be a reason
SMOOTH_POPULARITY = 0.45  # undoes the normalisation that the item vectors were fitted with
CELLS_IN_A_BLOCK = 1 << 20  # users times items or neighbours' entries, so that a block stays in cache
MOST_USERS_IN_A_BLOCK = 256
TINY = np.float32(1e-30)  # keeps divisors from 0


@frozen
class Weighting:
    """How neighbours are found and weighted."""

    name: str
    rarity: float  # a shared item is divided by this power of its degree, since rare ones say more
    activity: float  # a neighbour is divided by this power of their degree
    sharpness: float  # the power of the similarities that the regression starts from
    own_weight: float  # of the user's own items in the regression, where others have 1, as in implicit ALS
    ridge: float  # the penalty, relative to the Gram matrix's diagonal for a user of average degree
    steps: int  # of conjugate gradients; a rough solution ranks as well as the exact one


# Found by coordinate search on hold-outs of Gowalla's training events, and of MovieLens.
SPARSE = Weighting("sparse", rarity=0.5, activity=0.25, sharpness=1.25, own_weight=4, ridge=16, steps=2)
DENSE = Weighting("dense", rarity=0.25, activity=0.5, sharpness=1, own_weight=1, ridge=4, steps=3)


@frozen
class Settings:
    """The constants that are chosen for each log."""

    weighting: Weighting
    popularity: float = -0.15  # a score is multiplied by this power of the item's degree
    smoothing: float = 0.25  # the weight of the item vectors, where the vote has 1
    half_life: float | None = None  # of an event, as a share of the log's events


@frozen
class Candidates:
    """The parts of the scores, all (users, candidates). Unused places have no votes."""

    items: Ints
    votes: Floats
    smoothed: Floats  # by the item vectors
    degrees: Floats  # of the items

    @staticmethod
    def joined(blocks: Sequence["Candidates"]) -> "Candidates":
        return Candidates(
            np.vstack([block.items for block in blocks]),
            np.vstack([block.votes for block in blocks]),
            np.vstack([block.smoothed for block in blocks]),
            np.vstack([block.degrees for block in blocks]),
        )

    def scores(self, settings: Settings) -> Floats:
        """At most 1, and positive wherever there is a vote."""
        popularity = self.degrees ** np.float32(settings.popularity)
        total = _max_scaled(self.votes * popularity)
        total += settings.smoothing * _max_scaled(self.smoothed * popularity)
        return total / (1 + np.float32(settings.smoothing) * self.smoothed.any(axis=1, keepdims=True))


def _max_scaled(scores: Floats) -> Floats:
    return scores / np.maximum(scores.max(axis=1, keepdims=True), TINY)


@frozen
class Neighbourhoods:
    """A block of users and their neighbours. A cell is `user's place in the block * items + item`."""

    queries: csr.Matrix  # (users, items)
    own_cells: Ints  # of the queries' entries
    rows: csr.Matrix  # (users * NEIGHBOURS, cells): block-diagonal, so one product serves every user
    similarities: Floats  # (users, NEIGHBOURS), 0 in unused places
    scales: Floats  # the same shape: what each neighbour's activity multiplies them by
    weights: Floats  # the same shape: each neighbour's weight in the vote


def neighbour_entries(interactions: Interactions) -> float:
    """About how many entries the rows of one user's neighbours hold. Long rows are met more often."""
    lengths = csr.row_lengths(interactions.matrix).astype(float)
    return NEIGHBOURS * max(lengths @ lengths, 1) / max(lengths.sum(), 1)


@frozen
class UserNeighbours:
    interactions: Interactions
    settings: Settings
    vectors: Floats | None  # (items, dimensions), from spectral.py
    indexed: bool = False  # transpose the log once, which pays for many lists

    def for_many(self) -> "UserNeighbours":
        """Indexed at once, so that threads do not each do it."""
        model = replace(self, indexed=True)
        _ = model.recent.by_item, model.interactions.item_degrees
        return model

    @cached_property
    def recent(self) -> Interactions:
        """The log with old events counting for less, if the settings have a half-life."""
        return self.interactions.decayed(self.settings.half_life)

    @cached_property
    def _user_weights(self) -> Floats:
        return degree_weights(self.interactions.user_degrees, -self.settings.weighting.activity)

    @cached_property
    def _item_weights(self) -> Floats:
        return degree_weights(self.interactions.item_degrees, -self.settings.weighting.rarity)

    @cached_property
    def _reason_weights(self) -> Floats:
        """As in a cosine, so that a best seller is not the reason for everything; nor an obscure item."""
        return degree_weights(self.interactions.item_degrees + REASON_SHRINKAGE, -0.5)

    @cached_property
    def _popularity(self) -> Floats:
        return degree_weights(self.interactions.item_degrees, self.settings.popularity)

    @cached_property
    def block_size(self) -> int:
        cells = max(self.interactions.matrix.shape[1], neighbour_entries(self.interactions))
        return int(np.clip(CELLS_IN_A_BLOCK // cells, 1, MOST_USERS_IN_A_BLOCK))

    def neighbourhoods(self, users: Ints, queries: csr.Matrix) -> Neighbourhoods:
        """queries: (len(users), items), usually the users' own rows of `recent`."""
        count, items = queries.shape
        nearest = self._nearest(users, scale_columns(queries, self._item_weights))
        rows = self.recent.matrix[nearest.columns.ravel()]
        first_cells = np.arange(count, dtype=np.int32) * np.int32(items)
        # Shift each user's neighbours to that user's own stretch of columns.
        rows.indices += np.repeat(first_cells, np.diff(rows.indptr[::NEIGHBOURS]))
        rows = csr.with_width(rows, count * items)
        own_cells = np.repeat(first_cells, csr.row_lengths(queries)) + queries.indices
        scales = self._user_weights[nearest.columns] * (nearest.scores > 0)
        targets = _max_scaled(nearest.scores) ** np.float32(self.settings.weighting.sharpness)
        weights = self._ridge_weights(rows, scales, own_cells[queries.data > 0], targets) * scales
        return Neighbourhoods(queries, own_cells, rows, nearest.scores, scales, weights)

    def _nearest(self, users: Ints, queries: csr.Matrix) -> TopK:
        """(users, NEIGHBOURS): the other users with the largest weighted dot products."""
        if self.indexed:
            products = queries @ self.recent.by_item
        else:
            items = np.unique(queries.indices)
            products = queries[:, items] @ self.recent.users_of(items)
        products.data *= self._user_weights.take(products.indices)
        products.data[products.indices == np.repeat(users, csr.row_lengths(products))] = 0
        return sparse_top_k(products, NEIGHBOURS)

    @cached_property
    def _ridge(self) -> np.float32:
        degrees, weighting = self.interactions.user_degrees, self.settings.weighting
        return np.float32(weighting.ridge * max(degrees.mean(), 1) ** (1 - 2 * weighting.activity))

    def _ridge_weights(self, rows: csr.Matrix, scales: Floats, own_cells: Ints, targets: Floats) -> Floats:
        """Solve (Gram matrix of the scaled rows + ridge) weights = targets, by conjugate gradients.

        Ten neighbours with the same items then share one vote, where similarity alone gives them ten.
        scales, targets and the result: (users, NEIGHBOURS).
        """
        weighting, transposed = self.settings.weighting, rows.T

        def dot(left: Floats, right: Floats) -> Floats:
            return (left * right).sum(axis=1, keepdims=True)

        weights, residual, direction = np.zeros_like(targets), targets, targets
        for _ in range(weighting.steps):
            votes = transposed @ (direction * scales).ravel()
            votes[own_cells] *= weighting.own_weight
            product = (rows @ votes).reshape(scales.shape) * scales + self._ridge * direction
            error = dot(residual, residual)
            step = error / (dot(direction, product) + TINY)
            weights += step * direction
            residual = residual - step * product
            direction = residual + dot(residual, residual) / (error + TINY) * direction
        return weights

    def candidates(self, block: Neighbourhoods, count: int, factors: Floats, *, repeats: bool) -> Candidates:
        """The `count` best-voted items after scaling by `factors`, (items,).

        With `repeats`, the user's own items may be among them.
        """
        queries = block.queries
        votes = block.rows.T @ block.weights.ravel()
        if repeats:
            totals = np.where(block.weights.any(axis=1), np.maximum(block.weights, 0).sum(axis=1), 1)
            own_votes = np.maximum(votes[block.own_cells], 0)
            own_votes += OWN_VOTE * totals[csr.entry_rows(queries)] * queries.data
            votes[block.own_cells] = own_votes * (queries.data > 0)
        else:
            votes[block.own_cells] = 0
        votes = votes.reshape(queries.shape)
        votes *= self._popularity * factors
        top = dense_top_k(votes, count)
        degrees = np.maximum(self.interactions.item_degrees[top.columns], 1).astype(np.float32)
        smoothed = np.zeros_like(top.scores)
        if self.vectors is not None:
            user_vectors = scale_columns(queries, self._item_weights) @ self.vectors
            products = (self.vectors.take(top.columns, axis=0) @ user_vectors[:, :, None])[:, :, 0]
            products *= factors[top.columns]
            smoothed = np.maximum(products, 0) * degrees ** np.float32(SMOOTH_POPULARITY) * (top.scores > 0)
        return Candidates(top.columns, top.scores / self._popularity[top.columns], smoothed, degrees)

    def leading_sources(self, block: Neighbourhoods, items: Ints) -> Ints:
        """For items, (users, k) with -1 for none, the two own items that earned most of each one's vote.

        A neighbour's vote is shared among the items that they have in common. Returns (users, k, 2).
        """
        queries, listed = block.queries, items >= 0
        cells = (np.arange(len(items))[:, None] * queries.shape[1] + items)[listed]
        # Both have a row for each neighbour: the listed items that they have, and the user's own.
        # A listed item that the user has had counts as the user's own, and so gets no votes.
        votes, shared = _column_groups(block.rows, [cells, block.own_cells])
        shares = np.maximum(block.weights, 0) / np.maximum(block.similarities, TINY) * block.scales
        votes.data *= np.repeat(shares.ravel(), csr.row_lengths(votes))
        earned = votes.T.tocsr() @ shared
        earned.data *= (queries.data * self._reason_weights[queries.indices]).take(earned.indices)
        sources = np.full((*items.shape, 2), -1)
        sources[listed] = np.append(queries.indices, -1)[best_two(earned)]
        return sources


def _column_groups(matrix: csr.Matrix, groups: Sequence[Ints]) -> list[csr.Matrix]:
    """`matrix[:, columns]` for each group of a few of very many columns, with one look-up per entry.

    A column that is in two groups is filled only in the later one.
    """
    group_of = np.full(matrix.shape[1], -1, np.int8)
    place_of = np.empty(matrix.shape[1], np.int32)
    for group, columns in enumerate(groups):
        group_of[columns], place_of[columns] = group, np.arange(len(columns))
    entry_groups, parts = group_of.take(matrix.indices), []
    for group, columns in enumerate(groups):
        entries = np.flatnonzero(entry_groups == group)
        places, starts = place_of.take(matrix.indices.take(entries)), np.searchsorted(entries, matrix.indptr)
        parts.append(csr.from_parts(matrix.data.take(entries), places, starts, len(columns)))
    return parts
