"""The report: one HTML file that loads nothing and runs no script."""

import base64
import io
from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from siftlearn.report import charts, wording
from siftlearn.results import Picture, Result

_MAX_CLASSES_IN_MATRIX = 30
_MIX_UPS_LISTED = 15


def _as_text(value: Any) -> Any:
    return wording.printable(value) if type(value) is str else value


def _png(picture: Picture) -> str:
    import numpy as np
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.array(picture.mean, np.uint8)).save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _mix_ups(confusion: list[list[int]]) -> list[tuple[int, int, int]]:
    """Return the commonest mistakes as (rows, true class, predicted class)."""
    cells = [
        (n, i, j) for i, row in enumerate(confusion) for j, n in enumerate(row) if n and i != j
    ]
    return sorted(cells, reverse=True)[:_MIX_UPS_LISTED]


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("siftlearn.report", ""),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(charts=charts, wording=wording, version=version("siftlearn"))
    environment.filters["count"] = "{:,}".format
    return environment.get_template("page.html")


def render(result: Result) -> str:
    """Return the report on a result."""
    explained = [feature for feature in result.features if feature.effect]
    effects = [feature.effect for feature in explained if feature.effect]
    return _template().render(
        result=result,
        explained=explained,
        outcome_axis=charts.outcome_axis(effects) if effects else None,
        mean_image=_png(result.picture) if result.picture else None,
        show_matrix=len(result.labels) <= _MAX_CLASSES_IN_MATRIX,
        mix_ups=_mix_ups(result.evaluation.confusion),
    )
