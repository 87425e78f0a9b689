"""Plain objects that describe a finished run."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass
class Score:
    """A metric on held-out rows, its 95% interval, and the trivial baseline's value."""

    metric: str
    value: float
    baseline: float
    interval: tuple[float, float]


@dataclass
class ClassScore:
    """How one class fares. A share of no rows is None."""

    label: str
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass
class Calibration:
    """Held-out rows in bands of similar predictions: each band's mean prediction and outcome."""

    subject: str
    predicted: list[float]
    observed: list[float]


@dataclass
class Evaluation:
    """What the held-out rows show besides the scores."""

    method: str
    rows: int
    beats_baseline: bool
    calibration: Calibration
    classes: list[ClassScore] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)  # True class by predicted class.


@dataclass
class Effect:
    """The mean prediction when one column is set to each of some values in every row."""

    subject: str
    values: list[float] | list[str]  # Dates are days since 1970.
    curves: dict[str, list[float]]
    if_missing: dict[str, float] | None = None


@dataclass
class Phrase:
    """Words that matter in a text column, and the outcome they point to, if known."""

    text: str
    points_to: str | None = None


@dataclass
class Rectangle:
    """An image feature: boxes of (top, left, height, width, sign) whose pixels are summed."""

    parts: list[tuple[int, int, int, int, int]]
    importance: float


@dataclass
class Picture:
    """The mean training image, scaled from 0 to 255, and the rectangles that matter most."""

    mean: list[list[int]]
    rectangles: list[Rectangle]


@dataclass
class Feature:
    """One column, standing for its duplicates too. `importance` is a share of the total."""

    name: str
    kind: str
    importance: float
    q_value: float | None
    selected: bool
    duplicates: list[str] = field(default_factory=list)
    effect: Effect | None = None
    phrases: list[Phrase] = field(default_factory=list)


@dataclass
class Trial:
    """One candidate's cross-validation.

    `gap` is its loss minus the kept model's on the rows both were tried on, and `noise` is the
    least gap that counts.
    """

    name: str
    n_columns: int
    loss: float
    gap: float
    noise: float
    folds: int
    kept: bool


@dataclass
class Comparison:
    """The candidates from simplest to most complex, and why one was kept."""

    loss: str
    rows: int
    trials: list[Trial]
    reason: str


@dataclass
class Remark:
    """Something assumed or done, and the command-line option that overrides it."""

    text: str
    option: str = ""


@dataclass
class SetAside:
    """A column that no model saw."""

    column: str
    reason: str


@dataclass
class Reading:
    """How the input was understood."""

    source: str
    rows: int
    columns: int
    assumed: list[Remark] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(repr=False)
class Result:
    """The outcome of the main job.

    Attributes
    ----------
    task : {"class", "rating", "number"}
    labels : list of str
        The classes, or the levels from low to high.
    score : Score
        The headline metric, on rows that took no part in any choice.
    selected : list of str
        The columns that carry information at the false-discovery rate `fdr`, strongest first.
    features : list of Feature
        Every column that was selected or that the model draws on, strongest first.
    model : ColumnModel
        The kept model, refitted on all rows.
    model_columns : list of str
        The columns it reads: more than `selected` where the selection cost accuracy.
    """

    target: str
    task: str
    labels: list[str]
    score: Score
    other_scores: list[Score]
    selected: list[str]
    fdr: float
    features: list[Feature]
    model: Any
    model_name: str
    model_columns: list[str]
    comparison: Comparison
    evaluation: Evaluation
    reading: Reading
    picture: Picture | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the model, as `result.json` holds it."""
        own = {entry.name: getattr(self, entry.name) for entry in fields(Result)}
        own["model"] = None
        content = asdict(Result(**own))
        del content["model"]
        return content


@dataclass
class Selection:
    """The outcome of `siftlearn select`. `fdr` is None when a number of columns was asked for."""

    target: str
    task: str
    selected: list[str]
    fdr: float | None
    features: list[Feature]
    reading: Reading


@dataclass
class Embedding:
    """The outcome of `siftlearn embed`: coordinates of shape (rows, dimensions), and colours."""

    method: str
    axes: list[str]
    coordinates: Any
    color: str | None
    colors: Any  # One number or label per row, with None for holes.
    reading: Reading
