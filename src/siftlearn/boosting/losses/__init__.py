"""Losses: each turns scores into per-row statistics, and node sums into values."""

from siftlearn.boosting.losses.base import Loss
from siftlearn.boosting.losses.likelihood import ClassLoss, CumulativeLogitLoss
from siftlearn.boosting.losses.rescaling import ExponentialLoss, SquaredLoss

__all__ = ["ClassLoss", "CumulativeLogitLoss", "ExponentialLoss", "Loss", "SquaredLoss"]
