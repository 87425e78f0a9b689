"""A file as blocks of bytes: unpacked within the limits, and recoded as UTF-8."""

import bz2
import codecs
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from siftlearn.io.errors import MAX_ROW_BYTES, InputError, check_unpacked
from siftlearn.io.notes import Notes

BLOCK_BYTES = 8 << 20
UNPACKING_FAULTS = EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError

_FIRST_BYTES = 1 << 16
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_UNPACKERS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
# From the likeliest. A table is mostly digits, which says too little for a free choice among
# all code pages: that reads "café" as Polish, and some valid UTF-8 as Korean.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]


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


def _encoding_of(sample: bytes) -> str:
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False
    )
    if not matches:
        raise InputError("it is not text in a known encoding. If it is text, pass --encoding.")
    ranks = [
        (m.encoding.startswith(("cp", "gb")) and m.chaos > 0.2, _ENCODINGS.index(m.encoding))
        for m in matches
    ]
    return _ENCODINGS[min(ranks)[1]]


def _telling_part(block: bytes) -> bytes:
    """Return whole characters from around the block's first byte that is not ASCII."""
    codes = np.frombuffer(block, np.uint8)
    start = max(0, int(np.argmax(codes > 127)) - 64)
    # Bytes below "0" are no part of a longer character, and UTF-16 and UTF-32 divide by four.
    ends = np.flatnonzero(codes[start : start + _FIRST_BYTES][3::4] < ord("0"))
    if len(block) < _FIRST_BYTES or not len(ends):
        return block[start:]
    return block[start : start + 4 * (ends[-1] + 1)]


class Text:
    """A text file as UTF-8. ASCII passes through; the first other bytes decide the encoding."""

    def __init__(self, path: Path, encoding: str | None, notes: Notes) -> None:
        self.path, self.encoding, self._notes = path, encoding, notes

    @property
    def is_utf8(self) -> bool:
        """Whether the bytes seen so far needed no recoding."""
        return self.encoding is None or codecs.lookup(self.encoding).name.startswith("utf-8")

    def _recoded(self) -> Iterator[bytes]:
        decoder = None
        for block in byte_blocks(self.path):
            if self.encoding is None and block.isascii():
                yield block
                continue
            self.encoding = self.encoding or self._detect(block)
            decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
            yield self._decode(decoder, block)
        if decoder:
            yield self._decode(decoder, b"")

    def _detect(self, block: bytes) -> str:
        encoding = _encoding_of(_telling_part(block))
        if not encoding.startswith("utf"):
            self._notes.add(
                "encoding",
                f"The text is not UTF-8, and was read as {encoding}. If accents or other scripts "
                "look wrong, pass --encoding.",
                repair=True,
            )
        return encoding

    def _decode(self, decoder: codecs.IncrementalDecoder, block: bytes) -> bytes:
        try:
            return decoder.decode(block, final=not block).encode()
        except UnicodeError as error:
            at = getattr(error, "start", 0)
            raise InputError(
                f"the bytes {block[max(0, at - 15) : at + 15]!r} are not {self.encoding} text. "
                "Pass --encoding, or save the file again as UTF-8."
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
