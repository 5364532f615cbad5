"""A log once it is read, and the words that notes and reasons use for it."""

from functools import cached_property

import numpy as np

from knncli.core.arrays import Strings
from knncli.core.frozen import frozen
from knncli.core.wording import counted
from knncli.read.texts import Matcher
from knncli.recommender.catalogue import Catalogue
from knncli.recommender.logs.events import Events
from knncli.recommender.logs.interactions import Interactions


@frozen
class Wording:
    """How notes and reasons speak of a log."""

    event: str
    verb: str
    person: str
    people: str

    def count(self, people: int) -> str:
        return counted(people, self.person, self.people)


@frozen
class Log:
    name: str
    catalogue: Catalogue
    events: Events  # an item is a row of the catalogue
    users: Strings  # their ids. Users beyond these are orders with no customer
    wording: Wording

    @cached_property
    def interactions(self) -> Interactions:
        return self.events.interactions()

    @cached_property
    def titles(self) -> Strings:
        """(items,)."""
        titles = self.catalogue.titles
        return np.array([title.strip() for title in titles.levels], object)[titles.codes]

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.users)

    def find_user(self, typed: str) -> int | None:
        exact = np.flatnonzero(self.users == typed)  # far quicker than making the matcher
        return int(exact[0]) if len(exact) else self._matcher.find(typed)
