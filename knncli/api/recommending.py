"""knn recommend, from files or DataFrames to result tables.

Each way of scoring is imported where it is used, since one list takes little longer than the imports.
"""

import shlex
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from knncli.api.calls import library_call
from knncli.core.arrays import Bools, Ints
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import flag
from knncli.core.options.reading import ReadOptions
from knncli.core.options.recommending import (
    CatalogueOptions,
    ContentOptions,
    ListOptions,
    LogOptions,
    RecommendKeywords,
)
from knncli.core.options.running import RunOptions
from knncli.core.pool import check_cluster, workers
from knncli.core.report import Reporter
from knncli.core.threads import slices
from knncli.core.wording import counted, listed, quoted
from knncli.read.reader import Origin, read_table
from knncli.recommender.catalogue import Catalogue, read_catalogue
from knncli.recommender.conditions import rows_where
from knncli.recommender.logs.columns import refuse_a_log
from knncli.recommender.lookup import find_item
from knncli.recommender.picks import Lists
from knncli.render.lists import ListLayout, quality_table
from knncli.render.result_table import ResultTable

if TYPE_CHECKING:
    import pandas as pd

    from knncli.recommender.content import ContentRecommender
    from knncli.recommender.logs.log import Log

PICKS_IN_A_BLOCK = 10_000
LOG_LISTS_IN_A_BLOCK = 256
SIMILARITIES_IN_A_BLOCK = 1 << 23  # at most, as a best seller goes with nearly every item
SCANNED_USERS = 8  # for more, transposing the log once is quicker than scanning it for each block

Blocks = Iterator[tuple[slice, Lists]]  # each with the positions of its lists' owners
FitContent = Callable[[], "ContentRecommender | None"]


@frozen
class _Request:
    """What is asked for, as rows of the catalogue, and where the work runs."""

    catalogue: Catalogue
    asked: ListOptions
    allowed: Bools  # (items,): which meet --where
    sources: list[int]  # the titles, then a row beyond the catalogue's for each -q
    unlike: list[int]
    cluster: str | None
    reporter: Reporter

    @property
    def longest_list(self) -> int:
        """How many items are left to list, without those that a list is for."""
        named = [row for row in [*self.sources, *self.unlike] if row < len(self.catalogue)]
        others = int(self.allowed.sum() - self.allowed[named].sum())
        return others - 1 if self.asked.all_items else others

    def in_blocks(
        self, work: Callable[..., Lists], shared: object, owners: Ints, size: int, *, threads: bool
    ) -> Blocks:
        """`work(shared, some of the owners, k)` for `size` owners at a time."""
        blocks = slices(len(owners), size) or [slice(0)]
        with (
            self.reporter.stage("Recommending", len(owners)),
            workers(shared, self.cluster, threads=threads) as pool,
        ):
            results = pool.map(partial(work, k=self.asked.k), (owners[block] for block in blocks))
            for block, lists in zip(blocks, results, strict=True):
                self.reporter.advance(len(lists.lengths))
                yield block, lists


def recommend(
    catalogue: Origin,
    titles: str | Sequence[str] = (),
    *,
    ratings: Origin | None = None,
    **keywords: Unpack[RecommendKeywords],
) -> "pd.DataFrame":
    """Items like `titles`, as `knn recommend` lists them. The keywords are its options, with _ for -."""
    from knncli.render.frame import as_frame

    with library_call("recommend", keywords, RecommendKeywords) as reporter:
        return as_frame(recommendations(catalogue, titles, ratings, keywords, reporter), reporter)


