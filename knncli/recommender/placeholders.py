"""Values that only say "not known". They are missing values, so two items that share one are not alike."""

import re
from dataclasses import replace

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Strings
from knncli.core.points import MISSING
from knncli.encode import kinds
from knncli.encode.features import Column
from knncli.read.texts import Texts, name_words

_PLACEHOLDER = re.compile(
    r"""\W*(
        unknown(\ \w+)? | \w+\ unknown | unspecified | undefined | undisclosed | uncredited | unrated
        | uncategori[sz]ed | unbranded | anonymous | various(\ \w+)? | others? | misc(ellaneous)?
        | none | missing | n/a | n\.a | tb[acd] | to\ be\ (announced|confirmed|determined) | coming\ soon
        | not\ (available|applicable|known|specified|given|rated|listed|set|provided|found)
        | no\ (data|info|information|description|overview|synopsis|summary|plot|brand)(\ \w+){0,5}
        | (description|overview|synopsis|summary|plot)\ (is\ )?(not\ available|unavailable|unknown)
        | add\ a\ plot
    )\W* | [-–—_.?\s]+""",
    re.IGNORECASE | re.VERBOSE,
)
LONGEST_PLACEHOLDER = 80  # characters
# No film was made for nothing or lasts no time, while a price or a count may well be 0.
NEVER_ZERO = {"budget", "revenue", "gross", "runtime", "duration", "pages", "year"}


def are_placeholders(cells: Strings) -> Bools:
    """cells: (cells,)."""
    found = (len(cell) <= LONGEST_PLACEHOLDER and bool(_PLACEHOLDER.fullmatch(cell)) for cell in cells)
    return np.fromiter(found, bool, len(cells))


def blanked(texts: Texts, missing_markers: frozenset[str]) -> Texts:
    """With an empty cell for each placeholder or missing value."""
    is_blank = are_placeholders(texts.levels) | texts.marked(missing_markers)
    return Texts(texts.codes, np.where(is_blank, "", texts.levels))


def without_placeholders(column: Column) -> Column:
    """For a column of numbers, categories or tags."""
    feature, values = column.feature, column.values
    if feature.categories is not None:
        unknown = np.flatnonzero(are_placeholders(feature.categories.names))
        return replace(column, values=np.where(np.isin(values, unknown), MISSING, values))
    if feature.vocabulary is not None:
        known = ~are_placeholders(feature.vocabulary.names)
        return replace(column, values=csr.select_entries(values, known[values.indices]))
    is_amount = feature.kind == kinds.NUMBER and NEVER_ZERO.intersection(name_words(feature.name))
    if is_amount and len(np.unique(values[values > 0])) > 1:  # `low_budget` is a flag
        return replace(column, values=np.where(values == 0, np.nan, values))
    return column
