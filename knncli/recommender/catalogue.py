"""A table of items: which columns hold the title, the id and the year."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.options.recommending import CatalogueOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted
from knncli.encode.kinds import named_as_identifier
from knncli.read.dates import may_be_dates, read_dates
from knncli.read.numbers import may_be_numbers, read_numbers
from knncli.read.table import Table
from knncli.read.texts import Texts, name_words
from knncli.recommender.titles import split_years

# Words in a header that name a kind of item, as in `movie`, `track_name` or `bookId`.
THINGS = frozenset("item movie film book song track product game show anime recipe app".split())  # noqa: SIM905
FOREIGN_TITLES = {"titre", "titel", "titulo", "título", "titolo", "nom", "nombre"}
LISTING_WORDS = {"added", "created", "updated", "modified", "edited", "scraped", "crawled", "imported"}
MOSTLY_DISTINCT = 0.75  # distinct values per row, in a column of ids or titles
DATED_TITLES = 0.3  # with years in this share of the titles, the year becomes a column
# From this many words on average, cells are sentences. Under a header such as `title` it takes more.
SENTENCE_WORDS, HEADLINE_WORDS = 5, 8
LINK_SAMPLE = 20  # cells


@frozen
class Catalogue:
    table: Table  # with a last column `year` where only the titles or a date held one
    title: int  # the position of its column, like `id` and `year`
    id: int | None
    year: int | None
    titles: Texts  # as typed
    names: Texts  # the titles without their years
    file_columns: int  # how many of the table's columns the file has
    year_source: int | None  # the column of titles or dates that a derived year comes from
    has_sentences: bool  # what stands in for the titles is prose, such as a ticket's text

    def __len__(self) -> int:
        return len(self.titles)

    @cached_property
    def ids(self) -> Texts | None:
        return None if self.id is None else self.table.text(self.id)

    @cached_property
    def years(self) -> Floats:
        """(items,), NaN where unknown."""
        if self.year is None:
            return np.full(len(self), np.nan)
        return read_numbers(self.table, self.year).values.astype(float)

    @cached_property
    def _rows_by_title(self) -> Ints:
        return self.titles.counts()

    @cached_property
    def _rows_by_id(self) -> Ints:
        return np.empty(0, np.intp) if self.ids is None else self.ids.counts()

    @cached_property
    def _has_unique_year(self) -> list[bool]:
        """For each row, whether it has a year that no other row of its title has."""
        keys = list(zip(self.titles.codes.tolist(), self.years.tolist(), strict=True))
        counts = Counter(keys)
        return [counts[key] == 1 and not np.isnan(key[1]) for key in keys]

    def title_of(self, row: int) -> str:
        return self.titles.levels[self.titles.codes[row]].strip()

    def dated_title(self, row: int) -> str:
        """The title, with the year unless it holds that already."""
        title = self.title_of(row)
        if np.isnan(self.years[row]):
            return title
        year = f"{self.years[row]:.0f}"
        return title if f"({year}" in title or f"[{year}" in title else f"{title} ({year})"

    def handle(self, row: int) -> str:
        """What to type for exactly this item."""
        if self.ids is not None:
            code = self.ids.codes[row]
            if self.ids.levels[code].strip() and self._rows_by_id[code] == 1:
                return f"id:{self.ids.levels[code].strip()}"
        return f"row:{row + 1}"

    def label(self, row: int) -> str:
        """The title, and more only where other items have it too."""
        if self._rows_by_title[self.titles.codes[row]] == 1:
            return self.title_of(row)
        if self._has_unique_year[row]:
            return self.dated_title(row)
        return f"{self.dated_title(row)} [{self.handle(row)}]"


def read_catalogue(table: Table, options: CatalogueOptions, reporter: Reporter) -> Catalogue:
    title = None if options.title_column is None else table.find(options.title_column, "--title-column")
    if options.id_column is None:
        id_ = _id_column(table, title)
    else:
        id_ = table.find(options.id_column, "--id-column")
    title = _title_column(table, id_) if title is None else title
    titles, file_columns, header = table.text(title), len(table.names), table.names[title]
    is_named = not (THINGS | FOREIGN_TITLES | {"title", "name"}).isdisjoint(name_words(header))
    has_sentences = _mean_words(titles) >= (HEADLINE_WORDS if is_named else SENTENCE_WORDS)
    facts = [counted(len(titles), "item")]
    if has_sentences and not is_named:
        facts.append(f"shown by their text in {header}")
    elif options.title_column or is_named:
        facts.append(f"titles in {header}")
    else:
        facts.append(f"titles in {header} (a guess; --title-column names another)")
    if id_ is not None:
        facts.append(f"ids in {table.names[id_]}")
    names, title_years = split_years(titles.levels)
    year, year_source = _year_column(table, title), None
    lacks_years = year is None and table.position("year") is None
    if lacks_years and (derived := _derived_years(table, title, title_years[titles.codes])):
        years, year_source = derived
        table, year = _with_year(table, years), file_columns
        facts.append(f"years from {'the titles' if year_source == title else table.names[year_source]}")
    reporter.note(", ".join(facts))
    return Catalogue(
        table, title, id_, year, titles, Texts(titles.codes, names), file_columns, year_source, has_sentences
    )


def holds_links(table: Table, position: int) -> bool:
    texts = table.column(position).texts
    if texts is None:
        return False
    cells = texts.examples(LINK_SAMPLE)
    return 2 * sum(cell.lstrip().startswith(("http://", "https://", "www.")) for cell in cells) > len(cells)


def is_listing_date(name: str) -> bool:
    """Whether a date under this header is about the row, as `date_added` is, and not about the item."""
    return not LISTING_WORDS.isdisjoint(name_words(name))


def _mean_words(texts: Texts) -> float:
    return len(" ".join(texts.levels.tolist()).split()) / max(len(texts.levels), 1)


def _distinct_share(table: Table, position: int) -> float:
    column = table.column(position)
    distinct = len(table.text(position).levels) if column.numbers is None else len(np.unique(column.numbers))
    return distinct / len(table)


def _id_column(table: Table, title: int | None) -> int | None:
    """The first that is named like an id and is mostly distinct, as `artist_id` is not.

    Without a header, it is a first column of distinct whole numbers.
    """
    if not table.has_header:
        may_be_ids = title != 0 and len(table.names) > 1 and table.column(0).holds_integers
        return 0 if may_be_ids and _distinct_share(table, 0) == 1 else None
    named = [at for at, name in enumerate(table.names) if at != title and _names_an_id(name)]
    # `id` and `track_id` come before `album_id`.
    named.sort(key=lambda at: not set(name_words(table.names[at])) <= THINGS | {"id"})
    distinct = (at for at in named if _distinct_share(table, at) > MOSTLY_DISTINCT)
    return next((at for at in distinct if not holds_links(table, at)), None)


def _names_an_id(name: str) -> bool:
    parts = name_words(name)
    if {"unnamed", "index", "url", "link", "homepage"}.intersection(parts):
        return False
    is_one_word_id = "".join(parts).removesuffix("id") in THINGS - set(parts)  # `movieid`, but not `movie`
    return named_as_identifier(name) or is_one_word_id


def _title_column(table: Table, id_: int | None) -> int:
    """The first column that passes the first test that any passes."""
    headers = ["".join(name_words(name)) for name in table.names]

    def holds_distinct_text(at: int) -> bool:
        is_text = at != id_ and table.column(at).texts is not None and not may_be_numbers(table, at)
        if not is_text or may_be_dates(table, at) or holds_links(table, at):
            return False
        return _distinct_share(table, at) > MOSTLY_DISTINCT

    tests: list[Callable[[int], bool]] = [
        lambda at: headers[at] == "title",
        lambda at: headers[at].endswith("title") and headers[at] != "subtitle",
        lambda at: headers[at].endswith("name") and headers[at].removesuffix("name") in THINGS | {""},
        lambda at: headers[at] in THINGS | FOREIGN_TITLES,
        lambda at: holds_distinct_text(at) and _mean_words(table.text(at)) < SENTENCE_WORDS,
        holds_distinct_text,
        lambda at: headers[at].endswith("name"),
        lambda at: at == id_,
    ]
    return next((at for test in tests for at in range(len(headers)) if test(at)), 0)


def _year_column(table: Table, title: int) -> int | None:
    for at, name in enumerate(table.names):
        if (
            at != title
            and "year" in name_words(name)
            and not is_listing_date(name)
            and may_be_numbers(table, at)
        ):
            return at
    return None


def _derived_years(table: Table, title: int, title_years: Floats) -> tuple[Floats, int] | None:
    """Each item's year, (items,), from its title or else from the first date; and that column's position."""
    if np.isfinite(title_years).mean() >= DATED_TITLES:
        return title_years, title
    for position, name in enumerate(table.names):
        is_date = not is_listing_date(name) and may_be_dates(table, position)
        if is_date and (dates := read_dates(table, position)).convincing:
            return years_of(dates.values), position
    return None


def years_of(seconds: Floats) -> Floats:
    """(rows,): from seconds since 1970 to calendar years. NaN stays NaN."""
    since_1970 = np.floor(np.nan_to_num(seconds)).astype("datetime64[s]").astype("datetime64[Y]").astype(int)
    return np.where(np.isnan(seconds), np.nan, since_1970 + 1970)


def _with_year(table: Table, years: Floats) -> Table:
    """As a real column, the year answers to --where, --keep, -q and the rest like any other."""
    distinct, codes = np.unique(years, return_inverse=True)
    cells = Texts(codes, np.array(["" if np.isnan(year) else f"{year:.0f}" for year in distinct], object))
    return table.with_column("year", cells, years)
