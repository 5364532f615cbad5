"""A feature is a column that rows are compared on. This reads one from the training table, by its kind."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.errors import DataError
from knncli.core.factorize import distinct_count
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, UNSEEN
from knncli.core.report import Reporter
from knncli.core.wording import quoted
from knncli.encode import kinds
from knncli.encode.categories import Categories
from knncli.encode.codes import are_code_lists, are_codes
from knncli.encode.sentences import SentenceModel
from knncli.encode.terms import Splitter, Vocabulary
from knncli.read.dates import may_be_dates, read_dates, read_query_dates
from knncli.read.missing import label_markers, named_markers
from knncli.read.numbers import Numbers, are_all_within, may_be_numbers, read_numbers
from knncli.read.query_numbers import read_query_numbers
from knncli.read.style import Style
from knncli.read.table import Table
from knncli.read.texts import Texts
from knncli.read.vectors import read_query_vectors, read_vectors

# One feature's values: numbers (rows,) with NaN where missing, category codes (rows,), vectors
# (rows, dimensions) with a row of NaN where missing, or term counts as CSR (rows, terms).
Values = Any
# A text column and its missing markers, to the model that embedded it and its vectors.
Embed = Callable[[Texts, frozenset[str]], tuple[SentenceModel, Floats]]

MOST_GRAM_CHARACTERS = 1_500_000  # runs of characters make a search ten times dearer than words do
LONGEST_NAME = 40  # characters on average; when matching, shorter text always gets runs of characters
LARGEST_NUMBER = 1e150  # its square is still a float64


@frozen
class Feature:
    """All that is needed to read this column of a query, with no training table at hand."""

    name: str
    position: int  # in the training table
    kind: str
    style: Style = field(default_factory=Style)
    categories: Categories | None = None
    vocabulary: Vocabulary | None = None  # for tag lists and text
    dimensions: int = 0  # for vectors
    sentence_model: SentenceModel | None = None  # for vectors that stand for text; `style.na` has its markers

    @property
    def is_numeric(self) -> bool:
        return self.kind in (kinds.NUMBER, kinds.DATE)

    @property
    def kind_name(self) -> str:
        """The kind, as notes give it."""
        return kinds.TEXT_BY_MEANING if self.sentence_model else self.kind


@frozen
class Column:
    """A feature with its values in one table."""

    feature: Feature
    values: Values
    missing: Bools | None = None  # (rows,), or None if no value is missing
    oddities: Counter[str] = field(default_factory=Counter)  # unparsed cells, or categories new to training
    unparsed_rows: Bools | None = None  # (rows,): where a number or a date could not be read
    doubt: str = ""  # how a query cell was read, if that was a guess
    holds_codes: bool = False  # digits that are compared as categories

    @property
    def missing_count(self) -> int:
        return 0 if self.missing is None else int(np.count_nonzero(self.missing))


def take(values: Values, rows: Ints | slice | None) -> Values:
    return values if rows is None else values[rows]


def without_any_value(columns: Sequence[Column], rows: int) -> Bools:
    """Which rows are missing in every one of the columns: (rows,)."""
    empty = np.ones(rows, bool)
    for column in columns:
        if column.missing is None:
            return np.zeros(rows, bool)
        empty &= column.missing
    return empty


def read_feature(
    table: Table,
    position: int,
    forced: str | None,
    *,
    wanted: bool,
    grams: bool,
    matching: bool = False,
    embed: Embed | None = None,
) -> Column | str:
    """A training column, or the kind for which it is left out.

    `forced` is a kind that an option names. A `wanted` column is never left out as an identifier. `grams`
    compares text by runs of characters. `matching` compares names as text, and keeps constant columns.
    """
    found = _kind(table, position, forced, wanted=wanted, matching=matching)
    if isinstance(found, Column):
        is_empty = found.missing_count == len(table)
        return kinds.CONSTANT if is_empty or (not matching and _is_constant(found)) else found
    if found.kind in (kinds.IDENTIFIER, kinds.CONSTANT):
        return found.kind
    name, texts, markers = table.names[position], table.text(position), label_markers(table)
    if texts.marked(markers).all() or (len(texts.levels) == 1 and not matching):
        return kinds.CONSTANT
    if found.kind == kinds.CATEGORY:
        categories, codes = Categories.fit(texts, markers, exact=found.exact)
        if len(categories) == 1 and not matching:
            return kinds.CONSTANT
        missing = None if categories.missing_code is None else codes == categories.missing_code
        feature = Feature(name, position, found.kind, categories=categories)
        return Column(feature, codes, missing, holds_codes=found.holds_codes)
    if found.kind == kinds.TEXT and embed is not None:
        model, vectors = embed(texts, markers)
        style = Style(na=tuple(sorted(markers)))
        feature = Feature(name, position, kinds.VECTOR, style, dimensions=model.width, sentence_model=model)
        return _vector_column(feature, vectors)
    size = sum(map(len, texts.levels))
    are_names = matching and size <= LONGEST_NAME * len(texts.levels)
    grams = grams and found.kind == kinds.TEXT and (are_names or size <= MOST_GRAM_CHARACTERS)
    splitter = Splitter(found.separator, grams, skip_grams=grams and are_names)
    vocabulary, counts = Vocabulary.fit(texts, splitter, markers)
    return _term_column(Feature(name, position, found.kind, vocabulary=vocabulary), counts)


def _is_constant(column: Column) -> bool:
    """Whether its numbers or dates are all the same."""
    feature = column.feature
    if feature.kind == kinds.DATE:
        return not np.fmin.reduce(column.values) < np.fmax.reduce(column.values)
    return feature.kind == kinds.NUMBER and feature.style.low == feature.style.high


@frozen
class _TextKind:
    """The kind of a column that is read as text, or is left out."""

    kind: str
    separator: str | None = None  # between tags
    exact: bool = False  # whether case always tells categories apart
    holds_codes: bool = False


def _kind(
    table: Table, position: int, forced: str | None, *, wanted: bool, matching: bool
) -> Column | _TextKind:
    """The rules in their order. Numbers, dates and vectors are told by reading, so they come back read."""
    name, parsed = table.names[position], table.column(position)
    if forced in (kinds.CATEGORY, kinds.TEXT):
        return _TextKind(forced, exact=True)
    is_id = forced is None and kinds.surely_identifier(name)
    if is_id and _repeats(table, position):
        return _TextKind(kinds.CATEGORY, exact=True)
    if is_id and not wanted:
        return _TextKind(kinds.IDENTIFIER)
    if forced is None and parsed.categorical:
        return _TextKind(kinds.CATEGORY, exact=True)
    if (vectors := read_vectors(table, position)) is not None:
        return _vector_column(Feature(name, position, kinds.VECTOR, dimensions=vectors.shape[1]), vectors)
    if may_be_dates(table, position) and (dates := read_dates(table, position)).convincing:
        return _numeric_column(table, position, Feature(name, position, kinds.DATE, dates.style), dates)
    if forced is None and are_code_lists(table, position):
        return _TextKind(kinds.TAGS, ",")
    if forced or may_be_numbers(table, position):
        numbers = read_numbers(table, position)
        if forced and numbers.unparsed and np.isnan(numbers.values).all():
            raise DataError(f"--numeric: {quoted(name)} in {table.name} holds no numbers")
        if forced or numbers.convincing:
            return _numbers_or_codes(table, position, numbers, forced=forced is not None, wanted=wanted)
    texts = table.text(position)
    if not (filled := ~texts.marked(label_markers(table))).any():
        return _TextKind(kinds.CONSTANT)
    rows = int(texts.counts()[filled].sum())
    kind, separator = kinds.kind_of_text(name, texts.levels[filled], rows, matching=matching)
    if kind == kinds.IDENTIFIER and wanted:
        kind = kinds.TEXT if any(" " in cell for cell in texts.levels) else kinds.CATEGORY
    return _TextKind(kind, separator, exact=is_id)


def _repeats(table: Table, position: int) -> bool:
    """Whether rows share the column's values, as a shop's rows share its store_id."""
    parsed = table.column(position)
    if parsed.texts is None and parsed.numbers is not None:
        filled = parsed.numbers[~np.isnan(parsed.numbers)]
        return 0 < distinct_count(filled) <= kinds.SHARED * len(filled)
    texts = table.text(position)
    if texts.distinct_count() > kinds.SHARED * len(texts):
        return False
    is_filled = ~texts.marked(label_markers(table))
    return bool(is_filled.sum() <= kinds.SHARED * texts.counts()[is_filled].sum())


def _numbers_or_codes(
    table: Table, position: int, numbers: Numbers, *, forced: bool, wanted: bool
) -> Column | _TextKind:
    name, style = table.names[position], numbers.style
    is_unnamed = position == 0 and position in table.unnamed
    may_count = not wanted and style.whole and style.low < style.high
    if may_count and kinds.is_row_counter(name, numbers.values, style.low, style.high, is_unnamed=is_unnamed):
        return _TextKind(kinds.IDENTIFIER)
    if forced or not are_codes(table, position, numbers):
        return _numeric_column(table, position, Feature(name, position, kinds.NUMBER, style), numbers)
    known = numbers.values[~np.isnan(numbers.values)]
    distinct = distinct_count(known)
    if not wanted and distinct >= kinds.FEWEST_IDENTIFIERS and distinct == len(known):
        return _TextKind(kinds.IDENTIFIER)
    return _TextKind(kinds.CATEGORY, exact=True, holds_codes=True)


def _numeric_column(table: Table, position: int, feature: Feature, numbers: Numbers) -> Column:
    values, missing = numbers.values, None
    if values.dtype.kind == "f" and not are_all_within(values, LARGEST_NUMBER):
        missing = np.isnan(values)
        if (too_large := np.abs(values) > LARGEST_NUMBER).any():
            row = int(too_large.argmax())
            place = table.place(row, position)
            raise DataError(f"{place}: {values[row]:g} is beyond the limit of ±{LARGEST_NUMBER:g}")
    return Column(feature, values, missing, Counter(numbers.unparsed), numbers.unparsed_rows, numbers.doubt)


def _vector_column(feature: Feature, vectors: Floats) -> Column:
    return Column(feature, vectors, np.isnan(vectors[:, 0]))


def _term_column(feature: Feature, counts: csr.Matrix) -> Column:
    return Column(feature, counts, csr.row_lengths(counts) == 0)


def read_query(feature: Feature, table: Table, position: int, reporter: Reporter | None = None) -> Column:
    """A column of queries, each cell read alone as the feature says. `reporter` shows progress."""
    if feature.is_numeric:
        read = read_query_dates if feature.kind == kinds.DATE else read_query_numbers
        return _numeric_column(table, position, feature, read(table, position, feature.style))
    if feature.kind == kinds.VECTOR and feature.sentence_model is None:
        vectors = read_query_vectors(table, position, feature.dimensions, feature.style.na)
        return _vector_column(feature, vectors)
    texts = query_texts(table, position)
    if feature.sentence_model is not None:
        markers = frozenset(feature.style.na)
        return _vector_column(feature, feature.sentence_model.embed(texts, markers, reporter or Reporter()))
    if feature.vocabulary is not None:
        return _term_column(feature, feature.vocabulary.counts(texts))
    assert feature.categories is not None
    codes, missing_code = feature.categories.codes(texts, MISSING), feature.categories.missing_code
    unseen: Counter[str] = Counter()
    if (is_unseen := codes == UNSEEN).any():
        new = texts.take(is_unseen)
        unseen.update(dict(zip(new.levels, new.counts().tolist(), strict=True)))
    return Column(feature, codes, codes == (MISSING if missing_code is None else missing_code), unseen)


def query_texts(table: Table, position: int) -> Texts:
    """The column as typed, but empty where --na says so: a saved model knows only the markers of its fit."""
    texts = table.text(position)
    if not table.options.na:
        return texts
    cleared = Texts.of(np.where(texts.marked(named_markers(table.options.na)), "", texts.levels))
    return Texts(cleared.codes[texts.codes], cleared.levels)


def absent(feature: Feature, rows: int) -> Column:
    """A column that the queries leave out."""
    values: Values
    if feature.vocabulary is not None:
        values = csr.one_hot(np.full(rows, UNSEEN), len(feature.vocabulary.terms) + 1)
    elif feature.categories is not None:
        missing_code = feature.categories.missing_code
        values = np.full(rows, MISSING if missing_code is None else missing_code, np.int32)
    else:
        values = np.full((rows, feature.dimensions) if feature.kind == kinds.VECTOR else rows, np.nan)
    return Column(feature, values, np.ones(rows, bool))
