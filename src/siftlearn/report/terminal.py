"""Results as text. Nothing here is markup, so a user's names and values cannot become any."""

from rich.cells import cell_len, set_cell_size

from siftlearn.io.errors import counted
from siftlearn.report import wording
from siftlearn.report.wording import figure, in_units, printable
from siftlearn.results import Feature, Reading, Result, Selection

_FEATURES_SHOWN, _ITEMS_LISTED = 15, 8
_WIDEST_CELL, _BAR_WIDTH = 44, 16


def _table(header: list[str], rows: list[list[str]], align: str) -> list[str]:
    """Lay out columns; `align` has "<" or ">" for each."""
    cells = [[printable(cell) for cell in row] for row in [header, *rows]]
    widths = [min(max(map(cell_len, column)), _WIDEST_CELL) for column in zip(*cells, strict=True)]

    def fitted(cell: str, width: int, side: str) -> str:
        if cell_len(cell) > width:
            return set_cell_size(cell, width - 1) + "…"
        padding = " " * (width - cell_len(cell))
        return cell + padding if side == "<" else padding + cell

    return [("  " + "  ".join(map(fitted, row, widths, align))).rstrip() for row in cells]


def _some(items: list[str]) -> str:
    more = len(items) - _ITEMS_LISTED
    return ", ".join(items[:_ITEMS_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _text(lines: list[str]) -> str:
    return "\n".join(map(printable, lines))


def _warnings(reading: Reading) -> list[str]:
    return [line for warning in reading.warnings for line in ("", f"Warning: {warning}")]


def reading_text(reading: Reading) -> str:
    """Say what was read and assumed, with the option that overrides each assumption."""
    columns = counted(reading.columns, "usable column")
    lines = [f"Read {reading.source}: {reading.rows:,} rows, {columns}."]
    lines += [f"  {a.text}{f'  [{a.option}]' if a.option else ''}" for a in reading.assumed]
    for reason in dict.fromkeys(entry.reason for entry in reading.set_aside):
        names = [entry.column for entry in reading.set_aside if entry.reason == reason]
        option = "" if reason.startswith(("ignored", "of type")) else "  [--keep]"
        lines.append(f"  Set aside ({reason}): {_some(names)}.{option}")
    return _text(lines + [f"  {note}" for note in reading.notes])


def _features(features: list[Feature], most: int) -> list[str]:
    shown, strongest = features[:most], max(feature.importance for feature in features) or 1.0
    rows = [
        [
            feature.name,
            wording.q_value(feature.q_value),
            wording.percent(feature.importance),
            "█" * round(_BAR_WIDTH * feature.importance / strongest),
        ]
        for feature in shown
    ]
    lines = _table(["Column", "q-value", "Importance", ""], rows, "<>><")
    if len(features) > most:
        lines.append(f"  and {len(features) - most:,} more")
    for feature in shown:
        if feature.duplicates:
            lines.append(f"  {feature.name} also stands for {_some(feature.duplicates)}.")
        outcomes = list(dict.fromkeys(phrase.points_to for phrase in feature.phrases))
        for outcome in outcomes[:most]:
            words = ", ".join(p.text for p in feature.phrases if p.points_to == outcome)
            lines.append(f"  Words in {feature.name}{f' for {outcome}' * bool(outcome)}: {words}")
        if len(outcomes) > most:
            lines.append(f"  The report has the words for the other {len(outcomes) - most:,}.")
    return lines


def result_text(result: Result) -> str:
    """Give the answer, the scores, the columns that matter and the comparison."""
    scores = [
        [
            wording.METRICS[score.metric],
            in_units(score.value, score.metric),
            wording.interval(score),
            in_units(score.baseline, score.metric),
        ]
        for score in [result.score, *result.other_scores]
    ]
    trials = [
        [
            trial.name,
            f"{trial.n_columns:,}",
            figure(trial.loss, 4),
            str(trial.folds),
            "kept" * trial.kept,
        ]
        for trial in result.comparison.trials
    ]
    loss = result.comparison.loss.capitalize()
    selected = [feature for feature in result.features if feature.selected]
    lines = [
        wording.quality(result),
        *_table(["", "Model", "95% interval", "Baseline"], scores, "<>>>"),
        f"  {result.evaluation.method}",
        "",
        wording.what_matters(result),
        *(_features(selected, _FEATURES_SHOWN) if selected else []),
        "",
        wording.kept_model(result),
        *_table(["Candidate", "Columns", loss, "Folds", ""], trials, "<>>><"),
        "  Lower is better. A candidate that fell clearly behind skipped the later folds.",
    ]
    return _text(lines + _warnings(result.reading))


def selection_text(selection: Selection) -> str:
    """List every selected column."""
    count, total = len(selection.selected), selection.reading.columns
    how = "as the strongest"
    if selection.fdr is not None:
        how = f"at a false-discovery rate of {selection.fdr * 100:g}%"
    lines = [f"Selected {count:,} of {total:,} columns for {selection.target}, {how}."]
    lines += _features(selection.features, max(count, _FEATURES_SHOWN)) if count else []
    return _text(lines + _warnings(selection.reading))
