"""What a user may state about a file, in place of what the reader would assume."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from siftlearn.io.atomic import PathLike
from siftlearn.io.errors import InputError, first_line, shown

_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`, and `labels`: the IDX file that goes with IDX images."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    date_order: str | None = None
    text: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignore: Sequence[str] = ()
    labels: PathLike | None = None

    def __post_init__(self) -> None:
        for name in ("text", "categorical", "numeric", "ignore"):
            given = getattr(self, name)
            columns = [given] if isinstance(given, str) else () if given is None else given
            object.__setattr__(self, name, tuple(columns))
        for name in ("separator", "decimal"):
            object.__setattr__(self, name, _SPELLED.get(getattr(self, name), getattr(self, name)))
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise InputError(
                f"--separator must be one ASCII character, tab or space, not {shown(separator)}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {shown(self.decimal)}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"--date-order must be dmy, mdy or ymd, not {shown(self.date_order)}.")
        if both := set(self.numeric) & {*self.text, *self.categorical}:
            raise InputError(f"Column {shown(min(both))} cannot be both numbers and text.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)  # Unlike a look-up, this refuses codecs such as zip.
            except (LookupError, ValueError) as error:
                raise InputError(f"--encoding cannot be used ({first_line(error)}).") from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
