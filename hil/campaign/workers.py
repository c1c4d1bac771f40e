"""The workers that fly cases or draw figures: this machine's cores, or a Dask cluster."""

import logging
import math
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fcs.errors import InputError
from fcs.realtime import machine

MAX_WORKERS = 1024
CONNECT_TIMEOUT_S = 10
NO_WORKERS_TIMEOUT_S = 120  # a cluster that scales on demand needs time to start some
RESUME = "run the same command again to resume"

T = TypeVar("T")


class PoolOptions(NamedTuple):
    """Where to fly the cases, and the callbacks for progress and warnings."""

    workers: int | None = None
    scheduler: str | None = None
    on_progress: Callable[[int, int], None] = lambda done, total: None
    say: Callable[[str], None] = lambda text: None


class WorkerDiedError(Exception):
    """A worker died, and the cases under way are lost. The pool can still take new cases."""


class Pool:
    def __init__(self, start: Callable[[], Executor], window: int) -> None:
        self.window = window  # how many cases to keep under way
        self._start, self.executor = start, start()

    def submit(self, job: Callable[..., T], *arguments: object) -> Future[T]:
        # Block SIGINT, so that a worker that starts now cannot get Ctrl-C before it has set it to be ignored.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self.executor.submit(job, *arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def idle(self) -> None:
        """Called whenever a wait ends with no case finished."""

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turns the executor's own errors into ours."""
        try:
            yield
        except BrokenExecutor as error:
            self.executor.shutdown()
            self.executor = self._start()
            codes = re.search(r"exit codes of the workers are \{(.*?)\}", str(error))
            raise WorkerDiedError(codes[1] if codes else "an unknown cause") from None


class Cluster(Pool):
    def __init__(self, client: Any, address: str, say: Callable[[str], None]) -> None:
        super().__init__(lambda: client.get_executor(pure=False), 64)
        self._client, self._address, self._say = client, address, say
        self._empty_since: float | None = None

    def idle(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the connection is closed")
        threads = sum(self._client.nthreads().values())
        self.window = max(self.window, 4 * threads)
        if threads:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = time.monotonic()
            self._say(
                f"the cluster at {self._address} has no workers; waiting up to {NO_WORKERS_TIMEOUT_S} s"
            )
        elif time.monotonic() - self._empty_since > NO_WORKERS_TIMEOUT_S:
            raise InputError(
                f"--scheduler {self._address}: the cluster has no workers; start some, and {RESUME}"
            )

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, KeyboardInterrupt):
            raise
        except BaseException as error:  # a lost scheduler's CancelledError is not an Exception
            if type(error).__name__ == "KilledWorker":
                raise WorkerDiedError("an unknown cause (see the cluster's log)") from None
            what = "a worker failed" if self._client.status == "running" else "the scheduler was lost"
            raise ChildProcessError(
                f"--scheduler {self._address}: {what} ({error!r:.300}); {RESUME}"
            ) from None


@contextmanager
def pool(pool_options: PoolOptions, cases: int) -> Iterator[Pool]:
    if pool_options.workers is not None and not 1 <= pool_options.workers <= MAX_WORKERS:
        raise InputError(f"workers: expected 1 to {MAX_WORKERS:,}, got {pool_options.workers}")
    if pool_options.scheduler is not None and pool_options.workers is not None:
        raise InputError("workers: it would be ignored, because a cluster has workers of its own")
    cores = math.ceil(min(len(os.sched_getaffinity(0)), machine.cpu_quota()))
    local = pool_options.scheduler is None
    with (
        _local(min(pool_options.workers or cores, cases))
        if local
        else _cluster(str(pool_options.scheduler), pool_options.say) as opened
    ):
        yield opened


@contextmanager
def _local(workers: int) -> Iterator[Pool]:
    import loky  # unlike the standard pool, it does not run the user's script again in each worker

    options = {"initializer": _init_worker, "initargs": (os.getpid(),), "env": {"OPENBLAS_NUM_THREADS": "1"}}
    local = Pool(partial(loky.ProcessPoolExecutor, workers, **options), 2 * workers)
    try:
        yield local
    finally:
        executor: Any = local.executor
        executor.shutdown(kill_workers=True)  # a case can take minutes


@contextmanager
def _cluster(address: str, say: Callable[[str], None]) -> Iterator[Pool]:
    import asyncio

    try:
        from distributed import Client, rpc
    except ImportError:
        raise InputError('--scheduler needs Dask; in a clone, run: pip install ".[dask]"') from None
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("--scheduler: expected an address, such as tcp://HOST:8786")

    async def greet() -> None:
        async with rpc(address, timeout=CONNECT_TIMEOUT_S) as scheduler:
            await scheduler.identity()

    with _silenced("distributed"), ThreadPoolExecutor(1) as apart:
        try:
            # Probe first, because a Client that fails to connect hangs when it is deleted. Use another
            # thread, because a notebook already runs an event loop on this one.
            apart.submit(asyncio.run, greet()).result()
            client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except Exception as error:
            raise InputError(f"--scheduler {address}: no Dask scheduler answers there: {error}") from None
        with client:
            yield Cluster(client, address, say)


@contextmanager
def _silenced(package: str) -> Iterator[None]:
    """Disable a package's loggers, which would print tracebacks for errors that we report ourselves."""
    names = [name for name in logging.root.manager.loggerDict if name.partition(".")[0] == package]
    loggers = [logger for logger in map(logging.getLogger, names) if not logger.disabled]
    for logger in loggers:
        logger.disabled = True
    try:
        yield
    finally:
        for logger in loggers:
            logger.disabled = False


def _init_worker(parent: int) -> None:
    """Set up a worker to ignore Ctrl-C, which the parent handles, and to exit when the parent does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
