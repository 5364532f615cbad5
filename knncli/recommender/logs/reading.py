"""Read a log: who rated or bought what, and when. Notes account for every row that is left out."""

from dataclasses import replace

import numpy as np

from knncli.core.arrays import Floats, Strings
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.options.reading import ReadOptions
from knncli.core.options.recommending import LogOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, quoted
from knncli.read.dates import may_be_dates, read_dates
from knncli.read.numbers import may_be_numbers, read_numbers
from knncli.read.reader import Origin, read_table
from knncli.read.table import Table
from knncli.read.texts import Texts
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.logs import baskets, ids, notes
from knncli.recommender.logs.columns import (
    ITEM_LISTS,
    RATINGS,
    Roles,
    find_roles,
    plain_name,
)
from knncli.recommender.logs.events import Events
from knncli.recommender.logs.feedback import read_feedback
from knncli.recommender.logs.log import Log

EPOCH_SECONDS = 3e8  # in a column with no header, numbers from here up are times: seconds since 1970


@frozen
class Needs:
    """What to read beyond users, items and values. Each costs time on a large log."""

    times: bool = False  # of counts, or where --time-column is given
    times_of_ratings: bool = False
    other_columns: bool = False  # for --where and --keep
    name_column: str | None = None  # from --title-column


def read_log(
    origin: Origin,
    catalogue: Catalogue | None,
    needs: Needs,
    options: LogOptions,
    reading: ReadOptions,
    reporter: Reporter,
) -> Log:
    """Without a catalogue, the items come from the log."""
    table, roles = _read_columns(origin, catalogue, needs, options, reading, reporter)
    feedback = read_feedback(table, roles.value, reporter)
    if feedback.is_rating and not (needs.times_of_ratings or options.time_column):
        roles = replace(roles, time=None)
    times = _times(table, roles.time, bool(options.time_column), reporter)
    item_ids = ids.read_ids(table, roles.item)
    if catalogue is None:
        if roles.name is not None and (item_ids.codes < 0).any():
            item_ids = ids.with_names_for_missing(item_ids, ids.read_ids(table, roles.name))
        if not len(item_ids.levels):
            raise DataError(f"{quoted(table.names[roles.item])} in {table.name} is empty")
        kept = range(len(table.names)) if needs.other_columns else ()
        catalogue, items = ids.catalogue_of(table, item_ids, roles.item, roles.name, kept), item_ids.codes
        unknown_ids: Strings = item_ids.levels[:0]
    else:
        rows = ids.catalogue_rows(item_ids, table.names[roles.item], table.name, catalogue, reporter)
        items, unknown_ids = ids.recoded(item_ids.codes, rows), item_ids.levels[rows < 0]
    users, guests = _users(table, roles, feedback.values)
    shape = len(users.levels) + guests, len(catalogue)
    events = Events(users.codes, items, feedback.values, times, shape, feedback.is_rating)
    dropped = notes.dropped_rows(table, roles, events, item_ids.codes, unknown_ids)
    causes = ", ".join(f"{rows:,} {cause}" for cause, rows in dropped.items())
    if dropped:
        events = events.take((events.users >= 0) & (events.items >= 0))
    if not len(events):
        raise DataError(f"{table.name} has no row to go by: {causes}")
    log = Log(table.name, catalogue, events, users.levels, notes.wording_of(table, roles, feedback.is_rating))
    summary = notes.summary(table, roles, log)
    reporter.note(f"{summary}; {feedback.meaning}" if feedback.meaning else summary)
    left_out = f"left out {counted(len(table) - len(events), 'row')}"
    if len(dropped) > 1:
        reporter.note(f"{left_out}: {causes}")
    elif dropped:
        (cause,) = dropped
        reporter.note(f"{left_out} {cause}")
    return log


