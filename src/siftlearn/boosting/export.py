"""From the loop's history to fitted forests."""

from collections.abc import Iterator, Sequence

import numpy as np

from siftlearn.boosting.binned import BinnedSource
from siftlearn.boosting.forest import Forest
from siftlearn.boosting.loop import History
from siftlearn.boosting.losses import Loss
from siftlearn.boosting.source import FindingSource, FoundFeatures, Source
from siftlearn.features.schema import Schema


def export_forests(
    history: History, sources: Sequence[Source], loss: Loss, schema: Schema, n_models: int
) -> Iterator[Forest]:
    """Yield the forests of the first `n_models` models. A binned source must come first."""
    all_nodes, all_values = history.all_nodes(), np.concatenate(history.values)
    sizes = [len(values) for values in history.values]
    round_starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    owners = all_nodes["model"].copy()
    for model in range(n_models):
        own = np.flatnonzero(owners == model)
        nodes = all_nodes.take(own)
        is_split, is_root = nodes["source"] >= 0, nodes["parent"] < 0
        left = np.where(is_split, np.searchsorted(own, round_starts[own] + nodes["left"]), -1)
        feature, level_start = np.full(len(own), -1), np.full(len(own), -1)
        columns, marks = np.empty(0, np.int64), [np.empty(0, np.uint8)]
        found: list[FoundFeatures] = []
        n_marks = 0
        for source_id, source in enumerate(sources):
            asked = np.flatnonzero(nodes["source"] == source_id)
            used, positions = np.unique(nodes["feature"][asked], return_inverse=True)
            feature[asked] = len(columns) + sum(map(len, found)) + positions
            if isinstance(source, FindingSource) and len(used):
                found.append(source.export([source.features[index] for index in used]))
            elif isinstance(source, BinnedSource):
                columns = used
                for column, codes in source.blocks.bins.level_codes.items():
                    members = asked[nodes["feature"][asked] == column]
                    bits = np.unpackbits(nodes["right_bins"][members], axis=1, bitorder="little")
                    level_start[members] = n_marks + len(codes) * np.arange(len(members))
                    marks.append(bits[:, codes].ravel())
                    n_marks += len(marks[-1])
        yield Forest(
            schema,
            columns,
            found,
            loss.intercepts[model] * loss.unit,
            np.flatnonzero(is_root),
            feature,
            np.where(is_split & (level_start < 0), nodes["threshold"], 0.0),
            is_split & (nodes["missing_right"] != 0),
            level_start,
            np.concatenate(marks),
            left,
            np.where((is_split & is_root)[:, None], 0.0, all_values[own] * loss.unit),
            np.where(is_split, nodes["gain"], 0.0),
        )
