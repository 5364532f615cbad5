"""Content-based lists: the items nearest in the catalogue's own columns, by the shared encoder and search."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.errors import DataError, UsageError
from knncli.core.options.recommending import ContentOptions, ListOptions
from knncli.core.points import Points
from knncli.core.ragged import places
from knncli.core.report import Reporter
from knncli.core.threads import slices
from knncli.core.wording import counted, listed
from knncli.encode.encoder import Encoder, Policy
from knncli.encode.schema import Schema
from knncli.neighbours.index import Index
from knncli.neighbours.results import Matches
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.centroid import centroid
from knncli.recommender.columns import select_columns
from knncli.recommender.copies import item_numbers, one_row_per_item
from knncli.recommender.extraction import item_features
from knncli.recommender.features import ItemFeature
from knncli.recommender.picks import Pick
from knncli.recommender.queries import Queries
from knncli.recommender.reasons import Explainer
from knncli.recommender.weights import feature_weights, given_weights, redundancy

SCALED = Policy(tames_outliers=True, weighs_rarity=True, missing_is_unlike=True)
UNSCALED = Policy(missing_is_unlike=True)  # for --scale none
# How much likeness to an --unlike item counts against an item, beside likeness to what was asked. Below 1,
# so that what both share, such as a genre, still counts for a little.
UNLIKE_WEIGHT = 0.8
ROUNDING = 1e-9  # well above the relative error of a squared distance
VALUES_AT_ONCE = 1 << 20  # bounds the memory of `pair_distances`


def fit_content(
    catalogue: Catalogue, allowed: Bools, asked: ListOptions, options: ContentOptions, reporter: Reporter
) -> "ContentRecommender | None":
    """None if there is nothing to compare items on. allowed: (items,), which may be listed.

    What `asked.query[i]` describes becomes row `len(catalogue) + i`.
    """
    scale = options.scale or "range"
    if scale == "learned":
        raise UsageError("--scale learned needs a target to learn from. Use --column-weight to weigh columns")
    selection = select_columns(catalogue, options, reporter)
    queries = Queries.parse(asked.query, catalogue, selection)
    only_queries = bool(asked.query) and not asked.titles
    features = item_features(catalogue, selection, queries, options, reporter, only_queries=only_queries)
    if not features:
        return None
    items, weights = len(catalogue), given_weights(features, selection.weights)
    redundant = np.eye(len(features), dtype=bool)
    if scale != "none":
        redundant = redundancy(features, items)
        weights *= feature_weights(features, redundant, only_queries=only_queries)
        _report_redundancy(features, redundant, reporter)
    schema = Schema(catalogue.table.header, [part.feature for part in features], weights, selection.left_out)
    values, policy = [part.values for part in features], UNSCALED if scale == "none" else SCALED
    encoder = Encoder.fit(schema, values, np.arange(items), scale, options.metric or "euclidean", policy)
    item_of = item_numbers(catalogue, features)
    if copies := items - len(np.unique(item_of)):
        reporter.note(
            f"{counted(copies, 'row repeats', 'rows repeat')} another item; each item is listed once"
        )
    if encoder.metric.definition.is_geographic:
        allowed = allowed & ~np.any([part.missing[:items] for part in features], axis=0)
    candidates = one_row_per_item(catalogue, item_of, allowed)
    return ContentRecommender(features, encoder, redundant, item_of, candidates)


def _report_redundancy(features: Sequence[ItemFeature], redundant: Bools, reporter: Reporter) -> None:
    groups = (tuple(np.flatnonzero(row).tolist()) for row in redundant if row.sum() > 1)
    for group in dict.fromkeys(groups):
        reporter.detail(f"{listed(features[at].feature.name for at in group)}: alike, so they share a weight")


class ContentRecommender:
    """A list leaves out what was asked about, its copies, and items that have nothing in common with it."""

    def __init__(
        self,
        features: Sequence[ItemFeature],
        encoder: Encoder,
        redundant: Bools,
        item_of: Ints,
        candidates: Ints,
    ) -> None:
        """item_of: (items,), from `item_numbers`. candidates: the rows that may be listed, rising."""
        self._features, self._encoder, self._metric = features, encoder, encoder.metric
        self._items, self._candidates = len(item_of), candidates
        self._points, _ = encoder.encode([part.values for part in features])
        self._explainer = Explainer(features, encoder, self._points, redundant, self._items)
        self._item_of = np.append(item_of, np.arange(self._items, len(self._points)))
        self._comparable = np.ones(len(self._points), bool)
        if self._metric.definition.is_geographic:
            self._comparable = ~np.any([part.missing for part in features], axis=0)

    @cached_property
    def _index(self) -> Index:
        return Index(self._points.take(self._candidates), self._metric)

    def like_all(self, sources: Sequence[int], k: int, unlike: Sequence[int] = ()) -> list[Pick]:
        """One list for someone who liked all the rows `sources`, and none of the rows `unlike`."""
        liked, named = np.array(sources), np.array([*sources, *unlike])
        if not self._comparable[named].all():
            raise DataError(
                f"--metric {self._metric.name} needs a latitude and a longitude for what is asked about"
            )
        rows = self._candidates[self._explainer.related(liked)[self._candidates]]
        rows = rows[~np.isin(self._item_of[rows], self._item_of[named])]
        if not len(rows):
            return []
        index = Index(self._points.take(rows), self._metric)
        centre = centroid(self._points, liked, self._features, self._encoder, self._items)
        wanted = len(rows) if unlike else min(k, len(rows))  # penalties may put any row first
        (nearest,), (distances,) = index.nearest(centre, wanted)
        if unlike:
            distances = np.sqrt(distances**2 + self._penalties(index, unlike)[nearest])
            best = np.argsort(distances, kind="stable")[:k]
            nearest, distances = nearest[best], distances[best]
        reasons = self._explainer.why(np.tile(liked, (len(nearest), 1)), rows[nearest])
        return list(map(Pick, rows[nearest].tolist(), distances.tolist(), reasons))

    def like_each(self, rows: Ints, k: int) -> list[list[Pick]]:
        """What `like_all` gives for each of the rows alone, from one search for all of them."""
        lists: dict[int, list[Pick]] = {row: [] for row in rows.tolist()}
        sources = np.unique(rows[self._comparable[rows]])
        unfinished = set()
        for source, pick in self._nearest_others(sources, k):
            if pick.why:
                lists[source].append(pick)
            else:  # an item that is farther may yet be related
                unfinished.add(source)
        lists.update((source, self.like_all([source], k)) for source in unfinished)
        return [lists[row] for row in rows.tolist()]

    def _nearest_others(self, asked: Ints, k: int) -> Iterator[tuple[int, Pick]]:
        """Each row of `asked` with each of its k nearest candidates in turn. Some may be unrelated."""
        if not len(self._candidates):
            return
        for sources, found in self._search(asked, k + 1):
            owners, rows = sources[found.query], self._candidates[found.row]
            kept = np.flatnonzero(self._item_of[rows] != self._item_of[owners])
            kept = kept[places(found.query[kept], len(sources)) < k]
            reasons = self._explainer.why(owners[kept, None], rows[kept])
            picks = map(Pick, rows[kept].tolist(), found.distance[kept].tolist(), reasons)
            yield from zip(owners[kept].tolist(), picks, strict=True)

    def _search(self, sources: Ints, k: int) -> Iterator[tuple[Ints, Matches]]:
        """Some of the sources at a time, with at least their k nearest related candidates."""
        searches: list[tuple[Ints, int | None, float | None]] = [(sources, k, None)]
        if self._metric.definition.is_euclidean and not self._points.numbers.shape[1]:
            # All unrelated items then tie at the greatest distance. A source with only rare terms would reach
            # that tie, which is slow to search through, so it asks for all within a radius instead.
            is_isolated = self._commonest_term[sources] < k
            searches = [
                (sources[~is_isolated], k, None),
                (sources[is_isolated], None, self._related_radius()),
            ]
        for some, count, radius in searches:
            for found in self._index.matches(self._points.take(some), count, radius):
                yield some, found

    def _related_radius(self) -> float:
        """Just under the Euclidean distance between two items that have only terms, and share none."""
        weights = self._metric.tfidf_weights
        least_entry = np.min(weights * [vectors.data.min() for vectors in self._points.tfidf])
        margin = max(least_entry**2, ROUNDING * weights @ weights)
        return float(np.sqrt(2 * weights @ weights - margin))

    @cached_property
    def _commonest_term(self) -> Ints:
        """(rows,): how many candidates have each row's commonest term."""
        most = np.zeros(len(self._points), np.intp)
        for vectors in self._points.tfidf:
            holders = np.bincount(vectors[self._candidates].indices, minlength=vectors.shape[1])
            np.maximum.at(most, csr.entry_rows(vectors), holders[vectors.indices])
        return most

    def pair_distances(self, left: Ints, right: Ints) -> Floats:
        """(pairs,): squared Euclidean distances between two rows each, whatever the metric, to break ties."""
        points, squares = self._points, np.empty(len(left))
        for part in slices(len(left), max(1, VALUES_AT_ONCE // points.values_per_row)):
            squares[part] = np.square(points.numbers[left[part]] - points.numbers[right[part]]).sum(axis=1)
            for vectors, weight in zip(points.tfidf, self._metric.tfidf_weights, strict=True):
                squares[part] += weight**2 * csr.squared_norms(vectors[left[part]] - vectors[right[part]])
        return squares

    def _penalties(self, index: Index, unlike: Sequence[int]) -> Floats:
        """(index.rows,): by how much each is nearer to an `unlike` row than the median is, in squares."""
        squares = _all_distances(index, self._points.take(np.array(unlike))) ** 2
        typical = np.quantile(squares, 0.5, axis=1, keepdims=True, method="higher")
        return UNLIKE_WEIGHT * np.maximum(typical - squares, 0).max(axis=0)


def _all_distances(index: Index, queries: Points) -> Floats:
    """(queries, index.rows), in the order of the rows."""
    nearest, distances = index.nearest(queries, index.rows)
    return np.take_along_axis(distances, np.argsort(nearest, axis=1), axis=1)
