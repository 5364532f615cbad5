"""Find the one item that a typed title means, or say why there is not exactly one."""

import re
from collections.abc import Iterator

import numpy as np

from knncli.core.arrays import Ints, Strings
from knncli.core.errors import DataError
from knncli.core.wording import counted, listed, quoted, shortened
from knncli.encode.kinds import named_as_identifier
from knncli.encode.terms import list_items, words
from knncli.read.texts import Matcher, Texts, identity
from knncli.recommender.catalogue import Catalogue, holds_links
from knncli.recommender.titles import key_words, spellings, split_year, without_article

MOST_SHOWN = 8  # of the items that share a title
MOST_SHOWN_COLUMNS = 2
CELL_WIDTH = 30  # characters of a cell that is shown to tell items apart
MOST_ROW_DIGITS = 11  # `int` refuses a very long run of digits
SUGGESTIONS = 3
# On RapidFuzz's scale of 0 to 100. A part of a long title, like 'star wars', is as good a lead as a typo.
LEAST_SCORE, SCORE_MARGIN, OPENING_SCORE, INSIDE_SCORE = 62, 8, 90, 86


class UnknownItem(DataError):
    """No item fits. A title that fits several is a plain DataError."""


def find_item(catalogue: Catalogue, typed: str) -> int:
    """The row that a title, `id:ID` or `row:N` names."""
    typed = typed.strip()
    if not typed:
        raise DataError("the title is empty")
    rows = next((rows for rows in _interpretations(catalogue, typed) if len(rows)), None)
    if rows is None:
        raise UnknownItem(f"{catalogue.table.name} has no title {quoted(typed)}. {_advice(catalogue, typed)}")
    if len(rows) > 1:
        rows = _with_same_symbols(catalogue, rows, typed)
    if len(rows) > 1 and (differing := _differing_columns(catalogue, rows)):
        raise DataError(_ambiguity(catalogue, typed, rows, differing))
    return int(rows[0])


def _interpretations(catalogue: Catalogue, typed: str) -> Iterator[Ints]:
    """The rows that fit each way of reading `typed`, the most literal first."""
    label, _, rest = typed.partition(":")
    if label == "id":
        yield _with_id(catalogue, rest)
    if (
        label == "row"
        and rest.isdecimal()
        and len(rest) <= MOST_ROW_DIGITS
        and 1 <= int(rest) <= len(catalogue)
    ):
        yield np.array([int(rest) - 1])
    if catalogue.title == catalogue.id:  # then case counts
        yield _with_id(catalogue, typed)
    if split_year(typed)[0] != typed:  # a year in brackets is no part of the name
        yield np.flatnonzero(catalogue.titles.cells() == typed)
    else:
        yield from _with_name(catalogue, typed)
    name, year = split_year(typed, loosely=True)
    if name != typed:
        for rows in _with_name(catalogue, name):
            yield rows[catalogue.years[rows] == year]
        yield np.flatnonzero(catalogue.titles.cells() == typed)
    yield _with_id(catalogue, typed)


def _with_id(catalogue: Catalogue, typed: str) -> Ints:
    """As typed, or else the only id that differs from it in case."""
    ids = catalogue.ids
    if ids is None:
        return np.empty(0, np.intp)
    same_id = Texts.of(list(map(identity, ids.levels))).codes
    found = Matcher(ids.levels, same_id.tolist()).find(typed)
    return np.flatnonzero(same_id[ids.codes] == found)


def _with_name(catalogue: Catalogue, name: str) -> Iterator[Ints]:
    """The rows with this name, and then those that differ from it by an article."""
    wanted, names = key_words(name), catalogue.names
    # Parsing every title is slow, and only those that hold the longest word can fit.
    longest = max((word for word in without_article(wanted) if word != "and"), key=len, default="")
    longest = "".join(words(longest))
    unspaced = "".join(words("\0".join(names.levels))).split("\0")
    candidates = {at: spellings(names.levels[at]) for at, text in enumerate(unspaced) if longest in text}
    for shorten in (list, without_article):
        key = "".join(shorten(wanted))
        fits = [at for at, known in candidates.items() if key in ("".join(shorten(parts)) for parts in known)]
        yield np.flatnonzero(np.isin(names.codes, fits))


def _with_same_symbols(catalogue: Catalogue, rows: Ints, typed: str) -> Ints:
    """Punctuation does not matter, but the signs that tell C++ from C# and C do."""
    fits = [re.findall("[+#]", catalogue.title_of(row)) == re.findall("[+#]", typed) for row in rows]
    return rows[fits] if any(fits) else rows


