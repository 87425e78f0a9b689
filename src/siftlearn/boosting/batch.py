"""Many two-class boosters over one table, which is read and binned once."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from siftlearn._core.arrays import Array
from siftlearn._core.checks import apply_class_weight
from siftlearn._core.progress import progress_bar
from siftlearn._core.threads import map_spans
from siftlearn.boosting.classes import ClassBooster
from siftlearn.boosting.training import Fit

# Enough to share each block of codes and the loop's overhead; few enough to stay in cache.
_MODELS_IN_STEP = 5


def fit_dichotomies(
    template: ClassBooster, X: Any, labels: Array, code_book: Array, sample_weight: Array
) -> list[ClassBooster]:
    """Fit a copy of `template` to each column of `code_book`, of shape (classes, columns).

    A row with label c is class 1 where `code_book[c]` is positive, class 0 where it is negative,
    and left out where it is zero.
    """
    booster = clone(template)
    table, weights = booster._read_for_fit(X, sample_weight)
    booster.classes_ = np.arange(2)
    trainer, rows, _ = booster._prepare(table, weights, None)
    settings, labels = booster._settings(), labels[rows]
    held_out = booster._held_out(trainer, labels, None, settings)

    def fit(start: int, stop: int) -> list[Fit]:
        signs = code_book.T[start:stop, labels]
        targets = (signs > 0).astype(np.int32)
        weights = [
            apply_class_weight(booster.class_weight, booster.classes_, own, trainer.weights * used)
            for own, used in zip(targets, signs != 0, strict=True)
        ]
        quiet = replace(settings, verbose=False, seed=settings.seed + start)
        fits = trainer.fit(booster._make_loss, targets, np.array(weights), quiet, held_out)
        advance()
        return fits

    n_batches = -(-code_book.shape[1] // _MODELS_IN_STEP)
    with progress_bar("Boosting", n_batches, settings.verbose) as advance:
        batches = map_spans(fit, code_book.shape[1], _MODELS_IN_STEP, table.n_threads)
    fitted = []
    for own in (own for batch in batches for own in batch):
        fitted.append(copy(booster))
        fitted[-1]._adopt(own)
    return fitted


def dichotomy_log_odds(boosters: list[ClassBooster], X: Any) -> Array:
    """Return the scores, of shape (rows, boosters), of what `fit_dichotomies` returned."""
    table = boosters[0]._read(X)
    if table.is_sparse:
        table = replace(table, values=table.values.tocsr())

    def score(start: int, stop: int) -> Array:
        return boosters[start]._predictor.scores(table)

    n_threads = table.n_threads if table.n_rows > 100 else 1
    return np.hstack(map_spans(score, len(boosters), 1, n_threads))
