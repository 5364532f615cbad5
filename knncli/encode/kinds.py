"""Decide what kind of thing a column holds. No rule here depends on the order of the rows."""

import re

import numpy as np

from knncli.core.arrays import AnyArray, Strings
from knncli.core.ragged import spread_sample
from knncli.encode.terms import JSON_LIST, Splitter, bare_tag, list_items, words
from knncli.read.numbers import distinct_values
from knncli.read.texts import Texts, name_words

NUMBER, DATE, CATEGORY, TAGS, TEXT, VECTOR = "number", "date", "category", "tag list", "text", "vector"
IDENTIFIER, CONSTANT = "identifier", "constant"  # these are left out
TEXT_BY_MEANING = "text by meaning"  # what notes call the vectors of a sentence model


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Words in headers
AMOUNT_WORDS = _set_of(
    "age price cost amount count cnt weight height income salary sales years rent revenue brightness "
    "intensity temperature quantity charges dose concentration distance depth length size speed pressure "
    "score total balance value percent angle direction"
)
TIME_WORDS = _set_of("t time date year quarter month week day days hour minute second period step epoch")
_ID_WORDS = _set_of("id uuid guid rowid isbn isbn13 sku asin")
_LOOSE_ID_WORDS = _set_of("idx url uri")
_LOOSE_ID_NAMES = _set_of("index key unnamed0 rownames link email homepage")
_NUMBERED_THINGS = _set_of(
    "row record serial sample case order invoice customer client account ticket phone patient student "
    "employee user item movie product passenger imdb tmdb store shop subject respondent participant"
)
_SERIAL = _set_of("s sl sr")  # as in "S. No"
_ABOUT_A_THING = _set_of("has is num count")  # has_id is a fact, not an identifier
_COUNTER_WORDS = _set_of("no nr num number row obs serial sno")
_MORE_COUNTER_WORDS = _set_of("n i observation instant instance entry seq sequence counter line rownum")
_NAME_WORDS = _set_of("name surname firstname lastname username fullname")
_CODE_SYSTEMS = _set_of(
    "zip zipcode postcode postal postalcode pincode plz postleitzahl cep fips icd diagnosis cpt naics"
)
_PHONE_WORDS = _set_of("phone telephone tel mobile fax")

SHORTEST_COUNTER = 8  # rows; in fewer, 1 to n is as likely a measurement
LONGEST_SERIES = 100  # rows; a measurement rarely takes each whole value up to more, once
FEWEST_IDENTIFIERS = 16  # distinct cells; fewer may be categories that a small table shows once each
SHARED = 0.5  # distinct cells per row, up to which values are clearly shared between rows
MOST_CODES_FROM_ZERO = 20  # more values from 0 up under the word "code" are counts, such as lines of code
SMALLEST_PHONE_NUMBER = 10_000  # smaller values under that header say whether there is a phone
LARGEST_CLOCK_FIELD = 60  # 01 to 60 may be months, days or minutes

LONGEST_TAG = 32  # characters, on average
LIST_SHARE = 0.15  # separators per distinct cell, at least
WORDS_IN_TEXT = 4  # per cell, on average
JSON_SHARE = 0.9  # of the distinct cells must be lists
MOVING_TAG_SHARE = 0.03  # of the distinct tags must stand first in one cell and later in another
ALL_DISTINCT = 0.95  # distinct values per occurrence, above which repeats are accidents
MOSTLY_DISTINCT, MANY_REPEATS = 0.7, 1000  # above that share, only so many repeats show shared values
MANY_SENTENCES = 50  # distinct ones are text even if each recurs; fewer are answers on a form
COMMON_WORDS = 0.4  # distinct words per word, under which cells are built from a common vocabulary
_SAMPLE_CELLS = 200
_CODE_LIST = re.compile(r"\s*\d{1,2}(?:, ?\d{1,2})*\s*")


