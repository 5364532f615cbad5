"""Stars, votes and counts, each read for what it is."""

import numpy as np

from knncli.core.arrays import AnyArray, Floats, Ints
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.report import Reporter
from knncli.core.threads import for_slices, in_parallel, slices
from knncli.core.wording import counted, listed, quoted
from knncli.read.numbers import is_missing, read_numbers
from knncli.read.table import Table
from knncli.recommender.logs.columns import COUNTS, RATINGS, is_quantity, plain_name
from knncli.recommender.logs.interactions import ENTRIES_IN_A_SLICE

FULL_STRENGTH = 0.9  # of the scale; people differ too much in their use of the very top
STRENGTH_STEPS = 1024  # a power of two, so that sums of strengths are exact in any order
OUTLIER_SHARE = 0.005  # of the ratings may lie beyond the scale without moving it
SURE_TOP_ROWS, SURE_TOP_SHARE = 20, 0.05  # a round top that this many ratings have is the scale's own
FIVE_STARS = 5  # no rating up to here is a typo
LARGEST_STARS = 10  # unless a header says that they are ratings, larger numbers are counts
LARGE_SCALES = (20, 100)  # the usual tops of ratings beyond that
_UP = ["up", "upvote", "thumbs up", "like", "liked", "love", "yes", "y", "true", "positive", "+", "👍"]
_DOWN = ["down", "downvote", "thumbs down", "dislike", "disliked", "no", "n", "false", "negative", "👎"]
_VOTES = dict.fromkeys(_UP, 1.0) | dict.fromkeys(_DOWN, 0.0)


@frozen
class Feedback:
    # (rows,), float32. Ratings are strengths from 0 to 1. Counts are as typed, and negative for a return.
    values: Floats
    is_rating: bool
    meaning: str = ""  # for a note


def read_feedback(table: Table, position: int | None, reporter: Reporter) -> Feedback:
    if position is None:
        return Feedback(np.ones(len(table), np.float32), False)
    name = table.names[position]
    if (votes := _votes(table, position)) is not None:
        return Feedback(votes, True, f"{name} is for or against")
    numbers = read_numbers(table, position)
    values, counts = _distinct_values(numbers.values)
    if not len(values) or not numbers.convincing:
        raise DataError(
            f"{quoted(name)} in {table.name} does not hold numbers, or votes such as up and down. "
            "Name another column with --rating-column, or none with --rating-column ''"
        )
    is_count = _are_counts(name if table.has_header else "", values, counts)
    if missing := len(table) - int(counts.sum()):
        fate = "each counts as 1" if is_count else "seen, but not liked"
        reporter.note(f"{counted(missing, 'row')} with no {name}: {fate}")
    if is_count:
        return Feedback(np.nan_to_num(numbers.values.astype(np.float32), nan=1), False)
    low, high = _scale(values, counts)
    # An outlier lies a whole scale beyond the top, or anywhere beyond a top that many ratings have.
    enough = max(SURE_TOP_ROWS, SURE_TOP_SHARE * counts.sum())
    top_is_sure = high % 5 == 0 and counts[values == high].sum() >= enough
    limit = high if top_is_sure else 2 * high - low
    outliers = (values > limit) | (values < min(low, -high))
    if outliers.any():
        rows = counted(int(counts[outliers].sum()), "row has", "rows have")
        reporter.warn(
            f"{name} runs up to {high:g}, but {rows} "
            f"{listed((f'{value:g}' for value in values[outliers]), 3)}: seen, but not liked"
        )
    strengths = _strengths(numbers.values, low, high, limit)
    return Feedback(strengths, True, f"{name} above {(low + high) / 2:g} is a liking")


def _votes(table: Table, position: int) -> Floats | None:
    """1 for a word such as `up` and 0 for the rest, if the column holds only such words."""
    column = table.column(position)
    if column.texts is None or column.numbers is not None or len(column.texts.levels) > len(_VOTES):
        return None
    cells = column.texts.levels
    votes = [_VOTES.get(cell.strip().casefold().replace("_", " ")) for cell in cells]
    others = [cell for cell, vote in zip(cells, votes, strict=True) if vote is None]
    if len(others) == len(cells) or not all(is_missing(table, c) or c == "neutral" for c in others):
        return None
    return np.array([vote or 0 for vote in votes], np.float32)[column.texts.codes]


def _distinct_values(numbers: AnyArray) -> tuple[Floats, Ints]:
    """The values in rising order, without NaN, and how many rows have each. numbers: (rows,)."""
    parts = slices(len(numbers), ENTRIES_IN_A_SLICE)
    tallies = list(in_parallel(lambda part: np.unique(numbers[part], return_counts=True), parts))
    values = np.concatenate([values for values, _ in tallies], dtype=float)
    counts = np.concatenate([counts for _, counts in tallies])
    known = ~np.isnan(values)
    distinct, codes = np.unique(values[known], return_inverse=True)
    return distinct, np.bincount(codes, counts[known]).astype(np.intp)


def _quantile(values: Floats, counts: Ints, rows_above: float) -> float:
    """The largest of the rising `values` once the highest `rows_above` rows are set aside."""
    return float(values[::-1][np.searchsorted(np.cumsum(counts[::-1]), rows_above, side="right")])


def _scale(values: Floats, counts: Ints) -> tuple[float, float]:
    """From 0, or the lowest rating if that is negative, to the highest; typos such as 55 for 5 set aside."""
    outliers = OUTLIER_SHARE * counts.sum()
    high = _quantile(values, counts, outliers)
    low = min(-_quantile(-values[::-1], counts[::-1], outliers), 0.0)
    # Among few ratings a single one is over that share, so each end is also set against the next rating.
    if counts.sum() > 1:
        second = _quantile(values, counts, max(outliers, 1))
        if high > max(2 * second, FIVE_STARS):
            high = second
    if low < -2 * high < 0 and counts[0] == 1:
        low = min(values[1], 0.0)
    return low, high if high > low else max(values[-1], low + 1)


def _are_counts(name: str, values: Floats, counts: Ints) -> bool:
    """By the header, or else by shape: counts are mostly small with a few large, and stars mostly high."""
    if is_quantity(name) or plain_name(name) in COUNTS:
        return True
    low, high = _scale(values, counts)
    mostly_small = _quantile(values, counts, counts.sum() / 2) <= high / 4
    if plain_name(name).endswith(RATINGS):
        return high > LARGEST_STARS and low == 0 and mostly_small and high not in LARGE_SCALES
    if high > LARGEST_STARS:
        return mostly_small or not 90 < high <= 100  # percentages are ratings
    return bool(values[0] == 1 and high > 1 and 2 * counts[0] > counts.sum())


def _strengths(ratings: AnyArray, low: float, high: float, limit: float) -> Floats:
    """0 up to the middle of the scale, then up to 1. Missing, or above `limit`, is 0. ratings: (rows,)."""
    middle, factor = (low + high) / 2, STRENGTH_STEPS / ((FULL_STRENGTH - 0.5) * (high - low))
    strengths = np.empty(len(ratings), np.float32)

    def convert(part: slice) -> None:
        steps = np.fmin(np.fmax((ratings[part] - middle) * factor, 0), STRENGTH_STEPS)
        strengths[part] = np.ceil(steps.astype(np.float32)) * (ratings[part] <= limit) / STRENGTH_STEPS

    for_slices(convert, len(ratings), ENTRIES_IN_A_SLICE)
    return strengths
