"""Personal lists: the best-voted items, then the most popular, each with its reason."""

from functools import cached_property

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints, Strings
from knncli.core.frozen import frozen
from knncli.core.ragged import places
from knncli.core.threads import slices
from knncli.read.texts import Texts
from knncli.recommender.logs.interactions import Interactions, binarised
from knncli.recommender.logs.log import Wording
from knncli.recommender.logs.user_neighbours import CANDIDATES, Neighbourhoods, UserNeighbours
from knncli.recommender.picks import Lists

_HAD = -2  # in place of the items behind a pick: the user has had this very one


def personal_items(
    model: UserNeighbours, block: Neighbourhoods, k: int, factors: Floats, repeats: bool
) -> tuple[Ints, Floats]:
    """Items and scores, both (users, k). Popular items fill up with score 0, and then the item -1.

    factors: (items,), float32: what each item's score is multiplied by. With 0 it is never listed.
    """
    candidates = model.candidates(block, max(k, CANDIDATES), factors, repeats=repeats)
    scores = candidates.scores(model.settings)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    scores = np.take_along_axis(scores, best, axis=1)
    items = np.where(scores > 0, np.take_along_axis(candidates.items, best, axis=1), -1)
    if len(short := np.flatnonzero(items[:, -1] < 0)):
        listed = items[short] >= 0
        shape = len(short), len(factors)
        excluded = csr.from_entries(np.nonzero(listed)[0], items[short][listed], None, shape)
        if not repeats:
            excluded = excluded + binarised(block.queries)[short]
        popular = most_popular(model.interactions, excluded, k, factors > 0)
        ranks = np.maximum(np.arange(k) - listed.sum(axis=1, keepdims=True), 0)  # from each first free place
        items[short] = np.where(listed, items[short], np.take_along_axis(popular, ranks, axis=1))
    return items, scores


def most_popular(interactions: Interactions, excluded: csr.Matrix, k: int, allowed: Bools) -> Ints:
    """(users, k): the items with the most users, less those in `excluded` (users, items); then -1."""
    ranking = interactions.popularity_order
    ranking = ranking[allowed[ranking]][: k + int(csr.row_lengths(excluded).max())]
    is_allowed = binarised(excluded)[:, ranking].toarray() == 0
    owners, ranks = np.nonzero(is_allowed)
    position = places(owners, excluded.shape[0])
    items = np.full((excluded.shape[0], k), -1)
    kept = position < k
    items[owners[kept], position[kept]] = ranking[ranks[kept]]
    return items


@frozen
class PersonalRecommender:
    model: UserNeighbours
    titles: Strings  # (items,)
    wording: Wording
    factors: Floats  # (items,), as for `personal_items`
    repeats: bool  # what the user has had may be listed
    liked: tuple[int, ...] = ()  # titles that were named beside the user

    def lists(self, users: Ints, k: int) -> Lists:
        """The user -1 is a new one."""
        k = min(k, len(self.factors))
        parts = [self._block(users[block], k) for block in slices(len(users), self.model.block_size)]
        items, scores, sources = map(np.concatenate, zip(*parts, strict=True))
        listed = items >= 0
        items, scores = items[listed], scores[listed].astype(float)
        reasons = self._reasons(items, scores, sources[listed])
        return Lists(listed.sum(axis=1), items, scores, Texts(np.arange(len(items)), reasons))

    def _block(self, users: Ints, k: int) -> tuple[Ints, Floats, Ints]:
        """Items and scores, (users, k), and the two items behind each pick, (users, k, 2)."""
        block = self.model.neighbourhoods(users, self._queries(users))
        items, scores = personal_items(self.model, block, k, self.factors, self.repeats)
        sources = self.model.leading_sources(block, items)
        if self.repeats:
            cells = np.arange(len(users))[:, None] * len(self.factors) + items
            sources[np.isin(cells, block.own_cells)] = _HAD
        return items, scores, sources

    def _queries(self, users: Ints) -> csr.Matrix:
        """The users' own rows. Titles that were named weigh as much, together, as a user's whole history."""
        own = self.model.recent.matrix[np.maximum(users, 0)]
        if (users < 0).any():
            own = csr.select_entries(own, (users >= 0)[csr.entry_rows(own)])
        if not (named := self.liked):
            return own
        own = csr.select_entries(own, ~np.isin(own.indices, named))
        weights = np.repeat(np.maximum(own.sum(axis=1), 1) / len(named), len(named)).astype(np.float32)
        rows = np.append(csr.entry_rows(own), np.repeat(np.arange(len(users), dtype=np.int32), len(named)))
        columns = np.append(own.indices, np.tile(np.array(named, np.int32), len(users)))
        return csr.from_entries(rows, columns, np.append(own.data, weights), own.shape)

    @cached_property
    def _phrases(self) -> tuple[Strings, Strings]:
        """By item, the first and the second part of a reason. The item -1 is none."""
        verb = self.wording.verb
        firsts = np.append(f"you {verb} " + self.titles, f"{verb} by similar {self.wording.people}")
        seconds = np.append("; " + self.titles, "")
        for item in self.liked:
            firsts[item], seconds[item] = f"goes with {self.titles[item]}", f"; goes with {self.titles[item]}"
        return firsts, seconds

    def _reasons(self, items: Ints, scores: Floats, sources: Ints) -> Strings:
        """items, scores and the result: (entries,); sources: (entries, 2)."""
        firsts, seconds = self._phrases
        verb, had, popular = self.wording.verb, sources[:, 0] == _HAD, scores == 0
        first, second = np.maximum(sources, -1).T
        reasons = firsts[first] + seconds[second]
        if self.liked:  # after 'goes with', an item of the user's own needs its verb
            own_second = np.isin(first, self.liked) & ~np.isin(second, [*self.liked, -1])
            reasons[own_second] = firsts[first[own_second]] + "; " + firsts[second[own_second]]
        reasons[had] = f"you {verb} it before"
        if popular.any():
            counts = self.model.interactions.user_counts[items[popular]].tolist()
            reasons[popular] = [f"popular: {verb} by {self.wording.count(count)}" for count in counts]
        return reasons
