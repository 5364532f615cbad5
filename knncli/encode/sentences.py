"""Text by meaning: a sentence model turns each cell of a text column into a unit vector.

Every run imports this module, so the code that finds, runs and caches a model is imported only when used.
"""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.report import Reporter
from knncli.read.texts import Texts

if TYPE_CHECKING:
    from knncli.encode.sentence_files import ModelFiles

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


@frozen
class SentenceModel:
    """Which model made a column's vectors. This is all that a saved model keeps of it."""

    name: str  # on Hugging Face, or a folder
    digest: str  # SHA-256 of its files: vectors of other weights cannot be compared with these
    width: int

    @staticmethod
    def fetch(name: str | None, reporter: Reporter) -> "SentenceModel":
        """The model of that name, or the default. Nothing else downloads one."""
        from knncli.encode.sentence_files import find_model
        from knncli.encode.sentence_vectors import sentence_vectors

        files = find_model(name or DEFAULT_MODEL, reporter, may_download=True)
        width = sentence_vectors(files, [""], Reporter()).shape[1]
        return SentenceModel(files.name, files.digest, width)

    def refetched(self, name: str | None, reporter: Reporter) -> "SentenceModel":
        """The same weights on another machine: downloaded again, or found under a new `name`."""
        found = SentenceModel.fetch(name or self.name, reporter)
        self._check(found.name, found.digest)
        return found

    def embed(
        self, texts: Texts, missing_markers: frozenset[str], reporter: Reporter | None = None
    ) -> Floats:
        """float32 (rows, width), with a row of NaN for a missing cell."""
        from knncli.encode.sentence_vectors import sentence_vectors

        vectors = np.full((len(texts.levels), self.width), np.nan, np.float32)
        if len(filled := np.flatnonzero(~texts.marked(missing_markers))):
            cells = [" ".join(cell.split()) for cell in texts.levels[filled]]
            vectors[filled] = sentence_vectors(_files_of(self), cells, reporter or Reporter())
        return vectors[texts.codes]

    def _check(self, name: str, digest: str) -> None:
        if digest != self.digest:
            raise DataError(
                f"{name} is not the sentence model that these rows were fitted with: its files differ. "
                "Name the original with --embed-model, or fit again"
            )


@lru_cache(maxsize=4)  # a stream asks once per batch
def _files_of(model: SentenceModel) -> "ModelFiles":
    from knncli.encode.sentence_files import find_model

    files = find_model(model.name, Reporter(), may_download=False)
    model._check(files.name, files.digest)
    return files
