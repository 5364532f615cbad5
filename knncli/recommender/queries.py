"""Items that -q describes. They become extra rows below the catalogue's."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.errors import DataError, UsageError, nearest_names
from knncli.core.frozen import frozen
from knncli.core.report import Reporter
from knncli.core.wording import listed, quoted
from knncli.encode import kinds
from knncli.encode.features import Column, Feature, Values, read_query
from knncli.encode.terms import JSON_LIST, TAG_MARKS
from knncli.encode.typed_query import parse_query
from knncli.read.table import Table, typed_table
from knncli.read.texts import Texts
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.columns import Selection

ALL_TEXT = -1  # in place of a position, for words that name no column
SUGGESTIONS, LEAST_SCORE = 2, 80  # for an unknown category; the score is RapidFuzz's, up to 100
_NAMES_A_COLUMN = re.compile(r"[^,\"=]+=")
_WORD = re.compile(r"[^\W\d_]{2}|[^\x00-\x7f]")  # 1e3 holds none


@frozen
class Queries:
    table: Table  # the catalogue's
    rows: Sequence[dict[int, str]]  # each cell by its column's position

    @staticmethod
    def parse(texts: Sequence[str], catalogue: Catalogue, selection: Selection) -> "Queries":
        return Queries(catalogue.table, [_parse(text, catalogue, selection) for text in texts])

    @property
    def given(self) -> set[int]:
        """The positions for which some query has a value."""
        return {at for cells in self.rows for at, cell in cells.items() if cell.strip()}

    def cells(self, position: int) -> list[str]:
        return [cells.get(position, "") for cells in self.rows]

    def below(self, texts: Texts, position: int) -> Texts:
        """`texts`, then the queries' cells at that position."""
        return Texts.joined([texts, Texts.of(self.cells(position))]) if self.rows else texts

    def texts(self, position: int) -> Texts:
        """A column of the catalogue as typed, then the queries' cells."""
        return self.below(self.table.text(position), position)

    def extend(self, column: Column, reporter: Reporter) -> Column:
        """The column with the queries' values below its own."""
        if not self.rows:
            return column
        feature, cells = column.feature, self.cells(column.feature.position)
        if feature.sentence_model is not None:
            cells = [cell or words for cell, words in zip(cells, self.cells(ALL_TEXT), strict=True)]
        separator = feature.vocabulary.splitter.separator if feature.vocabulary else None
        if separator not in (None, JSON_LIST):
            # Nobody should have to look up which mark the file puts between tags.
            cells = [cell if separator in cell else re.sub(TAG_MARKS, separator, cell) for cell in cells]
        typed = typed_table([feature.name], [[cell] for cell in cells], "-q", self.table.options)
        asked = read_query(feature, typed, 0)
        _report_unknown(asked, cells, reporter)
        return replace(column, values=_stacked(column.values, asked.values))


def _parse(text: str, catalogue: Catalogue, selection: Selection) -> dict[int, str]:
    """`name=value,...`, or a bare value for each compared column, or else words to look for."""
    if not text.strip():
        raise UsageError("-q is empty. Give words to look for, or values as in -q genres=Western")
    features = {at: column.feature for at, column in selection.columns.items()}
    numbers = [at for at, feature in features.items() if feature.kind == kinds.NUMBER]
    layouts = _layouts(catalogue, selection)
    if _NAMES_A_COLUMN.match(text) or (features and not _WORD.search(text)):
        return parse_query(text, catalogue.table, layouts, numbers)
    if not features:
        return {ALL_TEXT: text}
    try:
        cells = parse_query(text, catalogue.table, layouts, numbers)
    except UsageError:
        if sum(not _WORD.search(cell) for cell in text.split(",")) > text.count(",") / 2:
            raise  # mostly numbers, so it is a row with a value too many or too few
        return {ALL_TEXT: text}
    values = [(cell, features[at]) for at, cell in cells.items() if at in features and cell.strip()]
    if amounts := [cell for cell, feature in values if feature.is_numeric]:
        is_row = any(map(str.isdigit, "".join(amounts)))
    else:  # a sentence may happen to have as many commas as a row
        is_row = any(_is_known(cell, feature) for cell, feature in values)
    return cells if is_row else {ALL_TEXT: text}


def _is_known(cell: str, feature: Feature) -> bool:
    """Whether the cell is one of the column's categories, or names one of its tags."""
    known = feature.categories or feature.vocabulary
    if known is None or feature.kind == kinds.TEXT:
        return False
    names = {name.casefold() for name in known.names}
    return any(part.strip().casefold() in names for part in [cell, *re.split(TAG_MARKS, cell)])


def _layouts(catalogue: Catalogue, selection: Selection) -> list[list[int]]:
    """The columns that bare values may stand for: with or without the constants and a derived year."""
    compared = list(selection.columns)
    constants = [at for at, kind in selection.left_out.items() if kind == kinds.CONSTANT]
    layouts = [compared, sorted(compared + constants)]
    return layouts + [[at for at in layout if at < catalogue.file_columns] for layout in layouts]


def _report_unknown(asked: Column, cells: Sequence[str], reporter: Reporter) -> None:
    """A cell that is no number is an error, and a category or tag that no item has gets a note."""
    feature, unknown = asked.feature, listed(map(quoted, asked.oddities))
    known = feature.categories or feature.vocabulary
    if unknown and known is None:
        raise DataError(f"-q: {unknown} is not a {feature.kind}, as {quoted(feature.name)} needs")
    unseen_terms = csr.is_sparse(asked.values) and asked.values[:, -1:].nnz > 0  # the last column counts them
    if known is not None and (unknown or unseen_terms):
        close = nearest_names(next(filter(None, cells)), known.names, SUGGESTIONS, LEAST_SCORE)
        hint = f". Did you mean {' or '.join(map(quoted, close))}?" if close else ""
        reporter.note(f"-q: no item has {unknown or 'some of what is given'} in {feature.name}{hint}")


def _stacked(items: Values, queries: Values) -> Values:
    if not csr.is_sparse(items):
        return np.concatenate([items, queries])
    from scipy import sparse

    return sparse.vstack([items, queries[:, : items.shape[1]]], format="csr")  # unseen terms match nothing
