"""The elastic-net penalty, with a strength for each coefficient."""

from typing import NamedTuple

import numpy as np

from siftlearn._core.arrays import Array


class Penalty(NamedTuple):
    """The sum of l1·|coef| + l2·coef²/2."""

    l1: Array
    l2: Array

    @classmethod
    def of(cls, alpha: float, l1_ratio: float, scales: Array) -> "Penalty":
        return cls(alpha * l1_ratio * scales, alpha * (1 - l1_ratio) * scales**2)

    def take(self, positions: Array) -> "Penalty":
        return Penalty(self.l1[positions], self.l2[positions])

    def value(self, coef: Array) -> float:
        return float(self.l1 @ np.abs(coef) + 0.5 * (self.l2 * coef) @ coef)

    def change(self, old: Array, new: Array) -> float:
        """Return value(new) - value(old), without losing a small difference to rounding."""
        lasso = self.l1 @ (np.abs(new) - np.abs(old))
        return float(lasso + 0.5 * (self.l2 * (new - old)) @ (new + old))