def recommendations(
    origin: Origin,
    titles: str | Sequence[str],
    ratings: Origin | None,
    keywords: Mapping[str, Any],
    reporter: Reporter,
) -> Generator[ResultTable, None, None]:
    """At least one table; many lists come in blocks."""
    asked, is_log = ListOptions.of({**keywords, "titles": titles}), bool(keywords.get("log"))
    _refuse_unused(keywords, asked, is_log, ratings is not None)
    reading, naming = ReadOptions.of(keywords), CatalogueOptions.of(keywords)
    content_options, log_options = ContentOptions.of(keywords), LogOptions.of(keywords)
    check_cluster(cluster := RunOptions.of(keywords).cluster)

    def load_log(source: Origin, items: Catalogue | None) -> "Log":
        from knncli.recommender.logs.reading import Needs, read_log

        needs = Needs(
            times=asked.personal or asked.evaluate,
            times_of_ratings=asked.evaluate,
            other_columns=bool(asked.where or asked.keep),
            name_column=naming.title_column if is_log else None,
        )
        return read_log(source, items, needs, log_options, reading, reporter)

    log = load_log(origin, None) if is_log else None
    catalogue = log.catalogue if log else _read_catalogue(origin, reading, naming, reporter)
    kept = catalogue.table.find_all(asked.keep or (), "--keep")
    allowed = _allowed(catalogue, asked.where, reporter)
    sources, unlike = _named_rows(catalogue, asked, log, reporter, is_basket=is_log or ratings is not None)
    request = _Request(catalogue, asked, allowed, sources, unlike, cluster, reporter)
    if ratings is not None:  # only now, so that a mistyped title fails before a large log is read
        log = load_log(ratings, catalogue)

    @cache
    def content() -> "ContentRecommender | None":
        if is_log:
            return None
        from knncli.recommender.content import fit_content

        # Beside a log the content only breaks ties and fills up, so its notes would mislead.
        notes = reporter if log is None or asked.query else Reporter()
        return fit_content(catalogue, allowed, asked, content_options, notes)

    if log is not None and asked.evaluate:
        from knncli.recommender.logs.evaluation import evaluate

        yield quality_table(evaluate(log, log_options.seed, asked.k, allowed, asked.include_seen, reporter))
        return
    users: Sequence[str] = ()
    if log is None:
        blocks = _content_lists(request, content())
    elif asked.personal:
        users, codes = _find_users(request, log)
        blocks = _personal_lists(request, log, codes, log_options.seed)
    else:
        blocks = _title_lists(request, log, content)
    several_users = asked.all_users or len(asked.user) > 1
    layout = ListLayout(catalogue, kept, log is not None, users if several_users else None, asked.all_items)
    yield from _tables(request, blocks, layout, log)


def _refuse_unused(keywords: Mapping[str, Any], asked: ListOptions, is_log: bool, has_ratings: bool) -> None:
    given = {**keywords, "user": asked.user, "query": asked.query}  # as strings: the user 0 equals False

    def refuse(names: Iterable[str], why: str) -> None:
        for name in names:
            if given.get(name) not in (None, False, (), [], {}):
                raise UsageError(f"{flag(name)} {why}")

    comparing = [field.name for field in fields(ContentOptions)]
    if is_log and has_ratings:
        raise UsageError("give either a log with --log, or a catalogue with --ratings FILE")
    if is_log:
        refuse(["query", *comparing], "needs a catalogue. Give that first, and the log as --ratings FILE")
        refuse(["id_column"], "is for a catalogue. A log takes --item-column")
    elif not has_ratings:
        about_logs = [field.name for field in fields(LogOptions)]
        refuse(["user", "all_users", "evaluate", *about_logs], "needs --ratings FILE, or --log")
    if asked.personal or asked.evaluate:
        refuse(comparing, "has no effect on personal lists, which go by the log alone")
    else:
        refuse(["seed"], "has no effect without --user, --all-users or --evaluate")
    if asked.evaluate:
        refuse(["cluster"], "has no effect with --evaluate")


def _read_catalogue(
    origin: Origin, reading: ReadOptions, naming: CatalogueOptions, reporter: Reporter
) -> Catalogue:
    table = read_table(origin, reading, reporter)
    if naming.title_column is None and naming.id_column is None:
        refuse_a_log(table)
    return read_catalogue(table, naming, reporter)


def _allowed(catalogue: Catalogue, where: Sequence[str], reporter: Reporter) -> Bools:
    allowed = rows_where(catalogue.table, where)
    if where:
        if not allowed.any():
            typed = " --where ".join(map(shlex.quote, where))
            raise DataError(f"no item of {catalogue.table.name} meets --where {typed}")
        reporter.note(f"--where leaves {counted(int(allowed.sum()), 'item')}")
    return allowed


def _named_rows(
    catalogue: Catalogue, asked: ListOptions, log: "Log | None", reporter: Reporter, *, is_basket: bool
) -> tuple[list[int], list[int]]:
    """The `sources` and the `unlike` of a request. `log` is given if the catalogue came from it."""
    if is_basket:
        from knncli.recommender.logs.lookup import find_basket

        liked = find_basket(
            catalogue, asked.titles, log, reporter, has_others=bool(asked.user or asked.query)
        )
    else:
        liked = list(dict.fromkeys(find_item(catalogue, title) for title in asked.titles))
    unlike = list(dict.fromkeys(find_item(catalogue, title) for title in asked.unlike))
    if both := set(liked).intersection(unlike):
        raise UsageError(f"{quoted(catalogue.title_of(both.pop()))} is both a title and an --unlike")
    if liked:
        reporter.note(f"for {'; '.join(map(catalogue.dated_title, liked))}")
    return [*liked, *range(len(catalogue), len(catalogue) + len(asked.query))], unlike


