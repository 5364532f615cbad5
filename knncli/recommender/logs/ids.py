"""A log's columns of ids as codes: its users, and its items with or without a catalogue."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Ints, Strings
from knncli.core.errors import DataError
from knncli.core.options.recommending import CatalogueOptions
from knncli.core.report import Reporter
from knncli.core.threads import for_slices
from knncli.core.wording import listed, quoted
from knncli.read.table import Table
from knncli.read.texts import MISSING_MARKERS, NUMBER_MISSING_MARKERS, Matcher, Texts, identity
from knncli.recommender.catalogue import Catalogue, read_catalogue
from knncli.recommender.logs.interactions import ENTRIES_IN_A_SLICE

ROWS_PER_NUMBER = 8  # whole numbers up to rows / this are coded by a lookup table, which is quickest


def read_ids(table: Table, position: int) -> Texts:
    """Distinct ids in an order that does not depend on the rows': 2 before 10. Code -1 is missing."""
    column = table.column(position)
    numbers = column.numbers
    if numbers is not None and column.holds_integers and not table.options.na:
        largest = int(numbers.max())
        if numbers.min() >= 0 and largest < len(table) / ROWS_PER_NUMBER:
            used = np.zeros(largest + 1, bool)
            used[numbers] = True
            levels = np.array(list(map(str, np.flatnonzero(used).tolist())), object)
            return Texts(recoded(numbers, np.cumsum(used) - 1), levels)
    texts = table.text(position)
    keys = np.array(  # most ids are plain digits, which `identity` would leave as they are
        [cell if cell.isdigit() and cell.isascii() else identity(cell) for cell in texts.levels], object
    )
    mostly_numbers = 2 * sum(map(str.isdigit, keys)) >= len(keys)
    markers = NUMBER_MISSING_MARKERS if mostly_numbers else MISSING_MARKERS
    markers |= {marker.strip().casefold() for marker in table.options.na}
    missing = Texts(texts.codes, keys).marked(markers)
    levels = np.array(sorted(sorted(set(keys[~missing])), key=len), object)  # by length, then by text
    code_of = {level: code for code, level in enumerate(levels.tolist())}
    codes = np.array([code_of.get(key, -1) for key in keys.tolist()], np.int32)
    return Texts(recoded(texts.codes, codes), levels)


def recoded(codes: Ints, new_codes: Ints) -> Ints:
    """`new_codes[codes]` in int32, where -1 stays -1."""
    lookup, result = np.append(new_codes, -1).astype(np.int32), np.empty(len(codes), np.int32)

    def look_up(part: slice) -> None:
        lookup.take(codes[part], out=result[part], mode="wrap")

    for_slices(look_up, len(codes), ENTRIES_IN_A_SLICE)
    return result


def catalogue_rows(items: Texts, column: str, log: str, catalogue: Catalogue, reporter: Reporter) -> Ints:
    """The row of each of the log's distinct items, or -1: by id, or by title if that fits more."""
    rows, repeats = _matches(items.levels, catalogue.ids or catalogue.titles)
    if 2 * np.count_nonzero(rows >= 0) <= len(rows):
        title_rows, title_repeats = _matches(items.levels, catalogue.titles)
        if np.count_nonzero(title_rows >= 0) > np.count_nonzero(rows >= 0):
            rows, repeats = title_rows, title_repeats
    if (rows < 0).all():
        raise DataError(
            f"no {quoted(column)} in {log} ({listed(map(quoted, items.levels), 3)}) is an id or a title in "
            f"{catalogue.table.name}. Name the columns that match with --id-column and --item-column"
        )
    if repeats:
        reporter.note(f"{log} goes to the first item with an id or title; {repeats:,} repeat an earlier one")
    return rows


def _matches(keys: Strings, known: Texts) -> tuple[Ints, int]:
    """The first row of `known` with each key, or -1, and how many of its rows repeat an earlier one."""
    cells = list(map(identity, known.cells().tolist()))
    first = dict(zip(cells[::-1], range(len(cells) - 1, -1, -1), strict=True))  # the earliest row wins
    first.pop("", None)
    rows = np.array([first.get(key, -1) for key in keys], np.int32)
    if (rows < 0).any():
        # Another case may stand in, unless the log spells that item both ways: then they are two items.
        matcher, unknown = Matcher(first, first.values()), np.flatnonzero(rows < 0)
        loose = np.array([-1 if (row := matcher.find(key)) is None else row for key in keys[unknown]])
        rows[unknown] = np.where(np.isin(loose, rows) & _are_codes(keys[unknown]), -1, loose)
    return rows, len(cells) - cells.count("") - len(first)


def _are_codes(keys: Strings) -> list[bool]:
    """Whether each is a code such as aB3x, where case matters, and not ordinary words."""
    return [
        not key.replace(" ", "").isalpha() or key not in (key.lower(), key.title(), key.upper())
        for key in keys
    ]


def with_names_for_missing(ids: Texts, names: Texts) -> Texts:
    """Shops leave the code of some products empty, so those go by their names."""
    nameless = (ids.codes < 0) & (names.codes >= 0)
    used, codes = np.unique(names.codes[nameless], return_inverse=True)
    filled = ids.codes.copy()
    filled[nameless] = len(ids.levels) + codes
    return Texts(filled, np.append(ids.levels, names.levels[used]))


def catalogue_of(table: Table, items: Texts, item: int, name: int | None, kept: Sequence[int]) -> Catalogue:
    """A row for each of the log's items, with its commonest name and commonest cell in the `kept` columns."""
    name = item if name is None else name
    positions = list(dict.fromkeys([item, name, *kept]))
    columns = [items.levels, *(_commonest(items, table.text(at)) for at in positions[1:])]
    if name != item:  # an item with no name goes by its id
        columns[1] = np.where(columns[1] == "", items.levels, columns[1])
    header = replace(table.header, names=[table.names[at] for at in positions], has_header=True)
    options = CatalogueOptions(id_column=table.names[item], title_column=table.names[name])
    item_table = Table.of_texts(header, list(map(Texts.of, columns)), table.options)
    return read_catalogue(item_table, options, Reporter())


def _commonest(items: Texts, cells: Texts) -> Strings:
    """(distinct items,): the cell that most of each item's rows have; among equals, the first by name."""
    levels, codes = np.unique(np.array([cell.strip() for cell in cells.levels], object), return_inverse=True)
    codes = codes[cells.codes]
    usable = (items.codes >= 0) & (levels != "")[codes]
    pairs, counts = np.unique(items.codes[usable] * np.int64(len(levels)) + codes[usable], return_counts=True)
    item, level = np.divmod(pairs[np.argsort(-counts, kind="stable")], len(levels))
    item, first = np.unique(item, return_index=True)
    commonest = np.full(len(items.levels), "", object)
    commonest[item] = levels[level[first]]
    return commonest
