"""Feature extraction: from the chosen columns and the queries to the features that items are compared on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from knncli.core.errors import UsageError
from knncli.core.options.recommending import ContentOptions
from knncli.core.report import Reporter
from knncli.core.wording import listed
from knncli.encode import kinds
from knncli.encode.features import Column
from knncli.encode.globe import DEGREE_LIMITS, coordinate_features, coordinate_readings
from knncli.encode.likeness import ALL_WORDS, PERIODS, PROPER_NAMES, TITLE
from knncli.encode.selection import describe
from knncli.metrics.metric import definition
from knncli.read.missing import label_markers
from knncli.read.table import Table
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.columns import Selection
from knncli.recommender.derived import (
    NEEDS_DEGREES,
    all_words,
    mixed_units,
    numbered_lists,
    periods,
    proper_names,
    repeats_title,
    title_words,
    with_place,
)
from knncli.recommender.features import ItemFeature
from knncli.recommender.placeholders import blanked, without_placeholders
from knncli.recommender.quantities import has_several_units
from knncli.recommender.queries import ALL_TEXT, Queries
from knncli.recommender.words import prose_terms


def item_features(
    catalogue: Catalogue,
    selection: Selection,
    queries: Queries,
    options: ContentOptions,
    reporter: Reporter,
    *,
    only_queries: bool,
) -> list[ItemFeature]:
    """With `only_queries`, what no query gives is not compared."""
    table, given = catalogue.table, queries.given
    if definition(options.metric).is_geographic:
        features = _coordinates(table, selection, queries, reporter)
    else:
        features = _all_features(catalogue, selection, queries, options, reporter)
        if options.scale != "none":
            features = with_place(features, len(table), given if only_queries else None)
        if ALL_TEXT in given:
            features.append(all_words(catalogue, features, queries))
        if options.scale != "none" and not only_queries:
            features += proper_names(catalogue, features, queries) + periods(catalogue, features)
    if only_queries:
        features = [
            part for part in features if not part.missing[len(table) :].all() or given & set(part.positions)
        ]
    if features:
        _describe(table, features, selection, reporter)
    compared = {at for part in features for at in part.positions}
    if unused := given - compared - {ALL_TEXT, *selection.left_out}:
        reporter.note(f"-q: {listed(table.names[at] for at in sorted(unused))} not compared")
    return features


def _all_features(
    catalogue: Catalogue, selection: Selection, queries: Queries, options: ContentOptions, reporter: Reporter
) -> list[ItemFeature]:
    table = catalogue.table
    identifiers = [at for at, kind in selection.left_out.items() if kind == kinds.IDENTIFIER]
    # The columns of text that no option has given a kind.
    free = [
        at
        for at in sorted({*selection.columns, *identifiers} - selection.forced)
        if table.column(at).texts is not None and not kinds.named_as_identifier(table.names[at])
    ]
    derived = [
        mixed_units(queries, at) for at in free if has_several_units(table.text(at), label_markers(table))
    ]
    derived += numbered_lists(selection, queries, free)
    if catalogue.title not in selection.forced and _compares_titles(catalogue, selection, options):
        others = [at for at in free if at not in selection.weights and repeats_title(catalogue, at)]
        derived.append(title_words(catalogue, queries, others))
    used = {at for part in derived for at in part.positions}
    plain = [column for at, column in selection.columns.items() if at not in used]
    features = [part for column in plain for part in _from_column(column, queries, options, reporter)]
    features = [part for part in features if not part.missing[: len(table)].all()]  # only placeholders
    return sorted(features + derived, key=lambda part: (part.kind == TITLE, part.feature.position))


def _from_column(
    column: Column, queries: Queries, options: ContentOptions, reporter: Reporter
) -> Iterator[ItemFeature]:
    """Text that --embed has made a vector also keeps its words, which catch names and give reasons."""
    feature = column.feature
    if feature.kind != kinds.TEXT and feature.sentence_model is None:
        column = queries.extend(column, reporter)
        is_raw = options.scale == "none" and feature.is_numeric
        yield ItemFeature.of(column if is_raw else without_placeholders(column))
        return
    texts = blanked(queries.texts(feature.position), label_markers(queries.table))
    if feature.sentence_model is not None:
        vectors = queries.extend(column, reporter).values.copy()
        vectors[np.flatnonzero(texts.cells()[: len(queries.table)] == "")] = np.nan
        yield ItemFeature(feature, vectors, (feature.position,), texts=(texts,))
    yield ItemFeature.of_terms(feature.name, kinds.TEXT, prose_terms(texts), [feature.position])


def _compares_titles(catalogue: Catalogue, selection: Selection, options: ContentOptions) -> bool:
    table, title = catalogue.table, catalogue.title
    weight = selection.weights.get(title)
    if title in table.find_all(options.ignore, "--ignore") or weight == 0:
        return False
    if chosen := table.find_all(options.features, "--features"):
        return title in chosen
    return weight is not None or (options.scale != "none" and title != catalogue.id)


def _coordinates(
    table: Table, selection: Selection, queries: Queries, reporter: Reporter
) -> list[ItemFeature]:
    """For a geographic metric, the latitude and the longitude in degrees."""
    columns, _ = coordinate_readings(table, list(selection.columns.values()))
    pair = [queries.extend(columns[at], reporter) for at in coordinate_features([c.feature for c in columns])]
    degrees = np.column_stack([column.values[len(table) :] for column in pair])
    if not (np.abs(degrees) <= DEGREE_LIMITS).all():
        raise UsageError(NEEDS_DEGREES)
    return list(map(ItemFeature.of, pair))


def _describe(
    table: Table, features: Sequence[ItemFeature], selection: Selection, reporter: Reporter
) -> None:
    """Report the compared columns in the words that predict uses."""
    columns: dict[int, Column] = {}
    for part in features:
        if part.kind not in (TITLE, PROPER_NAMES, PERIODS, ALL_WORDS):
            position = part.feature.position
            feature = replace(part.feature, kind="place") if part.is_place else part.feature
            as_read = selection.columns.get(position)
            if as_read is None or as_read.feature is not part.feature:
                as_read = Column(feature, part.values)
            columns.setdefault(position, replace(as_read, missing=part.missing[: len(table)]))
        if len(part.positions) > 1 and part.kind != PROPER_NAMES:
            reporter.detail(f"{listed(table.names[at] for at in part.positions)}: compared as one")
    if columns:
        used = {at for part in features for at in part.positions}
        left_out = {at: kind for at, kind in selection.left_out.items() if at not in used}
        describe(table, list(columns.values()), left_out, reporter, "never counted as a likeness")
    if any(part.kind == TITLE for part in features):
        report = reporter.detail if columns else reporter.note
        report("comparing the words of the titles")
    if any(part.kind == ALL_WORDS for part in features):
        reporter.note("looking for the words of -q in all the text")
