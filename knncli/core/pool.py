"""Run the same function on many items with one shared object, here or on a cluster."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

from knncli.core.errors import import_extra
from knncli.core.frozen import frozen
from knncli.core.threads import ProcessWide, in_parallel

CLUSTER_BLOCK = 2048  # queries in one task of a worker
DASK_LOGGERS = (
    "distributed",
    "distributed.client",
    "distributed.gc",
    "bokeh",
    "tornado",
    "tornado.application",
)


class Workers(Protocol):
    def map(self, work: Callable[[Any, Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """`work(shared, item)` for each item, in order."""


@frozen
class Here:
    shared: object
    threads: bool

    def map(self, work: Callable[[Any, Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        return (in_parallel if self.threads else map)(partial(work, self.shared), items)


@contextmanager
def workers(shared: object, cluster: str | None, *, threads: bool = False) -> Iterator[Workers]:
    """Without `threads`, local items run in turn, each free to use every core."""
    if cluster is None:
        yield Here(shared, threads)
        return
    with _quiet_dask():
        from knncli.core.cluster import connected

        with connected(shared, cluster) as remote:
            yield remote


def check_cluster(address: str | None) -> None:
    """Fail before the table is read and fitted, not after."""
    if address is not None:
        with _quiet_dask():
            from knncli.core.cluster import check_reachable

            check_reachable(address)


@contextmanager
def _import_and_silence_dask() -> Iterator[None]:
    """Failures reach the user as one line. Importing Dask sets up loggers, which is undone too."""
    import logging

    loggers = [logging.getLogger(name) for name in DASK_LOGGERS]
    before = [(logger.level, logger.handlers[:]) for logger in loggers]
    try:
        import_extra("distributed", "cluster", "--cluster")
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"(dask|distributed)\b")
            yield
    finally:
        for logger, (level, handlers) in zip(loggers, before, strict=True):
            logger.setLevel(level)
            logger.handlers[:] = handlers


_quiet_dask = ProcessWide(_import_and_silence_dask)
