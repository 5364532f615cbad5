"""Features that are no plain column of the catalogue, but are derived from one or several."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.errors import DataError, UsageError
from knncli.core.points import Points
from knncli.core.wording import quoted
from knncli.encode import kinds
from knncli.encode.features import Feature
from knncli.encode.globe import AXIS_WORDS, DEGREE_LIMITS
from knncli.encode.likeness import ALL_WORDS, PERIODS, PROPER_NAMES, TITLE
from knncli.encode.terms import Splitter, Vocabulary
from knncli.metrics.spheres import on_globe
from knncli.read.missing import label_markers
from knncli.read.texts import Texts, name_words
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.columns import Selection
from knncli.recommender.features import WORDED, ItemFeature
from knncli.recommender.placeholders import blanked
from knncli.recommender.quantities import Quantities
from knncli.recommender.queries import ALL_TEXT, Queries
from knncli.recommender.words import (
    capitalised_words,
    pooled_terms,
    proper_name_terms,
    title_terms,
    unnamed_terms,
)

PERIOD_YEARS, PERIOD_STEP = 8, 2  # a period of 8 years starts every second year
NEEDS_DEGREES = "-q needs a latitude within ±90 degrees, and a longitude within ±360"
MOST_REPEATS_IN_A_LIST = 0.05  # the share of rows that name a value twice; answers to Q1, Q2, ... often do
SAME_TITLE_SHARE = 0.4  # a column such as original_title repeats the title in at least this share of rows
_SEPARATOR = "\x1f"  # between the cells of numbered columns; no name holds it


def mixed_units(queries: Queries, position: int) -> ItemFeature:
    """A column of amounts in several units, as one number."""
    name, items = queries.table.names[position], len(queries.table)
    values = Quantities.of(queries.texts(position)).on_one_axis(items)
    for cell, value in zip(queries.cells(position), values[items:], strict=True):
        if cell.strip() and np.isnan(value):
            raise DataError(f"-q: {quoted(cell)} is not a number with one of the units of {quoted(name)}")
    return ItemFeature(Feature(name, position, kinds.NUMBER), values, (position,))


def numbered_lists(selection: Selection, queries: Queries, positions: Sequence[int]) -> Iterator[ItemFeature]:
    """One tag list for each family such as Star1 to Star4, if a value may stand in any of its columns."""
    table, families = queries.table, defaultdict(list)
    for at in positions:
        column = selection.columns.get(at)
        if re.search(r"\d", table.names[at]) and (column is None or column.feature.categories is not None):
            families[re.sub(r"\d+", "", table.names[at]), selection.weights.get(at, 1.0)].append(at)
    for (stem, _), family in families.items():
        if len(family) < 2:
            continue
        columns = [blanked(queries.texts(at), label_markers(table)).cells() for at in family]
        joined = Texts.of(list(map(_SEPARATOR.join, zip(*columns, strict=True))))
        vocabulary, counts = Vocabulary.fit(joined, Splitter(_SEPARATOR), frozenset())
        shared_values = set(columns[0]).intersection(np.concatenate(columns[1:])) - {""}
        repeats = np.count_nonzero(counts.data > 1) / len(joined)
        if shared_values and repeats <= MOST_REPEATS_IN_A_LIST:
            name = re.sub(r"([ _.-])[ _.-]+", r"\1", stem).strip(" _.-") or table.names[family[0]]
            yield ItemFeature.of_terms(name, kinds.TAGS, (vocabulary, counts), family)


def repeats_title(catalogue: Catalogue, position: int) -> bool:
    """Whether the column holds other titles of the items, as original_title does and job_title does not."""
    if "title" not in name_words(catalogue.table.names[position]):
        return False
    pairs = zip(catalogue.titles.cells(), catalogue.table.text(position).cells(), strict=True)
    repeats = sum(bool(other) and title.startswith(other) for title, other in pairs)
    return repeats >= SAME_TITLE_SHARE * len(catalogue)


def title_words(catalogue: Catalogue, queries: Queries, others: Sequence[int]) -> ItemFeature:
    """The words of the titles, with those of `others` columns of titles."""
    titles = queries.below(catalogue.names, catalogue.title)
    vocabulary, counts = title_terms(Texts.joined([titles, *map(queries.texts, others)]))
    rows = len(titles)
    first, *rest = (counts[start : start + rows] for start in range(0, counts.shape[0], rows))
    name = catalogue.table.names[catalogue.title]
    words = ItemFeature.of_terms(name, TITLE, (vocabulary, sum(rest, first)), [catalogue.title, *others])
    return replace(words, texts=(titles,))


def proper_names(
    catalogue: Catalogue, features: Sequence[ItemFeature], queries: Queries
) -> list[ItemFeature]:
    """Characters, places and quoted titles, which tie a sequel or a spin-off to its original."""
    prose = [
        part.feature.position for part in features if part.kind == kinds.TEXT and not part.is_circumstance
    ]
    if not prose or not any(part.kind == TITLE for part in features):
        return []
    capitalised = capitalised_words(list(map(queries.texts, prose)))
    titles = queries.below(catalogue.names, catalogue.title)
    names = ItemFeature.of_terms("names", PROPER_NAMES, proper_name_terms(capitalised, titles), prose)
    return [replace(names, texts=(capitalised, titles))] if names.values.nnz else []


def periods(catalogue: Catalogue, features: Sequence[ItemFeature]) -> list[ItemFeature]:
    """The overlapping periods that each year falls in.

    A squared difference hardly tells 1 year from 10, though among an author's books that is what matters.
    """
    numbers = (part for part in features if part.feature.is_numeric)
    year = next((part for part in numbers if part.positions == (catalogue.year,)), None)
    if year is None or not any(part.kind in WORDED for part in features):
        return []
    rows = np.flatnonzero(~year.missing)
    starts = (year.values[rows] // PERIOD_STEP)[:, None] - np.arange(PERIOD_YEARS // PERIOD_STEP)
    distinct, terms = np.unique(starts.ravel(), return_inverse=True)
    shape = len(year.values), len(distinct)
    counts = csr.from_entries(np.repeat(rows, starts.shape[1]), terms, None, shape)
    return [ItemFeature.of_terms(year.feature.name, PERIODS, unnamed_terms(counts), year.positions)]


def all_words(catalogue: Catalogue, features: Sequence[ItemFeature], queries: Queries) -> ItemFeature:
    """Every word of the compared titles, text, tags and categories, beside the words of the queries."""
    asked = queries.below(Texts(np.zeros(len(catalogue), np.int32), np.array([""], object)), ALL_TEXT)
    parts = [(csr.one_hot(asked.codes, len(asked.levels)), asked.levels)]
    parts += [(part.counts, names) for part in features if (names := part.term_names) is not None]
    return ItemFeature.of_terms("words", ALL_WORDS, pooled_terms(parts), [ALL_TEXT])


def with_place(features: list[ItemFeature], items: int, given: set[int] | None) -> list[ItemFeature]:
    """A latitude and a longitude become one point on the globe, unless `given` positions lack one of them."""
    numbers = [part for part in features if part.kind == kinds.NUMBER]
    axes = [[part for part in numbers if words & {*name_words(part.feature.name)}] for words in AXIS_WORDS]
    if len(axes[0]) != 1 or len(axes[1]) != 1 or axes[0][0] is axes[1][0]:
        return features
    (latitude,), (longitude,) = axes
    positions = latitude.positions + longitude.positions
    degrees = np.column_stack([latitude.values, longitude.values]).astype(float)
    off_the_globe = np.abs(degrees) > DEGREE_LIMITS
    if off_the_globe[:items].any() or (given is not None and not given.issuperset(positions)):
        return features
    if off_the_globe.any():
        raise UsageError(NEEDS_DEGREES)
    degrees[np.isnan(degrees).any(axis=1)] = np.nan
    feature = Feature(f"{latitude.feature.name} and {longitude.feature.name}", positions[0], kinds.VECTOR)
    place = ItemFeature(feature, on_globe(Points.of(degrees)).numbers, positions, is_place=True)
    return [*(part for part in features if part is not latitude and part is not longitude), place]
