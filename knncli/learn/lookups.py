"""Fit the lookup tables of categories, tags, text and vectors."""

from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, UNSEEN
from knncli.encode.features import Values
from knncli.encode.inputs import Lookup, unit_vectors
from knncli.encode.terms import idf, tfidf
from knncli.learn.sample import MOST_COMPONENTS, MOST_ONE_HOT, Sample
from knncli.learn.target_encoding import encode_targets

ONE_HOT_BUDGET = 1000  # for all features together
COMMONEST = 16  # the levels or terms of a target-encoded feature that also get an input of their own
ONE_HOT_SIZE = 1.4  # so that a change of level is about as large as a change of one number
COMPONENT_ROWS = 4000  # that a vector's PCA is fitted on
VECTOR_SIZE = 3.0  # the RMS length of a vector's inputs: it counts as much as several numbers
WIDEST_SKETCH, NARROWEST_SKETCH, SKETCH_BUDGET = 24, 4, 192


@frozen
class FittedLookup:
    lookup: Lookup
    # float32 (rows, a few): rows lie about as far apart here as the search finds them on this feature.
    sketch: Floats
    # float32 (rows, the lookup's last inputs), each row's from a fit without its own fold.
    out_of_fold: Floats


@frozen
class _Coded:
    """A category, tag list or text, over just the levels or terms that the sample has."""

    feature: int
    values: Values  # codes (rows,), or TF-IDF vectors (rows, terms)
    table_rows: Ints  # (levels or terms,): where each belongs in the lookup table
    table_length: int
    counts: Ints  # (levels or terms,): how many rows have each
    idfs: Floats | None = None

    def times(self, matrix: Floats) -> Floats:
        """The one-hot or TF-IDF vectors times a matrix (levels or terms, columns)."""
        return matrix[self.values] if self.idfs is None else self.values @ matrix


def fit_lookups(sample: Sample, random: np.random.Generator) -> list[FittedLookup]:
    """For the sample's features that are not numbers or dates, and that vary."""
    data = sample.data
    others = [at for at in sample.features if not data.features[at].is_numeric]
    vectors = [at for at in others if not csr.is_sparse(data.values[at]) and data.values[at].ndim == 2]
    coded = [_code(sample, at) for at in others if at not in vectors]
    coded = [part for part in coded if len(part.counts) > 1]
    most_one_hot = int(np.clip(ONE_HOT_BUDGET / max(len(coded), 1), COMMONEST, MOST_ONE_HOT))
    many = [part for part in coded if len(part.counts) > most_one_hot]
    encodings = encode_targets([part.values for part in many], sample, random) if many else []
    encoding_of = {part.feature: encoding for part, encoding in zip(many, encodings, strict=True)}
    sketch_width = int(np.clip(SKETCH_BUDGET / max(len(coded), 1), NARROWEST_SKETCH, WIDEST_SKETCH))
    fitted = []
    for part in coded:
        lookup, out_of_fold = _table_lookup(part, encoding_of.get(part.feature), len(sample.rows))
        fitted.append(FittedLookup(lookup, _sketch(part, sketch_width, random), out_of_fold))
    return fitted + [found for at in vectors if (found := _principal_components(sample, at))]


def _code(sample: Sample, at: int) -> _Coded:
    values, categories = sample.data.values[at][sample.rows], sample.data.features[at].categories
    if categories is not None:
        present, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        return _Coded(at, codes, present, len(categories) + len((MISSING, UNSEEN)), counts)
    idfs = idf(values)
    vectors = tfidf(values, idfs)
    present, columns, counts = np.unique(vectors.indices, return_inverse=True, return_counts=True)
    compact = csr.from_parts(vectors.data.astype(np.float32), columns, vectors.indptr, len(present))
    return _Coded(at, compact, present, vectors.shape[1], counts, idfs)


def _table_lookup(part: _Coded, encoding: tuple[Floats, Floats] | None, rows: int) -> tuple[Lookup, Floats]:
    """One-hot inputs, then those of the target `encoding`, whose out-of-fold values are returned too."""
    common = np.argsort(-part.counts, kind="stable")[: COMMONEST if encoding else None]
    effects, out_of_fold = encoding or (np.empty((len(part.counts), 0)), np.empty((rows, 0), np.float32))
    table = np.zeros((part.table_length, len(common) + effects.shape[1]), np.float32)
    table[part.table_rows[common], np.arange(len(common))] = ONE_HOT_SIZE
    table[part.table_rows, len(common) :] = effects
    return Lookup(part.feature, table, part.idfs), out_of_fold


def _sketch(part: _Coded, width: int, random: np.random.Generator) -> Floats:
    """The one-hot or TF-IDF vectors, randomly projected if they are wider than `width`."""
    if len(part.counts) <= width:
        return part.times(np.eye(len(part.counts), dtype=np.float32))
    directions = random.standard_normal((len(part.counts), width), np.float32)
    return part.times(directions / np.linalg.norm(directions, axis=1, keepdims=True))


def _principal_components(sample: Sample, at: int) -> FittedLookup | None:
    """None if the vectors all point one way."""
    values = sample.data.values[at]
    vectors = unit_vectors(values[sample.rows[:COMPONENT_ROWS]])
    vectors -= vectors.mean(axis=0)
    variances, directions = np.linalg.eigh(vectors.T @ vectors / len(vectors))
    spread = float(np.sqrt(max(variances[-MOST_COMPONENTS:].sum(), 0)))
    if spread < np.finfo(np.float32).eps:
        return None
    lookup = Lookup(at, directions[:, -MOST_COMPONENTS:].astype(np.float32))
    blocks = np.array_split(sample.rows, 1 + len(sample.rows) // COMPONENT_ROWS)
    sketch = np.concatenate([lookup.transform(values[block]) for block in blocks])
    scaled = replace(lookup, table=lookup.table * (VECTOR_SIZE / spread))
    sketch = (sketch - sketch.mean(axis=0)).astype(np.float32)
    return FittedLookup(scaled, sketch, np.empty((len(sample.rows), 0), np.float32))
