"""Rows that are one item under several ids: a song on three albums, or a book in ten editions."""

import re
from collections.abc import Sequence

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Ints
from knncli.core.fingerprints import hash_rows
from knncli.encode.features import Values
from knncli.encode.terms import folded
from knncli.read.missing import label_markers
from knncli.read.table import Table
from knncli.read.texts import Texts, name_words
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.features import WORDED, ItemFeature
from knncli.recommender.placeholders import blanked

AUTHOR_WORDS = {"author", "authors", "artist", "artists", "writer", "writers", "band", "performer"}
AUTHOR_HEADER_WORDS = AUTHOR_WORDS | {"name", "track", "book", "s"}  # as in track_artist and Author(s)
_REISSUE = r"\b(?:remaster(?:ed)?|edition|deluxe|paperback|hardcover|mono|stereo|radio edit)\b"
# "Help! - Remastered 2009" and "Dune (40th Anniversary Edition)", in titles that are joined by \0.
_REISSUE_NOTE = re.compile(
    rf" (?:[(\[][^()\[\]\0]*{_REISSUE}[^()\[\]\0]*[)\]]|- [^\0-]*{_REISSUE}[^\0-]*(?=\0|$))"
)


def item_numbers(catalogue: Catalogue, features: Sequence[ItemFeature]) -> Ints:
    """(items,): a number that only copies share: the first of their rows.

    Copies have the same title and author. Without an author they also need the same year and place, and
    the same value in the column that has the most values, so that a remake is no copy.
    """
    if catalogue.title == catalogue.id:  # then there are no titles to go by
        return np.arange(len(catalogue))
    names = _REISSUE_NOTE.sub("", folded("\0".join(catalogue.names.levels.tolist()))).split("\0")
    titles = Texts.of([name.strip() for name in names])
    codes, item_of = titles.codes[catalogue.names.codes], np.arange(len(catalogue))
    shares_title = (np.bincount(codes)[codes] > 1) & (titles.levels != "")[codes]
    if not shares_title.any():
        return item_of
    authors = _first_authors(catalogue.table)
    has_author = (authors.levels != "")[authors.codes]
    if len(rows := np.flatnonzero(shares_title & has_author)):
        item_of[rows] = _first_equal_rows(rows, [codes, authors.codes])
    if len(rows := np.flatnonzero(shares_title & ~has_author)):
        item_of[rows] = _first_equal_rows(rows, [codes, *_other_evidence(catalogue, features)])
    return item_of


def one_row_per_item(catalogue: Catalogue, item_of: Ints, allowed: Bools) -> Ints:
    """The allowed rows, rising, with one for all the copies of an item. item_of, allowed: (items,).

    That is the one with the plainest title, and among equals a choice that file order has no part in.
    """
    rows = np.flatnonzero(allowed)
    has_copies = np.bincount(item_of[rows])[item_of[rows]] > 1
    copies = rows[has_copies]
    if not len(copies):
        return rows
    keys = [(len(cells[catalogue.title]), sorted(cells)) for cells in catalogue.table.cells(copies).tolist()]
    preferred = copies[sorted(range(len(copies)), key=keys.__getitem__)]
    chosen = preferred[np.unique(item_of[preferred], return_index=True)[1]]
    return np.sort(np.concatenate([rows[~has_copies], chosen]))


def _first_equal_rows(rows: Ints, columns: Sequence[Values]) -> Ints:
    """(rows,): for each of `rows`, the first of them that equals it in all the columns."""
    hashes = hash_rows((values[rows] for values in columns), len(rows))
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    return rows[first][group]


def _first_authors(table: Table) -> Texts:
    """Each row's, or '' if it is unknown. Editions differ in their translators, who are named later."""
    for position, name in enumerate(table.names):
        words = set(name_words(name))
        if words & AUTHOR_WORDS and words <= AUTHOR_HEADER_WORDS:
            cells = blanked(table.text(position), label_markers(table))
            authors = Texts.of(list(map(_first_author, cells.levels)))
            return Texts(authors.codes[cells.codes], authors.levels)
    return Texts(np.zeros(len(table), np.int32), np.array([""], object))


def _other_evidence(catalogue: Catalogue, features: Sequence[ItemFeature]) -> list[Values]:
    """The columns in which copies with no author agree, besides the title."""
    named = [part for part in features if part.kind in WORDED]
    measured = [part for part in features if part.term_names is None and (part.is_place or not named)]
    evidence = [catalogue.years, *(part.values for part in measured)]
    if named:
        counts: csr.Matrix = max((part.counts for part in named), key=lambda counts: counts.shape[1])
        evidence.append(counts)
    return evidence


def _first_author(cell: str) -> str:
    """`Herbert, Frank` is one name, and `Frank Herbert, Brian Herbert` two."""
    first = re.split("[|;/]", folded(cell))[0].strip()
    before_comma = first.partition(",")[0]
    return before_comma if " " in before_comma else first
