"""Reasons from numbers, places and vectors that lie close together."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.ragged import spread_sample
from knncli.encode.scaling import VectorScale
from knncli.encode.terms import words
from knncli.metrics.spheres import HAVERSINE
from knncli.read.texts import Texts, name_words
from knncli.recommender.features import ItemFeature
from knncli.recommender.words import PROSE_STOP_WORDS

CLOSE = 0.35  # in standard deviations: numbers no farther apart than this are similar
MOST_FLAGS, MOST_NUMBERS = 8, 2
FAMILIAR_NUMBERS = {"year", "price"}  # named before any others
SIMILAR_QUANTILE = 0.95  # two vectors are similar if nearer than this share of random pairs
SAMPLE_ROWS = 200  # whose pairs give that quantile
MOST_WORDS = 3
NEAR_IN_MEANING = 0.6  # a word is named if its cosine to the query is this share of the best word's


class CloseNumbers:
    def __init__(self, features: Sequence[ItemFeature], scaled: Floats, redundant: Bools, items: int) -> None:
        """scaled: (rows, numbers), as encoded; redundant: (numbers, numbers). The items come first."""
        self._names, self._items = [part.feature.name for part in features], items
        raw = np.column_stack([part.values for part in features]).astype(float)
        spreads = scaled[:items].std(axis=0)
        self._z_scores = np.where(np.isnan(raw), np.nan, scaled / np.where(spreads > 0, spreads, 1))
        self._is_flag = (np.isnan(raw) | (raw == 0) | (raw == 1))[:items].all(axis=0)
        self._may_be_shared = (raw == 1) | ~self._is_flag  # lacking the same genre is no likeness
        self._worth_naming: list[int] = []  # one for all that say the same
        is_unfamiliar = [FAMILIAR_NUMBERS.isdisjoint(name_words(name)) for name in self._names]
        for at in np.argsort(is_unfamiliar, stable=True):
            if not self._is_flag[at] and not redundant[at, self._worth_naming].any():
                self._worth_naming.append(int(at))

    def related(self, sources: Ints, *, by_degree: bool) -> Bools:
        """(items,): whether each has a number close to a source's, or `by_degree` any to compare."""
        rows = np.arange(self._items)
        differences = self.differences(sources[None, :], rows)
        if by_degree:
            return np.any(np.isfinite(differences), axis=1)
        return np.any((differences <= CLOSE) & self._may_be_shared[rows], axis=1)

    def differences(self, sources: Ints, rows: Ints) -> Floats:
        """(pairs, numbers): standard deviations from each row to its nearest source; inf where missing.

        sources: (pairs or 1, sources); rows: (pairs,).
        """
        own = self._z_scores[rows]
        differences = np.full(own.shape, np.inf)
        for source in sources.T:
            np.fmin(differences, np.abs(self._z_scores[source] - own), out=differences)
        return differences

    def phrases(self, differences: Floats, row: int, *, alone: bool, by_degree: bool) -> list[str]:
        """differences: (numbers,), of one pair. `alone` says that the pair has no other reason."""
        close = np.flatnonzero((differences <= CLOSE) & self._may_be_shared[row]).tolist()
        flags = [self._names[at] for at in close if self._is_flag[at]]
        named = [at for at in self._worth_naming if at in close]
        if alone and not flags and not named:
            named = close[:1]
        phrases = [", ".join(flags[:MOST_FLAGS])] if flags else []
        for at in named[: MOST_NUMBERS if alone else 1]:
            phrases.append(f"{'same' if differences[at] == 0 else 'similar'} {self._names[at]}")
        if alone and by_degree and not phrases and np.isfinite(differences.min()):
            return [f"differs least in {self._names[int(differences.argmin())]}"]
        return phrases


class CloseVectors:
    """One feature of places, of sentence vectors or of the file's own vectors."""

    def __init__(self, part: ItemFeature, items: int) -> None:
        self._part, self._items = part, items

    def related(self, sources: Ints) -> Bools:
        """(items,): nearness is a matter of degree here, so this is whether each can be compared."""
        return ~self._part.missing[: self._items] & ~self._part.missing[sources].all()

    def phrases(self, sources: Ints, rows: Ints) -> tuple[list[str], Bools]:
        """For each pair, a phrase, or '' if a side is missing; and whether it is worth a mention.

        sources: (pairs, sources); rows: (pairs,).
        """
        part, chords = self._part, np.full(len(rows), np.nan)
        directions = self._directions(rows)
        for source in sources.T:
            chords = np.fmin(chords, np.linalg.norm(self._directions(source) - directions, axis=1))
        is_known = is_notable = ~np.isnan(chords)
        queries = [row for row in sources[:1].ravel() if row >= self._items and not part.missing[row]]
        if part.is_place:
            phrases = list(map(_distance_phrase, HAVERSINE.from_chords(chords).tolist()))
        elif part.feature.sentence_model is not None and queries:
            phrases = self._nearest_words(self._directions(np.array(queries)).mean(axis=0), rows)
        else:
            is_notable = chords <= self._similar_chord
            phrases = [
                f"{'similar' if close else 'among the nearest by'} {part.feature.name}"
                for close in is_notable
            ]
        return [phrase if known else "" for phrase, known in zip(phrases, is_known, strict=True)], is_notable

    def _directions(self, rows: Ints) -> Floats:
        """(rows, width): unit vectors, or NaN."""
        return VectorScale(self._part.values.shape[1], 1.0, np.nan).apply(self._part.values[rows])

    @cached_property
    def _similar_chord(self) -> float:
        """The distance between unit vectors up to which they are called similar."""
        known = np.flatnonzero(~self._part.missing[: self._items])
        sample = self._directions(known[spread_sample(len(known), SAMPLE_ROWS)])
        cosines = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
        if not len(cosines):
            return 0.0
        return float(np.sqrt(max(2 - 2 * np.quantile(cosines, SIMILAR_QUANTILE), 0)))

    def _nearest_words(self, query: Floats, rows: Ints) -> list[str]:
        """For each row, the words of its text that are nearest in meaning to the query, (width,)."""
        feature, (texts,) = self._part.feature, self._part.texts
        assert feature.sentence_model is not None
        by_row = [
            [word for word in words(cell) if word not in PROSE_STOP_WORDS] for cell in texts.cells_at(rows)
        ]
        distinct = Texts.of(sorted({word for found in by_row for word in found}))
        cosines = np.nan_to_num(feature.sentence_model.embed(distinct, frozenset()) @ query)
        cosine_of = dict(zip(distinct.cells(), cosines.tolist(), strict=True))
        phrases = []
        for found in by_row:
            nearest = sorted(dict.fromkeys(found), key=lambda word: -cosine_of[word])[:MOST_WORDS]
            named = [word for word in nearest if cosine_of[word] >= NEAR_IN_MEANING * cosine_of[nearest[0]]]
            phrases.append(f"{feature.name} by meaning: {', '.join(named)}".removesuffix(": "))
        return phrases


def _distance_phrase(km: float) -> str:
    return f"{km:.1f} km away" if km < 10 else f"{km:,.0f} km away"
