"""The main job: choose a model, score it on rows that no choice has seen, and refit it."""

import math
import warnings

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.results import Reading, Result
from siftlearn.workflow.candidates import Candidate, fit
from siftlearn.workflow.choice import Choice, Progress, choose, silent
from siftlearn.workflow.cluster import Runner, runner_for
from siftlearn.workflow.findings import describe_features, describe_picture, giveaways
from siftlearn.workflow.problem import Problem
from siftlearn.workflow.scores import HeldOut, evaluate
from siftlearn.workflow.splits import assign_folds, at_most

# Folds are scored until they hold this many units, and this many outside the commonest class.
_ENOUGH_UNITS, _ENOUGH_RARE = 500, 50
_MAX_ROWS_FOR_SCORED_MODEL = 200_000
_MAX_SCORED_OUTPUTS = 2_000_000


def _attempt(
    problem: Problem, train: Array, held: Array | None
) -> tuple[Choice, tuple[Array, Array] | None]:
    """Make every choice on `train`, then predict `held` with the model and the baseline."""
    choice = choose(problem, train, Runner(problem))
    return choice, None if held is None else _predict(problem, choice, train, held)


def _predict(problem: Problem, choice: Choice, train: Array, held: Array) -> tuple[Array, Array]:
    X = problem.X(held)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = fit(problem, choice.candidate, train, choice.tuned)
    return model.outputs(X), fit(problem, Candidate("baseline"), train, {}).outputs(X)


def _held_out(problem: Problem, rows: Array, outputs: Array, baseline: Array) -> HeldOut:
    per_row = problem.y[rows], problem.weights[rows], problem.units[rows]
    return HeldOut(problem.target, *per_row, outputs, baseline)


def _choose_and_score(
    problem: Problem, runner: Runner, progress: Progress
) -> tuple[Choice, HeldOut, str]:
    """Hold out a fifth of a large table; repeat everything on several folds of a small one."""
    rows, seed = np.arange(problem.n_rows), problem.settings.seed
    folds = assign_folds(problem.units, problem.strata(rows), seed)
    n_folds, n_units = int(folds.max()) + 1, int(problem.units.max()) + 1
    enough = max(_ENOUGH_UNITS, _ENOUGH_RARE / problem.minority_share(rows))
    n_scored = min(n_folds, math.ceil(enough * n_folds / n_units))
    most_held = _MAX_SCORED_OUTPUTS // max(len(problem.target.spelled), 20)
    splits = [
        (
            at_most(rows[folds != fold], _MAX_ROWS_FOR_SCORED_MODEL, seed),
            at_most(rows[folds == fold], most_held, seed),
        )
        for fold in range(n_scored)
    ]
    scored = np.concatenate([held for _, held in splits])
    if n_scored == 1:
        choice = choose(problem, splits[0][0], runner, progress)
        progress("Scoring on held-out rows")
        (predicted,) = runner.map(_predict, [(choice, *splits[0])])
        method = (
            f"Scored on {len(scored):,} rows that were held out before any choice was made, with "
            f"a model of {len(splits[0][0]):,} other rows."
        )
        return choice, _held_out(problem, scored, *predicted), method
    progress(f"Selecting and comparing, {n_scored + 1} times over")
    *attempts, (choice, _) = runner.map(_attempt, [*splits, (rows, None)])
    outputs, baseline = (np.concatenate([a[1][part] for a in attempts]) for part in (0, 1))
    method = (
        f"Scored on {len(scored):,} rows in {n_scored} folds. For each fold, columns and model "
        "were chosen afresh without it."
    )
    return choice, _held_out(problem, scored, outputs, baseline), method


def run_job(
    problem: Problem,
    test: Problem | None,
    reading: Reading,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Result:
    """Do the main job. Given `test` rows, they alone are scored, and nothing learns from them."""
    rows = np.arange(problem.n_rows)
    with runner_for(problem, scheduler) as runner:
        if test is None:
            choice, held, method = _choose_and_score(problem, runner, progress)
        else:
            choice = choose(problem, rows, runner, progress)

    progress("Refitting on all rows")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model = fit(problem, choice.candidate, rows, choice.tuned)
    reading.warnings += dict.fromkeys(str(warning.message) for warning in caught)
    if test is not None:
        baseline = fit(problem, Candidate("baseline"), rows, {})
        outputs = (each.outputs(test.features.X) for each in (model, baseline))
        held = _held_out(test, np.arange(test.n_rows), *outputs)
        method = f"Scored on the {test.n_rows:,} test rows, which took no part in any choice."

    progress("Describing the model")
    scores, evaluation = evaluate(held, problem.minority_share(rows), method)
    features = describe_features(problem, choice, model)
    reading.warnings += giveaways(problem, features)
    if choice.candidate.unordered:
        reading.warnings.append(
            f"{problem.target.name} is predicted better with its levels unordered. If its "
            "numbers only name classes, pass --task class."
        )
    return Result(
        target=problem.target.name,
        task=problem.target.task,
        labels=problem.target.spelled,
        score=scores[0],
        other_scores=scores[1:],
        selected=[feature.name for feature in features.values() if feature.selected],
        fdr=problem.settings.fdr,
        features=list(features.values()),
        model=model,
        model_name=choice.candidate.name(problem),
        model_columns=[problem.features.names[column] for column in choice.candidate.columns],
        comparison=choice.comparison,
        evaluation=evaluation,
        reading=reading,
        picture=describe_picture(problem, model),
    )
