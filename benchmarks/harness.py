"""Timing, peak memory, and the row that each benchmark reports."""

import gc
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple


@dataclass
class Row:
    """One line of the performance page. A row without times reports quality or memory alone."""

    work: str
    ours: float | None = None  # Seconds.
    peer: str = ""
    theirs: float | None = None  # Seconds.
    speedup: float = 2.0  # The target for theirs / ours.
    quality: str = ""  # Ours, then the peer's.
    holds: bool = True  # Whether the row's quality or memory target is met.
    memory: float | None = None  # Our peak megabytes beyond the input.

    @property
    def ratio(self) -> float | None:
        return self.theirs / self.ours if self.ours and self.theirs else None

    @property
    def met(self) -> bool:
        return bool(self.holds) and (self.ratio is None or self.ratio >= self.speedup)


class Timing(NamedTuple):
    """The best time of a job, what it returned, and the megabytes it added at its peak."""

    seconds: float
    result: Any
    memory: float


def _status_megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) / 1024 if found else float("nan")


def _run_once(job: Callable[[], Any]) -> Timing:
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = _status_megabytes("VmRSS")
    start = time.perf_counter()
    result = job()
    seconds = time.perf_counter() - start
    return Timing(seconds, result, _status_megabytes("VmHWM") - before)


def timed(job: Callable[[], Any], budget: float = 0.5, warm: bool = False) -> Timing:
    """Run `job` until `budget` seconds are spent, at least once, and keep the best time.

    `warm` adds an untimed first run, for any side that compiles.
    """
    if warm:
        job()
    gc.collect()
    time.sleep(0.1)  # Lets the other side's OpenMP or BLAS threads stop spinning.
    deadline = time.perf_counter() + budget
    first = _run_once(job)
    best = first.seconds
    while (start := time.perf_counter()) < deadline:
        job()
        best = min(best, time.perf_counter() - start)
    return first._replace(seconds=best)


def fastest(jobs: dict[str, Callable[[], Any]], warm: bool = False) -> tuple[str, Timing]:
    """Time each named peer, and return the quickest."""
    timings = {name: timed(job, warm=warm) for name, job in jobs.items()}
    return min(timings.items(), key=lambda item: item[1].seconds)


def race(
    work: str,
    ours: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    speedup: float = 2.0,
    score: Callable[[Any], float] | None = None,
    metric: str = "",
) -> Row:
    """Time our job beside the fastest of `peers`; `score` measures what each side returned."""
    our = timed(ours, warm=True)
    name, their = fastest(peers)
    quality = f"{metric} {score(our.result):.4g} vs {score(their.result):.4g}" if score else ""
    return Row(work, our.seconds, name, their.seconds, speedup, quality, memory=our.memory)


def _prepare_and_run(prepare: Callable[..., Callable[[], Any]], arguments: tuple) -> Timing:
    return _run_once(prepare(*arguments))


def isolated(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Timing:
    """Run the job that `prepare(*arguments)` returns, once, in a fresh process.

    Memory targets use this, because a used heap hides new allocations.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_prepare_and_run, prepare, arguments).result()
