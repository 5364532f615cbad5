"""Tokenise tag lists and free text into term counts, and weigh those by TF-IDF."""

import ast
import json
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, count

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints, Strings
from knncli.core.frozen import frozen
from knncli.core.ragged import ranges, starts_of
from knncli.core.threads import slices
from knncli.read.texts import Texts, match_key

JSON_LIST = "json"  # in place of a separator: each cell is a list such as ["a", "b"] or [{"name": "a"}]
TAG_MARKS = "[|;,]"  # what people type between tags
GRAM_SIZES = (2, 3, 4)
_CELL_END = "\0"  # no cell holds it, so a whole column can be split as one string
_CELLS_AT_ONCE = 20_000  # bounds memory, since every token is a Python string until it has its code
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces, so each character is a word
_ASCII_BREAKS = {code: " " for code in range(1, 128) if not chr(code).isalnum()} | {ord("'"): None}
_OTHER_BREAKS = r"[\u2000-\u206f\u3000-\u303f«»¡¿·]"
_NO_TAGS = re.compile(r"\(?no \w+ listed\)?")  # as in MovieLens's "(no genres listed)"


def folded(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def words(text: str) -> list[str]:
    """The words in order, without case, accents or punctuation."""
    plain = folded(text).translate(_ASCII_BREAKS)
    if not plain.isascii():
        plain = re.sub(_OTHER_BREAKS, " ", plain.replace("’", ""))
        plain = re.sub(rf"([{_UNSPACED}])", r" \1 ", plain)
    return plain.split()


def bare_tag(piece: str) -> str:
    """Without the brackets and quotes of a list that Python wrote: ['a', 'b']."""
    return piece.strip(" []'\"")


def list_items(cell: str) -> list[str] | None:
    """The strings, numbers and objects' names in a list written as JSON or by Python; None if it is not."""
    cell = cell.strip()
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        items = json.loads(cell)
    except (ValueError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):  # about backslashes in the user's text
                items = ast.literal_eval(cell)
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return None
    names = (item.get("name", item.get("Name")) if isinstance(item, dict) else item for item in items)
    return [str(name) for name in names if isinstance(name, str | int | float)]


def _listed_tags(cell: str) -> list[str]:
    """A query for a column of JSON lists may be typed as plain `a,b`."""
    items = list_items(cell)
    if items is None:
        return re.split(TAG_MARKS, cell)
    return [item for item in items if item != _CELL_END]  # JSON can spell it as an escape


def _grams(word: str, sizes: Sequence[int]) -> list[str]:
    padded = f" {word} "
    return [padded[at : at + size] for size in sizes for at in range(len(padded) - size + 1)]


def _skip_grams(word: str) -> list[str]:
    """A pair that skips a letter is what dropping that letter leaves. Adjacent pairs count double."""
    triples = _grams(word, [3])
    return 2 * _grams(word, [2]) + triples + [triple[::2] for triple in triples]


@frozen
class Splitter:
    """A tokeniser. It cuts a cell into pieces (words or tags), and turns each piece into terms."""

    separator: str | None = None  # the mark between tags, or JSON_LIST; None for free text
    grams: bool = False  # terms are character n-grams, which see through slang, typos and inflection
    skip_grams: bool = False  # with `grams`, for names: shorter n-grams, and pairs that skip a letter

    def pieces(self, cells: Sequence[str] | Strings) -> tuple[Ints, Texts]:
        """The cell that each piece came from, (pieces,), and the pieces themselves, in order."""
        # A new token gets the next code. Looking tokens up through `map` keeps the loop out of Python.
        code_of = defaultdict(count().__next__, {_CELL_END: -1})
        batches = (self._tokens(cells[batch]) for batch in slices(len(cells), _CELLS_AT_ONCE))
        codes = np.fromiter(map(code_of.__getitem__, chain.from_iterable(batches)), np.int32)
        is_piece = codes >= 0
        levels = np.array(list(code_of)[1:], object)
        return np.cumsum(~is_piece, dtype=np.intp)[is_piece], Texts(codes[is_piece], levels)

    def _tokens(self, cells: Sequence[str] | Strings) -> list[str]:
        """The pieces of one or more cells, with `_CELL_END` after those of each."""
        if self.separator == JSON_LIST:
            return [tag for cell in cells for tag in (*_listed_tags(cell), _CELL_END)]
        # One split of the joined cells is several times quicker than a split of each.
        mark = self.separator or " "
        joined = f"{mark}{_CELL_END}{mark}".join(cells) + mark + _CELL_END
        if self.separator is not None:
            return joined.split(self.separator)
        return folded(joined).split() if self.grams else words(joined)

    def terms(self, piece: str) -> list[str]:
        if self.grams:
            return _skip_grams(piece) if self.skip_grams else _grams(piece, GRAM_SIZES)
        if self.separator is None:
            return [piece]
        tag = match_key(bare_tag(piece))
        return [tag] if tag and not _NO_TAGS.fullmatch(tag) else []


@frozen
class Vocabulary:
    """The terms of a training column, as scikit-learn's CountVectorizer keeps them."""

    splitter: Splitter
    terms: Strings  # (terms,), sorted, so that the order of the rows does not matter
    names: Strings  # (terms,): each as it was first spelled
    missing_markers: frozenset[str]

    @staticmethod
    def fit(
        texts: Texts, splitter: Splitter, missing_markers: frozenset[str]
    ) -> tuple["Vocabulary", csr.Matrix]:
        """The vocabulary, and the term counts: (rows, terms)."""
        cell, found, names = _occurrences(texts, splitter, missing_markers)
        # Python sorts strings several times faster than NumPy sorts an object array.
        terms = found.levels.tolist()
        order = np.array(sorted(range(len(terms)), key=terms.__getitem__), np.intp)
        column_of_term = np.argsort(order)
        counts = csr.from_entries(cell, column_of_term[found.codes], None, (len(texts.levels), len(terms)))
        return Vocabulary(splitter, found.levels[order], names[order], missing_markers), counts[texts.codes]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms.tolist())}

    def counts(self, texts: Texts) -> csr.Matrix:
        """(rows, terms + 1): the last column counts the terms that training lacks."""
        cell, found, _ = _occurrences(texts, self.splitter, self.missing_markers)
        unseen = len(self.terms)
        columns = np.array([self._columns.get(term, unseen) for term in found.levels.tolist()], np.intp)
        if len(texts) == len(texts.levels) == 1:  # for a row from a pipe, SciPy's checks are most of the work
            terms, counts = np.unique(columns[found.codes], return_counts=True)
            return csr.from_parts(counts.astype(float), terms, np.array([0, len(terms)]), unseen + 1)
        by_level = csr.from_entries(cell, columns[found.codes], None, (len(texts.levels), unseen + 1))
        return by_level[texts.codes]