def surely_identifier(name: str) -> bool:
    """Whether the header says that the cells name things: id, PassengerId, Order No."""
    parts = name_words(name)
    if not parts:
        return name.strip() == "#"
    if parts[0] in _ABOUT_A_THING:
        return False
    glued = parts[-1].endswith("id") and parts[-1][:-2] in _NUMBERED_THINGS
    numbered = len(parts) == 2 and parts[0] in _NUMBERED_THINGS | _SERIAL and parts[1] in _COUNTER_WORDS
    return parts[-1] in _ID_WORDS or parts[0] in ("id", "isbn") or glued or numbered


def named_as_identifier(name: str) -> bool:
    """Also for headers that only hint: `key` may be a song's, and `index` one of prices."""
    parts = name_words(name)
    hints = "".join(parts) in _LOOSE_ID_NAMES or not _LOOSE_ID_WORDS.isdisjoint(parts[-1:])
    return hints or surely_identifier(name)


def is_row_counter(name: str, values: AnyArray, low: float, high: float, *, is_unnamed: bool) -> bool:
    """values: (rows,) whole numbers. Distinct ones under an index's header, or 1 to n under a counter's.

    A long run of 1 to n is a counter under any header but that of an amount or a time.
    """
    parts, rows = name_words(name), len(values)
    is_counter = False
    if low in (0, 1) and high - low + 1 == rows and (AMOUNT_WORDS | TIME_WORDS).isdisjoint(parts):
        hinted = not (_COUNTER_WORDS | _MORE_COUNTER_WORDS | _NUMBERED_THINGS).isdisjoint(parts[-1:])
        made_up = name == "X" or re.fullmatch(r"column\d+", name) is not None  # by R, or for want of a header
        is_counter = " ".join(parts) in _COUNTER_WORDS or rows > LONGEST_SERIES
        is_counter |= (hinted or made_up) and rows >= SHORTEST_COUNTER
    return (is_counter or is_unnamed or named_as_identifier(name)) and distinct_values(values) == rows


def named_as_codes(name: str, values: AnyArray, low: float) -> bool:
    """values: (rows,). Whether the header makes these numbers codes: zip, icd9, area_code."""
    parts = [part for part in name_words(name) if not part.isdigit() and part != "prefix"]
    if not parts or not (AMOUNT_WORDS | _ABOUT_A_THING | {"of", "per", "by"}).isdisjoint(parts):
        return False
    if parts[-1] in _CODE_SYSTEMS or (parts[-1] in _PHONE_WORDS and low >= SMALLEST_PHONE_NUMBER):
        return True
    return parts[-1] == "code" and (low > 0 or distinct_values(values) <= MOST_CODES_FROM_ZERO)


def is_padded_code(name: str, cell: str, high: float) -> bool:
    """Whether a column's smallest cell has zeros in front, as a code has (02134) and an amount has not."""
    padded = re.fullmatch(r"(0\d+)(?:\.\d+)?", cell.strip())
    if padded is None or not (AMOUNT_WORDS | TIME_WORDS).isdisjoint(name_words(name)):
        return False
    return len(padded[1]) > 2 or high > LARGEST_CLOCK_FIELD


def may_be_code_list(cell: str) -> bool:
    return _CODE_LIST.fullmatch(cell) is not None


def are_code_lists(cells: Strings, *, pairs_count: bool) -> bool:
    """Whether distinct cells such as 1,2 and 2,4 are the answers ticked in a survey, and not decimals.

    Three codes in a cell settle it. Pairs must draw both halves from one set, and never repeat a code.
    """
    if not all(map(may_be_code_list, cells)):
        return False
    lists = [[int(code.strip()) for code in cell.split(",")] for cell in cells]
    pairs = [codes for codes in lists if len(codes) == 2]
    if sum(len(codes) > 2 for codes in lists) > LIST_SHARE * len(pairs):
        return True
    firsts, seconds = ({pair[at] for pair in pairs} for at in (0, 1))
    if not pairs_count or len(seconds) < 2 or firsts.isdisjoint(seconds):
        return False
    alone = {codes[0] for codes in lists if len(codes) == 1}
    rising = all(0 < first < second for first, second in pairs)
    return rising or (all(first != second for first, second in pairs) and firsts | seconds <= alone - {0})


