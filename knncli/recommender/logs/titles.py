"""Lists for titles from a log. The catalogue, if it says anything, orders ties and fills short lists."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.report import Reporter
from knncli.recommender.logs.item_neighbours import ItemNeighbours
from knncli.recommender.picks import Lists, Pick

if TYPE_CHECKING:
    from knncli.recommender.content import ContentRecommender

FEW_USERS = 5  # fewer get a note, since their list says little


@frozen
class TitleRecommender:
    """Picks that the log does not speak for have the score 0."""

    neighbours: ItemNeighbours
    content: Callable[[], "ContentRecommender | None"]  # fitted only if it is needed

    def __getstate__(self) -> dict[str, object]:
        """A worker cannot fit the content, so it travels ready-made."""
        return {**self.__dict__, "content": partial(_unchanged, self.content())}

    def prepare(self) -> None:
        """Build what every list needs, so that threads do not each do it."""
        log = self.neighbours.interactions
        _ = log.by_item, log.binary, log.inverse_item_norms, self.content()

    def _distances(self, left: Ints, right: Ints) -> Floats | None:
        return None if (content := self.content()) is None else content.pair_distances(left, right)

    def like_all(self, sources: Sequence[int], unlike: Sequence[int], k: int, reporter: Reporter) -> Lists:
        """Sources beyond the catalogue's rows are what -q describes, which no log knows."""
        titles, words = self.neighbours.titles, self.neighbours.wording
        liked = [row for row in sources if row < len(titles)]
        picks: list[Pick] = []
        if liked:
            named = [*liked, *unlike]
            found = self.neighbours.similarities(np.array(named))
            for row, users in zip(liked, found.user_counts.tolist(), strict=False):
                if users < FEW_USERS:
                    who = f"only {words.count(users)}" if users else "nobody"
                    reporter.note(f"{who} {words.verb} {titles[row]}")
            (picks,) = self.neighbours.like_all(found, named, len(liked), k, self._distances).picks()
        if len(picks) < k and (content := self.content()):
            picks = _filled(picks, content.like_all(sources, k, unlike), k)
        return Lists.of([picks])

    def like_each(self, sources: Ints, k: int) -> Lists:
        lists = self.neighbours.like_each(sources, k, self._distances)
        short = np.flatnonzero(lists.lengths < k)
        if not len(short) or (content := self.content()) is None:
            return lists
        picks = lists.picks()
        for at, alike in zip(short.tolist(), content.like_each(sources[short], k), strict=True):
            picks[at] = _filled(picks[at], alike, k)
        return Lists.of(picks)


def _unchanged(content: "ContentRecommender | None") -> "ContentRecommender | None":
    """A lambda would not pickle."""
    return content


def _filled(picks: list[Pick], alike: list[Pick], k: int) -> list[Pick]:
    """The log's picks, made up to k with the catalogue's."""
    taken = {pick.row for pick in picks}
    more = [Pick(pick.row, 0.0, f"from the catalogue: {pick.why}") for pick in alike if pick.row not in taken]
    return (picks + more)[:k]
