"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from siftlearn.io.errors import InputError, first_line

PathLike: TypeAlias = str | os.PathLike[str]

# A folder of images or texts may also hold results; its reader skips these.
RESULT_ENDINGS = (".csv", ".tsv", ".parquet", ".json", ".sift", "report.html")

_unfinished: set[Path] = set()
_publishing = threading.RLock()


def discard_unfinished() -> None:
    """Delete every writer's scratch files, for a program that is about to exit abruptly."""
    with _publishing:
        for staging in list(_unfinished):
            shutil.rmtree(staging, ignore_errors=True)


def _overwrites(path: Path, source: Path) -> bool:
    if source.is_dir():
        return source.resolve() in path.resolve().parents and not path.name.endswith(RESULT_ENDINGS)
    return source.exists() and path.samefile(source)


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({first_line(error)}).") from error


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Raise if writing `path` would replace one of `inputs`, a folder or a device."""
    path = Path(path).expanduser()
    with _writing(path):
        if not path.exists():
            return
        if not path.is_file():
            raise InputError(f"{path}: is a folder or a device; name a file to write.")
        if any(_overwrites(path, Path(source).expanduser()) for source in inputs if source):
            raise InputError(f"{path}: is an input, and would be overwritten. Choose another name.")


def _publish(folder: Path, moves: list[tuple[Path, Path]]) -> None:
    with _publishing:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for staged, path in moves:
                staged.replace(path)
        except KeyboardInterrupt:
            # Stopping here would leave new files beside old ones.
            _publish(folder, [(staged, path) for staged, path in moves if staged.exists()])
            raise


@contextmanager
def write_folder(
    folder: PathLike, names: Sequence[str], inputs: Iterable[PathLike | None] = ()
) -> Iterator[Path]:
    """Yield a scratch folder, whose files `names` move into `folder` if the block ends cleanly.

    The outputs are checked on entry, so that a long job does not fail at its last step.
    """
    folder, inputs = Path(folder).expanduser(), list(inputs)
    shown_as = folder / names[0] if len(names) == 1 else folder
    for name in names:
        check_output(folder / name, inputs)
    with _writing(shown_as):
        # A rename is atomic only within one file system, so the scratch folder is close by.
        home = next(p for p in (folder.resolve(), *folder.resolve().parents) if p.exists())
        staging = Path(tempfile.mkdtemp(prefix=".siftlearn-", dir=home))
    _unfinished.add(staging)
    try:
        with _writing(shown_as):
            yield staging
            moves = [(staging / n, (folder / n).resolve()) for n in names if (staging / n).exists()]
            for staged, path in moves:
                with staged.open("rb+") as file:
                    os.fsync(file.fileno())
                if path.exists():
                    shutil.copymode(path, staged)
            _publish(folder, moves)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        _unfinished.discard(staging)


@contextmanager
def staged_file(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` if the block ends cleanly."""
    path = Path(path).expanduser()
    check_output(path)
    path = path.resolve() if path.is_symlink() else path
    with write_folder(path.parent, [path.name], inputs) as staging:
        yield staging / path.name


def write_file(
    path: PathLike, content: str | bytes, inputs: Iterable[PathLike | None] = ()
) -> None:
    """Write text (as UTF-8) or bytes to `path` atomically."""
    with staged_file(path, inputs) as staged:
        staged.write_bytes(content.encode() if isinstance(content, str) else content)
