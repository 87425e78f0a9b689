"""A file as blocks of bytes: unpacked within the limits, and recoded as UTF-8."""

import bz2
import codecs
import gzip
import lzma
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import charset_normalizer

from siftlearn.io.errors import MAX_ROW_BYTES, InputError, check_unpacked
from siftlearn.io.notes import Notes

BLOCK_BYTES = 8 << 20
UNPACKING_FAULTS = EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError

_FIRST_BYTES = 1 << 16
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_UNPACKERS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
# A table is mostly digits, which says too little for a free choice among all code pages: that
# reads "café" as Polish, and some valid UTF-8 as Korean.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if len(members) != 1 or members[0].flag_bits & 1 or members[0].compress_type > 8:
        raise InputError("a zip file must hold one file, with no password. Unpack it first.")
    return members[0]


def byte_blocks(path: Path) -> Iterator[bytes]:
    """Yield the file's bytes, two small blocks first; gzip, bzip2, xz and zip are unpacked."""
    with ExitStack() as stack:
        file = stream = stack.enter_context(path.open("rb"))
        start = file.peek(8)
        if start.startswith(b"PK\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(file))
            stream = stack.enter_context(archive.open(_only_member(archive)))  # type: ignore
        for magic, unpacker in _UNPACKERS.items():
            if start.startswith(magic):
                stream = stack.enter_context(unpacker(file))
        total = 0
        while block := stream.read(BLOCK_BYTES if total > _FIRST_BYTES else _FIRST_BYTES):
            total += len(block)
            if stream is not file:
                check_unpacked(total, file.tell())
            yield block


def _sample(path: Path) -> bytes:
    """Return the file's first megabytes, ending on a whole character."""
    start = b"".join(islice(byte_blocks(path), 3))
    if len(start) < BLOCK_BYTES:
        return start
    return start[: next((end for end in range(len(start), 0, -4) if start[end - 1] < 128), None)]


class Text:
    """A text file as UTF-8."""

    def __init__(self, path: Path, encoding: str | None, notes: Notes) -> None:
        self.path, self._stated, self._notes = path, encoding, notes

    @cached_property
    def encoding(self) -> str:
        if self._stated:
            return self._stated
        # Cells full of symbols look garbled in any encoding, so looks are given no say.
        match = charset_normalizer.from_bytes(
            _sample(self.path),
            steps=1,
            chunk_size=1,
            threshold=math.inf,
            cp_isolation=_ENCODINGS,
            preemptive_behaviour=False,
        ).best()
        if match is None:
            raise InputError("it is not UTF-8, UTF-16 or Windows-1252 text. Pass --encoding.")
        if match.encoding == "cp1252":
            self._notes.add(
                "encoding",
                "The text is not UTF-8, and was read as Windows-1252. If accents or other "
                "scripts look wrong, pass --encoding.",
                repair=True,
            )
        return codecs.lookup(match.encoding).name

    def _recoded(self) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(byte_blocks(self.path), self.encoding):
                yield text.encode()
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 15) : error.start + 15]
            raise InputError(
                f"the bytes {near!r} are not {self.encoding} text. Pass --encoding, such as "
                "cp1252, or save the file again as UTF-8."
            ) from None

    def blocks(self) -> Iterator[bytes]:
        """Yield UTF-8 with no byte-order mark, in which old Mac line ends are line feeds."""
        mac = None
        for block in self._recoded():
            if mac is None:
                block = block.removeprefix(codecs.BOM_UTF8)
                mac = b"\r" in block[:-1] and b"\r\n" not in block
                mac = mac and block.count(b"\r") > block.count(b"\n")
            yield block.replace(b"\r", b"\n") if mac else block


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut the same bytes at line ends; the last line goes with those before it."""
    waiting: list[Any] = []
    n_waiting = 0
    for block, following in pairwise(chain(filter(None, blocks), [b""])):
        cut = block.rfind(b"\n") + 1 if following else len(block)
        if cut:
            yield b"".join([*waiting, memoryview(block)[:cut]])
            waiting, n_waiting = [], 0
        waiting.append(block[cut:])
        n_waiting += len(block) - cut
        if n_waiting > MAX_ROW_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_ROW_BYTES >> 20} MB.")


def joined_start(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Join the small first blocks to the next, so that a file is judged on many rows."""
    start = b"".join(islice(blocks, 3))
    return chain([start] if start else [], blocks)
