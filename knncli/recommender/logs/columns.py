"""Which column of a log holds the user, the item, the rating and the time."""

import re
from collections.abc import Iterable, Sequence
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
    """Each stem with each ending, likeliest first. The ending - is none."""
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


@frozen
class Roles:
    """Positions of columns. A log has a user or an order, or both."""

    item: int
    user: int | None = None
    order: int | None = None
    name: int | None = None  # of the item
    value: int | None = None  # a rating, a vote or a count
    time: int | None = None


def plain_name(name: str) -> str:
    """`Rating (1-5)`, `user_id:token` and `Customer ID` as rating, userid and customerid."""
    return "".join(_words(name))


def _words(name: str) -> list[str]:
    return [word for word in name_words(re.sub(r"[(\[:].*|out of.*", "", name)) if not word.isdigit()]


def find_roles(header: Header, options: LogOptions, catalogue: Catalogue | None = None) -> Roles:
    """By the options, or else by the headers. Without headers: user, item, value, time."""
    given = {
        role: header.find(name, f"--{role}-column") if name else None
        for role in ("user", "item", "rating", "time")
        if (name := getattr(options, f"{role}_column")) is not None
    }
    taken = [position for position in given.values() if position is not None]
    if len(set(taken)) < len(taken):
        raise UsageError("--user-column, --item-column, --rating-column and --time-column must all differ")
    free = [position for position in range(len(header.names)) if position not in taken]
    if header.has_header:
        found = _by_name(header, free, set(given), catalogue)
    else:
        found = dict(
            zip([r for r in ("user", "item", "rating", "time") if r not in given], free, strict=False)
        )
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
    words = {at: _words(header.names[at]) for at in free}
    unused = {at: "".join(parts) for at, parts in words.items() if _NOT_THE_EVENT.isdisjoint(parts)}

    def take(names: Iterable[str]) -> int | None:
        position = next((at for name in names for at in unused if unused[at] == name), None)
        if position is not None:
            del unused[position]
        return position

    def having(wanted: Iterable[str], part: slice = slice(None)) -> tuple[str, ...]:
        return tuple(name for at, name in unused.items() if not set(wanted).isdisjoint(words[at][part]))

    own = [] if catalogue is None else [catalogue.id, catalogue.title]
    own_names = [plain_name(catalogue.table.names[at]) for at in own if catalogue and at is not None]
    # A bare 'id' or 'name' in a log is more likely the row's or the user's, so it is the last resort.
    telling = [name for name in own_names if name not in ("id", "name", "title")]
    names_orders = any(name.startswith("lineitem") for name in unused.values())  # as Shopify's export does
    wanted = {
        "user": USERS,
        "order": ORDERS + ("name",) * names_orders,
        "item": (*telling, *ITEM_IDS, *ITEM_NAMES, *OTHER_ITEMS, *own_names, *ITEM_LISTS),
        "name": (*ITEM_NAMES, "name"),
        "rating": (
            *RATINGS,
            *having(_RATING_ENDINGS, slice(-1, None)),
            *QUANTITIES,
            *having(QUANTITIES),
            *COUNTS,
            *["weight", "value"] * (len(header.names) <= 4),
        ),
        "time": TIMES + having(_TIME_WORDS) + having(["at"], slice(-1, None)),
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
        texts = table.text(position)
        return texts.distinct_count() > MOSTLY_DISTINCT * len(table)

    others = {at for at, name in enumerate(table.names) if _words(name)[-1:] != ["id"]} - set(
        vars(roles).values()
    )
    texts = (at for at in others if not may_be_numbers(table, at) and not holds_links(table, at))
    if not is_distinct(roles.item) and not any(map(is_distinct, texts)):
        who = table.names[roles.user if roles.user is not None else roles.order or 0]
        raise DataError(
            f"{table.name} looks like a log, not a catalogue: {quoted(table.names[roles.item])} repeats "
            f"from one {quoted(who)} to the next. Give --log, or else name its titles with --title-column"
        )
