"""--evaluate: how well lists find held-out events, beside a list of the most popular items."""

from typing import NamedTuple

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Ints
from knncli.core.errors import DataError
from knncli.core.report import Reporter
from knncli.core.threads import in_parallel, slices
from knncli.core.wording import counted
from knncli.recommender.logs.holdout import Draws, HoldOut, discounts, hold_out
from knncli.recommender.logs.log import Log
from knncli.recommender.logs.personal import most_popular, personal_items
from knncli.recommender.logs.tuning import FEWEST_USERS, LARGE_LOG, fit_user_neighbours

USERS_OF_A_LARGE_LOG = 2000


class Quality(NamedTuple):
    model: str
    ndcg: float
    recall: float
    coverage: float  # the share of the items that are in some list


def evaluate(log: Log, seed: int, k: int, allowed: Bools, repeats: bool, reporter: Reporter) -> list[Quality]:
    """The constants are chosen on a second hold-out, inside what is left. allowed: (items,)."""
    most_users = USERS_OF_A_LARGE_LOG if len(log.events) > LARGE_LOG else None
    draws = Draws.of(log.catalogue, seed)
    split = hold_out(log.events, draws, most_users, repeats=repeats).among(allowed)
    if not len(users := split.users):
        raise DataError(f"--evaluate: no user of {log.name} has {log.wording.verb} enough items to hide some")
    reporter.note(f"held out {split.method}; lists of {k:,} for {counted(len(users), 'user')}")
    if repeats and not split.has_repeats:
        reporter.warn("--include-seen can only lower these figures, since repeats need a cut in time to show")
    if len(users) < FEWEST_USERS:
        reporter.warn(f"with only {counted(len(users), 'user')} to score, these figures are rough")
    inner_draws = Draws(draws.item_hashes, seed + 1)
    model = fit_user_neighbours(split.train, split.interactions, inner_draws, repeats, reporter).for_many()
    k, factors = min(k, len(allowed)), allowed.astype(np.float32)

    def both_lists(block: slice) -> tuple[Ints, Ints]:
        queries = model.recent.matrix[users[block]]
        ours = personal_items(model, model.neighbourhoods(users[block], queries), k, factors, repeats)[0]
        excluded = csr.select_entries(queries, np.full(queries.nnz, not repeats))  # all, or none
        return ours, most_popular(split.interactions, excluded, k, allowed)

    found = []
    with reporter.stage("Evaluating", len(users)):
        for lists in in_parallel(both_lists, slices(len(users), model.block_size)):
            found.append(lists)
            reporter.advance(len(lists[0]))
    items = int(np.count_nonzero(allowed))
    ours, popular = map(np.vstack, zip(*found, strict=True))
    return [_quality("knn", ours, split, items), _quality("popular", popular, split, items)]


def _quality(model: str, lists: Ints, split: HoldOut, items: int) -> Quality:
    """lists: (split.users, k), with -1 after the end of a short one."""
    users, k = split.users, lists.shape[1]
    hits = split.hits(users, np.maximum(lists, 0)) & (lists >= 0)
    ndcg = hits @ discounts(np.arange(k)) / split.ideal_gains(users, k)
    recall = hits.sum(axis=1) / csr.row_lengths(split.relevant)[users]
    return Quality(model, float(ndcg.mean()), float(recall.mean()), len(np.unique(lists[lists >= 0])) / items)
