"""Categories and labels: one code for each value, and the rule for which spellings are one value."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from knncli.core.arrays import Ints, Strings
from knncli.core.frozen import frozen
from knncli.core.points import MISSING, UNSEEN
from knncli.read.missing import is_missing_label
from knncli.read.texts import Matcher, Texts, as_typed, identity

_TRUTH = dict.fromkeys(["true", "yes", "y", "t"], "true") | dict.fromkeys(["false", "no", "n", "f"], "false")
_TRUTH_IN_QUERIES = _TRUTH | {"1": "true", "0": "false"}
_SHORT_WORDS = frozenset(["no", "ok", "on", "up", "ja", "si", "sí", "sì", "да"])  # others are codes: Co, CO
_DOUBLED_LETTERS = re.compile(r"(?:(.)\1+)+")  # AAA, aabb
_ONLY_CONSONANTS = re.compile(r"[b-df-hj-np-tv-xz]+")
_HAS_FRACTION = re.compile(r"[.,]\d*[1-9]")


@frozen
class Categories:
    """A category's code is its position in `names`, which does not depend on the order of the rows."""

    names: Strings  # (categories,): the commonest spelling of each
    aliases: dict[str, int]  # every other spelling that training had, with its code
    missing_markers: tuple[str, ...]
    missing_code: int | None  # 0 if training had missing cells, which are a category of their own
    boolean: bool

    @staticmethod
    def fit(
        texts: Texts, missing_markers: Collection[str], *, exact: bool = False
    ) -> tuple["Categories", Ints]:
        """The categories, and each row's code: (rows,) int32. With `exact`, case always counts."""
        spellings = [
            "" if is_missing_label(cell, missing_markers) else as_typed(cell) for cell in texts.levels
        ]
        # Among whole numbers 1.0 is 1, but beside 250.1 the codes 250 and 250.0 differ.
        keys = spellings if _HAS_FRACTION.search(" ".join(spellings)) else list(map(identity, spellings))
        if not exact:
            keys = _with_case_merged(keys)
        boolean = _are_truth_values(set(keys) - {""}, exact)
        if boolean:
            keys = [_TRUTH[key.lower()] if key else "" for key in keys]
        ordered = sorted(sorted(set(keys)), key=str.casefold)  # the inner sort breaks ties
        code_of_key = {key: code for code, key in enumerate(ordered)}
        codes = np.array([code_of_key[key] for key in keys], np.int32)
        names, aliases = _names(texts, spellings, codes, len(ordered))
        missing_code = code_of_key.get("")
        categories = Categories(names, aliases, tuple(sorted(missing_markers)), missing_code, boolean)
        return categories, codes[texts.codes]

    def __len__(self) -> int:
        return len(self.names)

    def in_order(self) -> Ints:
        """The codes but the missing one, as scikit-learn sorts: by value if all are numbers, else by name."""
        real = np.arange(0 if self.missing_code is None else 1, len(self))
        try:
            return real[np.argsort(self.names[real].astype(float), kind="stable")]
        except ValueError:
            return real[np.argsort(self.names[real], kind="stable")]

    def codes(self, texts: Texts, missing: int = UNSEEN) -> Ints:
        """Each row's code: `missing` for a missing cell if training had none, and UNSEEN for a new value.

        Labels are text as typed: '>50K.' is not '>50K', and the score report says so.
        """
        missing = missing if self.missing_code is None else self.missing_code
        return np.array([self._code(cell, missing) for cell in texts.levels], np.int32)[texts.codes]

    def _code(self, cell: str, missing: int) -> int:
        if is_missing_label(cell, self._markers):
            return missing
        code = self._matcher.find(cell)
        if code is None and self.boolean:
            truth = _TRUTH_IN_QUERIES.get(identity(cell).lower())
            code = None if truth is None else self._code_of_truth.get(truth)
        return UNSEEN if code is None else code

    @cached_property
    def _code_of_truth(self) -> dict[str, int]:
        return {_TRUTH[name.lower()]: code for code, name in enumerate(self.names) if name.lower() in _TRUTH}

    @cached_property
    def _markers(self) -> frozenset[str]:
        return frozenset(self.missing_markers)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher([*self.names, *self.aliases], [*range(len(self)), *self.aliases.values()])

    def case_variants(self) -> tuple[list[list[str]], list[list[str]]]:
        """Groups of spellings that differ only in case: those that are one category, and those kept apart."""
        if not self.aliases and len(set(map(str.casefold, self.names.tolist()))) == len(self):
            return [], []
        merged, alike = defaultdict(list), defaultdict(list)
        for alias, code in self.aliases.items():
            if alias.casefold() == self.names[code].casefold():
                merged[self.names[code]].append(alias)
        for name in self.names.tolist():
            alike[name.casefold()].append(name)
        apart = [names for names in alike.values() if len(names) > 1]
        return [[name, *aliases] for name, aliases in merged.items()], apart


