"""Choose the columns that rows are compared on, and say what was chosen."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from knncli.core.arrays import Floats
from knncli.core.errors import DataError, UsageError
from knncli.core.options.columns import ColumnOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed, quoted
from knncli.encode import kinds
from knncli.encode.categories import Categories
from knncli.encode.features import Column, Feature, read_feature
from knncli.encode.sentences import SentenceModel
from knncli.read.names import Header
from knncli.read.table import Table
from knncli.read.texts import Texts

MOST_NAMED = 4  # columns in a note; more are counted by kind


def select_features(
    table: Table,
    options: ColumnOptions,
    reserved: Collection[int],
    *,
    grams: bool,
    may_be_empty: bool = False,
    matching: bool = False,
    reporter: Reporter | None = None,
) -> tuple[list[Column], dict[int, str]]:
    """The compared columns, and the kind for which each other one was left out.

    `reserved` columns have another role. `read_feature` explains `grams` and `matching`.
    """
    forced = forced_kinds(table, options)
    chosen = set(table.find_all(options.features, "--features"))
    ignored = table.find_all(options.ignore, "--ignore")
    weights = column_weights(table, options)
    skipped = {*reserved, *ignored, *(position for position, weight in weights.items() if weight == 0)}
    positions = [at for at in range(len(table.names)) if at not in skipped and (not chosen or at in chosen)]

    def by_meaning(texts: Texts, markers: frozenset[str]) -> tuple[SentenceModel, Floats]:
        model = SentenceModel.fetch(options.embed_model, reporter or Reporter())
        return model, model.embed(texts, markers, reporter or Reporter())

    embed = by_meaning if options.embed else None

    def read(position: int, wanted: bool) -> Column | str:
        kind = forced.get(position)
        return read_feature(table, position, kind, wanted=wanted, grams=grams, matching=matching, embed=embed)

    found = {at: read(at, at in chosen or at in forced or at in weights) for at in positions}
    if not may_be_empty and not any(isinstance(column, Column) for column in found.values()):
        # With nothing beside it, a counter or a column of distinct names is the feature.
        found |= {at: read(at, True) for at in positions if not kinds.surely_identifier(table.names[at])}
    columns = [column for column in found.values() if isinstance(column, Column)]
    left_out = {position: kind for position, kind in found.items() if isinstance(kind, str)}
    if not columns and not may_be_empty:
        hint = "Is --delimiter needed?" if len(table.names) == 1 else "Name some with --features"
        reasons = f" ({_reasons(table, left_out)})" if left_out else ""
        raise DataError(f"{table.name} has no column to compare rows on{reasons}. {hint}")
    if options.embed and columns and not any(column.feature.sentence_model for column in columns):
        raise UsageError("--embed is for free text, and no compared column holds any. Name one with --text")
    return columns, left_out


def forced_kinds(header: Header, options: ColumnOptions) -> dict[int, str]:
    """By position, the kinds that the options name."""
    forced: dict[int, str] = {}
    for kind, names, option in (
        (kinds.CATEGORY, options.categorical, "--categorical"),
        (kinds.NUMBER, options.numeric, "--numeric"),
        (kinds.TEXT, options.text, "--text"),
    ):
        for position in header.find_all(names, option):
            if forced.setdefault(position, kind) != kind:
                name = quoted(header.names[position])
                raise UsageError(f"{name} cannot be both {forced[position]} and {kind}")
    return forced


def column_weights(header: Header, options: ColumnOptions) -> dict[int, float]:
    return {
        position: weight
        for names, weight in options.column_weight.items()
        for position in header.find_all(str(names), "--column-weight")
    }


def describe(
    table: Table, columns: Sequence[Column], left_out: Mapping[int, str], reporter: Reporter, missing: str
) -> None:
    """`missing` says what becomes of missing values."""
    for line in summary(table, columns, left_out):
        reporter.note(line)
    give_details(table, columns, left_out, reporter, missing)


def summary(table: Header, columns: Sequence[Column], left_out: Mapping[int, str]) -> list[str]:
    """One routine line, and one more for each thing that is unusual."""
    incomplete = sorted((c for c in columns if c.missing_count), key=lambda column: -column.missing_count)
    parts = [f"comparing {_by_kind(columns)}"]
    if left_out:
        parts.append(f"left out {_reasons(table, left_out)}")
    if incomplete:
        parts.append(f"missing values in {listed((column.feature.name for column in incomplete), 2)}")
    lines = ["; ".join(parts)]
    if codes := [column.feature.name for column in columns if column.holds_codes]:
        lines.append(f"read as codes: {listed(codes, MOST_NAMED)} (--numeric for numbers)")
    if unparsed := [column for column in columns if column.oddities]:
        examples = (f"{c.feature.name} {listed(map(quoted, sorted(c.oddities)), 2)}" for c in unparsed)
        cells = counted(sum(column.oddities.total() for column in unparsed), "cell")
        lines.append(f"no number or date, so read as missing ({cells}): {listed(examples, 3)}")
    categorical = {c.feature.name: c.feature.categories for c in columns if c.feature.categories is not None}
    return lines + case_notes(categorical)


def give_details(
    table: Header, columns: Sequence[Column], left_out: Mapping[int, str], reporter: Reporter, missing: str
) -> None:
    """A line for each column, under --verbose."""
    if any(column.missing_count for column in columns):
        reporter.detail(f"missing values: {missing}")
    for column in columns:
        feature = column.feature
        facts = ", ".join([*_facts(feature), f"{column.missing_count:,} missing"])
        reporter.detail(f"column {feature.position + 1}, {feature.name}: {facts}")
    for position, kind in left_out.items():
        reporter.detail(f"column {position + 1}, {table.names[position]}: {kind}, left out")


def case_notes(columns: Mapping[str, Categories]) -> list[str]:
    """Name the spellings that differ only in case, whether they are one value or several."""
    merged: list[str] = []
    apart: list[str] = []
    for name, categories in columns.items():
        for phrases, groups in zip((merged, apart), categories.case_variants(), strict=True):
            phrases.extend(f"{name} {'/'.join(map(quoted, group))}" for group in groups)
    fates = {"read as one value": merged, "kept apart": apart}
    return [f"spellings {fate}: {listed(phrases, 3)}" for fate, phrases in fates.items() if phrases]


def _reasons(header: Header, left_out: Mapping[int, str]) -> str:
    by_kind = defaultdict(list)
    for position, kind in sorted(left_out.items()):
        by_kind[kind].append(header.names[position])
    return "; ".join(f"{listed(names, MOST_NAMED)}: {kind}" for kind, names in by_kind.items())


def _by_kind(columns: Sequence[Column]) -> str:
    if len(columns) <= MOST_NAMED:
        return ", ".join(f"{column.feature.name} ({column.feature.kind_name})" for column in columns)
    plurals = {kinds.CATEGORY: "categories", kinds.TEXT_BY_MEANING: "texts by meaning"}
    tally = Counter(column.feature.kind_name for column in columns)
    return ", ".join(counted(count, kind, plurals.get(kind, "")) for kind, count in tally.items())


def _facts(feature: Feature) -> Iterator[str]:
    yield feature.kind_name
    if feature.categories is not None:
        yield counted(len(feature.categories), "value")
    if feature.vocabulary is not None:
        yield counted(len(feature.vocabulary.terms), "term")
    if feature.dimensions:
        yield counted(feature.dimensions, "dimension")
    if feature.style.unit:
        yield f"in {feature.style.unit}"
    if feature.style.abbreviated:
        yield "k and M read as thousands and millions"
    if feature.style.day_first is not None:
        yield "day first" if feature.style.day_first else "month first"