def tag_separator(cells: Strings) -> str | None:
    """The mark between tags, or JSON_LIST, if these distinct cells are lists of short items that recur."""
    whole = "\0".join(cells.tolist())
    if "[" in whole and _are_json_lists(cells):
        return JSON_LIST
    for separator in "|;,":
        marks = whole.count(separator)
        pieces = marks + len(cells)
        if marks < LIST_SHARE * len(cells) or len(whole) > LONGEST_TAG * pieces:
            continue
        if separator == "|" or _tags_change_places(cells, separator, pieces):
            return separator
    return None


def _are_json_lists(cells: Strings) -> bool:
    """A few may have been cut short, as a spreadsheet does to long cells."""
    opened = sorted(cell for cell in cells.tolist() if cell.lstrip().startswith("["))
    if not opened or len(opened) < JSON_SHARE * len(cells):
        return False
    items = [list_items(opened[at]) for at in spread_sample(len(opened), _SAMPLE_CELLS)]
    return any(items) and len(items) - items.count(None) >= JSON_SHARE * len(items)


def _tags_change_places(cells: Strings, separator: str, pieces: int) -> bool:
    """In "Lyon, France" the parts keep their places. In a list, a tag recurs and turns up anywhere."""
    cell_of_piece, found = Splitter(separator).pieces(cells)
    tags = Texts.of([bare_tag(tag).casefold() for tag in found.levels])
    codes, is_first = tags.codes[found.codes], np.diff(cell_of_piece, prepend=-1) > 0
    first_and_later = len(np.intersect1d(codes[is_first], codes[~is_first]))
    recur = len(tags.levels) < ALL_DISTINCT * pieces
    return recur and first_and_later >= max(1, MOVING_TAG_SHARE * len(tags.levels))


def _hardly_repeats(distinct: int, rows: int) -> bool:
    few_repeats = distinct > MOSTLY_DISTINCT * rows and rows - distinct < MANY_REPEATS
    return few_repeats or distinct > ALL_DISTINCT * rows


def kind_of_text(name: str, cells: Strings, rows: int, *, matching: bool = False) -> tuple[str, str | None]:
    """The kind of a column with these distinct filled cells in so many rows, and its tag separator.

    For `matching` one table's rows to another's, names are the very thing to compare.
    """
    distinct = len(cells)
    unshared, varied = _hardly_repeats(distinct, rows), distinct > SHARED * rows
    if matching and varied:
        separator = tag_separator(cells)
        return (TAGS, separator) if separator in (JSON_LIST, "|") else (TEXT, None)
    if unshared and (named_as_identifier(name) or _NAME_WORDS.intersection(name_words(name)[-1:])):
        return IDENTIFIER, None
    if (separator := tag_separator(cells)) is not None:
        return TAGS, separator
    joined = " ".join(cells.tolist())
    word_count = joined.count(" ") + 1 if joined.isascii() else len(words(joined))
    words_each = word_count / distinct
    many_sentences = words_each >= WORDS_IN_TEXT + 1 and distinct > MANY_SENTENCES
    if many_sentences or (words_each >= WORDS_IN_TEXT and varied):
        return TEXT, None
    if unshared and distinct >= FEWEST_IDENTIFIERS:
        # Product names share their words, and people's names hardly do.
        shares_words = words_each >= 2 and len(set(words(joined))) < COMMON_WORDS * word_count
        return (TEXT if shares_words else IDENTIFIER), None
    if unshared and words_each >= WORDS_IN_TEXT - 1:
        return TEXT, None
    return CATEGORY, None
