"""Read who rated or bought what, as a sparse matrix of how much each user likes each item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from knncli.core.errors import DataError
from knncli.core.options import Options
from knncli.core.ragged import Array, group_order, spread_sample, starts_of
from knncli.core.report import Reporter
from knncli.core.sparse import Sparse
from knncli.core.wording import counted, listed, quoted
from knncli.decide.recommend.catalogue import THINGS, Catalogue
from knncli.read.numbers import read_numbers
from knncli.read.reader import Origin, read_table
from knncli.read.table import Table
from knncli.read.texts import Texts, match_key, name_words

_WHO = "user customer reviewer reader member client buyer listener visitor person account profile uid"
_PEOPLE = (*_WHO.split(), "session", "basket", "order", "invoice")
_ITEMS = (*sorted(THINGS), "isbn", "asin", "sku", "stock", "article", "title", "iid")
_RATINGS = ("rating", "stars", "score", "overall", "grade", "rate", "liked", "like", "vote")
FULL_LIKING = 0.9  # of the scale; people differ too much in their use of the very top
STEPS = 255  # a liking is held in a byte while the ratings are sorted


@dataclass(frozen=True)
class Likes:
    by_user: Sparse  # from 0, for an item that was rated but not liked, to 1
    users: Array  # their ids, in an order that does not depend on the file's

    @cached_property
    def by_item(self) -> Sparse:
        """Only the likings above 0."""
        matrix = self.by_user
        liked = matrix.values > 0
        items = matrix.columns[liked]
        order = group_order(items, matrix.width)
        starts = starts_of(np.bincount(items, minlength=matrix.width))
        return Sparse(starts, matrix.rows[liked][order], matrix.values[liked][order], len(matrix))

    def find_user(self, typed: str) -> int:
        wanted = match_key(typed)
        found = next((at for at, user in enumerate(self.users) if match_key(user) == wanted), None)
        if found is None:
            raise DataError(
                f"--user: the ratings have no user {quoted(typed)}. Their users are {listed(self.users, 4)}"
            )
        return found


def read_likes(origin: Origin, catalogue: Catalogue, options: Options, reporter: Reporter) -> Likes:
    table = read_table(
        origin, options, reporter, lambda header: [at for at in _roles(header, catalogue) if at is not None]
    )
    user_at, item_at, rating_at = _roles(table, catalogue)
    users, names = _users(table.text(user_at))
    items = _catalogue_rows(table, item_at, catalogue, reporter)
    steps, meaning = _likings(table, rating_at, reporter)
    usable = (users >= 0) & (items >= 0)
    if (users < 0).any():
        reporter.note(f"{counted(int((users < 0).sum()), 'row')} of {table.name} without a user left out")
    if not usable.any():
        raise DataError(f"no row of {table.name} has both a user and an item of the catalogue")
    if not usable.all():
        users, items, steps = users[usable], items[usable], steps[usable]
    reporter.note(
        f"{counted(len(users), 'row')} by {counted(len(names), 'user')} "
        f"({table.names[user_at]}, {table.names[item_at]}); {meaning}"
    )
    del table, usable
    return Likes(_matrix(users, items, steps, (len(names), len(catalogue))), names)


def _roles(table: Table, catalogue: Catalogue) -> tuple[int, int, int | None]:
    """The positions of the user, the item and the rating."""
    if not table.has_header and len(table.names) >= 2:
        return 0, 1, 2 if len(table.names) > 2 else None
    glued = ["".join(name_words(name)) for name in table.names]

    def named(stems: tuple[str, ...], endings: tuple[str, ...]) -> int | None:
        names = (stem + ending for stem in stems for ending in endings)
        return next((glued.index(name) for name in names if name in glued), None)

    endings = ("id", "", "code", "no", "number", "key", "name", "title")
    own = [
        "".join(name_words(catalogue.table.names[at]))
        for at in (catalogue.id, catalogue.title)
        if at is not None
    ]
    user = named(_PEOPLE, endings)
    # A bare 'id' or 'name' in a log is more likely the row's or the user's, so it is the last resort.
    item = named((*(name for name in own if name not in ("id", "name", "title")), *_ITEMS, *own), endings)
    rating = next(
        (at for word in _RATINGS for at, name in enumerate(table.names) if word in name_words(name)[-1:]),
        None,
    )
    if user is None or item is None or user == item:
        raise DataError(
            f"--ratings: {table.name} needs columns named like user, item and, if it has one, rating. "
            f"Its columns are {listed(table.names, 8)}"
        )
    return user, item, rating


def _users(texts: Texts) -> tuple[Array, Array]:
    """Each row's user, or -1, and their ids. Shorter ids come first, so that 2 is before 10."""
    keys = list(map(match_key, texts.levels))
    spelling = dict(zip(keys[::-1], texts.levels[::-1], strict=True))
    ordered = sorted(set(keys) - {""}, key=lambda key: (len(key), key))
    code_of = pd.Index(ordered, dtype=object).get_indexer(keys).astype(np.int32)
    return code_of[texts.codes], np.array([spelling[key].strip() for key in ordered], object)


