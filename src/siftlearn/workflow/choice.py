"""Every choice that the main job makes from the target: columns, model and settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from siftlearn._core.arrays import Array
from siftlearn.io.errors import counted
from siftlearn.results import Comparison, Trial
from siftlearn.workflow.candidates import Candidate, families
from siftlearn.workflow.cluster import Runner
from siftlearn.workflow.problem import Problem
from siftlearn.workflow.race import Race
from siftlearn.workflow.scores import LOSS_NAMES
from siftlearn.workflow.sifting import Sifted, sift
from siftlearn.workflow.splits import at_most

Progress = Callable[[str], None]

# Choices are made on a sample of a large table: more rows would seldom change them.
_MAX_ROWS, _MAX_CELLS, _MIN_ROWS = 50_000, 10_000_000, 12_000
_MIN_RARE_ROWS, _MAX_ROWS_FOR_RARE = 1000, 200_000
_INTERACTION_DEPTH = 4


@dataclass
class Choice:
    """The selection, the kept candidate with its settings, and the evidence for it."""

    sifted: Sifted
    candidate: Candidate
    tuned: dict[str, Any]
    comparison: Comparison


def silent(stage: str) -> None:
    """Report no progress."""


def _row_limit(problem: Problem, rows: Array) -> int:
    X = problem.features.X
    width = X.nnz / problem.n_rows if sparse.issparse(X) else len(problem.features.names)
    usual = np.clip(_MAX_CELLS / max(width, 1), _MIN_ROWS, _MAX_ROWS)
    return int(max(usual, min(_MIN_RARE_ROWS / problem.minority_share(rows), _MAX_ROWS_FOR_RARE)))


def _reason(problem: Problem, trials: list[Trial], kept: Candidate, sifted: Sifted) -> str:
    best = min(trials, key=lambda trial: trial.gap)
    if problem.settings.model != "auto":
        reason = "This kind of model was asked for."
    elif kept.family == "baseline":
        return "No model beat the baseline by more than noise."
    elif best.gap == 0:
        reason = "It did best, and no simpler model came within noise of it."
    else:
        reason = (
            f"It is the simplest model within noise of the best, {best.name} on "
            f"{counted(best.n_columns, 'column')}."
        )
    if kept.columns != sifted.columns and sifted.columns:
        reason += " It reads every column, because the selected ones alone were less accurate."
    return reason


def choose(problem: Problem, rows: Array, runner: Runner, progress: Progress = silent) -> Choice:
    """Select columns and a model, seeing only `rows`."""
    rows = at_most(rows, _row_limit(problem, rows), problem.settings.seed)
    tried, every = families(problem), tuple(range(len(problem.features.names)))
    progress("Selecting columns")
    (sifted,) = runner.map(sift, [(rows,)])

    progress("Comparing models")
    race, baseline = Race(problem, rows, runner), Candidate("baseline")
    entrants = [
        Candidate(f, columns) for f in tried for columns in (sifted.columns, every) if columns
    ]
    if problem.settings.model == "auto":
        entrants.append(baseline)
    else:
        race.run([baseline])
    kept = race.run(entrants)

    if kept.family == "trees" and kept.columns != sifted.columns:
        progress("Looking for columns that act together")
        (deeper,) = runner.map(sift, [(rows, _INTERACTION_DEPTH)])
        if set(deeper.columns) - set(sifted.columns):
            kept = race.run([kept, Candidate("trees", deeper.columns)])
            if kept.columns == deeper.columns or len(deeper.columns) > len(sifted.columns):
                sifted = deeper
    if problem.target.guessed_order and kept.family != "bayes":
        # Numbered classes look like a rating; their order must not cost accuracy.
        progress("Checking that the levels are ordered")
        like = kept if kept.columns else Candidate(tried[0], every)
        kept = race.run([kept, like._replace(unordered=True)])

    trials = race.trials(kept)
    reason = _reason(problem, trials, kept, sifted)
    comparison = Comparison(LOSS_NAMES[problem.target.task], len(rows), trials, reason)
    return Choice(sifted, kept, race.tuned[kept], comparison)
