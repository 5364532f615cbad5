"""How a file becomes a table."""

import codecs
from collections.abc import Sequence
from typing import TypedDict

from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import Options

_SPELLED_DELIMITERS = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


class ReadKeywords(TypedDict, total=False):
    delimiter: str | None
    decimal: str | None
    encoding: str
    header: bool | None
    skip_rows: int
    na: str | Sequence[str]
    sheet: str | None
    date_format: str | None
    keep_totals: bool


@frozen
class ReadOptions(Options):
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int = 0
    na: Sequence[str] = ()
    sheet: str | None = None
    date_format: str | None = None
    keep_totals: bool = False

    def __post_init__(self) -> None:
        self._as_strings("na")
        self._check_count("skip_rows", 0)
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal is '.' or ',', not '{self.decimal}'")
        if self.delimiter is not None:
            self._set("delimiter", _SPELLED_DELIMITERS.get(self.delimiter.lower(), self.delimiter))
            if not self.delimiter or set(self.delimiter) & set('"\r\n'):
                raise UsageError("--delimiter cannot be empty, a quote or a line break")
        try:
            codecs.getincrementaldecoder(self.encoding)
            "".encode(self.encoding)
        except LookupError:
            raise UsageError(f"unknown --encoding '{self.encoding}'; try cp1252, latin-1 or utf-16") from None
