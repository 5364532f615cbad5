"""knn recommend, from files or DataFrames to result tables.

Each way of scoring is imported where it is used, since one list takes little longer than the imports.
"""

import shlex
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from knncli.api.calls import library_call
from knncli.core.arrays import Bools, Ints
from knncli.core.errors import DataError, UsageError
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
from knncli.recommender.logs.item_neighbours import ItemNeighbours
from knncli.recommender.logs.lookup import find_basket
from knncli.recommender.logs.reading import Log, Needs, read_log
from knncli.recommender.logs.titles import TitleRecommender
from knncli.recommender.lookup import find_item
from knncli.recommender.picks import Lists
from knncli.render.frame import as_frame
from knncli.render.lists import ListLayout, quality_table
from knncli.render.result_table import ResultTable

if TYPE_CHECKING:
    from knncli.recommender.content import ContentRecommender

PICKS_IN_A_BLOCK = 10_000
LISTS_FROM_A_LOG = 256  # in a block
SIMILARITIES_IN_A_BLOCK = 1 << 23  # at most, as a best seller goes with nearly every item
SCANNED_USERS = 8  # for more, transposing the log once is quicker than scanning it for each block

Blocks = Iterator[tuple[slice, Lists]]  # each with the positions of its lists' owners


def recommend(
    catalogue: Origin,
    titles: str | Sequence[str] = (),
    *,
    ratings: Origin | None = None,
    **keywords: Unpack[RecommendKeywords],
) -> pd.DataFrame:
    """Items like `titles`, as `knn recommend` lists them. The keywords are its options, with _ for -."""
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
    needs = Needs(
        times=asked.personal or asked.evaluate,
        times_of_ratings=asked.evaluate,
        other_columns=bool(asked.where or asked.keep),
        name_column=naming.title_column if is_log else None,
    )
    log = read_log(origin, None, needs, log_options, reading, reporter) if is_log else None
    catalogue = log.catalogue if log else _read_catalogue(origin, reading, naming, reporter)
    kept = catalogue.table.find_all(asked.keep or (), "--keep")
    allowed = _allowed(catalogue, asked.where, reporter)
    if log is None and ratings is None:
        sources = list(dict.fromkeys(find_item(catalogue, title) for title in asked.titles))
    else:
        sources = find_basket(
            catalogue, asked.titles, log, reporter, has_others=bool(asked.user or asked.query)
        )
    unlike = list(dict.fromkeys(find_item(catalogue, title) for title in asked.unlike))
    if both := set(sources).intersection(unlike):
        raise UsageError(f"{quoted(catalogue.title_of(both.pop()))} is both a title and an --unlike")
    if sources:
        reporter.note(f"for {'; '.join(map(catalogue.dated_title, sources))}")
    sources += range(len(catalogue), len(catalogue) + len(asked.query))
    if ratings is not None:
        log = read_log(ratings, catalogue, needs, log_options, reading, reporter)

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
        from knncli.recommender.logs.holdout import Draws

        draws = Draws.of(catalogue, log_options.seed)
        yield quality_table(evaluate(log, draws, asked.k, allowed, asked.include_seen, reporter))
        return
    run = partial(_in_blocks, k=asked.k, cluster=cluster, reporter=reporter)
    users: Sequence[str] = ()
    if log is None:
        blocks = _content_lists(catalogue, content(), sources, unlike, asked, run)
    elif asked.personal:
        users, blocks = _personal_lists(log, allowed, sources, unlike, asked, log_options.seed, run, reporter)
    else:
        neighbours = ItemNeighbours(log.interactions, log.titles, log.wording, allowed, asked.all_items)
        blocks = _title_lists(TitleRecommender(neighbours, content), sources, unlike, asked, run, reporter)
    layout = ListLayout(
        catalogue,
        kept,
        "distance" if log is None else "score",
        users if asked.all_users or len(asked.user) > 1 else None,
        asked.all_items,
    )
    named = [row for row in [*sources, *unlike] if row < len(catalogue)]
    candidates = int(allowed.sum() - allowed[named].sum()) - asked.all_items
    yield from _tables(blocks, layout, asked, log, candidates, reporter)


def _tables(
    blocks: Blocks,
    layout: ListLayout,
    asked: ListOptions,
    log: Log | None,
    candidates: int,
    reporter: Reporter,
) -> Iterator[ResultTable]:
    """A table for each block, and then notes on fillers and short lists. A list could hold `candidates`."""
    short, unbacked, shortest = 0, 0, asked.k
    for owners, lists in blocks:
        shortest = int(lists.lengths.min(initial=shortest))
        short += int(np.count_nonzero(lists.lengths < asked.k))
        unbacked += int(np.count_nonzero(lists.values == 0))
        yield layout.table(owners, lists)
    if log is not None and unbacked:
        source = "popularity" if asked.personal else "the catalogue"
        entries = counted(unbacked, "entry", "entries")
        reporter.note(f"the {log.wording.event}s ran out, so {entries} came from {source}, with score 0")
    if short:
        which = counted(short, "list has", "lists have") if layout.has_owners else "the list has"
        why = _why_short(asked, log, shortest >= candidates)
        reporter.note(f"{which} fewer than {counted(asked.k, 'entry', 'entries')}: {why}")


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


