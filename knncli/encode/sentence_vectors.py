"""The sentence vectors of some texts: from the cache, or else from the network."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.report import Reporter
from knncli.core.threads import slices
from knncli.core.wording import counted
from knncli.encode.sentence_cache import opened_cache
from knncli.encode.sentence_files import ModelFiles
from knncli.encode.sentence_network import SentenceNetwork, runtime_versions

TEXTS_AT_ONCE = 4096  # each batch is cached when it is done, so an interrupted run keeps its work


def sentence_vectors(files: ModelFiles, texts: Sequence[str], reporter: Reporter) -> Floats:
    """float32 (texts, width). The network is loaded only if the cache lacks one of them."""
    with opened_cache(f"{files.digest[:32]}-{runtime_versions()}") as cache:
        known = cache.get(texts)
        # Texts of like length go together, since the network runs only those of equal length at once.
        new = sorted(set(texts) - known.keys(), key=len)
        with reporter.stage(f"Embedding {counted(len(new), 'text')}", len(new)):
            for part in slices(len(new), TEXTS_AT_ONCE):
                batch = new[part]
                vectors = _network(files).embed(batch, reporter.advance)
                cache.put(batch, vectors)
                known.update(zip(batch, vectors, strict=True))
    reporter.detail(f"{files.name}: embedded {counted(len(new), 'text')}, {len(known) - len(new):,} cached")
    return np.stack([known[text] for text in texts])


@lru_cache(maxsize=1)
def _network(files: ModelFiles) -> SentenceNetwork:
    return SentenceNetwork(files)
