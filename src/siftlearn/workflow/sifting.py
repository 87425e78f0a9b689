"""Which columns carry information, as the main job and `siftlearn select` ask it."""

from dataclasses import dataclass, field

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.results import Feature, Phrase
from siftlearn.selection.sifter import Sifter
from siftlearn.workflow.problem import Problem


@dataclass
class Sifted:
    """Per column: whether it is selected, its q-value, its group's representative, its weight."""

    support: Array
    q_values: Array
    groups: Array
    importances: Array
    phrases: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def unjudged(cls, support: Array, importances: Array) -> "Sifted":
        """A choice of columns that no test backs."""
        return cls(support, np.full(len(support), np.nan), np.arange(len(support)), importances)

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.support).tolist())

    def ranked(self, problem: Problem, importances: Array) -> dict[int, Feature]:
        """Describe each group that is selected or has importance, by column, strongest first."""
        names = problem.features.names
        totals = np.bincount(self.groups, importances, len(names))
        totals = totals / (totals.sum() or 1.0)
        shown = np.flatnonzero(self.support | (totals > 0))
        shown = shown[np.lexsort((self.q_values[shown], -totals[shown]))]
        duplicates: dict[int, list[str]] = {}
        for column in np.flatnonzero(self.groups != np.arange(len(names))).tolist():
            duplicates.setdefault(int(self.groups[column]), []).append(names[column])
        return {
            column: Feature(
                names[column],
                problem.features.kind(column),
                float(totals[column]),
                None if np.isnan(self.q_values[column]) else float(self.q_values[column]),
                bool(self.support[column]),
                duplicates.get(column, []),
                phrases=[Phrase(text) for text in self.phrases.get(column, [])],
            )
            for column in shown.tolist()
        }


def sift(problem: Problem, rows: Array, max_depth: int = 1, verbose: bool = False) -> Sifted:
    """Select columns on `rows` at the problem's false-discovery rate."""
    features, settings = problem.features, problem.settings
    n_columns = len(features.names)
    if features.image_shape or np.ptp(problem.y[rows]) == 0:
        # An image's features are rectangles, which the model finds for itself.
        return Sifted.unjudged(np.zeros(n_columns, bool), np.zeros(n_columns))
    sifter = Sifter(
        fdr=settings.fdr,
        max_depth=max_depth,
        task=problem.target.task,
        random_state=settings.seed,
        n_jobs=settings.n_jobs,
        verbose=verbose,
        **features.typing(range(n_columns)),
    )
    sifter.fit(
        problem.X(rows),
        problem.y[rows],
        sample_weight=problem.sample_weight(rows),
        groups=problem.groups(rows),
    )
    return Sifted(
        sifter.get_support(), sifter.q_values_, sifter.groups_, sifter.importances_, sifter.phrases_
    )
