"""A column of text, held as its distinct values, and what makes two spellings the same."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knncli.core.ragged import Array

# Always a gap. The second set can also be real text (NA is Namibia), so it is a gap only among numbers.
GAP_MARKERS = frozenset(
    ["", "?", "n/a", "nan", "null", "\\n", "<na>", "nat"]
    + [f"#{error}" for error in ("n/a", "na", "div/0!", "value!", "ref!", "num!", "name?", "null!")]
)
NUMBER_GAP_MARKERS = GAP_MARKERS | {
    "na",
    "n.a.",
    "none",
    "missing",
    "-",
    "--",
    "–",
    "—",
    ".",
    "..",
    "∞",
    "-∞",
}
NUMBER_GAP_MARKERS |= {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}
_WHOLE_WITH_POINT = re.compile(r"-?\d+[.,]0{1,2}")


@dataclass(frozen=True)
class Texts:
    """Row i holds `levels[codes[i]]`."""

    codes: Array
    levels: Array

    @staticmethod
    def of(cells: Sequence[str] | Array) -> "Texts":
        codes, levels = pd.factorize(np.asarray(cells, object))
        return Texts(codes.astype(np.int32), levels)

    @staticmethod
    def joined(parts: Sequence["Texts"]) -> "Texts":
        """The parts one after another. A code of -1 stays -1."""
        if len(parts) == 1:
            return parts[0]
        merged, start, codes = Texts.of(np.concatenate([part.levels for part in parts])), 0, []
        for part in parts:
            codes.append(np.append(merged.codes[start : start + len(part.levels)], np.int32(-1))[part.codes])
            start += len(part.levels)
        return Texts(np.concatenate(codes), merged.levels)

    def __len__(self) -> int:
        return len(self.codes)

    def cells(self) -> Array:
        return self.levels[self.codes]

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def take(self, rows: Array | slice) -> "Texts":
        """Those rows, with only the levels that they use."""
        codes, used = pd.factorize(self.codes[rows])
        levels = self.levels[used[used >= 0]]
        return Texts(np.where(used >= 0, np.cumsum(used >= 0) - 1, -1).astype(np.int32)[codes], levels)


def match_key(text: str) -> str:
    """The same for spellings that differ in spaces, Unicode form or case. A single letter keeps its case."""
    key = text.strip()
    if not key.isascii():
        key = unicodedata.normalize("NFKC", key)
    if key[-1:] == "0" and _WHOLE_WITH_POINT.fullmatch(key):
        return key.rstrip("0")[:-1]  # spreadsheets and pandas write the code 1 as 1.0
    return key.casefold() if len(key) > 1 else key


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_words(name: str) -> list[str]:
    """The words of a header in any style: PassengerId, passenger_id and PASSENGER ID are alike."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)]


def by_shape(levels: Array, shapes: dict[int, int]) -> list[tuple[str, Array]]:
    """Group cells that look alike once `shapes` has blurred their digits, so each form is studied once."""
    found = Texts.of("\0".join(levels).translate(shapes).split("\0")) if len(levels) else Texts.of([])
    order = np.argsort(found.codes, kind="stable")
    return list(zip(found.levels, np.split(order, np.cumsum(found.counts())[:-1]), strict=False))
