"""Choose the columns of a catalogue that say something about its items."""

from dataclasses import replace

from knncli.core.arrays import Strings
from knncli.core.frozen import frozen
from knncli.core.options.columns import ColumnOptions
from knncli.core.report import Reporter
from knncli.encode import kinds
from knncli.encode.features import Column, Feature, read_feature
from knncli.encode.selection import column_weights, forced_kinds, select_features
from knncli.encode.terms import Splitter, Vocabulary
from knncli.read.dates import may_be_dates
from knncli.read.missing import label_markers
from knncli.read.numbers import may_be_numbers
from knncli.read.table import Table
from knncli.read.texts import name_words
from knncli.recommender.catalogue import Catalogue, holds_links, is_listing_date

RANK_WORDS = {"rank", "ranking", "ranked", "position"}
LISTED_SHARE = 0.02  # of the cells with a comma; most pairs of directors never work apart
MOST_SPACES_IN_A_NAME = 2  # on average; longer cells are text


@frozen
class Selection:
    """Each member is keyed by position in the table."""

    columns: dict[int, Column]
    left_out: dict[int, str]  # the kind for which a column is not compared
    weights: dict[int, float]  # from --column-weight
    forced: set[int]  # --categorical, --numeric or --text has said how to read these


def select_columns(catalogue: Catalogue, options: ColumnOptions, reporter: Reporter) -> Selection:
    """The columns that predict would compare, less the bookkeeping and plus the authors."""
    table = catalogue.table
    if catalogue.has_sentences and catalogue.title not in forced_kinds(table, options):
        options = replace(options, text=[*options.text, table.names[catalogue.title]])
    forced, weights = set(forced_kinds(table, options)), column_weights(table, options)
    named = {*forced, *weights, *table.find_all(options.features, "--features")}
    ignored = {*table.find_all(options.ignore, "--ignore"), *(at for at in weights if weights[at] == 0)}
    named |= ignored
    reserved = {at for at in (catalogue.title, catalogue.id) if at is not None}
    if catalogue.title in forced:
        reserved.remove(catalogue.title)
    if catalogue.year_source in ignored - {catalogue.title} and catalogue.file_columns not in named:
        reserved.add(catalogue.file_columns)  # ignoring a date ignores the year that was derived from it
    unclaimed = (at for at in range(len(table.names)) if at not in named | reserved)
    left_out = {at: kind for at in unclaimed if (kind := _bookkeeping_kind(table, at))}
    skipped = {*reserved, *left_out}
    found, unused = select_features(
        table, options, skipped, grams=False, may_be_empty=True, reporter=reporter
    )
    readings: dict[int, Column | str] = {**unused, **{column.feature.position: column for column in found}}
    for at, reading in readings.items():
        readings[at] = reading if at in forced else _as_names(table, at, reading)
    columns = {at: column for at, column in sorted(readings.items()) if isinstance(column, Column)}
    left_out |= {at: kind for at, kind in readings.items() if isinstance(kind, str)}
    return Selection(columns, left_out, weights, forced)


def _as_names(table: Table, position: int, reading: Column | str) -> Column | str:
    """A column of people or brands as categories or tags, whatever it looked like. Others stay as read."""
    kind = reading if isinstance(reading, str) else reading.feature.kind
    if kind in (kinds.IDENTIFIER, kinds.TEXT) and _holds_names(table, position):
        reading = read_feature(table, position, kinds.CATEGORY, wanted=True, grams=False)
    categories = reading.feature.categories if isinstance(reading, Column) else None
    if categories and _lists_some(categories.names):
        vocabulary, counts = Vocabulary.fit(table.text(position), Splitter(","), label_markers(table))
        return Column(Feature(table.names[position], position, kinds.TAGS, vocabulary=vocabulary), counts)
    return reading


def _bookkeeping_kind(table: Table, position: int) -> str | None:
    """What the column is, if it tells where or when an item was listed and nothing about the item."""
    name = table.names[position]
    if RANK_WORDS.intersection(name_words(name)[-1:]) and may_be_numbers(table, position):
        return "rank"
    if is_listing_date(name) and may_be_dates(table, position):
        return "listing date"
    return "link" if holds_links(table, position) else None


def _lists_some(names: Strings) -> bool:
    """Whether a few of these categories are lists of the others, as for a film with two directors."""
    lists = [[part.strip() for part in name.split(",")] for name in names if "," in name]
    alone = set(names)
    # In `Lyon, France` and `Smith, John`, the first part and the last do not both stand alone elsewhere.
    return sum(parts[0] in alone and parts[-1] in alone for parts in lists) > LISTED_SHARE * len(lists)


def _holds_names(table: Table, position: int) -> bool:
    """Authors and artists are mostly distinct, like ids, but the few that repeat say the most."""
    column = table.column(position)
    if column.texts is None or column.numbers is not None or kinds.named_as_identifier(table.names[position]):
        return False
    filled = ~column.texts.marked(label_markers(table))
    names = column.texts.levels[filled]
    repeats = bool((column.texts.counts()[filled] > 1).any())
    return repeats and "".join(names).count(" ") < MOST_SPACES_IN_A_NAME * len(names)
