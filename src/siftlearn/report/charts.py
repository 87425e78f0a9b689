"""The geometry of the report's line charts, which its template draws as SVG."""

import datetime
import math
from collections.abc import Callable
from dataclasses import dataclass

from siftlearn.report.wording import figure
from siftlearn.results import Calibration, Effect

WIDTH, HEIGHT = 320, 190
LEFT, RIGHT, TOP, BOTTOM = 50, 304, 8, 166
_EPOCH = datetime.datetime(1970, 1, 1)

Spell = Callable[[float], str]


@dataclass
class Axis:
    """A range of values, mapped to the pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    spell: Spell
    least_step: float = 0.0

    @classmethod
    def over(cls, values: list[float], start: float, end: float, spell: Spell) -> "Axis":
        low, high = min(values), max(values)
        room = max(0.04 * (high - low), 1e-9 * abs(high)) or 0.5
        return cls(low - room, high + room, start, end, spell)

    def place(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """Return the places and labels of two to five round values."""
        rough = max((self.high - self.low) / 4.5, self.least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 2.5, 5, 10) if size * power >= rough)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.place(count * step), self.spell(count * step)) for count in counts]


@dataclass
class Chart:
    """Two axes, and each line's points in pixels."""

    x: Axis
    y: Axis
    lines: dict[str, list[tuple[float, float]]]


def _short(value: float) -> str:
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e4, "k"):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if suffix == 'k' else size):.6g}{suffix}"
    return f"{value:.6g}"


def _percent(share: float) -> str:
    return f"{share * 100:.4g}%"


def _dates(span: float) -> Spell:
    form = "%Y-%m" if span > 200 else "%Y-%m-%d" if span > 4 else "%d %b %H:%M"
    return lambda days: f"{_EPOCH + datetime.timedelta(min(max(days, -719_000), 2_932_000)):{form}}"


def outcome(value: float, subject: str) -> str:
    """Spell a prediction: a chance as a percentage, anything else as a number."""
    return f"{value:.0%}" if subject.startswith("chance") else figure(value)


def outcome_axis(effects: list[Effect]) -> Axis:
    """Return one axis for all effects, so that a steeper line is a stronger effect."""
    values = [value for effect in effects for curve in effect.curves.values() for value in curve]
    return Axis.over(
        values, BOTTOM, TOP, _percent if effects[0].subject.startswith("chance") else _short
    )


def _chart(x: Axis, y: Axis, across: list[float], curves: dict[str, list[float]]) -> Chart:
    lines = {
        name: [(x.place(a), y.place(b)) for a, b in zip(across, curve, strict=True)]
        for name, curve in curves.items()
    }
    return Chart(x, y, lines)


def effect_chart(effect: Effect, kind: str, y: Axis) -> Chart:
    values = [float(value) for value in effect.values]
    spell = _dates(max(values) - min(values)) if kind == "date" else _short
    x = Axis.over(values, LEFT, RIGHT, spell)
    if all(value.is_integer() for value in values):
        x.least_step = 1.0
    return _chart(x, y, values, effect.curves)


def calibration_chart(calibration: Calibration, chances: bool) -> Chart:
    """Both axes span the same values, so that the diagonal is perfect calibration."""
    values = [*calibration.predicted, *calibration.observed, *([0.0, 1.0] if chances else [])]
    spell = _percent if chances else _short
    x, y = Axis.over(values, LEFT, RIGHT, spell), Axis.over(values, BOTTOM, TOP, spell)
    return _chart(x, y, calibration.predicted, {"observed": calibration.observed})
