"""The bytes of a model file: a fixed preamble, a JSON document, and plain arrays that are mapped, not read.

docs/fit.md describes the layout.
"""

import json
import math
import mmap
import os
import struct
import zlib
from collections.abc import Sequence
from typing import IO, Any, TypeGuard

import numpy as np

from knncli.core.arrays import AnyArray
from knncli.core.errors import DataError
from knncli.core.threads import in_parallel, slices
from knncli.read.source import MODEL_MAGIC

VERSION = 1
PREAMBLE = struct.Struct("<8sIIQQ")  # magic, version, checksum, bytes of JSON, bytes in all
ALIGNMENT = 64  # of each array, for SIMD loads
SUMMED_WORDS = 512  # 64-bit words that are added up before the CRC sees them
PAGE = 8 * SUMMED_WORDS
PAGES_AT_ONCE = 4096
DTYPES = frozenset(["|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8"])


def write_container(file: IO[bytes], document: Any, arrays: Sequence[AnyArray]) -> None:
    """`document` refers to an array by its place in `arrays`."""
    arrays = [np.asarray(array, array.dtype.newbyteorder("<"), order="C") for array in arrays]
    entries, offset = [], 0
    for array in arrays:
        assert array.dtype.str in DTYPES, array.dtype
        entries.append({"dtype": array.dtype.str, "shape": array.shape, "offset": offset})
        offset += _padded(array.nbytes)
    text = json.dumps({"arrays": entries, "model": document}, allow_nan=False).encode()
    text += b" " * (_padded(PREAMBLE.size + len(text)) - PREAMBLE.size - len(text))
    buffers = [array.reshape(-1).view(np.uint8) for array in arrays]
    checksum = _checksum(text, buffers)
    total = PREAMBLE.size + len(text) + offset
    file.write(PREAMBLE.pack(MODEL_MAGIC, VERSION, checksum, len(text), total) + text)
    for buffer in buffers:
        file.write(buffer.data)
        file.write(bytes(_padded(len(buffer)) - len(buffer)))


def is_model_file(path: object) -> TypeGuard[str | os.PathLike[str]]:
    """By its name or its first bytes. A pipe is not looked into, since that would use them up."""
    if not isinstance(path, str | os.PathLike):
        return False
    if os.fspath(path).lower().endswith(".knn"):
        return True
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(len(MODEL_MAGIC)) == MODEL_MAGIC


def read_container(path: str) -> tuple[Any, list[AnyArray]]:
    """The document, and read-only views of the file. No size in it is believed beyond the file's own."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            checksum, text_bytes = _checked_preamble(path, file.read(PREAMBLE.size), size)
            mapped = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    text, body = np.split(mapped[PREAMBLE.size :], [min(text_bytes, len(mapped))])
    try:
        contents = json.loads(text.tobytes())
        arrays = [_view(body, **entry) for entry in contents["arrays"]]
        if _checksum(text.tobytes(), [array.reshape(-1).view(np.uint8) for array in arrays]) == checksum:
            return contents["model"], arrays
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        pass
    raise damaged(path)


def damaged(path: str) -> DataError:
    return DataError(f"{path} is damaged. Copy it again, or make it anew with knn fit")


def _checked_preamble(path: str, preamble: bytes, size: int) -> tuple[int, int]:
    """The checksum, and the length of the JSON."""
    if not preamble or not MODEL_MAGIC.startswith(preamble[: len(MODEL_MAGIC)]):
        raise DataError(f"{path} is not a knn model. One is made by knn fit TABLE -o MODEL.knn")
    if len(preamble) < PREAMBLE.size:
        raise DataError(f"{path} is cut off after {size} bytes. Copy it again")
    _, version, checksum, text_bytes, total = PREAMBLE.unpack(preamble)
    if version > VERSION:
        raise DataError(f"{path} has format version {version}, from a newer knn than this one. Upgrade knn")
    if size < total:
        raise DataError(f"{path} is cut off: it has {size:,} of its {total:,} bytes. Copy it again")
    if size > total or version < 1:
        raise damaged(path)
    return checksum, text_bytes


def _view(body: AnyArray, dtype: str, shape: list[int], offset: int) -> AnyArray:
    if dtype not in DTYPES or min([offset, *shape]) < 0 or offset % ALIGNMENT:
        raise ValueError("not a plain array")
    return body[offset : offset + math.prod(shape) * np.dtype(dtype).itemsize].view(dtype).reshape(shape)


def _checksum(text: bytes, buffers: Sequence[AnyArray]) -> int:
    """CRC-32, over the sums of whole pages and the bytes left over: summing is ten times as fast."""
    checksum = zlib.crc32(text)
    for buffer in buffers:
        whole = len(buffer) // PAGE * PAGE
        pages = buffer[:whole].view("<u8").reshape(-1, SUMMED_WORDS)
        for sums in in_parallel(_page_sums, [pages[part] for part in slices(len(pages), PAGES_AT_ONCE)]):
            checksum = zlib.crc32(sums, checksum)
        checksum = zlib.crc32(buffer[whole:].data, checksum)
    return checksum


def _page_sums(pages: AnyArray) -> bytes:
    return pages.sum(axis=1).astype("<u8").tobytes()


def _padded(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT
