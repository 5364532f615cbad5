"""Open a path, standard input or a file object, and unwrap its compression."""

import io
import os
import re
import select
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any, Literal

from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.memory import require_memory
from knncli.core.wording import listed

CHUNK_BYTES = 2 << 20
MOST_LAYERS = 2
MODEL_MAGIC = b"\x89knn\r\n\x1a\n"  # starts a saved model; as in PNG, a transfer as text breaks it
_DECOMPRESSORS = {  # by the bytes that a file starts with
    rb"\x1f\x8b": "gzip",
    rb"BZh\d1AY": "bz2",
    rb"\xfd7zXZ": "lzma",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": (
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    ),
}
_TAR_HEADER = re.compile(rb".{257}ustar(\x0000|  \x00)", re.DOTALL)
_TAR_HEADER_BYTES = 512


@frozen
class Source:
    name: str
    stream: Any  # binary and buffered
    kind: Literal["text", "workbook", "parquet"] = "text"
    size: int | None = None  # known for a plain file, whose bytes can be read again from `path`
    path: str | None = None
    pipe: int | None = None  # the descriptor of a pipe, which may be slow or endless
    share_read: Callable[[], float] | None = None  # of the file on disk, compressed or not
    encoding: str | None = None  # known where knn itself has made the bytes


class _WaitingFile(io.FileIO):
    """A non-blocking descriptor that has nothing yet would look, to a buffered reader, like the end."""

    def readinto(self, buffer: Any) -> int:
        while (count := super().readinto(buffer)) is None:
            select.select([self], [], [])
        return count


def is_file(origin: object) -> bool:
    return isinstance(origin, str | os.PathLike) or callable(getattr(origin, "read", None))


@contextmanager
def open_source(origin: Any) -> Iterator[Source]:
    with ExitStack() as stack:
        if not isinstance(origin, str | os.PathLike):
            name = getattr(origin, "name", None)
            source = _file_object(origin, name if isinstance(name, str) else "the file")
        else:
            path = os.fsdecode(origin)
            source = _standard_input(stack) if path == "-" else _named_file(path, stack)
        with unreadable_as_error(source.name):
            source = _unwrapped(source)
        yield source


def in_memory(name: str, data: bytes, encoding: str | None = None) -> Source:
    return Source(name, io.BufferedReader(io.BytesIO(data)), encoding=encoding)


def _file_object(file: Any, name: str) -> Source:
    with unreadable_as_error(name):
        data = file.read()
        return in_memory(name, data.encode(), "utf-8") if isinstance(data, str) else in_memory(name, data)


def _standard_input(stack: ExitStack) -> Source:
    if sys.stdin is None:
        raise DataError("standard input is closed")
    if sys.stdin.isatty():
        raise UsageError(
            "'-' reads standard input, which is a terminal here. Pipe a table in, or name a file"
        )
    try:
        descriptor = sys.stdin.fileno()
    except (OSError, ValueError):  # a stand-in for standard input, as notebooks and tests have
        return _file_object(getattr(sys.stdin, "buffer", sys.stdin), "standard input")
    stream = stack.enter_context(io.BufferedReader(_WaitingFile(descriptor, closefd=False)))
    is_pipe = not stat.S_ISREG(os.fstat(descriptor).st_mode)
    return Source("standard input", stream, pipe=descriptor if is_pipe else None)


def _named_file(path: str, stack: ExitStack) -> Source:
    try:
        stream = stack.enter_context(io.BufferedReader(_WaitingFile(path)))
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    status = os.fstat(stream.fileno())
    if not stat.S_ISREG(status.st_mode):
        return Source(path, stream, pipe=stream.fileno())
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


def _unwrapped(source: Source, layers: int = 0) -> Source:
    if layers > MOST_LAYERS:
        raise DataError(f"{source.name} has over {MOST_LAYERS} layers of compression, which is the limit")
    start = source.stream.peek(_TAR_HEADER_BYTES)
    for magic, module in _DECOMPRESSORS.items():
        if re.match(magic, start):
            inner = import_module(module).open(source.stream)
            return _unwrapped(replace(source, stream=inner, size=None, path=None), layers + 1)
    if start.startswith(MODEL_MAGIC):
        raise DataError(f"{source.name} is a saved model, and a table is needed here")
    if start.startswith(b"PAR1\x15"):
        return replace(source, stream=_seekable(source), kind="parquet")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return replace(source, stream=_seekable(source), kind="workbook")
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _from_zip(source, layers)
    if _TAR_HEADER.match(start):
        return _from_tar(source, layers)
    return source


def _from_zip(source: Source, layers: int) -> Source:
    import zipfile

    stream = _seekable(source)
    archive = zipfile.ZipFile(stream)
    sizes = {file.filename: file.file_size for file in archive.infolist() if not file.is_dir()}
    require_memory(2 * sum(sizes.values()), source.name)
    if any(name.startswith("xl/workbook.") or name == "content.xml" for name in sizes):
        return replace(source, stream=stream, kind="workbook")
    table = _only_table(list(sizes), source.name)
    return _from_member(source, archive.open(table), sizes[table], layers)


def _from_tar(source: Source, layers: int) -> Source:
    import tarfile

    archive = tarfile.TarFile(fileobj=_seekable(source))
    sizes = {member.name: member.size for member in archive if member.isfile()}
    table = _only_table(list(sizes), source.name)
    return _from_member(source, archive.extractfile(table), sizes[table], layers)


def _from_member(archive: Source, member: Any, size: int, layers: int) -> Source:
    source = Source(archive.name, member, share_read=lambda: member.tell() / max(size, 1))
    return _unwrapped(source, layers + 1)


def _only_table(members: Sequence[str], archive: str) -> str:
    names = [name for name in members if not os.path.basename(name).startswith(".")]
    tables = [name for name in names if not os.path.basename(name).lower().startswith(("readme", "licen"))]
    if len(tables) != 1:
        raise DataError(f"{archive} must hold one table, but holds {listed(names) or 'nothing'}. Unpack it")
    return tables[0]


def _seekable(source: Source) -> Any:
    if source.size is not None:
        return source.stream
    whole = io.BytesIO()
    while chunk := source.stream.read(CHUNK_BYTES):
        whole.write(chunk)
        require_memory(4 * whole.tell(), source.name)  # for the bytes, and the table made of them
    whole.seek(0)
    return whole
