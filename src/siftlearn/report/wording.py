"""The sentences and number formats that the terminal and the HTML report share."""

import math

from siftlearn.results import Result, Score

METRICS = {
    "accuracy": "Accuracy",
    "roc_auc": "Area under the ROC curve",
    "log_loss": "Log-loss",
    "mae": "Mean absolute error",
    "rmse": "Root mean squared error",
}
_NAMES_IN_ANSWER = 4


def printable(text: object) -> str:
    """Spell out control characters, which could move a cursor or reverse a line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def figure(value: float, digits: int = 3) -> str:
    """Return a number to at least `digits` significant digits, without an exponent if it can."""
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def q_value(q: float | None) -> str:
    return "–" if q is None else "<0.001" if q < 0.001 else f"{q:.3f}"


def in_units(value: float, metric: str) -> str:
    return percent(value) if metric == "accuracy" else figure(value)


def interval(score: Score) -> str:
    return " to ".join(in_units(end, score.metric) for end in score.interval)


def series(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def quality(result: Result) -> str:
    """Say how good the model is."""
    score, target = result.score, result.target
    value, baseline = (in_units(number, score.metric) for number in (score.value, score.baseline))
    if score.metric == "accuracy":
        ours = f"gets {target} right for {value} of new rows"
        theirs = f"always guessing the commonest class gets {baseline}"
    elif score.metric == "roc_auc":
        ours = f"ranks a row of a class above a row outside it {score.value:.1%} of the time"
        theirs = "guessing does so half the time"
    elif result.task == "rating":
        ours = f"misses {target} by {value} levels on average"
        theirs = f"always guessing the median level misses by {baseline}"
    else:
        ours = f"typically misses {target} by {value}"
        theirs = f"always guessing the mean misses by {baseline}"
    if not result.model_columns:
        return f"No model predicts {target} better than a guess that ignores the columns."
    if result.evaluation.beats_baseline:
        return f"The model {ours}; {theirs}."
    return f"The model is not clearly better than guessing. It {ours}; {theirs}."


def what_matters(result: Result) -> str:
    """Say which features matter."""
    if result.picture is not None:
        if result.picture.rectangles:
            return "It tells the images apart by the brightness of rectangles within them."
        return f"It weighs {'every' if result.model_columns else 'no'} pixel of the images."
    selected, total = result.selected, result.reading.columns
    if not selected:
        return f"No single column stands out at a false-discovery rate of {result.fdr * 100:g}%."
    if total == 1:
        return f"It draws on the one usable column, {selected[0]}."
    verb = "matters" if len(selected) == 1 else "matter"
    lead = ", above all" if len(selected) > _NAMES_IN_ANSWER else ":"
    names = series(selected[:_NAMES_IN_ANSWER])
    return f"{len(selected):,} of the {total:,} columns {verb}{lead} {names}."


def kept_model(result: Result) -> str:
    """Name the kept model, and say why it was kept."""
    width = len(result.model_columns)
    reads = f" on {width:,} column{'s' * (width != 1)}" if width and not result.picture else ""
    return f"Kept: {result.model_name}{reads}. {result.comparison.reason}"
