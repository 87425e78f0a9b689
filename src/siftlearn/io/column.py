"""One column's cells to numbers, dates, booleans, labels or text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from siftlearn._core.arrays import Array
from siftlearn.io import labels
from siftlearn.io.dates import as_days, is_date, read_dates
from siftlearn.io.errors import InputError, counted, listed, shown
from siftlearn.io.notes import Notes
from siftlearn.io.numbers import as_integers, is_currency, is_number, read_numbers
from siftlearn.io.options import ReadOptions

_SAMPLED_CELLS = 60
_PROSE_BYTES = 40
# A column is numbers or dates with strays if this share of its cells parse, ...
_MOSTLY = 0.9
# ... or if only a few different words stand among many different values.
_FEW_WORDS, _FEW_VALUES = 5, 20
_BOOLEANS = {"true": True, "false": False}
_CODE = r"^(?:0[0-9]+|[0-9]{19,})$"
_ASKING = {
    "mark": "has a decimal mark or a thousands separator. Pass --decimal '.' or --decimal ','.",
    "order": "has the day or the month first. Pass --date-order 'dmy' or --date-order 'mdy'.",
}
_MEANING = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


def sample_of(cells: pl.Series) -> list[str]:
    """Return some stripped cells from all along a column, leaving out holes."""
    present = cells.drop_nulls()
    picked = present.gather_every(len(present) // _SAMPLED_CELLS + 1).to_list()
    stripped = (cell.strip(labels.SPACES) for cell in picked)
    return [cell for cell in stripped if cell.lower() not in labels.HOLES]


def proven(readings: dict[str, pl.Series]) -> list[str]:
    """Return the conventions that alone can read some cell."""
    (one, first), (other, second) = readings.items()
    pairs = (one, first, second), (other, second, first)
    return [name for name, own, rival in pairs if (own.is_not_null() & rival.is_null()).any()]


def _without(cells: pl.Series, holes: pl.Series) -> pl.Series:
    return cells.set(holes.fill_null(False), None) if holes.any() else cells


def _cleaned(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars(labels.SPACES)
    return _without(cells, cells.str.to_lowercase().is_in(list(labels.HOLES)))


def _as_strings(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


@dataclass
class Batch:
    """What a column may know of the rows and columns around it."""

    options: ReadOptions
    notes: Notes
    rows: Array
    decimal: str | None
    # Gives the "mark" or the date "order" that the batch's other columns prove, if they agree.
    shown_elsewhere: Callable[[str], str | None]


@dataclass
class Column:
    """Types a column as `trained` says, or else as its cells suggest. `found` records how."""

    name: str
    trained: dict[str, Any] = field(default_factory=dict)
    found: dict[str, Any] = field(default_factory=dict)
    _guessed: bool = False
    _had_values: bool = False

    def read(self, cells: pl.Series, batch: Batch) -> pl.Series:
        """Return the typed cells; a later batch of the same file gets the same conventions."""
        self._batch = batch
        self._lenient = self.name in batch.options.numeric or self.trained.get("lenient", False)
        kind = self.trained.get("kind") or self._forced_kind()
        if kind in ("label", "text"):
            typed = self._words(cells, kind)
        elif cells.dtype == pl.String or (kind and not cells.dtype.is_temporal()):
            typed = self._parsed(cells, kind)
        elif cells.dtype in (pl.Categorical, pl.Enum):
            typed = self._words(cells, "label")
        else:
            typed = self._native(cells, kind)
        return typed.alias(self.name)

    def _forced_kind(self) -> str | None:
        options = self._batch.options
        if self.name in options.numeric:
            self.found["lenient"] = True
            return "number"
        is_label = self.name in options.categorical
        return "text" if self.name in options.text else "label" if is_label else None

    def _note(self, topic: str, sentence: str, repair: bool = False) -> None:
        self._batch.notes.add(topic, f"Column {shown(self.name)} {sentence}", self.name, repair)

    def _example(self, cells: pl.Series, mask: pl.Series) -> str:
        position = mask.arg_true()[0]
        return f"{shown(cells[position])} in row {self._batch.rows[position]}"

    def _fault(self, sentence: str) -> InputError:
        return InputError(f"column {shown(self.name)} {sentence}")

    def _native(self, cells: pl.Series, kind: str | None) -> pl.Series:
        """Take cells that already have a type."""
        dtype = cells.dtype
        if dtype == pl.Duration:
            cells = cells.dt.total_microseconds() / 86_400e6
        elif dtype in (pl.Null, pl.Decimal):
            cells = cells.cast(pl.Float64)
        is_day = dtype in (pl.Date, pl.Datetime)
        held = "date" if is_day else "boolean" if dtype == pl.Boolean else "number"
        self.found["kind"] = kind or held
        if kind and (kind == "date") != is_day:
            if cells.count():
                raise self._fault(f"holds {held}s, such as {cells.drop_nulls()[0]}, not {kind}s.")
            return cells.cast(pl.Date if kind == "date" else pl.Float64)
        if kind == "number" and dtype == pl.Boolean:
            return cells.cast(pl.Int64)
        return self._finite(cells) if cells.dtype.is_float() else cells

    def _finite(self, numbers: pl.Series) -> pl.Series:
        if abs(numbers.sum()) < float("inf"):
            return numbers
        if (infinite := numbers.is_infinite()).any():
            where = self._example(numbers, infinite)
            if not self._lenient:
                raise self._fault(
                    f"contains infinity ({where}). Replace it, or pass --numeric "
                    f"{shown(self.name)} to read it as missing."
                )
            self._note("infinity", f"contains infinity ({where}), read as missing.", True)
        return _without(numbers, ~numbers.is_finite())

    def _parsed(self, cells: pl.Series, kind: str | None) -> pl.Series:
        if cells.dtype != pl.String:
            is_word = cells.dtype in (pl.Categorical, pl.Enum)
            if not is_word and (kind != "boolean" or cells.dtype == pl.Boolean):
                return self._native(cells.fill_nan(None) if kind == "date" else cells, kind)
            cells = _as_strings(cells)
        readers = {"date": self._dates, "number": self._numbers, "boolean": self._booleans}
        tried = [kind] if kind else self._likely_kinds(cells)
        cleaned = _cleaned(cells) if tried else cells
        for candidate in tried:
            typed = readers[candidate](cleaned, bool(kind))
            if typed is not None:
                self.found["kind"] = candidate
                return typed
        if not tried and not sample_of(cells) and not _cleaned(cells).count():
            return self._native(cells.clear(len(cells)).cast(pl.Float64), None)
        is_prose = (cells.str.len_bytes().mean() or 0) > _PROSE_BYTES  # type: ignore[operator]
        # Long labels, such as survey answers, repeat; prose does not.
        is_prose = is_prose and cells.head(1000).n_unique() > min(cells.count() / 2, 100)
        return self._words(cells, "text" if is_prose else "label")

    @staticmethod
    def _likely_kinds(cells: pl.Series) -> list[str]:
        sample = sample_of(cells) or sample_of(_cleaned(cells))
        likely = {
            "date": any(map(is_date, sample)),
            "number": any(map(is_number, sample)),
            "boolean": bool(sample) and all(cell.lower() in _BOOLEANS for cell in sample),
        }
        return [kind for kind, holds in likely.items() if holds]

    def _booleans(self, cells: pl.Series, required: bool) -> pl.Series | None:
        known = _BOOLEANS | ({"1": True, "0": False, "yes": True, "no": False} if required else {})
        typed = cells.str.to_lowercase().replace_strict(
            known, default=None, return_dtype=pl.Boolean
        )
        if not required and typed.count() < cells.count():
            return None
        self._settle_strays(cells, typed, "boolean")
        return typed

    def _dates(self, cells: pl.Series, required: bool) -> pl.Series | None:
        stated = self._batch.options.date_order
        readings = read_dates(cells, [stated] if stated else ["dmy", "mdy"])
        if not (required or self._is_mostly(cells, self._either(readings), "date")):
            return None
        # No country writes the month first with points.
        usual = "dmy" if cells.str.contains(r"^[0-9]+\.").any() else None
        stamps = self._chosen(cells, readings, "order", stated, usual)
        self._settle_strays(cells, stamps, "date")
        return as_days(stamps)

    def _numbers(self, cells: pl.Series, required: bool) -> pl.Series | None:
        if not required and (is_code := cells.str.contains(_CODE)).any():
            if cells.str.contains("^[0-9]+$").all():
                self._note(
                    "codes",
                    f"was read as codes, because of {self._example(cells, is_code)}. If it holds "
                    f"amounts, pass --numeric {shown(self.name)}.",
                )
                return None
        if (integers := cells.cast(pl.Int64, strict=False)).count() == cells.count():
            self._had_values |= bool(cells.count())
            return integers
        readings, units = read_numbers(cells)
        plain = cells.cast(pl.Float64, strict=False)
        infinities = _without(plain, plain.is_finite())
        readings = {mark: read.fill_null(infinities) for mark, read in readings.items()}
        unit = None
        if units is not None:
            unit, foreign = self._unit(units, self._either(readings))
            readings = {mark: _without(read, foreign) for mark, read in readings.items()}
        if not (required or self._is_mostly(cells, self._either(readings), "number")):
            return None
        usual = None if cells.str.contains(",").any() else self._batch.decimal
        numbers = self._chosen(cells, readings, "mark", self._batch.options.decimal, usual)
        self._settle_strays(cells, numbers, "number")
        if unit and units is not None:
            self.found["unit"] = unit
            effect = "so 5% is 0.05" if unit == "%" else f"with the unit {shown(unit)} left out"
            self._note("units", f"was read as numbers, {effect}.")
            numbers = numbers.zip_with(units.ne_missing("%"), numbers / 100)
        return as_integers(self._finite(numbers))

    def _unit(self, units: pl.Series, numbers: pl.Series) -> tuple[str | None, pl.Series]:
        """Return the column's unit, and a mask of the cells that do not have it but should."""
        unit = self.found.get("unit") or self.trained.get("unit")
        if unit is None and units.count():
            common = units.drop_nulls().mode().sort()[0]
            # 12 beside 12k or 12% is no measure in one unit, but 12 beside $12 is.
            if is_currency(common) or units.count() >= _MOSTLY * numbers.count():
                unit = common
        foreign = units.ne_missing(unit)
        if unit == "%" and units.count():
            return unit, foreign & (numbers != 0)
        return unit, foreign & units.is_not_null()

    @staticmethod
    def _either(readings: dict[str, pl.Series]) -> pl.Series:
        first, *_, last = *readings.values(), *readings.values()
        return first.fill_null(last)

    def _chosen(
        self,
        cells: pl.Series,
        readings: dict[str, pl.Series],
        what: str,
        stated: str | None,
        usual: str | None,
    ) -> pl.Series:
        """Return the reading under the decimal "mark" or the date "order" that holds here."""
        if stated:
            self.found[what] = stated
            return readings[stated]
        first, second = readings.values()
        differ, own, earlier = first != second, proven(readings), self.found.get(what)
        if earlier and own and earlier not in own and self._guessed:
            where = self._example(
                cells, readings[own[0]].is_not_null() & readings[earlier].is_null()
            )
            raise self._fault(
                f"was read with {_MEANING[earlier]} until {where}, so it is not clear whether it "
                + _ASKING[what]
            )
        if len(own) > 1 and (differ.any() or what == "order"):
            one, other = (
                self._example(cells, a.is_not_null() & b.is_null())
                for a, b in [(first, second), (second, first)]
            )
            raise self._fault(f"mixes two ways of writing: {one} and {other}. Use one throughout.")
        choice = own[0] if len(own) == 1 else earlier
        if not choice and differ.any():
            choice = self._batch.shown_elsewhere(what) or self.trained.get(what) or usual
            if not choice:
                where = self._example(cells, differ)
                raise self._fault(f"is ambiguous: nothing shows whether {where} {_ASKING[what]}")
        if not choice:
            return first.fill_null(second)
        self._guessed |= differ.any()
        self.found[what] = choice
        if choice != ".":
            flag = "--decimal" if what == "mark" else "--date-order"
            nouns = "Numbers" if what == "mark" else "Dates"
            sentence = f"{nouns} were read with {_MEANING[choice]}; {flag} overrides that."
            self._batch.notes.add(choice, sentence)
        return readings[choice]

    def _is_mostly(self, cells: pl.Series, typed: pl.Series, kind: str) -> bool:
        """Whether the cells that did not parse are strays, and not the column's own labels."""
        n_good, n_cells = typed.count(), cells.count()
        if n_good in (0, n_cells):
            return bool(n_good)
        is_stray = cells.is_not_null() & typed.is_null()
        n_strays, n_words = n_cells - n_good, cells.filter(is_stray).n_unique()
        few_values = typed.drop_nulls().n_unique() <= _FEW_VALUES
        # As in 0, 1, 2, 3+: a short list of answers, of which a common one is no number.
        are_levels = few_values and n_strays >= max(3 * n_words, n_cells / 50)
        rare = n_good >= _MOSTLY * n_cells or (n_strays == 1 and n_good > 1)
        if not are_levels and (rare or (n_words <= _FEW_WORDS and not few_values)):
            return True
        if 2 * n_good >= n_cells:
            remedy = f" To read those as missing, pass --numeric {shown(self.name)}."
            self._note(
                "mixed columns",
                f"was read as labels: beside {kind}s it holds {counted(n_strays, 'other value')}, "
                f"first {self._example(cells, is_stray)}.{remedy if kind == 'number' else ''}",
                repair=True,
            )
        return False

    def _settle_strays(self, cells: pl.Series, typed: pl.Series, kind: str) -> None:
        """Let words among the values be missing, with a note; refuse what may hide a value."""
        self._had_values |= bool(typed.count())
        if typed.count() == cells.count():
            return
        is_stray = cells.is_not_null() & typed.is_null()
        words = cells.filter(is_stray).unique(maintain_order=True)
        if not self._lenient:
            suspect = is_stray & cells.str.contains(r"\d")
            if not self._had_values:
                suspect = is_stray & ~cells.is_in(self.trained.get("words", []))
            if suspect.any():
                fix = "Correct it"
                if kind == "number":
                    fix += f", or pass --numeric {shown(self.name)} to read such cells as missing"
                if not self.trained:
                    fix += f", or pass --categorical {shown(self.name)} to read labels"
                where = self._example(cells, suspect)
                raise self._fault(f"should hold {kind}s, but has {where}. {fix}.")
        self.found["words"] = words.head(_FEW_VALUES).to_list()
        self._note(
            "stray words",
            f"holds {kind}s, so {counted(int(is_stray.sum()), 'cell')} with {listed(words.to_list())} "
            f"(first in row {self._batch.rows[is_stray.arg_true()[0]]}) became missing.",
            repair=True,
        )

    def _words(self, cells: pl.Series, kind: str) -> pl.Series:
        self.found["kind"] = kind
        strings = _as_strings(cells)
        if kind == "text":
            return _without(strings, strings.is_in(labels.LABEL_HOLES))
        counts = strings.drop_nulls().rename("raw").value_counts()
        stripped = counts["raw"].str.strip_chars(labels.SPACES)
        is_hole = stripped.is_in(labels.LABEL_HOLES) & ~stripped.is_in(self._real_labels(stripped))
        counts = counts.with_columns(label=_without(stripped, is_hole))
        merges = self._merges(counts.drop_nulls().group_by("label").agg(pl.col("count").sum()))
        changes = counts.with_columns(pl.col("label").replace(merges))
        changes = changes.filter(pl.col("raw").ne_missing(pl.col("label")))
        spaced = changes.drop_nulls().sort("raw")
        if spaced.height:
            pairs = ", ".join(
                f"{shown(a)} as {shown(b)}" for a, b in spaced["raw", "label"].rows()[:3]
            )
            self._note(
                "labels",
                f"has labels that differ in case, spacing or form; read {pairs}"
                f"{' and so on' if spaced.height > 3 else ''}.",
                repair=bool(merges),
            )
        if not changes.height:
            return cells if cells.dtype in (pl.Categorical, pl.Enum) else strings
        strings = strings.replace(changes["raw"], changes["label"])
        if isinstance(cells.dtype, pl.Enum) and not self.trained:
            levels = cells.dtype.categories.replace(changes["raw"], changes["label"])
            return strings.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True)))
        return strings

    def _real_labels(self, distinct: pl.Series) -> list[str]:
        """Return the labels that only look like holes: NA among two-letter codes is Namibia."""
        if self.trained:
            return list(self.trained.get("levels", []))
        others = distinct.filter(~distinct.is_in(labels.LABEL_HOLES))
        if len(others) > 1 and "NA" in distinct and others.str.contains("^[A-Z]{2}$").all():
            self._note("NA", "holds two-letter codes, so NA was kept as one of them.")
            return ["NA"]
        return []

    def _merges(self, counts: pl.DataFrame) -> dict[str, str]:
        if "levels" not in self.trained:
            return labels.respellings(counts)
        new = counts["label"].filter(~counts["label"].is_in(self.trained["levels"]))
        merges = labels.respellings_as(new, self.trained["levels"]) if len(new) else {}
        if len(new) > len(merges) and self.trained.get("complete"):
            unseen = sorted(set(new) - set(merges))
            self._note("new labels", f"has labels that training did not: {listed(unseen)}.")
        return merges