def _occurrences(
    texts: Texts, splitter: Splitter, missing_markers: frozenset[str]
) -> tuple[Ints, Texts, Strings]:
    """Every occurrence of a term in the distinct cells: its cell, its term, and a spelling of each term."""
    cells = np.where(texts.marked(missing_markers), "", texts.levels).tolist()
    cell, pieces = splitter.pieces(cells)
    if splitter == Splitter():  # each word is its own term
        return cell, pieces, pieces.levels
    terms_by_piece = [splitter.terms(piece) for piece in pieces.levels]
    lengths = np.fromiter(map(len, terms_by_piece), np.intp, len(terms_by_piece))
    terms = Texts.of([term for group in terms_by_piece for term in group])
    names = terms.levels.copy()
    if not splitter.grams:  # assigned backwards, so that the first spelling stays
        names[terms.codes[::-1]] = [bare_tag(piece) for piece in pieces.levels[lengths > 0][::-1]]
    entries = ranges(starts_of(lengths)[pieces.codes], lengths[pieces.codes])
    return np.repeat(cell, lengths[pieces.codes]), Texts(terms.codes[entries], terms.levels), names


def idf(counts: csr.Matrix, *, counts_unseen: bool = False) -> Floats:
    """Inverse document frequency, smoothed as in scikit-learn; 0 for a term that these rows lack.

    counts: (rows, terms). Returns (terms + 1,). The last is for the unseen terms of `Vocabulary.counts`:
    0, or with `counts_unseen` the IDF of a term in no row.
    """
    frequencies = np.bincount(counts.indices, minlength=counts.shape[1] + 1)
    counted = frequencies > 0
    counted[-1] = counts_unseen
    return np.where(counted, np.log((1 + counts.shape[0]) / (1 + frequencies)) + 1, 0)


def tfidf(counts: csr.Matrix, idfs: Floats) -> csr.Matrix:
    """Unit vectors with sublinear term frequency, for counts (rows, terms or terms + 1) and `idf`'s result.

    An empty cell gets a last column of its own, since a zero vector would be near every row. That makes
    (rows, terms + 1), or (rows, terms + 2) where unseen terms count.
    """
    frequencies, width = 1 + np.log(counts.data), len(idfs) - 1
    if idfs[-1] > 0:  # n unseen terms are taken to be n different ones
        frequencies = np.where(counts.indices == width, np.sqrt(counts.data), frequencies)
        width += 1
    weights = frequencies * idfs[counts.indices]
    vectors = csr.normalize_rows(csr.select_entries(csr.with_data(counts, weights), weights > 0))
    empty = csr.row_lengths(counts) == 0
    if not empty.any():
        return csr.with_width(vectors, width + 1)
    return csr.hstack([csr.with_width(vectors, width), csr.one_hot(np.where(empty, 0, -1), 1)])
