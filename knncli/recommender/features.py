"""A feature that items are compared on. Its rows are the catalogue's, then one for each -q."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Strings
from knncli.core.frozen import frozen
from knncli.encode import kinds
from knncli.encode.features import Column, Feature, Values
from knncli.encode.likeness import is_missing
from knncli.read.texts import Texts, name_words
from knncli.recommender.words import Terms

WORDED = (kinds.CATEGORY, kinds.TAGS, kinds.TEXT)  # without these, a catalogue is a table of measurements
# Who paid for a film, how it was sold, and where and for what ages, say little about what it is like.
_CIRCUMSTANCES = """
language languages country countries company companies publisher distributor certificate status tagline slogan
"""
CIRCUMSTANCE_WORDS = frozenset(_CIRCUMSTANCES.split())


@frozen
class ItemFeature:
    feature: Feature
    values: Values  # numbers or category codes (rows,), vectors (rows, width), or CSR counts (rows, terms)
    positions: tuple[int, ...]  # the columns of the table that it comes from
    is_place: bool = False
    texts: tuple[Texts, ...] = ()  # where its words stand, for a reason to quote in order

    @staticmethod
    def of(column: Column) -> "ItemFeature":
        return ItemFeature(column.feature, column.values, (column.feature.position,))

    @staticmethod
    def of_terms(name: str, kind: str, terms: Terms, positions: Sequence[int]) -> "ItemFeature":
        vocabulary, counts = terms
        return ItemFeature(Feature(name, positions[0], kind, vocabulary=vocabulary), counts, tuple(positions))

    @property
    def kind(self) -> str:
        return self.feature.kind

    @property
    def is_circumstance(self) -> bool:
        return self.kind in WORDED and not CIRCUMSTANCE_WORDS.isdisjoint(name_words(self.feature.name))

    @property
    def term_names(self) -> Strings | None:
        """(terms,), or None for a number or a vector."""
        known = self.feature.categories or self.feature.vocabulary
        return None if known is None else known.names

    @property
    def counts(self) -> csr.Matrix:
        """(rows, terms), for a feature that has `term_names`."""
        categories = self.feature.categories
        if categories is None:
            return self.values
        codes = np.where(self.values == categories.missing_code, -1, self.values)
        return csr.one_hot(codes, len(categories))

    @cached_property
    def missing(self) -> Bools:
        """(rows,)."""
        return is_missing(self.values) if self.term_names is None else csr.row_lengths(self.counts) == 0
