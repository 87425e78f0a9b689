import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from siftlearn import analyze
from siftlearn.io import InputError
from siftlearn.workflow import cluster
from tests.tables import asking

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """A client of a scheduler on loopback, and two worker processes by name."""
    folder = tmp_path_factory.mktemp("dask")
    meeting = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    meeting += ["--scheduler-file", str(folder / "scheduler.json")]
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *meeting],
                cwd=folder,
                env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)},
                stderr=subprocess.DEVNULL,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        started = {n: start("worker", "--name", n, "--nthreads", "1", "--no-nanny") for n in "ab"}
        client = distributed.Client(scheduler_file=meeting[-1], set_as_default=False, timeout=90)
        stack.enter_context(client).wait_for_workers(2, timeout=90)
        yield client, started


def outcome(table, **options):
    result = analyze(table, "churn", **options)
    losses = [trial.loss for trial in result.comparison.trials]
    numbers = [*losses, *result.score.interval, *result.model.predict_proba(table)[:, 0]]
    return (result.selected, result.model_name, result.score.value), numbers


def assert_same(found, expected):
    assert found[0] == expected[0]
    assert found[1] == pytest.approx(expected[1], abs=1e-9)


def test_candidates_on_a_cluster_give_the_result_of_one_process(workers):
    client, _ = workers
    table, test = asking("churn", 200), asking("churn", 100, seed=1)
    found = outcome(table, test=test, scheduler=client.scheduler.address)
    assert_same(found, outcome(table, test=test))
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(executed.values()) > 0


def test_killing_the_worker_that_got_the_data_changes_nothing(workers):
    client, processes = workers
    table, killed, finished = asking("churn", 200), [], threading.Event()

    def busy_holders(dask_scheduler):
        return [
            worker.name
            for worker in dask_scheduler.workers.values()
            if worker.processing and any(task.key.startswith("loads") for task in worker.has_what)
        ]

    def kill_one():
        while not finished.is_set() and not killed:
            killed.extend(client.run_on_scheduler(busy_holders)[:1])
            time.sleep(0.005)
        for name in killed:
            processes[name].kill()

    killer = threading.Thread(target=kill_one)
    killer.start()
    try:
        found = outcome(table, scheduler=client.scheduler.address)
    finally:
        finished.set()
        killer.join()
    assert processes[killed[0]].wait(10) != 0
    assert_same(found, outcome(table))


def test_a_silent_address_is_one_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            analyze(asking("churn"), "churn", scheduler=address)
