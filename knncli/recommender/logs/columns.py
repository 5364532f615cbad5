"""Which column of a log holds the user, the item, the rating and the time."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple
from itertools import product

from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.recommending import LogOptions
from knncli.core.wording import listed, quoted
from knncli.read.names import Header
from knncli.read.numbers import may_be_numbers
from knncli.read.table import Table
from knncli.read.texts import name_words
from knncli.recommender.catalogue import MOSTLY_DISTINCT, THINGS, Catalogue, holds_links


def _names(stems: str | Iterable[str], endings: str = "-") -> tuple[str, ...]:
    """Each stem with each ending, likeliest first. Strings are split at spaces; the ending - is none."""
    stems = stems.split() if isinstance(stems, str) else stems
    return tuple(stem + ending.strip("-") for stem, ending in product(stems, endings.split()))


_ID = "id code no number num nr key ref"
_BUYERS = "customer cust client buyer shopper"
_PEOPLE = (
    f"user {_BUYERS} reviewer reader member listener visitor viewer player patron person account profile"
)
_THINGS = (*sorted(THINGS), "lineitem", "stock", "article", "variant", "material")
_WEAK_THINGS = "video artist album business venue place location course content post page"
USERS = _names(_PEOPLE, f"{_ID} - email name") + _names("uid email emailaddress")
ORDERS = _names("order invoice basket cart receipt bill transaction session", f"{_ID} -")
ITEM_IDS = _names(_THINGS, f"sku {_ID}") + _names("sku isbn asin ean upc barcode iid")
ITEM_NAMES = _names(_THINGS, "name title - description") + _names("title description")
OTHER_ITEMS = _names(_WEAK_THINGS, "id - name title")  # these may as well describe an item or a sale
ITEM_LISTS = _names(THINGS | {"sku", "article"}, "s ids list") + _names("basket")
RATINGS = _names("rating stars star overall liked vote thumbs thumb score grade rate like feedback")
_RATING_ENDINGS = {"rating", "stars", "score", "vote", "liked"}
QUANTITIES = _names("quantity qty units purchases")
COUNTS = _names("plays playcount listens listencount views viewcount clicks visits count hours playtime")
TIMES = _names("timestamp datetime date time createdat ts")
_TIME_WORDS = {"timestamp", "datetime", "date", "time"}
# With one of these words a column is about the item or the person, whatever else its name says.
_NOT_THE_EVENT = {"avg", "average", "mean", "birth", "release", "signup", "expiry", "delivery", "credit"}
_OPTION_ROLES = ("user", "item", "rating", "time")  # in the order of the columns of a log with no header
NARROW_LOG = 4  # columns; among so few, even one that is named `weight` or `value` is the rating


@frozen
class Roles:
    """Positions of columns. A log has a user or an order, or both."""

    item: int
    user: int | None = None
    order: int | None = None
    name: int | None = None  # of the item
    value: int | None = None  # a rating, a vote or a count
    time: int | None = None

    @property
    def positions(self) -> set[int]:
        return {at for at in astuple(self) if at is not None}


def plain_name(name: str) -> str:
    """`Rating (1-5)`, `user_id:token` and `Customer ID` as rating, userid and customerid."""
    return "".join(_words(name))


def _words(name: str) -> list[str]:
    return [word for word in name_words(re.sub(r"[(\[:].*|out of.*", "", name)) if not word.isdigit()]


def find_roles(header: Header, options: LogOptions, catalogue: Catalogue | None = None) -> Roles:
    """By the options, or else by the headers. Without headers: user, item, value, time."""
    given: dict[str, int | None] = {}
    for role in _OPTION_ROLES:
        if (name := getattr(options, f"{role}_column")) is not None:
            given[role] = header.find(name, f"--{role}-column") if name else None  # '' says there is none
    taken = [position for position in given.values() if position is not None]
    if len(set(taken)) < len(taken):
        raise UsageError("--user-column, --item-column, --rating-column and --time-column must all differ")
    free = [position for position in range(len(header.names)) if position not in taken]
    if header.has_header:
        found = _by_name(header, free, set(given), catalogue)
    else:
        open_roles = [role for role in _OPTION_ROLES if role not in given]
        found = dict(zip(open_roles, free, strict=False))
    found |= given
    item, user, order = found.get("item"), found.get("user"), found.get("order")
    if item is None or (user is None and order is None):
        role = "item" if item is None else "user"
        raise DataError(
            f"{header.name} needs columns named like user and item, and none is named like the {role}. "
            f"Name it with --{role}-column; the columns are {listed(header.names, 8)}"
        )
    return Roles(item, user, order, found.get("name"), found.get("rating"), found.get("time"))


def _by_name(
    header: Header, free: Sequence[int], given: set[str], catalogue: Catalogue | None
) -> dict[str, int | None]:
    """For each role that is not `given`, the `free` column with the likeliest header, or None."""
    words = {at: _words(header.names[at]) for at in free}
    unused = {at: "".join(parts) for at, parts in words.items() if _NOT_THE_EVENT.isdisjoint(parts)}

    def take(names: Iterable[str]) -> int | None:
        position = next((at for name in names for at in unused if unused[at] == name), None)
        if position is not None:
            del unused[position]
        return position

    def containing(wanted: Collection[str]) -> list[str]:
        return [name for at, name in unused.items() if any(word in wanted for word in words[at])]

    def ending_in(wanted: Collection[str]) -> list[str]:
        return [name for at, name in unused.items() if words[at] and words[at][-1] in wanted]

    own_names = []  # what the catalogue calls its ids and titles
    if catalogue is not None:
        own = [at for at in (catalogue.id, catalogue.title) if at is not None]
        own_names = [plain_name(catalogue.table.names[at]) for at in own]
    # A bare 'id' or 'name' in a log is more likely the row's or the user's, so it is the last resort.
    specific_names = [name for name in own_names if name not in ("id", "name", "title")]
    names_orders = any(name.startswith("lineitem") for name in unused.values())  # as Shopify's export does
    wanted = {
        "user": USERS,
        "order": (*ORDERS, "name") if names_orders else ORDERS,
        "item": (*specific_names, *ITEM_IDS, *ITEM_NAMES, *OTHER_ITEMS, *own_names, *ITEM_LISTS),
        "name": (*ITEM_NAMES, "name"),
        "rating": (
            *RATINGS,
            *ending_in(_RATING_ENDINGS),
            *QUANTITIES,
            *containing(QUANTITIES),
            *COUNTS,
            *(["weight", "value"] if len(header.names) <= NARROW_LOG else []),
        ),
        "time": (*TIMES, *containing(_TIME_WORDS), *ending_in(["at"])),
    }
    found = {role: take(names) for role, names in wanted.items() if role not in given}
    if found["name"] is None and (item := found.get("item")) is not None:
        found["name"] = take(_names(words[item][:1], "name title -"))  # artist_name beside artist_id
    return found


def names_a_log(cells: Sequence[str]) -> bool:
    """Whether a line's cells are the header of a log."""
    names = set(map(plain_name, cells))
    return not names.isdisjoint(USERS + ORDERS) and len(names) > 1