def _read_columns(
    origin: Origin,
    catalogue: Catalogue | None,
    needs: Needs,
    options: LogOptions,
    reading: ReadOptions,
    reporter: Reporter,
) -> tuple[Table, Roles]:
    """A table with an item in each row. Only the columns that have a role are parsed at once."""
    in_baskets = False

    def are_baskets(lines: list[str]) -> bool:
        nonlocal in_baskets
        names_columns = options.user_column or options.item_column
        in_baskets = not names_columns and baskets.are_baskets(lines, reading.delimiter)
        return in_baskets

    def roles_in(header: Table) -> Roles:
        roles = find_roles(header, options, catalogue)
        if needs.name_column is not None:
            roles = replace(roles, name=header.find(needs.name_column, "--title-column"))
        rated = roles.value is not None and plain_name(header.names[roles.value]).endswith(RATINGS)
        timed = needs.times_of_ratings or (needs.times and (options.time_column or not rated))
        return replace(roles, name=None if catalogue else roles.name, time=roles.time if timed else None)

    def wanted(header: Table) -> list[int]:
        return [0] if in_baskets else list(roles_in(header).positions)

    table = read_table(origin, reading, reporter, wanted, as_lines=are_baskets)
    if in_baskets:
        table = baskets.basket_table(table, reading.delimiter, reading.header)
        reporter.note(f"{table.name} has one basket on each line")
    roles = roles_in(table)
    if plain_name(table.names[roles.item]) in ITEM_LISTS:
        table = baskets.with_lists_split(table, roles.item)
    if not len(table):
        raise DataError(f"{table.name} has no items")
    if not table.has_header and options.rating_column is None and _holds_times(table, roles.value):
        roles = replace(roles, value=None, time=roles.value if needs.times else None)
    return table, roles


def _holds_times(table: Table, position: int | None) -> bool:
    if position is None:
        return False
    numbers = table.column(position).numbers
    if numbers is None:
        return may_be_dates(table, position)
    return bool((numbers >= EPOCH_SECONDS).mean() > 0.5)


def _times(table: Table, position: int | None, named: bool, reporter: Reporter) -> Floats | None:
    """(rows,), of which only the order matters. A column that was only guessed at may turn out unusable."""
    if position is None:
        return None
    try:
        times = _read_times(table, position)
    except DataError as error:
        if named:
            raise
        reporter.note(f"times are not used: {error}")
        return None
    is_missing = np.isnan(times)
    if missing := int(is_missing.sum()):
        reporter.note(f"{counted(missing, 'row')} with no {table.names[position]}: taken as oldest")
    return np.where(is_missing, -np.inf, times)


def _read_times(table: Table, position: int) -> Floats:
    """(rows,): dates or numbers, NaN where missing."""
    is_dates = table.column(position).texts is not None and may_be_dates(table, position)
    if is_dates or may_be_numbers(table, position):
        times = read_dates(table, position) if is_dates else read_numbers(table, position)
        if times.convincing and not np.isnan(times.values).all():
            return times.values
    raise DataError(f"{quoted(table.names[position])} in {table.name} holds neither dates nor numbers")


def _users(table: Table, roles: Roles, values: Floats) -> tuple[Texts, int]:
    """Each row's user or -1, and the number of orders with no customer, whose codes follow the users'."""
    users = Texts(np.full(len(table), -1, np.int32), np.empty(0, object))
    if roles.user is not None:
        users = ids.read_ids(table, roles.user)
    if roles.order is None or not (anonymous := users.codes < 0).any():
        return users, 0
    orders = ids.read_ids(table, roles.order)
    owners = np.full(len(orders.levels) + 1, -1, np.int32)  # the last stands for a missing order
    if roles.user is not None:  # some exports name the customer only on an order's first line
        np.maximum.at(owners, orders.codes, users.codes)
    # An order that holds only returns cannot be matched to what it cancels.
    has_purchase = np.bincount(orders.codes[(values >= 0) & (orders.codes >= 0)], minlength=len(owners)) > 0
    guests = np.flatnonzero((owners < 0) & has_purchase)
    owners[guests] = len(users.levels) + np.arange(len(guests))
    codes = np.where(anonymous, ids.recoded(orders.codes, owners[:-1]), users.codes)
    if roles.user is None:  # then the orders are the users
        return Texts(codes, orders.levels[guests]), 0
    return Texts(codes, users.levels), len(guests)
