"""`siftlearn embed`: every row as a point in a few dimensions."""

from typing import Any

import numpy as np
import polars as pl

from siftlearn._core.arrays import Array
from siftlearn.features.schema import Kind
from siftlearn.io import InputError
from siftlearn.projection import PCA, TSNE, DiscriminantProjection, KernelPCA
from siftlearn.results import Embedding, Reading, Remark
from siftlearn.workflow.screening import Features, screen
from siftlearn.workflow.settings import Settings
from siftlearn.workflow.source import Column, Source, take_rows

_MIN_ROWS = 3


def _discriminate(features: Features, classes: Column | None, **options: Any) -> Array:
    if classes is None:
        raise InputError("--method lda separates classes: name their column with --color.")
    rows = np.flatnonzero(~classes.missing)
    labels, codes = np.unique(classes.values[rows], return_inverse=True)
    if not 2 <= len(labels) <= len(rows) / 2:
        raise InputError(
            f"--method lda needs classes, but {classes.name!r} has {len(labels):,} different "
            f"values in {len(rows):,} rows."
        )
    options["n_components"] = min(options["n_components"], len(labels) - 1)
    projection = DiscriminantProjection(**options).fit(take_rows(features.X, rows), codes)
    return np.asarray(projection.transform(features.X))


def embed(
    source: Source,
    method: str,
    color: str | None,
    dimensions: int,
    standardize: bool | None,
    settings: Settings,
    carried: list[str],
) -> Embedding:
    """Project the columns other than `color` and those `carried` through to the output."""
    reading = Reading(source.name, source.n_rows, 0, notes=list(source.notes))
    if source.n_rows < _MIN_ROWS:
        raise InputError(f"{source.name} has {source.n_rows} rows; {_MIN_ROWS} are needed.")
    source.require(carried)
    color = color or (source.data.target if source.data else None)
    colors = None if color is None else source.column(color, "color")
    features = screen(source, None, [*carried, *([color] if color else [])], settings, reading)
    reading.columns = len(features.names)
    reading.warnings.clear()  # They are about held-out scores.
    if np.all(np.isin(features.kinds, [Kind.NUMBER, Kind.DATE])):
        dimensions = min(dimensions, len(features.names))
    options = features.typing(range(len(features.names)))
    options |= {"n_components": dimensions, "n_jobs": settings.n_jobs}

    if method == "lda":
        coordinates = _discriminate(features, colors, **options)
    else:
        if standardize is None:
            # A table's columns come in mixed units; pixels and sparse counts share one.
            standardize = features.named
        if standardize:
            reading.assumed.append(Remark("Columns are scaled alike.", "--no-standardize"))
        if method != "pca":
            options["random_state"] = settings.seed
        kind = {"pca": PCA, "kernel-pca": KernelPCA, "tsne": TSNE}[method]
        coordinates = np.asarray(kind(standardize=standardize, **options).fit_transform(features.X))
    axes = [f"{method.replace('-', '_')}_{axis + 1}" for axis in range(coordinates.shape[1])]
    shades = None
    if colors is not None:
        values = colors.values.astype(str) if colors.values.dtype.kind in "Mm" else colors.values
        shades = np.where(colors.missing, np.array(None), values.astype(object))
    return Embedding(method, axes, coordinates, color, shades, reading)


def coordinates_table(source: Source, embedding: Embedding, carried: list[str]) -> pl.DataFrame:
    """Return the carried columns, the coordinates and the colour, one row per input row."""
    if source.data is not None and source.data.target and "file" in source.names:
        carried = [*carried, "file"]
    color = [] if embedding.color is None else [embedding.color]
    if clash := set(embedding.axes) & {*carried, *color}:
        raise InputError(f"Column {clash.pop()!r} has the name of a coordinate. Rename it.")
    before = [source.frame[name] for name in dict.fromkeys(carried) if name not in color]
    axes = map(pl.Series, embedding.axes, embedding.coordinates.T)
    return pl.DataFrame([*before, *axes, *(source.frame[name] for name in color)])
