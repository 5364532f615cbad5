"""What an item has in common with what was asked, in words, the most informative first."""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Bools, Ints
from knncli.core.points import Points
from knncli.encode.encoder import Encoder
from knncli.encode.likeness import PERIODS, TITLE
from knncli.recommender.features import ItemFeature
from knncli.recommender.measure_reasons import CloseNumbers, CloseVectors
from knncli.recommender.term_reasons import MOST_REASONS, Reason, SharedTerms, term_phrases

ENOUGH_REASONS = 3  # with this many, close numbers are not worth a mention


class Explainer:
    """An item is related to what was asked exactly if `why` has a reason for it."""

    def __init__(
        self, features: Sequence[ItemFeature], encoder: Encoder, points: Points, redundant: Bools, items: int
    ) -> None:
        """`points` are `features` as `encoder` encodes them. redundant: (features, features)."""
        self._items, self._is_geographic = items, encoder.metric.definition.is_geographic
        # The last matrix of `tfidf` may stand for missing values, and belongs to no one feature.
        encoded = zip(encoder.rarities, points.tfidf, encoder.metric.tfidf_weights, strict=False)
        self._terms = [
            SharedTerms.of(features[at], vectors, weight, items)
            for at, vectors, weight in encoded
            if features[at].kind != PERIODS  # the year itself is the reason
        ]
        self._vectors = [CloseVectors(features[at], items) for at in encoder.vector_scales]
        self._numbers = None
        if numbers := list(encoder.scales):
            scaled, alike = points.numbers[:, : len(numbers)], redundant[np.ix_(numbers, numbers)]
            self._numbers = CloseNumbers([features[at] for at in numbers], scaled, alike, items)
        # With nothing but measurements to go on, likeness is a matter of degree, and no item is unrelated.
        self._by_degree = all(terms.part.kind == TITLE for terms in self._terms)

    def related(self, sources: Ints) -> Bools:
        """(items,): whether each has anything in common with one of the `sources`."""
        related = np.zeros(self._items, bool)
        for terms in self._terms:
            related |= terms.related(sources)
        for vectors in self._vectors:
            related |= vectors.related(sources)
        if self._numbers is not None:
            related |= self._numbers.related(sources, by_degree=self._by_degree)
        return related

    def why(self, sources: Ints, rows: Ints) -> list[str]:
        """For each pair, the reasons, or '' if there is none. sources: (pairs, sources); rows: (pairs,)."""
        if self._is_geographic:
            return ["nearby"] * len(rows)
        reasons: list[list[Reason]] = [[] for _ in rows]
        for terms in self._terms:
            for pair, reason in terms.reasons(sources, rows):
                reasons[pair].append(reason)
        phrases = [term_phrases([one for one in found if not one.is_last_resort]) for found in reasons]
        for vectors in self._vectors:
            for found, phrase, is_notable in zip(phrases, *vectors.phrases(sources, rows), strict=True):
                if phrase and (is_notable or not found):
                    found.insert(MOST_REASONS - 1, phrase)
        if self._numbers is not None:
            for found, row, own in zip(phrases, rows, self._numbers.differences(sources, rows), strict=True):
                if len(found) < ENOUGH_REASONS:
                    found += self._numbers.phrases(own, row, alone=not found, by_degree=self._by_degree)
        phrases = [found or term_phrases(weak) for found, weak in zip(phrases, reasons, strict=True)]
        return ["; ".join(found[:MOST_REASONS]) for found in phrases]
