"""Jobs on Dask: local processes, or a scheduler that is already running."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import dask.config
import structlog
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, as_completed
from distributed.system import MEMORY_LIMIT

from ...stages.core.errors import InputError
from .job import Job, Outcome, Replayed, run_job

CONNECT_LIMIT_S = 10
WORKER_BYTES = 2**30  # a worker's compiled kernels and the frames that it reads ahead, with room to spare

Finished = tuple[Job, tuple[Outcome, Replayed | None] | None]


@contextmanager
def connect(scheduler: str | None, workers: int | None, jobs: int) -> Iterator[Client]:
    with ExitStack() as stack:
        if scheduler is None:
            workers = min(workers or max(min(CPU_COUNT, MEMORY_LIMIT // WORKER_BYTES), 1), jobs)
            # A daemon process may not start the GPU backend's child.
            stack.enter_context(dask.config.set({"distributed.worker.daemon": False}))
            cluster = _local_cluster(workers)
            stack.callback(cluster.close)
            scheduler = cluster.scheduler_address
        try:
            client = stack.enter_context(Client(scheduler, timeout=CONNECT_LIMIT_S, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {scheduler}: {error}; check --scheduler, as in tcp://HOST:8786"
            ) from error
        if not client.nthreads():
            structlog.get_logger().warning("the scheduler has no workers yet; waiting for one", scheduler=scheduler)
        yield client


def run_jobs(client: Client, jobs: Mapping[Job, str | None]) -> Iterator[Finished]:
    """Each job as it finishes, given the fingerprint that it was last done with. Dask repeats a lost worker's jobs."""
    futures = {client.submit(run_job, job, done_as, pure=False): job for job, done_as in jobs.items()}
    suspects = []
    for future in as_completed(futures, loop=client.loop):
        assert isinstance(future, Future)
        job = futures.pop(future)
        if future.status == "error" and isinstance(future.exception(), KilledWorker):
            suspects.append(job)
        else:
            yield _finish(job, future)
    # When a drive kills its worker, Dask also fails the drives queued there. So each is tried again on its own.
    for job in suspects:
        yield _finish(job, client.submit(run_job, job, jobs[job], pure=False))


def _finish(job: Job, future: Future) -> Finished:
    try:
        return job, future.result()
    except KilledWorker:
        problem = "every worker that tried it died; replay it alone to see why"
    except Exception as error:  # whatever one drive raises, the others go on
        if future.status != "error":
            raise InputError(
                f"lost the Dask scheduler ({type(error).__name__}); run the same command again to resume"
            ) from error
        problem = f"{type(error).__name__}: {error}"
    finally:
        future.release()
    return job, (Outcome(str(job.drive), "failed", problem), None)


def _local_cluster(workers: int) -> LocalCluster:
    """Processes of one thread each, since a frame's small stages hold the GIL. Nothing listens beyond loopback."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
