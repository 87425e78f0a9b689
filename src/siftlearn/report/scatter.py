"""The picture of an embedding."""

import io
import warnings
from collections import Counter
from numbers import Real
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from siftlearn.report.wording import printable
from siftlearn.results import Embedding

FORMATS = (".png", ".svg", ".pdf")
_MAX_POINTS, _MAX_LABELS, _MAX_NUMBERS_AS_LABELS, _LONGEST_LABEL = 30_000, 20, 12, 30
_GREY = "#c4c9d1"


def _label(text: object) -> str:
    return printable(text)[:_LONGEST_LABEL]


def _draw_points(axes: Any, x: Any, y: Any, colors: list[Any], title: str) -> None:
    style = {"s": float(np.clip(20_000 / len(x), 2, 24)), "linewidths": 0, "rasterized": True}
    counts = Counter(color for color in colors if color is not None)
    if len(counts) > _MAX_NUMBERS_AS_LABELS and all(isinstance(c, Real) for c in counts):
        shades = matplotlib.colormaps["viridis"].with_extremes(bad=_GREY)
        dots = axes.scatter(
            x, y, c=np.array(colors, float), cmap=shades, plotnonfinite=True, **style
        )
        axes.figure.colorbar(dots, label=title)
        return
    labels = sorted(label for label, _ in counts.most_common(_MAX_LABELS))
    palette = matplotlib.colormaps["tab10" if len(labels) <= 10 else "tab20"]
    table = np.array([*map(palette, range(len(labels))), matplotlib.colors.to_rgba(_GREY)])
    codes = {label: code for code, label in enumerate(labels)}
    shown = np.array([codes.get(color, -1) for color in colors])
    axes.scatter(x, y, c=table[shown] if labels else [palette(0)], alpha=0.8, **style)
    if labels:
        names = [*map(_label, labels), *["other or missing"] * bool(shown.min() < 0)]
        keys = [axes.plot([], [], "o", color=color)[0] for color in table[: len(names)]]
        axes.legend(
            keys, names, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )


def draw(embedding: Embedding, suffix: str) -> bytes:
    """Return the first two coordinates as a file of one of the `FORMATS`."""
    rng = np.random.default_rng(0)
    # In random order, no class hides another by coming later in the file.
    rows = rng.permutation(len(embedding.coordinates))[:_MAX_POINTS]
    points = embedding.coordinates[rows]
    flat = points.shape[1] == 1
    colors = [None] * len(rows) if embedding.colors is None else embedding.colors[rows].tolist()
    file = io.BytesIO()
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((7, 5.6), dpi=130)
        axes = figure.subplots()
        y = rng.uniform(size=len(rows)) if flat else points[:, 1]
        _draw_points(axes, points[:, 0], y, colors, _label(embedding.color))
        axes.set(title=printable(embedding.reading.source), xlabel=embedding.axes[0])
        if flat:
            axes.set(ylabel="spread at random", yticks=[])
        else:
            axes.set(ylabel=embedding.axes[1])
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(file, format=suffix.removeprefix("."), bbox_inches="tight")
    return file.getvalue()
