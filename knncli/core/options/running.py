"""Where the work runs."""

from typing import TypedDict

from knncli.core.frozen import frozen
from knncli.core.options.base import Options


class RunKeywords(TypedDict, total=False):
    jobs: int | None
    cluster: str | None
    strict: bool


@frozen
class RunOptions(Options):
    jobs: int | None = None
    cluster: str | None = None
    strict: bool = False  # a warning is a failure

    def __post_init__(self) -> None:
        self._check_count("jobs", 1)
