"""The one boosting loop."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn._core.progress import progress_bar
from siftlearn.boosting.grower import Grower
from siftlearn.boosting.losses import Loss
from siftlearn.boosting.source import NODE, Source


@dataclass(frozen=True)
class Settings:
    """How long and how boldly to boost."""

    n_rounds: int
    learning_rate: float
    max_depth: int = 1
    min_leaf: float = 0.0
    subsample: float = 1.0
    patience: int = 30
    seed: int = 0
    verbose: bool = False
    column_share: float = 1.0


@dataclass
class History:
    """Each round's trees, for all models together. Node m of a round is the root of model m."""

    # Raw bytes, since NumPy copies and joins structured arrays field by field.
    node_bytes: list[bytes] = field(default_factory=list)
    values: list[Array] = field(default_factory=list)  # In the loss's own unit.
    thresholds: list[Array] = field(default_factory=list)
    held_out: list[tuple[int, float]] = field(default_factory=list)  # (rounds, mean loss)

    def all_nodes(self) -> Array:
        """Return the nodes of every round, end to end; `left` and `parent` count within a round."""
        return np.frombuffer(b"".join(self.node_bytes), NODE)


class _Monitor:
    """Follows the scores of held-out rows, and tells when their loss has stopped falling."""

    def __init__(self, loss: Loss, held_weights: Array, patience: int) -> None:
        self._loss, self._patience = loss, patience
        self._cells = np.flatnonzero(held_weights)
        models, self._rows = np.divmod(self._cells, held_weights.shape[1])
        self._weights = held_weights.ravel()[self._cells] / held_weights.sum()
        self._bounds = np.searchsorted(models, np.arange(len(held_weights) + 1))
        self._scores = loss.intercepts[models]
        self.curve: list[tuple[int, float]] = []
        self.best_round, self._best_loss, self._next_check = 1, np.inf, 1

    def is_done(self, n_rounds: int, values: Array, leaf_of: Array, is_last: bool) -> bool:
        self._scores += values.take(leaf_of.take(self._cells), axis=0)
        if n_rounds < self._next_check and not is_last:
            return False
        self._next_check = n_rounds + 1 + n_rounds // 16
        mean = 0.0
        for model in np.flatnonzero(np.diff(self._bounds)).tolist():
            own = slice(self._bounds[model], self._bounds[model + 1])
            mean += self._loss.total_loss(
                model, self._scores[own], self._rows[own], self._weights[own]
            )
        self.curve.append((n_rounds, mean))
        # A gain that is negligible beside the first loss, or beside both what has been gained and
        # what is left, is not worth more rounds.
        first = self.curve[0][1]
        if mean < self._best_loss - max(1e-4 * first, min(1e-3 * (first - mean), 0.02 * mean)):
            self.best_round, self._best_loss = n_rounds, mean
        return n_rounds - self.best_round >= max(self._patience, self.best_round // 3)


def _draw_rows(weights: Array, share: float, random: np.random.Generator) -> Array:
    draws = np.where(weights > 0, random.random(weights.shape), np.inf)
    drawn: Array = draws <= np.maximum(share, draws.min(axis=1, keepdims=True))
    return drawn


def boost(
    sources: Sequence[Source], loss: Loss, settings: Settings, held_weights: Array | None = None
) -> History:
    """Boost all of the loss's models together.

    `held_weights`, of shape (models, rows), is positive for the rows that judge a model instead
    of training it. The history then ends at the round where their loss was least.
    """
    held = np.zeros(loss.weights.shape) if held_weights is None else held_weights
    monitor = _Monitor(loss, held, settings.patience) if held.any() else None
    grower = Grower(
        sources,
        loss.criterion,
        loss.stats,
        loss.weights,
        held > 0,
        settings.max_depth,
        settings.min_leaf,
    )
    level, leaf_of, history = grower.level, grower.leaf_of, History()
    draws_rows, random = settings.subsample < 1, np.random.default_rng(settings.seed)
    with progress_bar("Boosting", settings.n_rounds, settings.verbose) as advance:
        for n_rounds in range(1, settings.n_rounds + 1):
            totals = loss.totals
            if draws_rows:
                drawn = _draw_rows(loss.weights, settings.subsample, random)
                grower.train_on(drawn)
                totals = np.einsum("mr,mrop->mop", drawn, loss.stats, order="C")
            count = grower.grow(loss.criterion, totals)
            nodes = level.nodes[:count]
            values, notice = loss.step(nodes, level.totals[:count], leaf_of, settings.learning_rate)
            history.node_bytes.append(nodes.tobytes())
            history.values.append(values)
            history.thresholds.append(loss.thresholds)
            advance()
            if monitor and monitor.is_done(
                n_rounds, values, leaf_of, n_rounds == settings.n_rounds
            ):
                break
            if notice and settings.max_depth == 1 and not draws_rows:
                for source in sources:
                    source.rescaled(level, notice)
    if monitor:
        history.held_out = monitor.curve
        for rounds in (history.node_bytes, history.values, history.thresholds):
            del rounds[monitor.best_round :]
    return history
