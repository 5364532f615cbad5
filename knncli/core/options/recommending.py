"""What recommend is asked for, how a catalogue names its items, and how a log names its columns."""

from collections.abc import Sequence
from typing import TypedDict

from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import Names, Options
from knncli.core.options.columns import ColumnKeywords, ColumnOptions, DistanceKeywords, DistanceOptions
from knncli.core.options.reading import ReadKeywords
from knncli.core.options.running import RunKeywords


class CatalogueKeywords(TypedDict, total=False):
    title_column: str | None
    id_column: str | None


@frozen
class CatalogueOptions(Options):
    title_column: str | None = None
    id_column: str | None = None


class ContentKeywords(ColumnKeywords, DistanceKeywords, total=False):
    pass


@frozen
class ContentOptions(ColumnOptions, DistanceOptions):
    """How items are compared on the catalogue's own columns."""

    def __post_init__(self) -> None:
        ColumnOptions.__post_init__(self)
        DistanceOptions.__post_init__(self)


class LogKeywords(TypedDict, total=False):
    user_column: str | None
    item_column: str | None
    rating_column: str | None
    time_column: str | None
    seed: int


@frozen
class LogOptions(Options):
    """The column '' says that the log has none."""

    user_column: str | None = None
    item_column: str | None = None
    rating_column: str | None = None
    time_column: str | None = None
    seed: int = 0  # of the hold-out

    def __post_init__(self) -> None:
        self._check_count("seed", 0)


class ListKeywords(TypedDict, total=False):
    k: int | None
    query: str | Sequence[str]
    unlike: str | Sequence[str]
    user: str | int | Sequence[str | int]
    all_items: bool
    all_users: bool
    evaluate: bool
    include_seen: bool
    where: str | Sequence[str]
    keep: Names | None


@frozen
class ListOptions(Options):
    """Whom the lists are for, and what they may hold."""

    titles: Sequence[str] = ()
    k: int = 5
    query: Sequence[str] = ()
    unlike: Sequence[str] = ()
    user: Sequence[str] = ()
    all_items: bool = False
    all_users: bool = False
    evaluate: bool = False
    include_seen: bool = False
    where: Sequence[str] = ()
    keep: Names | None = None

    def __post_init__(self) -> None:
        self._as_strings("titles", "query", "unlike", "user", "where")
        self._check_count("k", 1)
        named = bool(self.titles or self.query or self.user)
        asked = [named, self.all_items, self.all_users, self.evaluate]
        if not any(asked):
            raise UsageError(
                "nothing to recommend for. Give a title, -q VALUES, --user ID, --all-items or --all-users"
            )
        if sum(asked) > 1:
            raise UsageError("give only one of: titles, -q and --user; --all-items; --all-users; --evaluate")
        if self.query and self.user:
            raise UsageError("--user goes with titles, but not with -q: a log knows only its own items")
        if self.evaluate and self.keep:
            raise UsageError("--keep has no effect with --evaluate")
        if self.unlike and not named:
            raise UsageError("--unlike goes with a title, -q VALUES or --user ID")
        if self.include_seen and not (self.personal or self.evaluate):
            raise UsageError("--include-seen goes with --user, --all-users or --evaluate")

    @property
    def personal(self) -> bool:
        return bool(self.user) or self.all_users


class RecommendKeywords(
    ListKeywords, CatalogueKeywords, ContentKeywords, LogKeywords, ReadKeywords, RunKeywords, total=False
):
    log: bool
