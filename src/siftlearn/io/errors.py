"""The one error for bad input, the stated limits, and helpers that word messages."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

MAX_COLUMNS = 200_000
MAX_SPARSE_COLUMNS = 50_000_000
MAX_UNPACKED_BYTES = 16 << 30
MAX_ROW_BYTES = 256 << 20
MAX_WORKBOOK_BYTES = 2 << 30
MAX_SHEET_CELLS = 200_000_000
# Real tables shrink some ten times, and a thousand is the most that deflate can reach.
MAX_PACKING_RATIO = 500
ANY_RATIO_BELOW_BYTES = 128 << 20


class InputError(ValueError):
    """A file or an option cannot be used. The message is one line that names the cause."""

    def __init__(self, message: str) -> None:
        # File names and other libraries' messages may hold line breaks or terminal codes.
        super().__init__("".join(c if c.isprintable() else repr(c)[1:-1] for c in message))


def shown(value: object, width: int = 60) -> str:
    """Quote a user's value for a message, cut to `width` characters."""
    text = str(value)
    return repr(text if len(text) <= width else text[:width] + "...")


def listed(values: Sequence[object], most: int = 5) -> str:
    """Quote the first few values, and count the rest."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + rest


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def nearest(name: str, names: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the likeliest of `names`, or nothing."""
    spellings = {known.casefold(): known for known in names}
    close = difflib.get_close_matches(name.casefold(), spellings, n=1)
    return f" Did you mean {shown(spellings[close[0]])}?" if close else ""


def check_width(n_columns: int, limit: int = MAX_COLUMNS) -> None:
    """Refuse a table with more columns than the limit."""
    if n_columns > limit:
        raise InputError(f"it has {n_columns:,} columns; the limit is {limit:,}.")


def check_unpacked(unpacked: int, packed: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    """Refuse `packed` bytes that grow past the limit, or as no real data does."""
    if unpacked > limit:
        raise InputError(f"it unpacks to more than the limit of {limit / 2**30:g} GB.")
    if unpacked > max(ANY_RATIO_BELOW_BYTES, MAX_PACKING_RATIO * packed):
        raise InputError(
            f"it unpacks to over {MAX_PACKING_RATIO} times its size, the limit for anything "
            f"above {ANY_RATIO_BELOW_BYTES >> 20} MB. If you trust it, unpack it first."
        )


def first_line(error: BaseException) -> str:
    """Return the gist of another library's error."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0][:160].rstrip(".")


@contextmanager
def naming(path: Path, *faults: type[BaseException]) -> Iterator[None]:
    """Put the file's name before any `InputError`, and turn `faults` and OS errors into one."""
    caught: tuple[type[BaseException], ...] = (OSError, *faults)
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError:
        beside = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{path}: no such file.{nearest(path.name, beside)}") from None
    except caught as error:
        raise InputError(f"{path}: cannot be read ({first_line(error)}).") from error
