"""Say what two items share, the weightiest first."""

from collections.abc import Sequence

import numpy as np

from knncli.core.ragged import Array
from knncli.core.sparse import Sparse
from knncli.decide.recommend.placing import Placement
from knncli.decide.recommend.traits import TITLE, Trait
from knncli.encode import kinds

MOST_REASONS, MOST_TERMS = 4, 3
CLOSE = 0.35  # numbers this many standard deviations apart, or fewer, are worth a mention
_BARE_ANSWERS = {"yes", "no", "true", "false", "none", "other"}


class Explainer:
    def __init__(self, placement: Placement, items: int) -> None:
        self._placement = placement
        columns = [np.asarray(trait.values, float) for trait in placement.numbers]
        known = [column[:items][~np.isnan(column[:items])] for column in columns]
        self._numbers = np.column_stack(columns) if columns else placement.points.numbers
        self._flags = np.array([((values == 0) | (values == 1)).all() for values in known], bool)
        self._spreads = placement.points.numbers[:items].std(axis=0)

    def why(self, sources: Sequence[int], row: int) -> str:
        placement = self._placement
        shared = [
            _shared(trait, bag, sources, row)
            for trait, bag in zip(placement.bags, placement.points.bags, strict=False)
        ]
        reasons = [text for _, text in sorted(shared, key=lambda reason: -reason[0]) if text]
        if len(reasons) < MOST_REASONS and placement.numbers:
            reasons += self._close_numbers(list(sources), row, 1 if len(reasons) > 1 else 2)
        return "; ".join(reasons[:MOST_REASONS]) or "nearest overall, with nothing in common"

    def _close_numbers(self, sources: list[int], row: int, most: int) -> list[str]:
        traits, scaled, values = self._placement.numbers, self._placement.points.numbers, self._numbers
        apart = np.abs(scaled[sources] - scaled[row]) / np.maximum(self._spreads, 1e-300)
        apart = np.where(np.isnan(values[sources] + values[row]), np.inf, apart).min(axis=0)
        flags = [traits[at].name for at in np.flatnonzero(self._flags & (apart == 0) & (values[row] == 1))]
        close = [at for at in np.argsort(apart, kind="stable") if apart[at] <= CLOSE and not self._flags[at]]
        phrases = [f"{'same' if apart[at] == 0 else 'similar'} {traits[at].name}" for at in close[:most]]
        return [", ".join(flags[: 2 * MOST_TERMS])] * bool(flags) + phrases


def _entries(bag: Sparse, row: int) -> dict[int, float]:
    part = slice(bag.starts[row], bag.starts[row + 1])
    return dict(zip(bag.columns[part].tolist(), bag.values[part].tolist(), strict=True))


def _shared(trait: Trait, bag: Sparse, sources: Sequence[int], row: int) -> tuple[float, str]:
    """How much nearer one column brings the row to the sources, and the terms that do it."""
    terms: Array = np.asarray(trait.terms)
    own = _entries(bag, row)
    gains: dict[int, float] = {}
    for source in sources:
        for term, value in _entries(bag, source).items():
            if term in own and term < len(terms):
                gains[term] = gains.get(term, 0) + value * own[term]
    names = [terms[term] for term in sorted(gains, key=lambda term: -gains[term]) if terms[term]]
    if not names:
        return 0.0, ""
    text = ", ".join(names[:MOST_TERMS])
    speaks_for_itself = len(text) > 2 and not text[0].isdigit() and text.lower() not in _BARE_ANSWERS
    if trait.kind in (kinds.TEXT, TITLE) or not speaks_for_itself:
        text = f"{trait.name}: {text}"
    return sum(gains.values()) * trait.weight**2, text
