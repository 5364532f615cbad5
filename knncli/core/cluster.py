"""Hand work to an existing Dask scheduler."""

import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from knncli import __version__
from knncli.core.errors import DataError, KnnError
from knncli.core.frozen import frozen
from knncli.core.threads import limited_to, single_blas_thread

CONNECT_SECONDS = 3
POLL_SECONDS = 2
SECONDS_WITHOUT_WORKERS = 15  # long enough for a worker to restart
# A busy scheduler is slow, but one whose machine is off never closes its connection.
SECONDS_WITHOUT_ANSWER = 60


class Shared(WorkerPlugin):
    """The scheduler sends a plugin once to each worker, also to one that joins or restarts later."""

    def __init__(self, shared: object) -> None:
        self._pickled, self._version = pickle.dumps(shared, pickle.HIGHEST_PROTOCOL), __version__

    def setup(self, worker: Any) -> None:
        if self._version != __version__:
            raise DataError(f"a worker has knn {__version__}, and this is {self._version}")
        self.shared = pickle.loads(self._pickled)
        self._pickled = b""


def _run(name: str, work: Callable[[Any, Any], Any], item: bytes) -> Any:
    """The item comes pickled, so that Dask does not search it for tasks."""
    with limited_to(1), single_blas_thread():  # Dask already runs a task on each of the worker's threads
        return work(get_worker().plugins[name].shared, pickle.loads(item))


@frozen
class Cluster:
    client: Any
    address: str
    plugin: str

    def map(self, work: Callable[[Any, Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        running: deque[Any] = deque()
        with self.clear_errors():
            ahead = 2 * sum(self.client.nthreads().values())
        for item in items:
            with self.clear_errors():
                running.append(self.client.submit(_run, self.plugin, work, pickle.dumps(item), pure=False))
            if len(running) > ahead:
                yield self._result(running.popleft())
        while running:
            yield self._result(running.popleft())

    def _result(self, future: Any) -> Any:
        with self.clear_errors():
            while True:
                try:
                    return future.result(timeout=POLL_SECONDS)
                except TimeoutError:
                    self.wait_for_a_worker()

    def wait_for_a_worker(self) -> None:
        deadline = time.monotonic() + SECONDS_WITHOUT_WORKERS
        while not self.client.sync(self.client.scheduler.ncores, callback_timeout=SECONDS_WITHOUT_ANSWER):
            if time.monotonic() > deadline:
                raise DataError(
                    f"--cluster: the scheduler has had no worker for {SECONDS_WITHOUT_WORKERS} seconds"
                )
            time.sleep(0.1)

    @contextmanager
    def clear_errors(self) -> Iterator[None]:
        """Only around calls to Dask, so that a closed pipe of the user's is not blamed on the cluster."""
        try:
            yield
        except KnnError:
            raise
        except ImportError as error:
            raise DataError(f"--cluster: install knn on the scheduler and every worker ({error})") from None
        except Exception as error:
            # Once its scheduler is gone, a client fails in many ways, even with AttributeError.
            if isinstance(error, OSError) or self.client.status != "running":
                raise DataError(f"--cluster: the scheduler at {self.address} stopped answering") from None
            if isinstance(error, CancelledError | KilledWorker):
                raise DataError(f"--cluster: the cluster gave up the work ({type(error).__name__})") from None
            raise


def _client(address: str) -> Any:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise DataError(
            f"--cluster: no Dask scheduler answers at {address}. It takes the form tcp://HOST:8786"
        ) from None


def check_reachable(address: str) -> None:
    _client(address).close()


@contextmanager
def connected(shared: object, address: str) -> Iterator[Cluster]:
    client = _client(address)
    cluster = Cluster(client, address, f"knn-{os.urandom(8).hex()}")
    try:
        with cluster.clear_errors():
            cluster.wait_for_a_worker()
            client.register_plugin(Shared(shared), name=cluster.plugin)
        yield cluster
    finally:
        # The scheduler may be gone, and the first error is the one to show.
        with suppress(Exception):
            unregister = client.scheduler.unregister_worker_plugin
            client.sync(unregister, name=cluster.plugin, callback_timeout=CONNECT_SECONDS)
        with suppress(Exception):
            client.close(timeout=CONNECT_SECONDS)
