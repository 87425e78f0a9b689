"""Cross-validation that drops a candidate as soon as it cannot be the one kept."""

import math
import warnings
from typing import Any

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.results import Trial
from siftlearn.workflow.candidates import Candidate, fit, tuned_by
from siftlearn.workflow.cluster import Runner
from siftlearn.workflow.problem import Problem
from siftlearn.workflow.scores import row_losses
from siftlearn.workflow.splits import assign_folds, standard_error

_ENOUGH_ROWS = 2000
_MIN_ROWS_TO_DROP = 60
# With many rows any gap is significant; one below this share of the loss still does not matter.
_NEGLIGIBLE = 0.005
# How unlikely a comeback must be, in standard deviations. A simpler model gets more patience.
_PATIENCE_WITH_COMPLEX, _PATIENCE_WITH_SIMPLE = 1.3, 2.0


def _try(
    problem: Problem, candidate: Candidate, train: Array, held: Array, tuned: dict[str, Any]
) -> tuple[Array, dict[str, Any]]:
    with warnings.catch_warnings():
        # A trial that stops short just scores worse; the kept model's warnings are reported.
        warnings.simplefilter("ignore")
        model = fit(problem, candidate, train, tuned)
    outputs = model.outputs(problem.X(held))
    return row_losses(outputs, problem.y[held], problem.target.task), tuned_by(model)


class Race:
    """Candidates' losses on the same folds of `rows`, row by row, so that they compare in pairs."""

    def __init__(self, problem: Problem, rows: Array, runner: Runner) -> None:
        self.problem, self.runner = problem, runner
        folds = assign_folds(problem.units[rows], problem.strata(rows), problem.settings.seed + 1)
        # Rare classes need more rows to tell two models apart.
        enough = _ENOUGH_ROWS / min(1.0, 5 * problem.minority_share(rows))
        n_folds = min(int(folds.max()) + 1, math.ceil(enough * (folds.max() + 1) / len(rows)))
        self.splits = [(rows[folds != fold], rows[folds == fold]) for fold in range(n_folds)]
        self.losses: dict[Candidate, list[Array]] = {}
        self.tuned: dict[Candidate, dict[str, Any]] = {}

    def rows(self, n_folds: int) -> Array:
        return np.concatenate([held for _, held in self.splits[:n_folds]])

    def loss(self, candidate: Candidate, n_folds: int) -> float:
        losses = np.concatenate(self.losses[candidate][:n_folds])
        return float(np.average(losses, weights=self.problem.weights[self.rows(n_folds)]))

    def gap(self, candidate: Candidate, rival: Candidate, n_folds: int) -> tuple[float, float]:
        """Return how much more the candidate loses than its rival, and the noise in that."""
        ours, theirs = (np.concatenate(self.losses[c][:n_folds]) for c in (candidate, rival))
        rows = self.rows(n_folds)
        weights, units = self.problem.weights[rows], self.problem.units[rows]
        gap = float(np.average(ours - theirs, weights=weights))
        error = standard_error(ours - theirs - gap, weights, units)
        return gap, max(error, _NEGLIGIBLE * self.loss(rival, n_folds))

    def _is_beaten(self, candidate: Candidate, rival: Candidate, n_folds: int) -> bool:
        """Whether the folds to come are unlikely to keep the candidate ahead of this rival.

        In the end a model must beat a simpler one by the noise, and may trail a more complex
        one by as much. Those bounds are widened by what the unseen rows could still change.
        """
        gap, noise = self.gap(candidate, rival, n_folds)
        seen = n_folds / len(self.splits)
        if rival.complexity < candidate.complexity:
            return gap >= noise * (_PATIENCE_WITH_COMPLEX * math.sqrt(1 - seen) - math.sqrt(seen))
        return gap > noise * (_PATIENCE_WITH_SIMPLE * math.sqrt(1 - seen) + math.sqrt(seen))

    def _validate(self, candidates: list[Candidate], fold: int) -> None:
        waiting = [c for c in candidates if len(self.losses.setdefault(c, [])) <= fold]
        jobs = [(c, *self.splits[fold], self.tuned.get(c, {})) for c in waiting]
        for candidate, (losses, tuned) in zip(waiting, self.runner.map(_try, jobs), strict=True):
            self.losses[candidate].append(losses)
            self.tuned[candidate] = tuned

    def run(self, candidates: list[Candidate]) -> Candidate:
        """Return the simplest candidate within noise of the best."""
        alive = sorted(dict.fromkeys(candidates), key=lambda candidate: candidate.complexity)
        for done in range(1, len(self.splits) + 1):
            self._validate(alive, done - 1)
            best = alive[int(np.argmin([self.loss(candidate, done) for candidate in alive]))]
            if done < len(self.splits) and len(self.rows(done)) >= _MIN_ROWS_TO_DROP:
                alive = [
                    c
                    for c in alive
                    if c == best or not any(self._is_beaten(c, r, done) for r in alive if r != c)
                ]
            if len(alive) == 1:
                break
        return next(c for c in alive if np.less_equal(*self.gap(c, best, done)))

    def trials(self, kept: Candidate) -> list[Trial]:
        """Describe each candidate. One dropped early is placed by its gap to the kept one."""
        trials, n_folds = [], len(self.losses[kept])
        for candidate in sorted(self.losses, key=lambda candidate: candidate.complexity):
            folds = len(self.losses[candidate])
            gap, noise = self.gap(candidate, kept, min(folds, n_folds))
            loss = max(self.loss(kept, n_folds) + gap, 0.0)
            name, width = candidate.name(self.problem), len(candidate.columns)
            trials.append(Trial(name, width, loss, gap, noise, folds, candidate == kept))
        return trials
