"""Open a path or standard input, and unwrap its compression."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from knncli.core.errors import DataError, UsageError
from knncli.core.memory import require_memory
from knncli.core.wording import listed

CHUNK_BYTES = 4 << 20
MOST_LAYERS = 2
_COMPRESSORS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY": "bz2", rb"\xfd7zXZ": "lzma"}


@dataclass(frozen=True)
class Source:
    name: str
    stream: Any
    kind: str = "text"  # or "workbook" or "parquet"
    size: int | None = None  # known for a plain file, whose bytes can be read again from `path`
    path: str | None = None
    live: bool = False  # a pipe, which may be slow or endless
    share_read: Callable[[], float] | None = None  # of the file on disk, compressed or not


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    with ExitStack() as stack:
        source = _standard_input() if path == "-" else _file(path, stack)
        with unreadable_as_error(source.name):
            source = _unwrapped(source)
        yield source


def _standard_input() -> Source:
    if sys.stdin is None:
        raise DataError("standard input is closed")
    if sys.stdin.isatty():
        raise UsageError(
            "'-' reads standard input, which is a terminal here. Pipe a table in, or name a file"
        )
    try:
        # A reader of our own: Python aborts at exit if a thread is still blocked in sys.stdin.
        stream: Any = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    except (OSError, ValueError):  # a stand-in for standard input, as notebooks and tests have
        return Source("standard input", io.BufferedReader(io.BytesIO(sys.stdin.buffer.read())))
    return Source("standard input", stream, live=not stat.S_ISREG(os.fstat(stream.fileno()).st_mode))


def _file(path: str, stack: ExitStack) -> Source:
    try:
        stream = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    status = os.fstat(stream.fileno())
    if not stat.S_ISREG(status.st_mode):
        return Source(path, stream, live=True)  # left open: closing would wait for a thread blocked in read
    stack.enter_context(stream)
    size, real_path = status.st_size, os.path.realpath(path)
    return Source(path, stream, size=size, path=real_path, share_read=lambda: stream.tell() / max(size, 1))


@contextmanager
def unreadable_as_error(name: str) -> Iterator[None]:
    """Each decompressor and workbook reader has its own exceptions for a damaged file."""
    try:
        yield
    except (DataError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the workbook reader is no Exception
        cause = str(error).partition("\n")[0] or "the file is damaged"
        raise DataError(f"cannot read {name}: {cause}") from None


def _unwrapped(source: Source, depth: int = 0) -> Source:
    if depth > MOST_LAYERS:
        raise DataError(f"{source.name} has over {MOST_LAYERS} layers of compression, which is the limit")
    start = source.stream.peek(8)[:8]
    for magic, module in _COMPRESSORS.items():
        if re.match(magic, start):
            inner = import_module(module).open(source.stream)
            return _unwrapped(replace(source, stream=inner, size=None, path=None), depth + 1)
    if start.startswith(b"PAR1\x15"):
        return replace(source, stream=_seekable(source), kind="parquet")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return replace(source, stream=_seekable(source), kind="workbook")
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _unzipped(source, depth)
    return source


def _unzipped(source: Source, depth: int) -> Source:
    import zipfile

    stream = _seekable(source)
    archive = zipfile.ZipFile(stream)
    files = [file for file in archive.infolist() if not file.is_dir()]
    require_memory(2 * sum(file.file_size for file in files), source.name)
    if any(file.filename.startswith("xl/workbook.") or file.filename == "content.xml" for file in files):
        return replace(source, stream=stream, kind="workbook")
    names = [file.filename for file in files if not os.path.basename(file.filename).startswith(".")]
    tables = [name for name in names if not os.path.basename(name).lower().startswith(("readme", "licen"))]
    if len(tables) != 1:
        held = listed(names) or "nothing"
        raise DataError(f"{source.name} must hold one table, but holds {held}. Unzip it")
    member, size = archive.open(tables[0]), max(archive.getinfo(tables[0]).file_size, 1)
    return _unwrapped(Source(source.name, member, share_read=lambda: member.tell() / size), depth + 1)


def _seekable(source: Source) -> Any:
    if source.size is not None:
        return source.stream
    whole = io.BytesIO()
    while chunk := source.stream.read(CHUNK_BYTES):
        whole.write(chunk)
        require_memory(4 * whole.tell(), source.name)
    return whole
