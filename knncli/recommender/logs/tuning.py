"""Choose the few constants of personal lists on a hold-out of the log itself."""

from dataclasses import replace
from itertools import product

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.frozen import frozen
from knncli.core.report import Reporter
from knncli.core.threads import in_parallel, slices
from knncli.core.wording import counted
from knncli.recommender.logs.events import Events
from knncli.recommender.logs.holdout import Draws, HoldOut, discounts, hold_out
from knncli.recommender.logs.interactions import Interactions
from knncli.recommender.logs.spectral import item_vectors
from knncli.recommender.logs.user_neighbours import (
    DENSE,
    SPARSE,
    Candidates,
    Settings,
    UserNeighbours,
    neighbour_entries,
)

LARGE_LOG = 2_000_000  # events. Beyond this, item vectors would take longer than all the rest
SAMPLED_EVENTS = 500_000  # a large log is tuned on users with about this many
MOST_USERS, FEWEST_USERS = 3000, 100  # that are scored; with fewer, the choice would be luck
WORK, WORK_ON_A_LARGE_LOG = 80_000_000, 20_000_000  # neighbours' entries in a trial: under a second's work
TUNING_CANDIDATES = 100
# Items are hidden in related groups only under this density. Above it, the items most like any other are
# simply the popular ones. Ratings are entered in bulk and long after the fact, so they form no groups.
SPARSE_DENSITY = 0.002
POPULARITIES = (-0.35, -0.3, -0.25, -0.2, -0.15, -0.1, -0.05, 0.0)
SMOOTHINGS = (0.0, 0.25, 0.5, 1.0, 2.0)
HALF_LIVES = (0.6, 0.3, 0.15)
REUSED_SHARE = 0.95  # vectors that were fitted on this share of the events serve for all of them


@frozen
class Trial:
    settings: Settings
    gains: Floats  # (users,): nDCG over all the candidates, which is less noisy than a short list's

    def beats(self, other: "Trial") -> bool:
        """By more than the standard error of the difference."""
        differences = self.gains - other.gains
        return bool(differences.mean() > differences.std() / np.sqrt(len(differences)))


def fit_user_neighbours(
    events: Events, interactions: Interactions, draws: Draws, repeats: bool, reporter: Reporter
) -> UserNeighbours:
    """`interactions` are those of `events`. With `repeats`, lists may hold what the user has had."""
    is_large = len(events) > LARGE_LOG
    sample = _sample(events, draws) if is_large else events
    work = WORK_ON_A_LARGE_LOG if is_large else WORK
    most_users = int(np.clip(work / neighbour_entries(interactions), 2 * FEWEST_USERS, MOST_USERS))
    users, items = interactions.active_shape
    is_sparse = interactions.matrix.nnz < SPARSE_DENSITY * (users * items)
    settings = Settings(SPARSE if is_sparse else DENSE)
    in_groups = is_sparse and not events.are_ratings
    split = hold_out(sample, draws, most_users, repeats=repeats, in_groups=in_groups)
    if len(split.users) < FEWEST_USERS:
        reporter.detail("too few users to choose constants on, so the usual ones serve")
        return UserNeighbours(interactions, settings, None)
    with reporter.stage("Choosing constants"):
        vectors = None if is_large else item_vectors(split.interactions)
        settings = _best_settings(split, settings, vectors, one_weighting=is_large or is_sparse)
        if not settings.smoothing:
            vectors = None
        elif vectors is not None and len(split.train) < REUSED_SHARE * len(events):
            vectors = item_vectors(interactions)
    reporter.detail(f"held out {split.method} for {counted(len(split.users), 'user')}")
    reporter.detail(
        f"chose the {settings.weighting.name} weighting, popularity {settings.popularity:g}, smoothing "
        f"{0 if vectors is None else settings.smoothing:g} and half-life {settings.half_life or 'none'}"
    )
    if settings.half_life:
        reporter.note("recent events count for more, since that predicts the latest ones better")
    return UserNeighbours(interactions, settings, vectors)


def _sample(events: Events, draws: Draws) -> Events:
    """All the events of some users, who are numbered anew."""
    chosen = draws.of_users(np.arange(events.shape[0])) / 2.0**64 < SAMPLED_EVENTS / len(events)
    sample = events.take(chosen[events.users])
    codes = np.cumsum(chosen, dtype=np.int32) - 1
    return replace(sample, users=codes[sample.users], shape=(max(int(chosen.sum()), 1), events.shape[1]))


def _best_settings(
    split: HoldOut, settings: Settings, vectors: Floats | None, *, one_weighting: bool
) -> Settings:
    """Each change that needs a new vote is tried in turn, and kept only if it clearly wins."""

    def trial(tried: Settings) -> Trial:
        return _trial(UserNeighbours(split.interactions, tried, vectors).for_many(), split)

    best = trial(settings)
    if not one_weighting:
        other = trial(Settings(SPARSE))
        best = other if other.beats(best) else best
    if split.interactions.ages is None:
        return best.settings
    undecayed = best
    for half_life in HALF_LIVES:
        other = trial(replace(best.settings, half_life=half_life))
        if not other.beats(undecayed) or other.gains.mean() <= best.gains.mean():
            break
        best = other
    return best.settings


def _trial(model: UserNeighbours, split: HoldOut) -> Trial:
    """One vote, and the best of the settings that only reorder its candidates."""
    users, factors = split.users, np.ones(split.relevant.shape[1], np.float32)

    def vote(block: slice) -> Candidates:
        neighbourhoods = model.neighbourhoods(users[block], model.recent.matrix[users[block]])
        return model.candidates(neighbourhoods, TUNING_CANDIDATES, factors, repeats=split.has_repeats)

    candidates = Candidates.joined(list(in_parallel(vote, slices(len(users), model.block_size))))
    owners, places = np.nonzero(split.hits(users, candidates.items) & (candidates.votes > 0))
    ideal = split.ideal_gains(users, TUNING_CANDIDATES)

    def score(settings: Settings) -> Trial:
        scores = candidates.scores(settings)[owners]  # (hits, candidates)
        ranks = np.count_nonzero(scores > scores[np.arange(len(owners)), places, None], axis=1)
        return Trial(settings, np.bincount(owners, discounts(ranks), len(users)) / ideal)

    grid = product(POPULARITIES, SMOOTHINGS if model.vectors is not None else [0.0])
    tried = (replace(model.settings, popularity=power, smoothing=weight) for power, weight in grid)
    best = max(in_parallel(score, tried), key=lambda trial: trial.gains.mean())
    usual = score(model.settings)
    return best if best.beats(usual) else usual
