"""Text by meaning: a sentence model turns each cell of a text column into a unit vector."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.report import Reporter
from knncli.core.threads import slices
from knncli.core.wording import counted
from knncli.encode.sentence_cache import opened_cache
from knncli.encode.sentence_files import ModelFiles, find_model
from knncli.encode.sentence_network import SentenceNetwork, runtime_versions
from knncli.read.texts import Texts

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS_AT_ONCE = 4096  # each lot is cached when it is done, so an interrupted run keeps its work


@frozen
class SentenceModel:
    """Which model made a column's vectors. This is all that a saved model keeps of it."""

    name: str  # on Hugging Face, or a folder
    digest: str  # SHA-256 of its files: vectors of other weights cannot be compared with these
    width: int

    @staticmethod
    def fetch(name: str | None, reporter: Reporter) -> "SentenceModel":
        """The model of that name, or the default. Nothing else downloads one."""
        files = find_model(name or DEFAULT_MODEL, reporter, may_download=True)
        return SentenceModel(files.name, files.digest, _vectors(files, [""], Reporter()).shape[1])

    def refetched(self, name: str | None, reporter: Reporter) -> "SentenceModel":
        """The same weights on another machine: downloaded again, or found under a new `name`."""
        found = SentenceModel.fetch(name or self.name, reporter)
        self._check(found.name, found.digest)
        return found

    def embed(
        self, texts: Texts, missing_markers: frozenset[str], reporter: Reporter | None = None
    ) -> Floats:
        """float32 (rows, width), with a row of NaN for a missing cell."""
        vectors = np.full((len(texts.levels), self.width), np.nan, np.float32)
        if len(filled := np.flatnonzero(~texts.marked(missing_markers))):
            cells = [" ".join(cell.split()) for cell in texts.levels[filled]]
            vectors[filled] = _vectors(_files_of(self), cells, reporter or Reporter())
        return vectors[texts.codes]

    def _check(self, name: str, digest: str) -> None:
        if digest != self.digest:
            raise DataError(
                f"{name} is not the sentence model that these rows were fitted with: its files differ. "
                "Name the original with --embed-model, or fit again"
            )


@lru_cache(maxsize=4)  # a stream asks once per batch
def _files_of(model: SentenceModel) -> ModelFiles:
    files = find_model(model.name, Reporter(), may_download=False)
    model._check(files.name, files.digest)
    return files


@lru_cache(maxsize=1)
def _network(files: ModelFiles) -> SentenceNetwork:
    return SentenceNetwork(files)


def _vectors(files: ModelFiles, texts: Sequence[str], reporter: Reporter) -> Floats:
    """float32 (texts, width). The network is loaded only if the cache lacks one of them."""
    with opened_cache(f"{files.digest[:32]}-{runtime_versions()}") as cache:
        known = cache.get(texts)
        # Texts of like length go together, since only those of equal length share a batch.
        new = sorted(set(texts) - known.keys(), key=len)
        with reporter.stage(f"Embedding {counted(len(new), 'text')}", len(new)):
            for lot in (new[part] for part in slices(len(new), TEXTS_AT_ONCE)):
                vectors = _network(files).embed(lot, reporter.advance)
                cache.put(lot, vectors)
                known.update(zip(lot, vectors, strict=True))
    reporter.detail(f"{files.name}: embedded {counted(len(new), 'text')}, {len(known) - len(new):,} cached")
    return np.stack([known[text] for text in texts])
