"""Where a job's independent fits run: through joblib, here or on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed, parallel_config

from siftlearn.io import InputError
from siftlearn.workflow.problem import Problem

_SECONDS_TO_CONNECT = 10
_SECONDS_TO_WAIT_FOR_A_WORKER = 60


def _run_alone(function: Callable[..., Any], problem: Problem, arguments: tuple[Any, ...]) -> Any:
    # A task that waited on tasks of its own would hold its worker, and lose them with it.
    with parallel_config(backend="sequential"):
        return function(problem, *arguments)


@dataclass
class Runner:
    """Runs `function(problem, *arguments)` for many arguments, and returns the results in order."""

    problem: Any  # The problem, or a cluster's handle on it.

    def map(self, function: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        # Packed in a tuple, arrays travel with their task. Bare ones joblib would scatter to a
        # worker, and lose with it.
        tasks = (delayed(_run_alone)(function, self.problem, each) for each in arguments)
        return list(Parallel(batch_size=1, pre_dispatch="all")(tasks))


@contextmanager
def runner_for(problem: Problem, scheduler: str | None) -> Iterator[Runner]:
    """Yield a runner on joblib's current backend, or on the Dask scheduler at an address."""
    if scheduler is None:
        yield Runner(problem)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {scheduler}.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_WAIT_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {scheduler} has no workers.") from None
        # Scattered data dies with the workers that hold it. As a task's result it is sent just
        # once too, but the scheduler can make it again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            handle = client.submit(pickle.loads, pickle.dumps(problem), pure=False)
        with parallel_config(backend="dask", client=client, n_jobs=-1):
            yield Runner(handle)
