"""Read a log: who rated or bought what, and when. Notes account for every row that is left out."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints, Strings
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.options.reading import ReadOptions
from knncli.core.options.recommending import LogOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed, quoted
from knncli.read.dates import may_be_dates, read_dates
from knncli.read.numbers import may_be_numbers, read_numbers
from knncli.read.reader import Origin, read_table
from knncli.read.table import Table
from knncli.read.texts import Matcher, Texts
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.logs import baskets, ids
from knncli.recommender.logs.columns import (
    ITEM_LISTS,
    RATINGS,
    Roles,
    find_roles,
    is_about_purchases,
    plain_name,
)
from knncli.recommender.logs.events import Events
from knncli.recommender.logs.feedback import Feedback, read_feedback
from knncli.recommender.logs.interactions import Interactions

EPOCH_SECONDS = 3e8  # in a column with no header, numbers from here up are times: seconds since 1970


@frozen
class Wording:
    """How notes and reasons speak of a log."""

    event: str
    verb: str
    person: str
    people: str

    def count(self, people: int) -> str:
        return counted(people, self.person, self.people)


@frozen
class Needs:
    """What to read beyond users, items and values. Each costs time on a large log."""

    times: bool = False  # of counts, or where --time-column is given
    times_of_ratings: bool = False
    other_columns: bool = False
    name_column: str | None = None


@frozen
class Log:
    name: str
    catalogue: Catalogue
    events: Events  # an item is a row of the catalogue
    users: Strings  # their ids. Users beyond these are orders with no customer
    wording: Wording

    @cached_property
    def interactions(self) -> Interactions:
        return self.events.interactions()

    @cached_property
    def titles(self) -> Strings:
        """(items,)."""
        titles = self.catalogue.titles
        return np.array([title.strip() for title in titles.levels], object)[titles.codes]

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.users)

    def find_user(self, typed: str) -> int | None:
        exact = np.flatnonzero(self.users == typed)  # far quicker than making the matcher
        return int(exact[0]) if len(exact) else self._matcher.find(typed)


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
    logged = ids.read_ids(table, roles.item)
    if catalogue is None:
        if roles.name is not None and (logged.codes < 0).any():
            logged = ids.with_names_for_missing(logged, ids.read_ids(table, roles.name))
        if not len(logged.levels):
            raise DataError(f"{quoted(table.names[roles.item])} in {table.name} is empty")
        kept = range(len(table.names)) if needs.other_columns else ()
        catalogue, items = ids.catalogue_of(table, logged, roles.item, roles.name, kept), logged.codes
        strangers: Strings = logged.levels[:0]
    else:
        rows = ids.catalogue_rows(logged, table.names[roles.item], table.name, catalogue, reporter)
        items, strangers = ids.recoded(logged.codes, rows), logged.levels[rows < 0]
    users, guests = _users(table, roles, feedback.values)
    shape = len(users.levels) + guests, len(catalogue)
    events = Events(users.codes, items, feedback.values, times, shape, feedback.is_rating)
    losses = _losses(table, roles, events, logged.codes, strangers)
    causes = ", ".join(f"{rows:,} {cause}" for cause, rows in losses.items())
    if losses:
        events = events.take((events.users >= 0) & (events.items >= 0))
    if not len(events):
        raise DataError(f"{table.name} has no row to go by: {causes}")
    log = Log(table.name, catalogue, events, users.levels, _wording(table, roles, feedback))
    reporter.note("; ".join(filter(None, [_summary(table, roles, log), feedback.meaning])))
    if losses:
        lost = counted(len(table) - len(events), "row")
        reporter.note(
            f"left out {lost}: {causes}" if len(losses) > 1 else f"left out {lost} {next(iter(losses))}"
        )
    return log


def _read_columns(
    origin: Origin,
    catalogue: Catalogue | None,
    needs: Needs,
    options: LogOptions,
    reading: ReadOptions,
    reporter: Reporter,
) -> tuple[Table, Roles]:
    """A table with an item in each row."""
    in_baskets = False

    def are_baskets(lines: list[str]) -> bool:
        nonlocal in_baskets
        has_columns = options.user_column or options.item_column
        in_baskets = not has_columns and baskets.are_baskets(lines, reading.delimiter)
        return in_baskets

    def roles_in(header: Table) -> Roles:
        roles = find_roles(header, options, catalogue)
        if needs.name_column is not None:
            roles = replace(roles, name=header.find(needs.name_column, "--title-column"))
        rated = roles.value is not None and plain_name(header.names[roles.value]).endswith(RATINGS)
        timed = needs.times_of_ratings or (needs.times and (options.time_column or not rated))
        return replace(roles, name=None if catalogue else roles.name, time=roles.time if timed else None)

    def wanted(header: Table) -> list[int]:
        return [0] if in_baskets else list({*vars(roles_in(header)).values()} - {None})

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
    return may_be_dates(table, position) if numbers is None else bool((numbers >= EPOCH_SECONDS).mean() > 0.5)


def _times(table: Table, position: int | None, named: bool, reporter: Reporter) -> Floats | None:
    """(rows,), of which only the order matters. A column that was only guessed at may turn out unusable."""
    if position is None:
        return None
    try:
        is_dates = table.column(position).texts is not None and may_be_dates(table, position)
        if is_dates or may_be_numbers(table, position):
            times = (read_dates if is_dates else read_numbers)(table, position)
            known = ~np.isnan(times.values)
            if times.convincing and known.any():
                if missing := len(known) - int(known.sum()):
                    reporter.note(
                        f"{counted(missing, 'row')} with no {table.names[position]}: taken as oldest"
                    )
                return np.where(known, times.values, -np.inf)
        raise DataError(f"{quoted(table.names[position])} in {table.name} holds neither dates nor numbers")
    except DataError as error:
        if named:
            raise
        reporter.note(f"times are not used: {error}")
        return None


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


def _wording(table: Table, roles: Roles, feedback: Feedback) -> Wording:
    if feedback.is_rating:
        return Wording("rating", "liked", "person", "people")
    if not is_about_purchases(table, roles):
        return Wording("event", "liked", "person", "people")
    if roles.user is None:
        return Wording("purchase", "bought", "buyer", "buyers")
    return Wording("purchase", "bought", "customer", "customers")


def _losses(table: Table, roles: Roles, events: Events, logged: Ints, strangers: Strings) -> dict[str, int]:
    """How many rows are left out, each under its first cause. logged: (rows,), the log's own item codes."""
    if events.users.min() >= 0 and events.items.min() >= 0:
        return {}
    who = " or ".join(table.names[at] for at in (roles.user, roles.order) if at is not None)
    unknown = listed(map(quoted, strangers), 3)
    nobody, known = events.users < 0, events.items >= 0
    causes: dict[str, Bools] = {
        f"with no {table.names[roles.item]}": logged < 0,
        f"with an item not in the catalogue ({unknown})": ~known & (logged >= 0),
        "returned by an unknown buyer": known & nobody & (events.values < 0),
        f"with no {who}": known & nobody & (events.values >= 0),
    }
    return {cause: int(rows.sum()) for cause, rows in causes.items() if rows.any()}


def _summary(table: Table, roles: Roles, log: Log) -> str:
    """Such as `90 purchases by 8 customers and 2 guests, less 1 return (customer, sku, quantity)`."""
    events, words, named = log.events, log.wording, len(log.users)
    returns = 0 if events.are_ratings else int(np.count_nonzero(events.values < 0))
    users, guests = named, events.shape[0] - named
    if len(events) < len(table):  # some may have lost all their rows
        is_active = np.zeros(events.shape[0], bool)
        is_active[events.users] = True
        users, guests = int(is_active[:named].sum()), int(is_active[named:].sum())
    if words.verb != "bought":
        who = f"by {counted(users, 'user')}"
    else:
        who = f"in {counted(users, 'basket')}" if roles.user is None else f"by {words.count(users)}"
    facts = f"{counted(len(events) - returns, words.event)} {who}"
    if guests:
        facts += f" and {counted(guests, 'guest')}"
    if returns:
        facts += f", less {counted(returns, 'return')}"
    time = None if events.times is None else roles.time
    used = roles.order if roles.user is None else roles.user, roles.item, roles.value, time
    return f"{facts} ({', '.join(table.names[at] for at in used if at is not None)})"