def _find_users(request: _Request, log: "Log") -> tuple[list[str], Ints]:
    """The users' ids, and their codes in the log: -1 for a new user."""
    if request.asked.all_users:
        if not len(log.users):
            raise DataError(f"--all-users: no row of {log.name} names a user")
        return log.users.tolist(), np.arange(len(log.users))
    codes: dict[str, int] = {}
    for typed in request.asked.user:
        if (code := log.find_user(typed)) is None:
            codes[typed] = -1
        else:
            codes[log.users[code]] = code
    if new := [quoted(name) for name, code in codes.items() if code < 0]:
        basis = "the titles alone" if request.sources else "popularity"
        request.reporter.note(f"{log.name} has no user {listed(new, 3)}, so the list goes by {basis}")
    return list(codes), np.array(list(codes.values()))


def _content_lists(request: _Request, content: "ContentRecommender | None") -> Blocks:
    asked, catalogue = request.asked, request.catalogue
    if content is None:
        culprit = "-q gives" if asked.query else f"{catalogue.table.name} has"
        raise DataError(f"{culprit} no column that items are compared on. Name some with --features")
    if not asked.all_items:
        return iter([(slice(1), Lists.of([content.like_all(request.sources, asked.k, request.unlike)]))])
    items = np.arange(len(catalogue))
    return request.in_blocks(_like_each, content, items, PICKS_IN_A_BLOCK // asked.k, threads=False)


def _like_each(content: "ContentRecommender", rows: Ints, k: int) -> Lists:
    return Lists.of(content.like_each(rows, k))


def _title_lists(request: _Request, log: "Log", content: FitContent) -> Blocks:
    from knncli.recommender.logs.item_neighbours import ItemNeighbours
    from knncli.recommender.logs.titles import TitleRecommender

    asked = request.asked
    neighbours = ItemNeighbours(log.interactions, log.titles, log.wording, request.allowed, asked.all_items)
    recommender = TitleRecommender(neighbours, content)
    if not asked.all_items:
        return iter(
            [(slice(1), recommender.like_all(request.sources, request.unlike, asked.k, request.reporter))]
        )
    recommender.prepare()
    items = np.arange(len(request.catalogue))
    size = min(LOG_LISTS_IN_A_BLOCK, SIMILARITIES_IN_A_BLOCK // len(items))
    return request.in_blocks(TitleRecommender.like_each, recommender, items, size, threads=True)


def _personal_lists(request: _Request, log: "Log", users: Ints, seed: int) -> Blocks:
    from knncli.recommender.logs.holdout import Draws
    from knncli.recommender.logs.item_neighbours import ItemNeighbours
    from knncli.recommender.logs.personal import PersonalRecommender
    from knncli.recommender.logs.tuning import fit_user_neighbours

    allowed, sources, unlike = request.allowed, request.sources, request.unlike
    draws, repeats = Draws.of(log.catalogue, seed), request.asked.include_seen
    model = fit_user_neighbours(log.events, log.interactions, draws, repeats, request.reporter)
    if len(users) > SCANNED_USERS:
        model = model.for_many()
    factors = allowed.astype(np.float32)
    if unlike:
        factors *= ItemNeighbours(log.interactions, log.titles, log.wording, allowed).damping(unlike)
    factors[[*sources, *unlike]] = 0
    recommender = PersonalRecommender(model, log.titles, log.wording, factors, repeats, tuple(sources))
    return request.in_blocks(
        PersonalRecommender.lists, recommender, users, LOG_LISTS_IN_A_BLOCK, threads=True
    )


def _tables(
    request: _Request, blocks: Blocks, layout: ListLayout, log: "Log | None"
) -> Iterator[ResultTable]:
    """A table for each block, and then notes on entries that only fill up, and on short lists."""
    asked, reporter = request.asked, request.reporter
    short_lists, fillers, shortest = 0, 0, asked.k
    for owners, lists in blocks:
        shortest = int(lists.lengths.min(initial=shortest))
        short_lists += int(np.count_nonzero(lists.lengths < asked.k))
        fillers += int(np.count_nonzero(lists.values == 0))
        yield layout.table(owners, lists)
    if log is not None and fillers:
        source = "popularity" if asked.personal else "the catalogue"
        entries = counted(fillers, "entry", "entries")
        reporter.note(f"the {log.wording.event}s ran out, so {entries} came from {source}, with score 0")
    if short_lists:
        which = counted(short_lists, "list has", "lists have") if layout.has_owners else "the list has"
        why = _why_short(asked, log, few_items=shortest >= request.longest_list)
        reporter.note(f"{which} fewer than {counted(asked.k, 'entry', 'entries')}: {why}")


def _why_short(asked: ListOptions, log: "Log | None", *, few_items: bool) -> str:
    if few_items:
        return "no other item meets --where" if asked.where else "no other item is left"
    others = "no other item that meets --where" if asked.where else "no other item"
    if log is None:
        return f"{others} has anything in common with it"
    if asked.personal:
        return f"{others} is left that anybody {log.wording.verb}"
    return f"{others} was {log.wording.verb} by the same {log.wording.people}"
