"""What selection asks of the boosting engine: candidates, scores of texts, and joint effects."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy import special

from siftlearn._core.arrays import Array
from siftlearn.boosting.explain import list_questions
from siftlearn.boosting.forest import Forest
from siftlearn.boosting.loop import Settings
from siftlearn.boosting.losses import ClassLoss, Loss, SquaredLoss
from siftlearn.boosting.predictor import Predictor
from siftlearn.boosting.training import Features, Trainer
from siftlearn.features.table import Table
from siftlearn.selection.sifting.study import Study

_STUMPS_PER_SCREEN, _MIN_SCREEN_ROUNDS = 60, 12
_ROWS_PER_PHRASE, _MIN_PHRASES, _MAX_PHRASES, _PHRASES_LISTED = 20, 20, 300, 50
N_FOLDS = 5
_SCREENING_TREES, _FINAL_TREES = 40, 150
_COLUMNS_KEPT = (64, 24, 14)
_SHUFFLES = 3


def _squared_loss(targets: Array, weights: Array) -> Loss:
    return SquaredLoss(targets, weights, 1.0)


def propose_columns(trainer: Trainer, residuals: Array) -> list[int]:
    """Boost stumps on each row of `residuals`; return the columns used, strongest first."""
    settings = Settings(max(_STUMPS_PER_SCREEN // len(residuals), _MIN_SCREEN_ROUNDS), 0.7, 1, 2)
    weights = np.tile(trainer.weights, (len(residuals), 1))
    gains = np.zeros(trainer.table.schema.n_columns)
    for fit in trainer.fit(_squared_loss, residuals, weights, settings):
        forest = fit.forest
        np.add.at(gains, forest.columns[forest.feature[forest.splits]], forest.gain[forest.splits])
    ranked: list[int] = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)].tolist()
    return ranked


def _fit(study: Study, trainer: Trainer, training: Array, settings: Settings) -> list[Forest]:
    """Boost one model of the target per mask of rows in `training`."""
    targets, make_loss = study.responses[0], _squared_loss
    if len(study.responses) > 1:
        targets, n_classes = study.target.values, int(study.target.values.max()) + 1

        def make_loss(targets: Array, weights: Array) -> Loss:
            return ClassLoss(targets, weights, n_classes, 1.0)

    targets = np.tile(targets, (len(training), 1))
    return [f.forest for f in trainer.fit(make_loss, targets, trainer.weights * training, settings)]


def _outputs(forest: Forest) -> Callable[[Table], Array]:
    """Return a function that gives a number, or the classes' chances, as (outputs, rows)."""
    predictor = Predictor(forest)
    if len(forest.intercept) == 1:
        return lambda table: predictor.scores(table).T
    return lambda table: special.softmax(predictor.scores(table), axis=1).T


def text_scores(study: Study, column: int) -> tuple[Array, list[str]]:
    """Score each half of the texts by the other half's phrases; list those that both found."""
    table, halves = study.table.select([column]), study.folds(2)
    n_rounds = int(np.clip(table.n_rows // _ROWS_PER_PHRASE, _MIN_PHRASES, _MAX_PHRASES))
    trainer, masks = Trainer(table, study.weights, Features()), halves == np.arange(2)[:, None]
    forests = _fit(study, trainer, masks, Settings(n_rounds, 0.5, 1, 2))
    scores = np.zeros((len(forests[0].intercept), table.n_rows))
    found: list[Counter[str]] = []
    for forest, unseen in zip(forests, ~masks, strict=True):
        own = _outputs(forest)(table.take(np.flatnonzero(unseen)))
        scores[:, unseen] = own - own.mean(axis=1, keepdims=True)
        found.append(Counter({str(q.feature): q.importance for q in list_questions(forest)}))
    agreed = (found[0] & found[1]) or (found[0] | found[1])
    return scores, [phrase for phrase, _ in agreed.most_common(_PHRASES_LISTED)]


def _donors(keys: Array | None, n_rows: int, random: np.random.Generator) -> Array:
    """Give each row another at random: with `keys`, one of about the same key."""
    order = random.permutation(n_rows)
    if keys is not None:
        order = order[np.argsort(keys[order], kind="stable")]
        order = order[np.argsort(np.arange(n_rows) + random.uniform(0, 6, n_rows))]
    donors = np.empty(n_rows, np.int64)
    donors[order] = np.roll(order, 1)
    return donors


def _fold_harms(
    study: Study, trainer: Trainer, closeness: Callable[[int], Array], held: Array, depth: int
) -> dict[int, Array]:
    """Fit trees without the `held` rows; return how shuffling each column harms those rows.

    A column is shuffled among rows that agree on its closest partner in the model, so that
    echoing that partner is no merit.
    """
    settings = Settings(_SCREENING_TREES, 0.15, depth, 10, seed=study.seed)
    columns = np.arange(study.table.schema.n_columns)
    for count in _COLUMNS_KEPT:
        if len(columns) > count:
            gains = _fit(study, trainer, ~held[None], settings)[0].importances()
            used = gains[gains > 0]
            # Leave room for all the columns that stand out, and a few more.
            count = max(count, 4 + int(np.sum(used > 3 * used.sum() / len(columns))))
            kept = np.argsort(-gains, kind="stable")[: min(count, len(used))]
            if not len(kept):
                return {}
            columns = np.sort(columns[kept])
            trainer = Trainer(study.table.select(columns.tolist()), study.weights, Features())
    forest = _fit(study, trainer, ~held[None], replace(settings, n_rounds=_FINAL_TREES))[0]
    gains, predict = forest.importances(), _outputs(forest)
    rows = np.flatnonzero(held)
    table = trainer.table.take(rows).select(list(range(len(columns))))
    truth = study.responses[:, rows]
    if len(truth) > 1:
        truth = study.target.values[rows] == np.arange(len(forest.intercept))[:, None]
    errors = np.square(predict(table) - truth).sum(axis=0)
    random, harms = np.random.default_rng(study.seed), {}
    for place in np.flatnonzero(gains).tolist():
        close = closeness(int(columns[place]))[columns]
        close[place] = 0
        partner = np.argmax(close**4 * gains)
        keys = table.values[:, partner] if close[partner] > 0 else None
        cells, harm = table.values[:, place].copy(), -errors
        for _ in range(_SHUFFLES):
            table.values[:, place] = cells[_donors(keys, len(rows), random)]
            harm = harm + np.square(predict(table) - truth).sum(axis=0) / _SHUFFLES
        table.values[:, place], harms[int(columns[place])] = cells, harm
    return harms


def joint_effects(
    study: Study, trainer: Trainer, closeness: Callable[[int], Array], depth: int
) -> dict[int, tuple[float, float]]:
    """Return the p-value and the mean held-out harm of each column that trees lean on."""
    folds = study.folds(N_FOLDS)
    masks = [folds == fold for fold in range(folds.max() + 1)]
    jobs = (delayed(_fold_harms)(study, trainer, closeness, held, depth) for held in masks)
    harms: dict[int, Array] = {}
    for held, found in zip(masks, Parallel()(jobs), strict=True):
        for column, harm in found.items():
            harms.setdefault(column, np.zeros(len(folds)))[held] = harm * study.weights[held]
    # Each pair of rows meets twice, once on either side, which at worst doubles the variance.
    return {
        column: (
            float(special.ndtr(-harm.sum() / np.sqrt(2 * study.noise(harm) + 1e-300))),
            max(float(harm.sum() / study.weights.sum()), 0.0),
        )
        for column, harm in harms.items()
    }