def is_quantity(name: str) -> bool:
    return not set(QUANTITIES).isdisjoint(_words(name))


def is_about_purchases(header: Header, roles: Roles) -> bool:
    names = [plain_name(header.names[at]) for at in (roles.user, roles.order, roles.item) if at is not None]
    signs = (*_BUYERS.split(), "order", "invoice", "basket", "cart", "receipt", "bill", "transaction")
    sold = any(name.startswith((*signs, "sku", "stock", "lineitem")) for name in names)
    return sold or (roles.value is not None and is_quantity(header.names[roles.value]))


def refuse_a_log(table: Table) -> None:
    """A table whose rows repeat items, user by user, with nothing else to be a title, is no catalogue."""
    if not table.has_header or not names_a_log(table.names):
        return
    try:
        roles = find_roles(table, LogOptions())
    except DataError:
        return

    def is_distinct(position: int) -> bool:
        return table.text(position).distinct_count() > MOSTLY_DISTINCT * len(table)

    others = {at for at, name in enumerate(table.names) if _words(name)[-1:] != ["id"]} - roles.positions
    texts = (at for at in others if not may_be_numbers(table, at) and not holds_links(table, at))
    if not is_distinct(roles.item) and not any(map(is_distinct, texts)):
        who = table.names[roles.user if roles.user is not None else roles.order or 0]
        raise DataError(
            f"{table.name} looks like a log, not a catalogue: {quoted(table.names[roles.item])} repeats "
            f"from one {quoted(who)} to the next. Give --log, or else name its titles with --title-column"
        )