def _differing_columns(catalogue: Catalogue, rows: Ints) -> list[int]:
    """The columns in which the rows differ. Rows that differ only in ids and links are one item."""
    table, cells = catalogue.table, catalogue.table.cells(rows)
    differing = [at for at in range(len(table.names)) if len(set(cells[:, at])) > 1]
    labels = {at for at in differing if named_as_identifier(table.names[at]) or holds_links(table, at)}
    return [at for at in differing if at == catalogue.title or at not in {*labels, catalogue.id}]


def _ambiguity(catalogue: Catalogue, typed: str, rows: Ints, differing: list[int]) -> str:
    shown = rows[:MOST_SHOWN]
    titles, cells = [catalogue.dated_title(row) for row in shown], catalogue.table.cells(shown)
    others = [at for at in differing if at not in (catalogue.title, catalogue.year)]
    columns = _distinguishing_columns(titles, cells, others)
    entries = []
    for row, title, own in zip(shown, titles, cells, strict=True):
        facts = "; ".join(
            f"{catalogue.table.names[at]}: {_brief(own[at])}" for at in columns if own[at].strip()
        )
        described = f"{title} ({facts})" if facts else title
        entries.append(f"{described} [{catalogue.handle(row)}]")
    by_year = "Add the year, or give" if len(np.unique(catalogue.years[rows])) > 1 else "Give"
    return (
        f"{quoted(typed)} fits {counted(len(rows), 'item')}: {listed(entries, MOST_SHOWN, len(rows))}. "
        f"{by_year} what is in square brackets, such as {catalogue.handle(rows[0])}"
    )


def _distinguishing_columns(titles: list[str], cells: Strings, positions: list[int]) -> list[int]:
    """The few of `positions` that tell apart rows with the same title: names before numbers and long text.

    cells: (rows, columns of the table).
    """

    def awkwardness(at: int) -> tuple[bool, bool]:
        is_long = any(len(cell) > 2 * CELL_WIDTH for cell in cells[:, at])
        return not any(map(str.isalpha, "".join(cells[:, at]))), is_long

    chosen: list[int] = []
    distinct = len(set(titles))
    for at in sorted(positions, key=awkwardness):
        with_column = len(set(zip(titles, *cells[:, [*chosen, at]].T, strict=True)))
        if with_column > distinct and len(chosen) < MOST_SHOWN_COLUMNS:
            chosen.append(at)
            distinct = with_column
    return chosen


def _brief(cell: str) -> str:
    return shortened(", ".join(list_items(cell) or [" ".join(cell.split())]), CELL_WIDTH)


def _advice(catalogue: Catalogue, typed: str) -> str:
    if typed.startswith("id:"):
        return "No item has that id" if catalogue.ids else "It has no column of ids; --id-column names one"
    if typed.startswith("row:"):
        return f"Its rows run from 1 to {len(catalogue):,}"
    if rows := _nearest_titles(catalogue, typed):
        return "Did you mean " + " or ".join(f"'{catalogue.dated_title(row)}'" for row in rows) + "?"
    column = quoted(catalogue.table.names[catalogue.title])
    return f"Titles were read from {column}; --title-column names another"


def _nearest_titles(catalogue: Catalogue, typed: str) -> list[int]:
    """The rows of the few titles that are spelled most like `typed`."""
    from rapidfuzz import fuzz, process

    wanted = key_words(split_year(typed)[0])
    known = [(at, parts) for at, name in enumerate(catalogue.names.levels) for parts in spellings(name)]
    if not known:
        return []
    scores = np.zeros(len(known))
    for shorten in (list, without_article):
        keys = [" ".join(shorten(parts)) for _, parts in known]
        scores = np.maximum(scores, process.cdist([" ".join(shorten(wanted))], keys, scorer=fuzz.ratio)[0])
    phrase = f" {' '.join(without_article(wanted))} "
    for at, (_, parts) in enumerate(known):
        if (start := f" {' '.join(without_article(parts))} ".find(phrase)) >= 0:
            scores[at] = max(scores[at], INSIDE_SCORE if start else OPENING_SCORE)
    best = np.argsort(-scores, kind="stable")[: 4 * SUGGESTIONS]  # a title may have several spellings
    threshold = max(LEAST_SCORE, scores.max() - SCORE_MARGIN)
    close = dict.fromkeys(known[at][0] for at in best if scores[at] >= threshold)
    return [row for at in close for row in np.flatnonzero(catalogue.names.codes == at).tolist()][:SUGGESTIONS]
