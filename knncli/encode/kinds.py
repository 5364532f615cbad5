"""Decide what a column is. No rule here depends on the order of the rows."""

import numpy as np

from knncli.core.ragged import Array
from knncli.encode.terms import Splitter, words
from knncli.read.texts import Texts, name_words

NUMBER, DATE, CATEGORY, TAGS, TEXT = "number", "date", "category", "tag list", "text"
IDENTIFIER, CONSTANT = "identifier", "constant"

_ID_WORDS = {"id", "uuid", "guid", "idx", "rowid", "isbn", "isbn13", "sku", "asin", "url", "uri"}
_ID_NAMES = {"index", "key", "unnamed 0", "row names", "rownames", "link", "email", "e mail", "homepage"}
_NUMBERED = "row|record|serial|sample|case|order|invoice|customer|client|account|ticket|phone|patient|student|employee"
_NUMBERED_THINGS = {
    *_NUMBERED.split("|"),
    "user",
    "item",
    "movie",
    "product",
    "passenger",
    "imdb",
    "tmdb",
    "sl",
    "sr",
    "s",
}
_NAME_WORDS = {"name", "surname", "firstname", "lastname", "username", "fullname"}
SHORTEST_COUNTER = 8  # in fewer rows, 1 to n is as likely a measurement


def named_as_identifier(name: str) -> bool:
    parts = name_words(name)
    if not parts:
        return name.strip() == "#"
    glued = parts[-1].endswith("id") and parts[-1][:-2] in _NUMBERED_THINGS - {"s", "sl"}
    numbered = len(parts) == 2 and parts[0] in _NUMBERED_THINGS and parts[1] in ("number", "no", "num", "nr")
    return (
        parts[-1] in _ID_WORDS
        or parts[0] in ("id", "isbn")
        or " ".join(parts) in _ID_NAMES
        or glued
        or numbered
    )


def is_row_counter(values: Array, low: float, high: float, unnamed: bool) -> bool:
    """Each whole number from 0 or 1 up, once; or any distinct whole numbers under no header."""
    counts_up = low in (0, 1) and high - low + 1 == len(values) >= SHORTEST_COUNTER
    return bool((counts_up or unnamed) and (values % 1 == 0).all() and len(np.unique(values)) == len(values))


def tag_separator(levels: Array) -> str | None:
    """The mark between tags, if the cells are lists of short items that recur."""
    whole = "\0".join(levels)
    for separator in "|;,":
        marks = whole.count(separator)
        pieces = marks + len(levels)
        if marks < 0.15 * len(levels) or len(whole) > 32 * pieces:
            continue
        cell, found = Splitter(separator).pieces(levels)
        tags = Texts.of([tag.strip(" []'\"").casefold() for tag in found.levels])
        codes, first = tags.codes[found.codes], np.diff(cell, prepend=-1) > 0
        # In "Lyon, France" the parts keep their places. In a list, a tag turns up anywhere.
        roaming = len(np.intersect1d(codes[first], codes[~first]))
        if separator == "|" or (
            roaming >= max(1, 0.03 * len(tags.levels)) and len(tags.levels) < 0.95 * pieces
        ):
            return separator
    return None


def kind_of_text(name: str, levels: Array, filled: int) -> tuple[str, str | None]:
    """The kind of a column with these distinct non-empty values in `filled` rows, and its tag separator."""
    distinct, whole = len(levels), "\0".join(levels)
    # A thousand repeats show that values are shared, however many values there are.
    unshared = distinct > 0.95 * filled or (distinct > 0.7 * filled and filled - distinct < 1000)
    if unshared and _NAME_WORDS.intersection(name_words(name)[-1:]):
        return IDENTIFIER, None
    length = (
        whole.count(" ") / distinct + 1
        if whole.isascii()
        else len(words(whole.replace("\0", " "))) / distinct
    )
    if (separator := tag_separator(levels)) is not None:
        return TAGS, separator
    if (length >= 4 and distinct > 0.5 * filled) or (length >= 5 and distinct > 50):
        return TEXT, None
    if unshared and distinct >= 2 * SHORTEST_COUNTER:
        shares_words = length >= 2 and len(set(words(whole.replace("\0", " ")))) < 0.4 * length * distinct
        return TEXT if shares_words else IDENTIFIER, None
    return CATEGORY, None