def _catalogue_rows(table: Table, position: int, catalogue: Catalogue, reporter: Reporter) -> Array:
    """Each row's item, or -1: by id, or by title if that fits more."""
    rated = table.text(position)
    keys = list(map(match_key, rated.levels))
    rows, repeats = _matches(keys, catalogue.ids or catalogue.titles)
    if np.mean(rows >= 0) <= 0.5:
        by_title = _matches(keys, catalogue.titles)
        rows, repeats = max((rows, repeats), by_title, key=lambda found: np.count_nonzero(found[0] >= 0))
    if (rows < 0).all():
        raise DataError(
            f"no {quoted(table.names[position])} in {table.name}, such as {quoted(rated.levels[0])}, is an "
            f"id or a title in {catalogue.table.name}. Name the column that matches with --id-column"
        )
    if repeats:
        reporter.note(f"ratings go to the first item with an id or title; {repeats:,} repeat an earlier one")
    if (rows < 0).any():
        lost = counted(int(rated.counts()[rows < 0].sum()), "row")
        unknown = listed(map(quoted, rated.levels[rows < 0]), 3)
        reporter.note(f"{lost} of {table.name} left out: the catalogue lacks {unknown}")
    return rows[rated.codes]


def _matches(keys: list[str], known: Texts) -> tuple[Array, int]:
    """The first row of `known` with each key, and how many of its rows repeat an earlier one."""
    cells = list(map(match_key, known.cells()))
    first = dict(zip(cells[::-1], range(len(cells) - 1, -1, -1), strict=True))
    first.pop("", None)
    return np.array([first.get(key, -1) for key in keys], np.int32), len(cells) - cells.count("") - len(first)


def _likings(table: Table, position: int | None, reporter: Reporter) -> tuple[Array, str]:
    """Each row's liking in `STEPS`, and how that was decided."""
    if position is None:
        return np.full(len(table), STEPS, np.uint8), "no rating column, so each row is a liking"
    numbers, name = read_numbers(table, position), table.names[position]
    ratings = numbers.values.astype(np.float32)
    sample = ratings[spread_sample(len(ratings), 1 << 20)]
    sample = np.sort(sample[~np.isnan(sample)])
    if not len(sample) or not numbers.convincing:
        raise DataError(f"--ratings: {quoted(name)} in {table.name} does not hold numbers")
    if gaps := int(np.isnan(ratings).sum()):
        reporter.note(f"{counted(gaps, 'row')} with no {name}: seen, but not liked")
    # A few slips, like 55 for 5, must not stretch the scale.
    low, high = min(float(sample[len(sample) // 200]), 0.0), float(sample[-1 - len(sample) // 200])
    high = high if high > low else max(float(sample[-1]), low + 1)
    middle = (low + high) / 2
    ratings -= middle
    ratings *= STEPS / ((FULL_LIKING - 0.5) * (high - low))
    steps = np.ceil(np.fmin(np.fmax(ratings, 0, out=ratings), STEPS, out=ratings), out=ratings)
    return steps.astype(np.uint8), f"a {name} above {middle:g} is a liking"


def _matrix(users: Array, items: Array, steps: Array, shape: tuple[int, int]) -> Sparse:
    """Where a user rated an item twice, the mean counts."""
    # One sort of packed integers is many times faster than an argsort and three gathers.
    item_bits = shape[1].bit_length()
    cells = users.astype(np.int64)
    for bits, part in ((item_bits, items), (8, steps)):
        cells <<= bits
        cells |= part
    cells.sort()
    values = cells.astype(np.uint8) / np.float32(STEPS)
    cells >>= 8
    repeats = cells[1:] == cells[:-1]
    if repeats.any():
        firsts = np.flatnonzero(np.append(True, ~repeats))
        values = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(cells)).astype(np.float32)
        cells = cells[firsts]
    starts = np.searchsorted(cells, np.arange(shape[0] + 1) << item_bits)
    cells &= (1 << item_bits) - 1
    return Sparse(starts, cells.astype(np.int32), values, shape[1])
