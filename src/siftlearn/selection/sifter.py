"""Selection at a stated false-discovery rate."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.blas import one_blas_thread
from siftlearn._core.checks import check_integer, check_number, check_seed
from siftlearn._core.progress import progress_bar
from siftlearn._core.state import require
from siftlearn.boosting.training import Features, Trainer
from siftlearn.features.binning import bin_table
from siftlearn.features.copies import number_groups
from siftlearn.selection.base import Selector, encode_target
from siftlearn.selection.sifting.additive import AdditiveModel
from siftlearn.selection.sifting.boosted import N_FOLDS, joint_effects, propose_columns, text_scores
from siftlearn.selection.sifting.evidence import q_values
from siftlearn.selection.sifting.kinship import RELATED, Kinship
from siftlearn.selection.sifting.shapes import score_shape
from siftlearn.selection.sifting.study import Study

_MAX_DEPTH = 32


class _Verdicts(NamedTuple):
    """Per column. Only a group's representative is judged."""

    groups: Array
    q_values: Array
    importances: Array
    phrases: dict[int, list[str]]


def _related(kinship: Kinship, column: int) -> Array:
    closeness = kinship.closeness(column)
    return np.where(closeness > RELATED, closeness, 0.0)


def _judge(study: Study, max_depth: int, duplicate_correlation: float, verbose: bool) -> _Verdicts:
    table, n_columns = study.table, study.table.schema.n_columns
    p_values, (risks, importances, q) = np.ones(n_columns), np.zeros((3, n_columns))
    phrases: dict[int, list[str]] = {}
    with progress_bar("Selecting", 3 + len(table.texts) + (max_depth > 1), verbose) as advance:
        bins = bin_table(table, study.weights)
        advance()
        kinship = Kinship(table, bins)
        groups = kinship.groups(duplicate_correlation)
        first_texts: dict[tuple[str, ...], int] = {}
        for column, texts in table.texts.items():
            groups[column] = first_texts.setdefault(tuple(texts.tolist()), column)
        searched = (groups == np.arange(n_columns)) & (bins.heights > 1)
        judged = searched | np.isin(np.arange(n_columns), list(first_texts.values()))
        if not (judged.any() and study.responses.any()) or study.folds(N_FOLDS).max() < 2:
            return _Verdicts(groups, np.ones(n_columns), importances, phrases)
        advance()

        model = AdditiveModel(study, bins, kinship, judged)
        for column in first_texts.values():
            scores, phrases[column] = text_scores(study, column)
            model.shapes[column] = score_shape(scores)
            advance()
        leaders = replace(bins, heights=np.where(searched, bins.heights, 1))
        trainer = Trainer(replace(table, texts={}), study.weights, Features(), leaders)
        found = model.search(lambda left: [*phrases, *propose_columns(trainer, left)])
        for column in model.evidence:
            p_values[column] = model.p_value(column)
        for column, risk in found.items():
            risks[column], importances[column] = risk, model.effect(column).var(axis=1).mean()
        advance()

        if max_depth > 1:
            joint = joint_effects(study, trainer, partial(_related, kinship), max_depth)
            for column, (p_value, harm) in joint.items():
                if p_value < max(p_values[column], risks[column] / judged.sum()):
                    p_values[column], risks[column] = p_value, 0.0
                importances[column] = max(importances[column], harm / 2)
            p_values = np.minimum(2 * p_values, 1.0)  # Each column had two chances.
    q[:] = 1.0
    q[judged] = q_values(p_values[judged], risks[judged])
    return _Verdicts(groups, q[groups], importances / (importances.sum() or 1.0), phrases)


class Sifter(Selector):
    """Keep the columns that add information given the others, at a false-discovery rate.

    Duplicates are grouped, boosted stumps propose columns, and each is tested given the rest and
    against the columns that it correlates with. An empty selection is a valid answer.

    Parameters
    ----------
    fdr : float, default=0.1
        The expected share of false columns among those kept.
    max_depth : int, default=1
        Above 1, trees of this depth also look for columns that act only together.
    duplicate_correlation : float, default=0.98
        Columns with this absolute Pearson or Spearman correlation are judged as one.
    task : {"auto", "class", "rating", "number"}, default="auto"
        "auto" is a rating if the levels have a stated order, a class for text or at most 20
        distinct whole numbers, and otherwise a number.
    order : list, optional
        A rating's levels from low to high.
    categorical_features, text_features : list of names or positions
        Columns to read as categories or as text, besides those recognised.
    random_state : int or RandomState, optional
        Without one, fits still repeat exactly.
    n_jobs : int, default=-1
        Threads. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    q_values_ : ndarray of shape (columns,)
        The least `fdr` at which each column's group is selected.
    groups_ : ndarray of shape (columns,)
        The position of each column's representative; equal entries are duplicates.
    importances_ : ndarray of shape (columns,)
        Each representative's share of what the columns explain.
    phrases_ : dict of int to list of str
        For each selected text column, by position, the phrases that matter most.
    task_ : str

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 50))
    >>> X[:, 9] = -2 * X[:, 3]
    >>> sifter = Sifter().fit(X, X[:, 3] + X[:, 7] ** 2 > 1)
    >>> sifter.get_support(indices=True).tolist(), int(sifter.groups_[9])
    ([3, 7], 3)
    """

    _state = ("support_", "q_values_", "groups_", "importances_", "phrases_", "task_")

    def __init__(
        self,
        fdr: float = 0.1,
        *,
        max_depth: int = 1,
        duplicate_correlation: float = 0.98,
        task: str = "auto",
        order: Any = None,
        categorical_features: Any = None,
        text_features: Any = "auto",
        random_state: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.fdr = fdr
        self.max_depth = max_depth
        self.duplicate_correlation = duplicate_correlation
        self.task = task
        self.order = order
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Judge the columns of X, of shape (rows, columns), for y of shape (rows,).

        Rows that share a label in `groups`, like identical rows, count as one piece of evidence.
        """
        fdr = check_number("fdr", self.fdr, 0, 1, "()")
        max_depth = check_integer("max_depth", self.max_depth, 1, _MAX_DEPTH)
        closest = check_number("duplicate_correlation", self.duplicate_correlation, 0.5, 1, "[]")
        table, weights = self._read_training(X, sample_weight)
        target = encode_target(y, self.task, self.order, weights)
        groups, seed = number_groups(groups, table.n_rows), check_seed(self.random_state)
        study = Study.of(table, target, weights, groups, seed)
        with one_blas_thread():
            verdicts = _judge(study, max_depth, closest, bool(self.verbose))
        self.groups_, self.q_values_, self.importances_, phrases = verdicts
        self.support_ = (self.q_values_ <= fdr) & (self.groups_ == np.arange(len(self.groups_)))
        self.phrases_ = {column: own for column, own in phrases.items() if self.support_[column]}
        self.task_ = target.task
        return self

    def _check_state(self) -> None:
        super()._check_state()
        require(self.q_values_.shape == self.groups_.shape == self.support_.shape, "q-values")
