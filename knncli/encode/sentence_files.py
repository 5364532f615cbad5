"""Find a sentence model's files, in a folder or on Hugging Face. All are data: no model brings code."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from knncli.core.errors import DataError, import_extra
from knncli.core.frozen import frozen
from knncli.core.report import Reporter

GRAPHS = ("onnx/model.onnx", "model.onnx")
WEIGHTS_SUFFIX = "_data"  # a graph over 2 GB keeps its weights in a second file
TOKENIZER, POOLING = "tokenizer.json", "1_Pooling/config.json"
FETCHED = (*GRAPHS, *(graph + WEIGHTS_SUFFIX for graph in GRAPHS), TOKENIZER, POOLING)


@frozen
class ModelFiles:
    name: str  # on Hugging Face, or the folder's absolute path
    graph: Path
    tokenizer: Path
    pooling: Path  # it may not exist
    digest: str


def find_model(name: str, reporter: Reporter, *, may_download: bool) -> ModelFiles:
    """A model that is already on this machine is used without asking the network."""
    if (folder := Path(name).expanduser()).is_dir():
        name = str(folder.resolve())
        files = _files_in(folder, name)
    else:
        files = _downloaded(name)
        if files is None and not may_download:
            raise DataError(
                f"the sentence model {name} is not on this machine. "
                "Add --embed to download it, or name its folder with --embed-model"
            )
        files = files or _files_in(_download(name, reporter), name)
    if files is None:
        raise DataError(
            f"--embed-model: {name} is not a sentence model in ONNX form. "
            f"It needs {TOKENIZER} and {' or '.join(GRAPHS)}"
        )
    return files


def _files_in(folder: Path, name: str) -> ModelFiles | None:
    graph = next((folder / graph for graph in GRAPHS if (folder / graph).is_file()), None)
    if graph is None or not (folder / TOKENIZER).is_file():
        return None
    parts = (graph, Path(f"{graph}{WEIGHTS_SUFFIX}"), folder / TOKENIZER, folder / POOLING)
    try:
        digests = [_digest(part, part.stat().st_mtime_ns) for part in parts if part.is_file()]
    except OSError as error:
        raise DataError(f"cannot read {error.filename}: {error.strerror}") from None
    digest = hashlib.sha256(b"".join(digests)).hexdigest()
    return ModelFiles(name, graph, folder / TOKENIZER, folder / POOLING, digest)


@lru_cache(maxsize=16)
def _digest(path: Path, modified: int) -> bytes:
    """`modified` is here so that a file that has changed is read again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _downloaded(name: str) -> ModelFiles | None:
    hub = import_extra("huggingface_hub", "embed", "--embed")
    with suppress(ValueError):  # not a name that a model could have
        if isinstance(path := hub.try_to_load_from_cache(name, TOKENIZER), str):
            return _files_in(Path(path).parent, name)
    return None


def _download(name: str, reporter: Reporter) -> Path:
    hub = import_extra("huggingface_hub", "embed", "--embed")
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    try:
        with reporter.stage(f"Downloading {name}"), _silenced_hub():
            folder = hub.snapshot_download(name, allow_patterns=list(FETCHED))
    except (HFValidationError, RepositoryNotFoundError):
        raise DataError(
            f"--embed-model: {name} is neither a folder nor a model that Hugging Face lets you download"
        ) from None
    except Exception as error:  # the HTTP client's own errors pass through the hub, and have no common base
        reporter.detail(f"{type(error).__name__}: {error}")
        raise DataError(
            f"cannot download the sentence model {name} from Hugging Face. "
            "Check the name and the connection, or give --embed-model a folder that holds the model"
        ) from None
    reporter.detail(f"{name} is in {folder}")
    return Path(folder)


@contextmanager
def _silenced_hub() -> Iterator[None]:
    """Its bars and log lines would reach standard error in spite of --quiet."""
    from huggingface_hub import utils

    logger, had_bars = logging.getLogger("huggingface_hub"), not utils.are_progress_bars_disabled()
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    if had_bars:
        utils.disable_progress_bars()
    try:
        yield
    finally:
        logger.setLevel(level)
        if had_bars:
            utils.enable_progress_bars()
