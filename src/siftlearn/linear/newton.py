"""The Newton iteration that every fit runs.

Minimises loss(X·coef, offsets) + penalty(coef). A `Stepper` solves the quadratic model of the
loss, with the offsets eliminated; a backtracking search makes each step a descent. The iteration
stops after a step that was expected to gain less than `tol` of the objective. That expectation,
the Newton decrement, depends on the units of neither X nor y.
"""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple, Protocol

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.linear.losses import Loss, Terms

_MAX_HALVINGS = 50
# Gains below this share of the null model's loss are rounding.
_ROUNDING = 1e-15
# Without a penalty, scores that still move this far for so small a gain are running away.
_RUNAWAY_CHANGE, _RUNAWAY_GAIN = 0.02, 1e-11


class Outcome(Enum):
    CONVERGED = "converged"
    STOPPED = "stopped"
    SEPARATED = "separated"


class Step(NamedTuple):
    """A proposed move. `penalty_change` and `take` are given the share of it to go."""

    scores: Array
    penalty_change: Callable[[float], float]
    take: Callable[[float], None]
    may_stretch: bool = False  # Whether shares above 1 make sense, and are worth trying.


class Stepper(Protocol):
    def penalty_value(self, point: "Point") -> float: ...

    def propose(self, point: "Point", enough: float) -> Step: ...


class Point:
    """The current scores and offsets, with the loss there."""

    def __init__(self, loss: Loss) -> None:
        self.loss, self.offsets = loss, loss.null_offsets()
        self.scores = np.zeros((loss.n_outputs, len(loss.targets)))
        terms = loss.evaluate(self.scores, self.offsets)
        assert terms is not None
        self.terms: Terms = terms
        self.null_value = terms.value
        self.n_steps = 0
        self.last_gain = np.inf  # What the last step was expected to gain.
        self.last_share = 1.0  # How much of it was taken.

    def descend(self, stepper: Stepper, tol: float, n_steps: int, unpenalised: bool) -> Outcome:
        """Take up to `n_steps` Newton steps."""
        self.last_gain, self.last_share = np.inf, 1.0
        rounding = _ROUNDING * self.null_value
        for _ in range(n_steps):
            enough = tol * (self.terms.value + stepper.penalty_value(self)) + tol * rounding
            step = stepper.propose(self, enough)
            has_moved = self._search(step, rounding)
            if unpenalised and not self.loss.is_quadratic and self._is_moving(step):
                if self.last_gain <= _RUNAWAY_GAIN * self.null_value:
                    return Outcome.SEPARATED
            elif self.last_gain <= max(enough, 1e-6 * rounding):
                return Outcome.CONVERGED
            if not has_moved:
                return Outcome.CONVERGED if self.last_gain <= 1e3 * rounding else Outcome.STOPPED
        return Outcome.STOPPED

    def jump(self, scores: Array, offsets: Array, penalty_change: float) -> bool:
        """Move there if the objective is lower, and say whether it was."""
        trial = self.loss.evaluate(scores, offsets)
        if trial is None or not trial.value + penalty_change < self.terms.value:
            return False
        self.scores, self.offsets, self.terms = scores, offsets, trial
        return True

    def _stretch(self, step: Step, offset_step: Array) -> float:
        """Go on past a whole step while that pays, as it does where a log-loss flattens."""
        share = 1.0
        for more in (0.3, 0.4, 0.6, 0.9, 1.3):
            scores, offsets = self.scores + more * step.scores, self.offsets + more * offset_step
            penalty = step.penalty_change(share + more) - step.penalty_change(share)
            if not self.jump(scores, offsets, penalty):
                break
            share += more
        return share

    def _is_moving(self, step: Step) -> bool:
        if self.last_gain > 1e-4 * self.null_value:
            return False
        weights = self.loss.weights
        change = step.scores if weights.all() else step.scores[:, weights > 0]
        change = change if len(change) == 1 else change - change.mean(axis=0)
        return bool(np.ptp(change, axis=1).max() > _RUNAWAY_CHANGE)

    def _search(self, step: Step, rounding: float) -> bool:
        """Take the longest of the step's halvings that descends; say whether there was one."""
        terms, offset_step = self.terms, self.terms.offset_step(step.scores)
        slope = np.vdot(terms.gradient, step.scores) + terms.offset_gradient @ offset_step
        slope += step.penalty_change(1.0)
        self.last_gain, self.last_share = -0.5 * float(slope), 1.0
        self.n_steps += 1
        for _ in range(_MAX_HALVINGS if slope < 0 else 0):
            share = self.last_share
            scores, offsets = self.scores + share * step.scores, self.offsets + share * offset_step
            trial = self.loss.evaluate(scores, offsets)
            limit = terms.value + 1e-2 * share * slope - step.penalty_change(share)
            if trial is not None and trial.value <= limit + 4 * _ROUNDING * terms.value:
                gain = terms.value - trial.value - step.penalty_change(share)
                self.scores, self.offsets, self.terms = scores, offsets, trial
                if (
                    step.may_stretch
                    and share == 1
                    and gain > 1.05 * self.last_gain > 1e6 * rounding
                ):
                    share = self._stretch(step, offset_step)
                step.take(share)
                return True
            if self.last_gain <= rounding:
                break
            self.last_share /= 2
        return False
