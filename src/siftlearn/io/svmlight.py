"""svmlight files: on each line a label, then index:value pairs in any order."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse

from siftlearn._core.arrays import Matrix
from siftlearn.io.data import Data
from siftlearn.io.errors import MAX_SPARSE_COLUMNS, InputError, shown
from siftlearn.io.notes import Notes
from siftlearn.io.streams import Text, whole_lines

_PAIR = rb"(?:qid|[0-9]++):[-+.0-9eE]++"
_LINE = re.compile(rb"[ \t]*+(?:[^\s:,;]++|%b)(?:[ \t]++%b)*+[ \t]*+" % (_PAIR, _PAIR))
_CLOCK = re.compile(rb"\S+(?:\s+[0-9]{1,2}:[0-9]{2})+\s*")
_COMMENT = re.compile(rb"#[^\n]*")
_ONE_TOKEN_A_LINE = bytes.maketrans(b" \t\r", b"\n\n\n")
_NEW_LINE = "#"  # Once comments are gone, no token can be this.
_ENDINGS = (".svm", ".svmlight", ".libsvm")


def is_svmlight(start: bytes, name: str) -> bool:
    """Whether a file's first lines, or its name, say svmlight."""
    lines = [line for line in _COMMENT.sub(b"", start[:8192]).splitlines() if line.strip()][:3]
    # The last token may be cut.
    lines[-1:] = [line.rsplit(b" ", 1)[0] if len(start) > 8192 else line for line in lines[-1:]]
    fits = any(b":" in line for line in lines) and all(map(_LINE.fullmatch, lines))
    are_times = all(_CLOCK.fullmatch(line) or b":" not in line for line in lines)
    return (fits and not are_times) or name.lower().removesuffix(".gz").endswith(_ENDINGS)


def _refuse(block: bytes, first_row: int) -> InputError:
    for row, line in enumerate(block.split(b"\n"), first_row):
        for position, token in enumerate(line.split()):
            index, colon, value = token.partition(b":")
            try:
                fits = (index.isdigit() or index == b"qid") and not np.isinf(float(value))
            except ValueError:
                fits = not (position or colon)
            if not fits:
                text = shown(token.decode())
                return InputError(
                    f"row {row} has {text} in place of index:value, with a finite value."
                )
    return InputError(f"the rows from {first_row} on are not in svmlight format.")


def _parse(block: bytes, first_row: int) -> tuple[pl.Series, Matrix]:
    """Return the labels (null where a line has none) and the features of whole lines."""
    block = _COMMENT.sub(b"", block) if b"#" in block else block
    # With each token on a line of its own, the file is a two-column table that Polars can parse.
    marked = b"#\n" + block.replace(b"\n", b" # ").translate(_ONE_TOKEN_A_LINE)
    schema = {"key": pl.String, "value": pl.Float64}
    try:
        tokens = pl.read_csv(
            marked,
            has_header=False,
            separator=":",
            quote_char=None,
            schema=schema,
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        raise _refuse(block, first_row) from None
    n_colons = block.count(b":")
    if tokens["value"].count() != n_colons or tokens["value"].is_infinite().any():
        raise _refuse(block, first_row)
    key, is_pair = pl.col("key"), pl.col("value").is_not_null()
    tokens = tokens.filter((key.is_not_null() | is_pair) & key.ne_missing("qid"))
    starts = (tokens["key"] == _NEW_LINE).arg_true().to_numpy().astype(np.int64)
    lengths = np.diff(starts, append=tokens.height) - 1
    rows = np.flatnonzero(lengths)
    firsts = tokens[starts[rows] + 1].select(pl.when(~is_pair).then(key)).to_series()
    pairs = tokens.filter(is_pair)
    indices = pairs["key"].cast(pl.UInt64, strict=False)
    offsets = np.concatenate([[0], np.cumsum(lengths[rows] - firsts.is_not_null().to_numpy())])
    if indices.has_nulls() or offsets[-1] != pairs.height:
        raise _refuse(block, first_row)
    columns = indices.to_numpy()
    if (width := int(columns.max(initial=0)) + 1) > MAX_SPARSE_COLUMNS:
        raise InputError(
            f"it has the index {width - 1:,}; the limit is {MAX_SPARSE_COLUMNS:,} columns."
        )
    parts = (
        pairs["value"].to_numpy(writable=True),
        columns.astype(np.int32),
        offsets.astype(np.int32),
    )
    matrix = sparse.csr_array(parts, shape=(len(rows), width))
    if not matrix.has_sorted_indices:
        # Transposing twice is a counting sort, several times quicker than sorting each row.
        matrix = matrix.tocsc().tocsr() if width < matrix.nnz else matrix.sorted_indices()
    if not matrix.has_canonical_format:
        owners = np.repeat(rows, np.diff(offsets))
        at = np.argmax((np.diff(matrix.indices) == 0) & (np.diff(owners) == 0))
        raise InputError(f"row {first_row + owners[at]} has the index {matrix.indices[at]} twice.")
    return firsts.alias("label"), matrix


def _widened(matrix: Matrix, width: int) -> Matrix:
    matrix.resize((matrix.shape[0], width))
    return matrix


def read_svmlight(text: Text, width: int | None, whole: bool, notes: Notes) -> Iterator[Data]:
    """Yield the rows, in which index j is column j; `width` is that of training, if any."""
    row, parts = 1, []
    for block in whole_lines(text.blocks()):
        labels, matrix = _parse(block, row)
        row += block.count(b"\n")
        if width is not None and matrix.shape[1] > width:
            sentence = f"Indices above {width - 1}, which training did not have, were left out."
            notes.add("new indices", sentence)
        if whole:
            parts.append((labels, matrix))
        else:
            yield Data(labels.to_frame(), _widened(matrix, width or matrix.shape[1]))
    if parts:
        width = width or max(matrix.shape[1] for _, matrix in parts)
        matrix = sparse.vstack([_widened(matrix, width) for _, matrix in parts], format="csr")
        labels = pl.concat([labels for labels, _ in parts])
        yield Data(labels.to_frame() if labels.count() else pl.DataFrame(), matrix)
