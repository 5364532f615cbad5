"""The parts of a title as catalogues write it: `Seven Samurai, The (Shichinin no samurai) (1954)`."""

import re

import numpy as np

from knncli.core.arrays import Floats, Strings
from knncli.encode.terms import words

ARTICLES = tuple("the a an le la les l el los las il un une der die das".split())  # noqa: SIM905
_YEAR = r"(?:1[4-9]|20)\d\d"
# A cell, with the year or the run of years in brackets at its end.
_DATED = re.compile(rf"[(\[]({_YEAR})(?: ?[-–] ?\d{{0,4}})?[)\]] *$")
_LOOSE_YEAR = re.compile(rf"[ ,]+({_YEAR}) *$")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_MOVED_ARTICLE = re.compile(rf"^(.*?), *({'|'.join(ARTICLES)})'? *(:.*)?$", re.IGNORECASE)
_ALSO_KNOWN = re.compile(r"^ *a\.?k\.?a\.? +", re.IGNORECASE)


def split_year(title: str, *, loosely: bool = False) -> tuple[str, float]:
    """The title without its year, and that year or NaN. `loosely`, the year needs no brackets."""
    found = _DATED.search(title) or (_LOOSE_YEAR.search(title) if loosely else None)
    if found is None or not found.start():
        return title, np.nan
    return title[: found.start()].rstrip(), float(found[1])


def split_years(titles: Strings) -> tuple[Strings, Floats]:
    """`split_year` of each. All three: (titles,)."""
    names, years = zip(*map(split_year, titles), strict=True)
    return np.array(names, object), np.array(years)


def key_words(name: str) -> list[str]:
    """The words in speaking order, without case, accents or punctuation."""
    spoken = _MOVED_ARTICLE.sub(r"\2 \1 \3", name.strip())
    return words(re.sub(r"\b([Ll])['’]", r"\1 ", spoken).replace("&", " and ")) or name.split()


def spellings(name: str) -> list[list[str]]:
    """The key words of each name that a title goes by: whole, without brackets, and within them."""
    main = _BRACKETS.sub("", name)
    others = [_ALSO_KNOWN.sub("", other) for other in _BRACKETS.findall(name)]
    return [found for found in map(key_words, dict.fromkeys([name, main, *others])) if found]


def without_article(parts: list[str]) -> list[str]:
    return parts[1:] if len(parts) > 1 and parts[0] in ARTICLES else parts
