"""Items that the same people like, by shrunk cosine similarity. Only the rows asked for are computed."""

from collections.abc import Callable, Sequence

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints, Strings
from knncli.core.frozen import frozen
from knncli.read.texts import Texts
from knncli.recommender.logs.interactions import Interactions, binarised
from knncli.recommender.logs.log import Wording
from knncli.recommender.logs.top_k import LEAST_SCORE, best_two, sparse_top_k
from knncli.recommender.picks import Lists

SHRINKAGE = 10  # with this many people in common, a similarity counts by half
MOST_DAMPING = 0.9  # the share of its personal score that the item most like an --unlike loses
PairDistances = Callable[[Ints, Ints], Floats | None]  # between rows, both (pairs,), if the catalogue has any


@frozen
class Similarities:
    scores: csr.Matrix  # (sources, items), float32
    overlaps: csr.Matrix  # the same entries: how many people like both
    user_counts: Ints  # (sources,): how many people like each


@frozen
class ItemNeighbours:
    interactions: Interactions
    titles: Strings  # (items,)
    wording: Wording
    allowed: Bools  # (items,)
    indexed: bool = False  # transpose the log once, which pays for many lists

    def similarities(self, sources: Ints) -> Similarities:
        log = self.interactions
        if self.indexed:
            users, rows, binary = log.by_item[sources], log.positive, log.binary
        else:
            users = log.users_of(sources)
            used = np.unique(users.indices)
            part = Interactions(log.matrix[used])
            users, rows, binary = users[:, used], part.positive, part.binary
        products = users @ rows
        overlaps = products if binary is rows else binarised(users) @ binary
        inverse_norms, counts = log.inverse_item_norms, overlaps.data
        lengths = csr.row_lengths(products)
        scores = products.data * inverse_norms.take(products.indices) * (counts / (counts + SHRINKAGE))
        scores *= np.repeat(inverse_norms[sources], lengths)
        # Among one person's items the cosine only finds the most obscure, so they all tie.
        alone, filled = counts == 1, lengths > 0
        lowest = np.ones(len(sources), np.float32)
        lowest[filled] = np.minimum.reduceat(np.where(alone, scores, 1), products.indptr[:-1][filled])
        scores = np.where(alone, np.repeat(lowest, lengths), scores)
        return Similarities(csr.with_data(products, scores), overlaps, csr.row_lengths(users))

    def damping(self, unlike: Sequence[int]) -> Floats:
        """(items,), float32: 1 for an item that shares no user with any of `unlike`, and less if it does."""
        scores = self.similarities(np.array(unlike)).scores.toarray()
        scores[np.arange(len(unlike)), unlike] = 0
        closeness = scores / np.maximum(scores.max(axis=1, keepdims=True), LEAST_SCORE)
        return 1 - MOST_DAMPING * closeness.max(axis=0)

    def like_each(self, sources: Ints, k: int, distances: PairDistances) -> Lists:
        """A list for each of the items `sources`."""
        found = self.similarities(sources)
        scores = found.scores
        scores.data[scores.indices == np.repeat(sources, csr.row_lengths(scores))] = 0
        lengths, entries = self._best(scores, sources, k, distances)
        totals = np.repeat(found.user_counts, lengths).astype(np.int64)
        overlaps = found.overlaps.data[entries].astype(np.int64)
        # Few pairs of these counts are distinct, and each is put into words once.
        _, firsts, codes = np.unique(totals << 32 | overlaps, return_index=True, return_inverse=True)
        pairs = zip(overlaps[firsts].tolist(), totals[firsts].tolist(), strict=True)
        reasons = [self._reason(overlap, total, "it") for overlap, total in pairs]
        why = Texts(codes, np.array(reasons, object))
        return Lists(lengths, scores.indices[entries], scores.data[entries].astype(float), why)

    def like_all(
        self, found: Similarities, sources: Sequence[int], liked: int, k: int, distances: PairDistances
    ) -> Lists:
        """One list: the mean similarity to the first `liked` of the sources, less that to the rest."""
        used = np.flatnonzero(found.user_counts[:liked])
        shares = np.zeros(len(sources), np.float32)
        shares[used] = 1 / max(len(used), 1)
        shares[liked:] = -1 / max(len(sources) - liked, 1)
        one_row = csr.from_parts(shares, np.arange(len(sources)), np.array([0, len(sources)]), len(sources))
        scores = one_row @ found.scores
        scores.data[np.isin(scores.indices, sources)] = 0
        lengths, entries = self._best(scores, np.array([min(sources[:liked])]), k, distances)
        items = scores.indices[entries]
        overlaps = found.overlaps[:, items].toarray().astype(int)  # (sources, listed items)
        leading = best_two(found.scores[:liked][:, items].T.tocsr())  # (listed items, 2): among the sources
        names = [self.titles[row] for row in sources] if liked > 1 else ["it"]
        reasons = [
            "; ".join(
                self._reason(overlaps[at, place], found.user_counts[at], names[at]) for at in two if at >= 0
            )
            for place, two in enumerate(leading.tolist())
        ]
        return Lists(lengths, items, scores.data[entries].astype(float), Texts.of(reasons))

    def _best(self, scores: csr.Matrix, sources: Ints, k: int, distances: PairDistances) -> tuple[Ints, Ints]:
        """The length of each row's list, and the lists' positions among the entries of `scores`.

        Ties go to the item nearest in the catalogue, or else to the most popular.
        """
        if not self.allowed.all():
            scores.data *= self.allowed.take(scores.indices)
        k = min(k, scores.shape[1])
        top = sparse_top_k(scores, k).scores
        last = np.maximum(top[:, -1], LEAST_SCORE)  # (sources,): the score that it takes to be listed
        entries = np.flatnonzero(scores.data >= np.repeat(last, csr.row_lengths(scores)))
        starts = np.searchsorted(entries, scores.indptr)
        owners = np.repeat(np.arange(len(sources)), np.diff(starts))
        items, values = scores.indices[entries], scores.data[entries]
        tied = len(entries) > np.count_nonzero(top) or (np.diff(top)[top[:, 1:] > 0] == 0).any()
        tie_breaks = distances(sources[owners], items) if tied else None
        if tie_breaks is None:
            tie_breaks = self.interactions.inverse_item_norms[items]
        tie_breaks = tie_breaks.astype(np.float32, copy=False)  # (entries,): lower is better
        # Thousands may tie for the last place, so choose among those before sorting anything.
        priority = np.where(values > last[owners], np.float32(2), 1 / (1 + tie_breaks))
        chosen = sparse_top_k(csr.from_parts(priority, items, starts, scores.shape[1]), k)
        listed = chosen.scores > 0
        width = np.int64(scores.shape[1])
        listed_cells = np.nonzero(listed)[0] * width + chosen.columns[listed]
        kept = np.flatnonzero(np.isin(owners * width + items, listed_cells))
        order = np.lexsort((items[kept], tie_breaks[kept], -values[kept], owners[kept]))
        return listed.sum(axis=1), entries[kept[order]]

    def _reason(self, overlap: int, users: int, title: str) -> str:
        words = self.wording
        who = f"{overlap:,} of the {words.count(users)}" if users > 1 else f"the one {words.person}"
        return f"{words.verb} by {who} who {words.verb} {title}"
