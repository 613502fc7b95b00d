import os
import subprocess
import sys
from pathlib import Path

from aocore.errors import InputError
from aocore.services.jobs import workers
from aocore.services.jobs.job_queue import enqueue, job, progress_of
from aocore.services.jobs.workers import drain
from aocore.store.tables import Job, JobState, StoredAnalysis
from tests.fixtures.patients import add_patient, planted_in, rows

ROOT = Path(__file__).parents[2]


@job("test", "Testing")
def act(run, how, **_):
    if how == "crash once" and rows(run.store, Job)[0].attempts == 1:
        os._exit(9)
    if how == "refuse":
        raise InputError("No good.")
    if how == "break":
        raise ValueError("PLANTED" + "LAST")
    run.progress(0.5, "half")
    return {"seen": progress_of(run, run.job_id).text}


def test_a_job_reports_progress_and_a_result_and_is_queued_once(actor, store):
    job_id = enqueue(actor, act, how="work", folder="PLANTEDLAST")
    assert enqueue(actor, act, folder="PLANTEDLAST", how="work") == job_id
    assert progress_of(actor).busy
    drain(store, workers=0)
    assert progress_of(actor, job_id).result == {"seen": "Testing: half"}
    assert not planted_in(rows(store, Job)[0].arguments)


def test_a_failure_stops_no_other_job_and_logs_no_name(actor, store, caplog):
    visit, image = add_patient(actor)
    refused = enqueue(actor, act, how="refuse", image_id=image.id)
    broken = enqueue(actor, act, how="break", visit_id=visit.id)
    drain(store, workers=0)
    assert progress_of(actor, refused).failures == ("Testing failed. No good.",)
    assert "unforeseen" in progress_of(actor, broken).failures[0]
    assert len(rows(store, StoredAnalysis)) == 1
    assert "ValueError" in caplog.text
    assert not planted_in(caplog.text)


def test_a_job_resumes_after_its_worker_dies(actor, store):
    job_id = enqueue(actor, act, how="crash once")
    script = f"import runpy, {__name__}; runpy.run_module('{workers.__name__}', {{}}, '__main__')"
    worker = [sys.executable, "-W", "ignore", "-c", script, store.folder]
    with subprocess.Popen(worker, stdin=subprocess.PIPE, cwd=ROOT) as process:
        assert process.wait() == 9
    assert rows(store, Job)[0].state == JobState.RUNNING
    drain(store, workers=0)
    assert progress_of(actor, job_id).result == {"seen": "Testing: half"}


def test_a_job_that_always_kills_its_worker_is_given_up(actor, store):
    job_id = enqueue(actor, act, how="work")
    with store.write() as db:
        row = db.get(Job, job_id)
        row.state, row.worker, row.attempts = JobState.RUNNING, "worker-7", 5
    drain(store, workers=0)
    assert "interrupted each time" in progress_of(actor, job_id).failures[0]


def test_a_visit_is_rebuilt_once_its_images_are_done_and_a_live_shot_goes_first(actor, store):
    for seed in range(2):
        add_patient(actor, seed)
    enqueue(actor, act, live=True, how="work")
    drain(store, workers=0)
    done = sorted(rows(store, Job), key=lambda row: row.ended_at)
    order = [(row.visit_id, row.image_id) for row in done]
    # Each visit has two jobs of its own: its montage, and then its regions.
    assert order == [(None, None), (1, 1), (1, None), (1, None), (2, 2), (2, None), (2, None)]
