"""Running queued jobs, and picking up those that a crash interrupted.

A worker holds a file lock while it lives, so a running job whose lock is free was interrupted.
"""

import itertools
import json
import logging
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import Timeout
from joblib import cpu_count
from sqlalchemy import Select, delete, exists, func, select, update
from sqlalchemy.orm import aliased

from aocore.errors import AocoreError, StoreError
from aocore.services.auth.access import Actor, Role
from aocore.services.jobs.job_queue import (
    UNFINISHED,
    JobRun,
    Progress,
    background_tasks,
    job_function,
    progress_of,
)
from aocore.store.database import Store
from aocore.store.tables import Job, JobState, utc_now

_LOG = logging.getLogger(__name__)
_POLL_S = 0.1
_WORKER_IDLE_S = 60.0
_SWEEP_EVERY_S = 3600.0
# A job that brings its worker down this often, as by running out of memory, would do so for ever.
_MOST_ATTEMPTS = 5


def drain(
    store: Store,
    workers: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> None:
    """Work until the queue is empty: in this process, and `workers` more (None: one per core)."""
    with draining(store, workers, on_progress):
        pass


@contextmanager
def draining(
    store: Store,
    workers: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Iterator[Callable[[], None]]:
    """Drain the queue after a block that fills it. What it yields starts the workers meanwhile."""
    actor = _system_actor(store)
    helpers = _Pool(store, cpu_count() - 1 if workers is None else workers)
    try:
        yield lambda: helpers.grow(spare=1)
        with _worker_name(store) as name:
            while True:
                _requeue_interrupted(store)
                progress = progress_of(actor)
                if on_progress:
                    on_progress(progress)
                if not progress.busy:
                    break
                helpers.grow(spare=1)
                if not _run_next(store, name):
                    time.sleep(_POLL_S)
    finally:
        helpers.stop()
    store.sweep(wait=False)


@contextmanager
def serving(store: Store) -> Iterator[None]:
    """Work on the queue, and run the background tasks, while the server is up."""
    stop = threading.Event()
    actor = _system_actor(store)
    threads = [
        threading.Thread(target=_keep_running, args=(task, actor, stop), daemon=True)
        for task in (_supervise_batches, _run_live_jobs, *background_tasks())
    ]
    with _worker_name(store):  # Held so that no backup is recovered under a running server.
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(timeout=2)


def log_failure(error: BaseException) -> None:
    """Log where an unforeseen error arose, without its text, which may quote a patient's name."""
    _LOG.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


def _system_actor(store: Store) -> Actor:
    return Actor(store, "aocore", Role.ADMINISTRATOR)


def _keep_running(task: Callable[..., None], actor: Actor, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            return task(actor, stop)
        except Exception as error:
            log_failure(error)
            stop.wait(5)
    return None


def _run_live_jobs(actor: Actor, stop: threading.Event) -> None:
    with _worker_name(actor.store) as name:
        while not stop.is_set():
            if not _run_next(actor.store, name, Job.live):
                stop.wait(_POLL_S)


def _supervise_batches(actor: Actor, stop: threading.Event) -> None:
    pool = _Pool(actor.store, cpu_count())
    swept_at = time.monotonic()
    try:
        while not stop.wait(3 * _POLL_S):
            _requeue_interrupted(actor.store)
            pool.grow()
            if time.monotonic() - swept_at > _SWEEP_EVERY_S:
                swept_at = time.monotonic()
                actor.store.sweep(wait=False)
    finally:
        pool.stop()


class _Pool:
    """Worker processes, started as jobs call for them. They end when idle or orphaned.

    Not multiprocessing: it runs `__main__` again in the child, and Streamlit puts a page there.
    """

    def __init__(self, store: Store, size: int) -> None:
        self._store = store
        self._size = size
        self._processes: list[subprocess.Popen[bytes]] = []

    def grow(self, spare: int = 0) -> None:
        for process in [p for p in self._processes if p.poll() is not None]:
            self._end(process)
        with self._store.read() as db:
            jobs = db.execute(
                select(func.count()).where(Job.state.in_(UNFINISHED), ~Job.live)
            ).scalar_one()
        while len(self._processes) < min(self._size, jobs - spare):
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(self._store.folder)],
                stdin=subprocess.PIPE,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
            )
            self._processes.append(process)

    def stop(self) -> None:
        for process in list(self._processes):
            self._end(process)

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        process.kill()
        process.communicate()
        self._processes.remove(process)


def _work_on_batches(store: Store) -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # Pages and live shots come first.
    exit_with_parent()
    worked_at = time.monotonic()
    with suppress(KeyboardInterrupt, StoreError), _worker_name(store) as name:
        while time.monotonic() - worked_at < _WORKER_IDLE_S:
            if _run_next(store, name, ~Job.live):
                worked_at = time.monotonic()
            else:
                time.sleep(_POLL_S)


def exit_with_parent() -> None:
    """End this process when the one that holds its standard input ends, even by a kill."""
    # On Windows, a thread that waits on the standard input itself stops libraries from loading.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        os.read(pipe, 1)  # Returns when the parent's end of the pipe closes.
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def _worker_name(store: Store) -> Iterator[str]:
    """Take the first name that no living worker holds, and free its last holder's job."""
    for number in itertools.count():
        name = f"worker-{number}"
        with suppress(Timeout):
            held = store.lock(name).acquire(blocking=False)
            break
    with held:
        _requeue(store, name)
        yield name


def _requeue_interrupted(store: Store) -> None:
    with store.read() as db:
        names = db.scalars(select(Job.worker).filter_by(state=JobState.RUNNING)).all()
    for name in names:
        with suppress(Timeout), store.lock(str(name)).acquire(blocking=False):
            _requeue(store, str(name))


def _requeue(store: Store, worker: str) -> None:
    with store.write() as db:
        for job in db.scalars(select(Job).filter_by(state=JobState.RUNNING, worker=worker)):
            job.state, job.share, job.message = JobState.WAITING, 0.0, ""
            if job.attempts >= _MOST_ATTEMPTS:
                message = "It was interrupted each time it ran; the computer may lack the memory."
                _end(store, job, JobState.FAILED, message)


def _next_job(*conditions: Any) -> Select[Job]:
    other = aliased(Job)
    same_job_runs = exists().where(
        other.state == JobState.RUNNING, other.kind == Job.kind, other.arguments == Job.arguments
    )
    its_images_wait = exists().where(
        other.visit_id == Job.visit_id, other.image_id.is_not(None), other.ended_at.is_(None)
    )
    return (
        select(Job)
        .where(Job.state == JobState.WAITING, *conditions, ~same_job_runs)
        .where(Job.image_id.is_not(None) | ~its_images_wait)
        # A visit is finished as soon as its images are, not after every other visit's.
        .order_by(Job.live.desc(), Job.image_id.is_not(None), Job.id)
        .limit(1)
    )


def _run_next(store: Store, worker: str, *conditions: Any) -> bool:
    query = _next_job(*conditions)
    with store.read() as db:  # An idle worker must not hold up writers.
        if db.scalar(query) is None:
            return False
    with store.write() as db:
        if (job := db.scalar(query)) is None:
            return False
        job.state, job.worker, job.attempts = JobState.RUNNING, worker, job.attempts + 1
    try:
        run = JobRun(store, job.requested_by, Role.ADMINISTRATOR, is_job=True, job_id=job.id)
        result = job_function(job.kind)(run, **json.loads(job.arguments))
        _end(store, job, JobState.DONE, result=result)
    except AocoreError as error:
        _end(store, job, JobState.FAILED, str(error))
    except Exception as error:
        log_failure(error)
        _end(store, job, JobState.FAILED, "Something unforeseen went wrong; the log says where.")
    return True


def _end(store: Store, job: Job, state: JobState, message: str = "", result: Any = None) -> None:
    with store.write() as db:
        if job.visit_id or job.image_id:  # This outcome replaces earlier failures of the same work.
            same = delete(Job).filter_by(kind=job.kind, image_id=job.image_id)
            if job.image_id is None:
                same = same.filter_by(visit_id=job.visit_id)
            db.execute(same.filter_by(state=JobState.FAILED))
        db.execute(
            update(Job)
            .filter_by(id=job.id)
            .values(state=state, message=message, result=result, arguments="", ended_at=utc_now())
        )


if __name__ == "__main__":
    _work_on_batches(Store(Path(sys.argv[1])))
