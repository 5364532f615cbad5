"""Find the items of a typed basket, more leniently than a catalogue's one title."""

from collections.abc import Sequence

import numpy as np

from knncli.core.report import Reporter
from knncli.core.wording import counted
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.logs.log import Log
from knncli.recommender.lookup import UnknownItem, find_item

DOMINANT_SHARE = 0.8  # of the events under one name; the other codes are then typos or old variants


def find_basket(
    catalogue: Catalogue, titles: Sequence[str], log: Log | None, reporter: Reporter, *, has_others: bool
) -> list[int]:
    """The rows of the titles. An unknown one gets a warning, so long as something is left to go by.

    `log` is given if the catalogue came from it; `has_others` says that a user or a -q was named too.
    """
    rows, unknown = [], []
    for title in titles:
        try:
            row = None if log is None else _usual_item(log, title, reporter)
            rows.append(find_item(catalogue, title) if row is None else row)
        except UnknownItem as error:
            unknown.append(error)
    if unknown and not rows and not has_others:
        raise unknown[0]
    for problem in unknown:
        reporter.warn(f"one title is left out: {problem}")
    return list(dict.fromkeys(rows))


def _usual_item(log: Log, title: str, reporter: Reporter) -> int | None:
    """Where several codes share the name, the one that nearly all of its events have."""
    catalogue, wanted = log.catalogue, title.strip().casefold()
    rows = np.flatnonzero([name.casefold() == wanted for name in log.titles])
    if len(rows) < 2 or catalogue.title == catalogue.id:
        return None
    counts = np.bincount(log.events.items, minlength=len(catalogue))[rows]
    if counts.max() < DOMINANT_SHARE * counts.sum():
        return None
    row = int(rows[counts.argmax()])
    reporter.note(
        f"{counted(len(rows), 'item')} have that name, and {catalogue.handle(row)} is the usual one"
    )
    return row