def _why_short(asked: ListOptions, log: Log | None, few_items: bool) -> str:
    others = "no other item that meets --where" if asked.where else "no other item"
    if few_items:
        return "no other item meets --where" if asked.where else "no other item is left"
    if log is None:
        return f"{others} has anything in common with it"
    if asked.personal:
        return f"{others} is left that anybody {log.wording.verb}"
    return f"{others} was {log.wording.verb} by the same {log.wording.people}"


def _in_blocks(
    work: Callable[..., Lists],
    shared: object,
    owners: Ints,
    size: int,
    *,
    threads: bool,
    k: int,
    cluster: str | None,
    reporter: Reporter,
) -> Blocks:
    """`work(shared, some of the owners, k)` for `size` owners at a time."""
    blocks = slices(len(owners), size) or [slice(0)]
    with reporter.stage("Recommending", len(owners)), workers(shared, cluster, threads=threads) as pool:
        for block, lists in zip(
            blocks, pool.map(partial(work, k=k), (owners[b] for b in blocks)), strict=True
        ):
            reporter.advance(len(lists.lengths))
            yield block, lists


def _alike(content: "ContentRecommender", rows: Ints, k: int) -> Lists:
    return Lists.of(content.like_each(rows, k))


def _content_lists(
    catalogue: Catalogue,
    content: "ContentRecommender | None",
    sources: Sequence[int],
    unlike: Sequence[int],
    asked: ListOptions,
    run: Callable[..., Blocks],
) -> Blocks:
    if content is None:
        culprit = "-q gives" if asked.query else f"{catalogue.table.name} has"
        raise DataError(f"{culprit} no column that items are compared on. Name some with --features")
    if asked.all_items:
        return run(_alike, content, np.arange(len(catalogue)), PICKS_IN_A_BLOCK // asked.k, threads=False)
    return iter([(slice(1), Lists.of([content.like_all(sources, asked.k, unlike)]))])


def _title_lists(
    recommender: TitleRecommender,
    sources: Sequence[int],
    unlike: Sequence[int],
    asked: ListOptions,
    run: Callable[..., Blocks],
    reporter: Reporter,
) -> Blocks:
    if not asked.all_items:
        return iter([(slice(1), recommender.like_all(sources, unlike, asked.k, reporter))])
    recommender.prepare()
    items = np.arange(len(recommender.neighbours.titles))
    size = min(LISTS_FROM_A_LOG, SIMILARITIES_IN_A_BLOCK // len(items))
    return run(TitleRecommender.like_each, recommender, items, size, threads=True)


def _personal_lists(
    log: Log,
    allowed: Bools,
    sources: Sequence[int],
    unlike: Sequence[int],
    asked: ListOptions,
    seed: int,
    run: Callable[..., Blocks],
    reporter: Reporter,
) -> tuple[Sequence[str], Blocks]:
    """The users' ids, and their lists."""
    from knncli.recommender.logs.holdout import Draws
    from knncli.recommender.logs.personal import PersonalRecommender
    from knncli.recommender.logs.tuning import fit_user_neighbours

    if asked.all_users:
        if not len(log.users):
            raise DataError(f"--all-users: no row of {log.name} names a user")
        names, users = log.users.tolist(), np.arange(len(log.users))
    else:
        found = {typed if (at := log.find_user(typed)) is None else log.users[at]: at for typed in asked.user}
        names, users = list(found), np.array([-1 if at is None else at for at in found.values()])
        if new := [quoted(name) for name, at in found.items() if at is None]:
            basis = "the titles alone" if sources else "popularity"
            reporter.note(f"{log.name} has no user {listed(new, 3)}, so the list goes by {basis}")
    draws = Draws.of(log.catalogue, seed)
    model = fit_user_neighbours(log.events, log.interactions, draws, asked.include_seen, reporter)
    if len(users) > SCANNED_USERS:
        model = model.for_many()
    factors = allowed.astype(np.float32)
    if unlike:
        factors *= ItemNeighbours(log.interactions, log.titles, log.wording, allowed).damping(unlike)
    factors[[*sources, *unlike]] = 0
    recommender = PersonalRecommender(
        model, log.titles, log.wording, factors, asked.include_seen, tuple(sources)
    )
    return names, run(PersonalRecommender.lists, recommender, users, LISTS_FROM_A_LOG, threads=True)
