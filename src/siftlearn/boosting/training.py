"""One fit of a booster: its sources, its held-out rows, the loop and the resulting forests."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from siftlearn._core.arrays import Array
from siftlearn.boosting.binned import BinnedSource, Blocks, pack_blocks
from siftlearn.boosting.export import export_forests
from siftlearn.boosting.folds import content_hashes, held_out_masks
from siftlearn.boosting.forest import Forest
from siftlearn.boosting.image import ImageSource
from siftlearn.boosting.loop import Settings, boost
from siftlearn.boosting.losses import Loss
from siftlearn.boosting.source import Source
from siftlearn.boosting.text import TextSource
from siftlearn.features.binning import Bins, bin_table
from siftlearn.features.table import Table

# With nothing to hold out, an automatic number of rounds is this many.
_ROUNDS_WITHOUT_EVIDENCE = 100


@dataclass(frozen=True)
class Features:
    """How to turn a table into sources of splits."""

    max_bins: int | None = 255
    text_unit: str = "word"
    max_phrase_length: int | None = None
    image_shape: tuple[int, int] | None = None
    n_candidates: int | None = None


class Fit(NamedTuple):
    """One boosted model."""

    forest: Forest
    thresholds: Array  # (rounds, levels - 1)
    held_out_loss: Array  # (checks, 2): rounds, and the mean loss after them.


class Trainer:
    """A table, binned once, on which any number of models can be boosted. Weights are positive."""

    def __init__(
        self, table: Table, weights: Array, features: Features, bins: Bins | None = None
    ) -> None:
        self.table, self._features = table, features
        # Leaf sizes and penalties count rows, so weights that are shares must not shrink them.
        self.weights = weights / min(1.0, weights.mean())
        self.blocks: Blocks | None = None
        if features.image_shape is None:
            bins = bins or bin_table(table, self.weights, features.max_bins)
            self.blocks = pack_blocks(bins, self.weights)

    def sources(self, loss: Loss, settings: Settings) -> list[Source]:
        """Return fresh sources for one run of the loop."""
        table, features, n_threads = self.table, self._features, self.table.n_threads
        if self.blocks is None:
            assert features.image_shape is not None
            shape, n_candidates = features.image_shape, features.n_candidates
            return [
                ImageSource(table, shape, n_candidates, seed=settings.seed, n_threads=n_threads)
            ]
        shortlists = not loss.is_exact and self.blocks.is_wide
        updates = loss.rescales and settings.subsample == 1 and not shortlists
        binned = BinnedSource(
            self.blocks,
            n_threads,
            expects_rescaling=updates,
            shortlists=shortlists,
            column_share=settings.column_share,
            seed=settings.seed,
        )
        unit, longest = features.text_unit, features.max_phrase_length
        texts = [
            TextSource(table, column, unit=unit, max_length=longest, n_threads=n_threads)
            for column in table.texts
        ]
        return [binned, *texts]

    def row_hashes(self) -> Array:
        """Return a uint64 per row that is equal for rows no split can tell apart."""
        hashes = content_hashes(self.table, are_pixels=self.blocks is None)
        return hashes if self.blocks is None else hashes + self.blocks.bins.row_hashes()

    def held_out(
        self, target: Array, groups: Array | None, fraction: float | None, seed: int
    ) -> Array:
        """Return the masks of held-out rows that `fit` takes for early stopping."""
        return held_out_masks(
            self.row_hashes(),
            groups,
            target,
            self.weights,
            are_labels=target.dtype.kind != "f",
            fraction=fraction,
            is_costly=self.blocks is None or bool(self.table.texts),
            seed=seed,
        )

    def fit(
        self,
        make_loss: Callable[[Array, Array], Loss],
        targets: Array,
        weights: Array,
        settings: Settings,
        held_out: Array | None = None,
    ) -> list[Fit]:
        """Boost one model per row of `targets` and `weights`. They stop together."""
        n_targets, held_weights = len(targets), None
        if held_out is not None and not held_out.any():
            settings = replace(settings, n_rounds=min(settings.n_rounds, _ROUNDS_WITHOUT_EVIDENCE))
        elif held_out is not None:
            masks = np.repeat(held_out, n_targets, axis=0)
            targets, weights = (np.tile(own, (len(held_out), 1)) for own in (targets, weights))
            weights, held_weights = weights * ~masks, weights * masks
        loss = make_loss(targets, np.ascontiguousarray(weights))
        sources = self.sources(loss, settings)
        history = boost(sources, loss, settings, held_weights)
        thresholds, curve = np.array(history.thresholds), np.reshape(history.held_out, (-1, 2))
        forests = export_forests(history, sources, loss, self.table.schema, n_targets)
        return [Fit(forest, thresholds[:, model], curve) for model, forest in enumerate(forests)]
