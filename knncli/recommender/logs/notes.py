"""The notes on a log: what it holds, and why some of its rows are left out."""

import numpy as np

from knncli.core.arrays import Bools, Ints, Strings
from knncli.core.wording import counted, listed, quoted
from knncli.read.table import Table
from knncli.recommender.logs.columns import Roles, is_about_purchases
from knncli.recommender.logs.events import Events
from knncli.recommender.logs.log import Log, Wording


def wording_of(table: Table, roles: Roles, is_rating: bool) -> Wording:
    if is_rating:
        return Wording("rating", "liked", "person", "people")
    if not is_about_purchases(table, roles):
        return Wording("event", "liked", "person", "people")
    if roles.user is None:
        return Wording("purchase", "bought", "buyer", "buyers")
    return Wording("purchase", "bought", "customer", "customers")


def dropped_rows(
    table: Table, roles: Roles, events: Events, item_codes: Ints, unknown_ids: Strings
) -> dict[str, int]:
    """How many rows are left out, each under its first cause.

    item_codes: (rows,), the log's own, -1 where missing. unknown_ids: the items that the catalogue lacks.
    """
    if events.users.min() >= 0 and events.items.min() >= 0:
        return {}
    who = " or ".join(table.names[at] for at in (roles.user, roles.order) if at is not None)
    unknown = listed(map(quoted, unknown_ids), 3)
    nobody, known = events.users < 0, events.items >= 0
    causes: dict[str, Bools] = {
        f"with no {table.names[roles.item]}": item_codes < 0,
        f"with an item not in the catalogue ({unknown})": ~known & (item_codes >= 0),
        "returned by an unknown buyer": known & nobody & (events.values < 0),
        f"with no {who}": known & nobody & (events.values >= 0),
    }
    return {cause: int(rows.sum()) for cause, rows in causes.items() if rows.any()}


def summary(table: Table, roles: Roles, log: Log) -> str:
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