@frozen
class CategoryMap:
    """From a column's category codes to codes counted over the fitted rows alone."""

    code_of: Ints  # (categories + 2,): MISSING and UNSEEN come last, where those negative codes index

    @staticmethod
    def fit(categories: Categories, codes: Ints, keeps_missing: bool) -> "CategoryMap | None":
        """codes: (rows,). None where the rows all have one category."""
        seen = np.bincount(codes, minlength=len(categories)) > 0
        special = [MISSING if keeps_missing else UNSEEN, UNSEEN]
        code_of = np.append(np.where(seen, np.cumsum(seen) - 1, UNSEEN), special)
        if keeps_missing and categories.missing_code is not None:
            code_of[categories.missing_code] = MISSING
        return CategoryMap(code_of.astype(np.int32)) if np.count_nonzero(seen) > 1 else None


def _with_case_merged(keys: list[str]) -> list[str]:
    lowered = list(map(str.lower, keys))
    spellings = Counter(lowered)
    return [
        lower if spellings[lower] > 1 and _is_ordinary(key) else key
        for key, lower in zip(keys, lowered, strict=True)
    ]


def _is_ordinary(text: str) -> bool:
    """Whether this is the lower, Title or UPPER spelling of words, in which case means nothing."""
    lower = text.lower()
    if not any(map(_is_word, re.findall(r"[^\W\d_]+", lower))) or re.search(r"\d[^\W\d_]|[^\W\d_]\d", text):
        return False
    each_capitalised = " ".join(word.capitalize() for word in text.split(" "))  # title() would give Men'S
    return text in (lower, text.upper(), text.capitalize(), text.title(), each_capitalised)


def _is_word(letters: str) -> bool:
    if len(letters) <= 2:
        return letters in _SHORT_WORDS
    return not _DOUBLED_LETTERS.fullmatch(letters) and not _ONLY_CONSONANTS.fullmatch(letters)


def _are_truth_values(keys: set[str], exact: bool) -> bool:
    """Beside other values, T, F, Y and N are more likely codes of their own."""
    if len(keys) > len(_TRUTH) or {_TRUTH.get(key.lower()) for key in keys} != {"true", "false"}:
        return False
    return len(keys) == 2 or (not exact and all(len(key) > 1 for key in keys))


def _names(texts: Texts, spellings: Sequence[str], codes: Ints, count: int) -> tuple[Strings, dict[str, int]]:
    """spellings, codes: one for each of `texts.levels`. The `names` and `aliases` of `count` categories."""
    names = np.empty(count, object)
    names[codes] = spellings
    if count == len(spellings):
        return names, {}
    rows = Counter[tuple[str, int]]()
    for spelling, code, level_rows in zip(spellings, codes.tolist(), texts.counts().tolist(), strict=True):
        rows[spelling, code] += level_rows
    for spelling, code in sorted(rows, key=lambda pair: (-rows[pair], pair), reverse=True):
        names[code] = spelling  # the commonest comes last
    return names, {spelling: code for spelling, code in sorted(rows) if spelling != names[code]}
