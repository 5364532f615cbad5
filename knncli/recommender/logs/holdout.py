"""Hide some of a log, and score lists by how well they find it again."""

from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.arrays import AnyArray, Bools, Floats, Hashes, Ints
from knncli.core.frozen import frozen
from knncli.core.ragged import places
from knncli.core.threads import in_parallel, slices
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.logs.events import Events
from knncli.recommender.logs.interactions import Interactions, binarised, degree_weights

HELD_OUT = 0.2
RELEVANT_RATING = 0.6  # a strength: 4 of 5 stars are above it, and 3.5 below
FEWEST_RETURNING = 0.1  # of the users must be active on both sides of a cut in time
CELLS_IN_A_BLOCK = 1 << 21  # users times items, in a dense product


@frozen
class HoldOut:
    train: Events
    interactions: Interactions  # of `train`
    relevant: csr.Matrix  # (users, items): 1 for what a list should find
    users: Ints  # those who liked something on both sides, in a random order
    method: str  # for a note
    has_repeats: bool  # an item may be on both sides, and relevant again

    def among(self, allowed: Bools) -> "HoldOut":
        """With only those items relevant. allowed: (items,)."""
        relevant = csr.select_entries(self.relevant, allowed[self.relevant.indices])
        return replace(self, relevant=relevant, users=self.users[csr.row_lengths(relevant)[self.users] > 0])

    def hits(self, users: Ints, items: Ints) -> Bools:
        """Which of items, (len(users), ranks), are relevant to their user."""
        found = self.relevant[np.repeat(users, items.shape[1]), items.ravel()]
        return np.asarray(found > 0).reshape(items.shape)

    def ideal_gains(self, users: Ints, k: int) -> Floats:
        """The DCG of each user's best possible list."""
        counts = np.minimum(csr.row_lengths(self.relevant)[users], k)
        return np.cumsum(discounts(np.arange(counts.max(initial=1))))[counts - 1]


def discounts(ranks: Ints) -> Floats:
    """What a hit gains in DCG, at ranks from 0."""
    return 1 / np.log2(ranks + 2)


@frozen
class Draws:
    """Random numbers that depend on ids and the seed, and never on the order of rows."""

    item_hashes: Hashes  # (items,)
    seed: int

    @staticmethod
    def of(catalogue: Catalogue, seed: int) -> "Draws":
        ids = catalogue.ids or catalogue.titles
        return Draws(_hashes(ids.levels)[ids.codes], seed)

    def of_users(self, users: Ints) -> Hashes:
        return _hashes(users.astype(np.uint64) + np.uint64((self.seed << 32) % 2**64))

    def of_pairs(self, users: Ints, items: Ints) -> Floats:
        """Uniform from 0 to 1."""
        return _hashes(self.of_users(users) ^ self.item_hashes[items]) / 2.0**64

    def shuffled(self, users: Ints) -> Ints:
        return users[np.argsort(self.of_users(users))]


def _hashes(values: AnyArray) -> Hashes:
    """values: strings or uint64, (values,). Another hash would change every seeded hold-out."""
    from pandas.util import hash_array

    return hash_array(values, categorize=False)


def hold_out(
    events: Events, draws: Draws, most_users: int | None, *, repeats: bool, in_groups: bool = False
) -> HoldOut:
    """The latest events if there are times, or else some items of up to `most_users` users.

    With `repeats`, an item that the user had before a cut in time is relevant again.
    """
    if events.times is not None:
        late = events.times > np.quantile(events.times, 1 - HELD_OUT, method="lower")
        split = _split(events, late, draws, repeats, "the latest fifth of the events")
        if len(split.users) >= FEWEST_RETURNING * events.shape[0]:
            return replace(split, users=split.users[:most_users])
    hidden, method = _fifth_of_each_user(events, draws, most_users, in_groups)
    return _split(events, hidden, draws, False, method)


def _fifth_of_each_user(
    events: Events, draws: Draws, most_users: int | None, in_groups: bool
) -> tuple[Bools, str]:
    """Which events to hide, (events,), and how they were chosen, for a note."""
    whole = events.interactions()
    matrix = whole.matrix
    users = np.sort(draws.shuffled(np.flatnonzero(csr.row_lengths(matrix) > 1))[:most_users])
    own = matrix[users]
    owners = csr.entry_rows(own)
    order = [draws.of_pairs(users[owners], own.indices)]  # keys for lexsort: the last decides first
    method = "a random fifth of each user's items"
    if whole.ages is not None:
        order.append(csr.with_data(matrix, whole.ages)[users].data)
        method = "the latest fifth of each user's items"
    elif in_groups:
        order.append(-_similarity_to_one_item(whole, own, order[0]))
        method = "a related fifth of each user's items"
    hidden = np.empty(own.nnz, bool)
    quotas = np.maximum(np.rint(HELD_OUT * csr.row_lengths(own)), 1)
    hidden[np.lexsort((*order, owners))] = places(owners, len(users)) < quotas[owners]
    width = np.int64(matrix.shape[1])
    # The hidden cells are sorted, so a binary search finds their events. The last keeps it in bounds.
    cells = np.append(users[owners[hidden]] * width + own.indices[hidden], np.iinfo(np.int64).max)
    event_cells = events.users * width + events.items
    return cells[np.searchsorted(cells, event_cells)] == event_cells, method


def _similarity_to_one_item(whole: Interactions, own: csr.Matrix, draws: Floats) -> Floats:
    """For each entry of `own` (users, items), its item's cosine to one random item of that user, up to scale.

    Events come in trips and phases. Hiding single items leaves the rest of each trip to give them away,
    and so favours constants that are too specific for what the user does next.
    """
    owners = csr.entry_rows(own)
    chosen = np.lexsort((draws, owners))[own.indptr[:-1]]  # (users,): an entry of each
    by_item, inverse_norms = whole.by_item, degree_weights(whole.item_degrees, -0.5)

    def similarities(block: slice) -> Floats:
        part = own[block]
        rows = csr.entry_rows(part)
        products = (by_item[own.indices[chosen[block]]] @ whole.matrix).toarray()[rows, part.indices]
        by_others = products - own.data[chosen[block]][rows] * part.data
        return by_others * inverse_norms[part.indices]

    blocks = slices(own.shape[0], CELLS_IN_A_BLOCK // own.shape[1])
    return np.concatenate([np.zeros(0), *in_parallel(similarities, blocks)])


def _split(events: Events, hidden: Bools, draws: Draws, repeats: bool, method: str) -> HoldOut:
    train = events.take(~hidden)
    interactions = train.interactions()
    later = replace(events, times=None).take(hidden).interactions().matrix  # its ages are not needed
    relevant = (later > (RELEVANT_RATING if events.are_ratings else 0)).astype(np.float32)
    if not repeats:
        relevant = relevant - relevant.multiply(binarised(interactions.matrix))
    users = np.flatnonzero((csr.row_lengths(relevant) > 0) & (interactions.user_degrees > 0))
    return HoldOut(train, interactions, relevant, draws.shuffled(users), method, repeats)
