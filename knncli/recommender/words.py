"""The terms of titles and of prose: Snowball stems, without stop words."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Ints, Strings
from knncli.encode.terms import Splitter, Vocabulary
from knncli.read.texts import Texts
from knncli.recommender.titles import ARTICLES

# IDF alone cannot tell these in a small catalogue, or among titles, where even 'from' is rare.
_FUNCTION_WORDS = """
about after against all along also among and another any are as at be because become becomes been before
being between both but by can could de del des di do does du during each en et even for from get gets had
has have he her hers herself him himself his how i if in into is it its just k may me more most must my no
not now of off on once one only onto or other our out over own s she so some such than that the their them
themselves then there these they this those through to too two under until up upon very was we were what
when where which while who whom whose why will with within without would y you your
の と は を に が 的 了 之
"""
# Toy Story 2 is no nearer to Rocky 2 than to Rocky.
_NUMBERING = """
part vol volume chapter episode season book edition movie feat aka 3d ii iii iv v vi vii viii ix
1 2 3 4 5 6 7 8 9
"""
STOP_WORDS = frozenset([*ARTICLES, *_FUNCTION_WORDS.split()]) - {"die"}  # Die Hard
PROSE_STOP_WORDS = STOP_WORDS | {"need", "needs", "want", "wants", "please", "am", "did"}
TITLE_STOP_WORDS = STOP_WORDS.union(_NUMBERING.split())
# Before a subtitle or a series, and at its number: "Dune Messiah (Dune Chronicles #2)".
_TITLE_BREAK = re.compile(r": | - |\(|#\d[\d.-]*")
_CAPITALISED = re.compile(r' (?<![.!?] )["“(]?([A-ZÀ-ÞА-Я][^\W\d_]+)')

# A vocabulary and its counts, (rows, terms). A term that `why` should not name has the name ''.
Terms = tuple[Vocabulary, csr.Matrix]


def _vocabulary(terms: Strings, names: Strings) -> Vocabulary:
    return Vocabulary(Splitter(), terms, names, frozenset())


def unnamed_terms(counts: csr.Matrix) -> Terms:
    """For counts, (rows, terms), of terms that are no words."""
    blanks = np.full(counts.shape[1], "", object)
    return _vocabulary(blanks, blanks), counts


def prose_terms(texts: Texts) -> Terms:
    cell, term, stems, names = _stems(texts.levels, PROSE_STOP_WORDS, _snowball)
    counts = csr.from_entries(cell, term, None, (len(texts.levels), len(stems)))
    return _vocabulary(stems, names), counts[texts.codes]


def title_terms(titles: Texts) -> Terms:
    """The words of each title, and as further terms its first word and the first two of each of its parts.

    A series shares its opening, while chance likenesses (Red Heat, Body Heat) turn up anywhere.
    """
    parts = [_TITLE_BREAK.split(title) for title in titles.levels]
    all_parts = [text for texts in parts for text in texts]
    part, term, stems, names = _stems(all_parts, TITLE_STOP_WORDS, _singular)
    cell = np.repeat(np.arange(len(parts)), list(map(len, parts)))[part]
    # Positions among the words: the first of each title, and the first and the second of each part.
    first = np.flatnonzero(np.diff(cell, prepend=-1))
    opening = np.flatnonzero(np.diff(part, prepend=-1))
    second = opening[np.append(part, -1)[opening + 1] == part[opening]] + 1
    size = len(stems)
    pairs, pair = np.unique(term[second - 1].astype(np.int64) * size + term[second], return_inverse=True)
    # Three ranges of columns: any word, first words, and opening pairs.
    rows = np.concatenate([cell, cell[first], cell[second]])
    columns = np.concatenate([term, size + term[first], 2 * size + pair])
    counts = csr.from_entries(rows, columns, None, (len(parts), 2 * size + len(pairs)))
    unnamed = np.full(size + len(pairs), "", object)
    vocabulary = _vocabulary(np.concatenate([stems, unnamed]), np.concatenate([names, unnamed]))
    return vocabulary, counts[titles.codes]


def capitalised_words(prose: Sequence[Texts]) -> Texts:
    """For each row, the words that its texts capitalise within a sentence."""
    rows = zip(*(texts.cells() for texts in prose), strict=True)
    return Texts.of([" ".join(_CAPITALISED.findall(". ".join(cells))) for cells in rows])


def proper_name_terms(capitalised: Texts, titles: Texts) -> Terms:
    """Each row's `capitalised_words`, and the words of its title that any row has among those."""
    cells = Texts.joined([capitalised, titles])
    cell, term, stems, names = _stems(cells.levels, TITLE_STOP_WORDS, _singular)
    counts = csr.from_entries(cell, term, None, (len(cells.levels), len(stems)))[cells.codes]
    in_prose, in_titles = counts[: len(titles)], counts[len(titles) :]
    is_name = np.bincount(in_prose.indices, minlength=len(stems)) > 0
    vocabulary = _vocabulary(stems, np.array([name.capitalize() for name in names], object))
    return vocabulary, in_prose + csr.select_entries(in_titles, is_name[in_titles.indices])


def pooled_terms(parts: Sequence[tuple[csr.Matrix, Strings]]) -> Terms:
    """One bag of words for several columns. Each part is counts (rows, phrases) and those phrases."""
    vocabulary, counts = prose_terms(Texts.of(np.concatenate([phrases for _, phrases in parts])))
    pooled = (csr.hstack([holders for holders, _ in parts]) @ counts).tocsr()
    pooled.sort_indices()
    return vocabulary, pooled


def _snowball(words: list[str]) -> list[str]:
    from Stemmer import Stemmer

    return Stemmer("english", 0).stemWords(words)


def _singular(words: list[str]) -> list[str]:
    """Enough for titles: Aliens follows Alien, but Breaking Bad is nothing like The Break."""
    return [word.removesuffix("s") or word for word in words]


def _stems(
    cells: Sequence[str] | Strings, stop_words: frozenset[str], stem: Callable[[list[str]], list[str]]
) -> tuple[Ints, Ints, Strings, Strings]:
    """The cell and the stem of each word in order, both (words,); the stems; each one's commonest word."""
    cell, found = Splitter().pieces(cells)
    kept = ~np.fromiter(map(stop_words.__contains__, found.levels), bool, len(found.levels))[found.codes]
    spellings = found.take(kept)
    stems = Texts.of(stem(spellings.levels.tolist()))
    rarest_first = np.argsort(spellings.counts(), kind="stable")
    names = np.empty(len(stems.levels), object)
    names[stems.codes[rarest_first]] = spellings.levels[rarest_first]  # the last write wins
    return cell[kept], stems.codes[spellings.codes], stems.levels, names
