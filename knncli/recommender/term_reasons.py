"""Reasons from the categories, tags and words that two items share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Floats, Ints, Strings
from knncli.core.frozen import frozen
from knncli.encode import kinds
from knncli.encode.likeness import ALL_WORDS, PROPER_NAMES, TITLE
from knncli.encode.terms import folded
from knncli.recommender.features import ItemFeature

MOST_REASONS, MOST_TERMS = 4, 4
COMMON = 0.3  # a value that this share of the items has, such as a language, explains little
FEWEST_FOR_COMMON = 20  # items; among fewer, every shared value looks common
# A reason that adds less than this share of what the best one adds is chance. Words coincide more often.
MINOR_NAMES, MINOR_WORDS = 0.05, 0.3
_WORD_ORDER = {ALL_WORDS: 1, TITLE: 2, PROPER_NAMES: 3, kinds.TEXT: 4}
_BARE_ANSWERS = {"Yes", "No", "True", "False"}


class Reason(NamedTuple):
    """These sort into the order in which they are told: names before words, and the rarest first."""

    word_order: int  # from _WORD_ORDER, or 0 for categories and tags
    is_circumstance: bool
    share: float  # of the items, that have its rarest term
    column: str
    terms: list[str]
    gain: float  # what it takes off the squared distance

    @property
    def is_words(self) -> bool:
        return self.word_order > 0

    @property
    def is_last_resort(self) -> bool:
        """That two books are both in English says less than any number does."""
        return self.is_circumstance and self.share > COMMON


@frozen
class SharedTerms:
    """Finds the reasons in one feature."""

    part: ItemFeature
    names: Strings  # (terms,)
    vectors: csr.Matrix  # (rows, terms), weighted so that a dot product is a gain
    shares: Floats  # (terms,): of the items, that have each
    items: int

    @staticmethod
    def of(part: ItemFeature, encoded: csr.Matrix, weight: float, items: int) -> "SharedTerms":
        """encoded: (rows, terms and more), with its `weight` in the metric. The first rows are the items."""
        names = np.asarray(part.term_names)
        vectors = encoded[:, : len(names)] * (np.sqrt(2) * weight)
        holders = np.bincount(vectors[:items].indices, minlength=len(names))
        return SharedTerms(part, names, vectors, holders / max(items, FEWEST_FOR_COMMON), items)

    def related(self, sources: Ints) -> Bools:
        """(items,): whether each shares a term with one of the `sources`."""
        return (self.vectors @ self._asked(sources[None, :]).toarray()[0])[: self.items] > 0

    def reasons(self, sources: Ints, rows: Ints) -> Iterator[tuple[int, Reason]]:
        """Each pair that shares a term, with its reason. sources: (pairs, sources); rows: (pairs,)."""
        products = self._asked(sources).multiply(self.vectors[rows]).tocsr()
        gains = csr.row_sums(products, products.data).tolist()
        best = _largest_entries(csr.select_entries(products, self.names[products.indices] != ""), MOST_TERMS)
        names, shares = self.names[best.indices].tolist(), self.shares[best.indices].tolist()
        starts, kind, column = best.indptr.tolist(), self.part.kind, self.part.feature.name
        column = "title" if kind == TITLE and "title" in column.lower() else column
        order, is_circumstance = _WORD_ORDER.get(kind, 0), self.part.is_circumstance
        for pair in np.flatnonzero(csr.row_lengths(best)).tolist():
            own = slice(starts[pair], starts[pair + 1])
            terms = self._in_reading_order(names[own], rows[pair])
            yield pair, Reason(order, is_circumstance, min(shares[own]), column, terms, gains[pair])

    def _asked(self, sources: Ints) -> csr.Matrix:
        """The sum of each pair's sources: (pairs, terms). Words to look for come from -q alone."""
        is_used = (sources >= self.items) | (self.part.kind != ALL_WORDS)
        first, *others = (
            csr.scale_rows(self.vectors[rows], 1.0 * used)
            for rows, used in zip(sources.T, is_used.T, strict=True)
        )
        return sum(others, first)

    def _in_reading_order(self, words: list[str], row: int) -> list[str]:
        if len(words) == 1 or not self.part.texts:
            return words
        text = folded(" ".join(texts.levels[texts.codes[row]] for texts in self.part.texts))
        return sorted(words, key=lambda word: text.find(_key(word)))


def term_phrases(reasons: list[Reason]) -> list[str]:
    """The best reasons as text, in order. A word is told only once."""
    phrases, told = [], set[str]()
    for reason in sorted(_best_reasons(reasons)):
        terms = reason.terms
        if reason.is_words:
            terms = [word for word in terms if _key(word) not in told]
        if not terms:
            continue
        text = ", ".join(terms).replace("|", ", ")  # a category may hold the odd list
        stands_alone = not reason.is_words and _explains_itself(terms[0])
        phrases.append(text if stands_alone else f"{reason.column}: {text}")
        if stands_alone or reason.is_words:
            told.update(map(_key, text.replace(",", " ").split()))
    return phrases


def _best_reasons(reasons: list[Reason]) -> list[Reason]:
    """Without those that are chance, or commonplace while others are not."""
    reasons = [reason for reason in reasons if reason.share <= COMMON] or reasons
    if len(reasons) < 2:
        return reasons
    reasons = sorted(reasons, key=lambda reason: -reason.gain)
    best = reasons[0].gain
    names = [reason for reason in reasons if not reason.is_words and reason.gain >= MINOR_NAMES * best]
    words = [reason for reason in reasons if reason.is_words and reason.gain >= MINOR_WORDS * best]
    essentials = [reason for reason in names if not reason.is_circumstance]
    circumstances = [reason for reason in names if reason.is_circumstance]
    # Names say more than words do, which keep just one place for certain.
    return [*words[:1], *essentials, *words[1:], *circumstances][:MOST_REASONS]


def _key(word: str) -> str:
    """The same for a word, its plural and its possessive."""
    return word.lower().removesuffix("s")


def _explains_itself(name: str) -> bool:
    """`Tom Hanks` and `Drama` do, while `PG`, `en` and `Yes` need the name of their column."""
    return len(name) > 2 and name[0].isupper() and not name.isupper() and name not in _BARE_ANSWERS


def _largest_entries(matrix: csr.Matrix, count: int) -> csr.Matrix:
    """Only the `count` largest entries of each row."""
    rows = csr.entry_rows(matrix)
    ranks = np.empty(len(rows), np.intp)
    ranks[np.lexsort((-matrix.data, rows))] = np.arange(len(rows)) - matrix.indptr[rows]
    return csr.select_entries(matrix, ranks < count)
