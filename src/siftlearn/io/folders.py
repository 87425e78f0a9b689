"""A folder of images or of texts: one subfolder per class, or flat."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageOps

from siftlearn._core.arrays import Array
from siftlearn.io.atomic import RESULT_ENDINGS
from siftlearn.io.data import Data, Layout
from siftlearn.io.errors import MAX_UNPACKED_BYTES, InputError, counted, naming, shown
from siftlearn.io.idx import MAX_PIXELS
from siftlearn.io.notes import Notes
from siftlearn.io.streams import BLOCK_BYTES, UNPACKING_FAULTS, Text

# Pillow opens other formats too, some by starting another program.
_FORMATS = ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_LITTER = ("__macosx", "thumbs.db", "desktop.ini")
_IMAGE_FAULTS = ValueError, SyntaxError, EOFError, Image.DecompressionBombError
_SIZES_SAMPLED = 200


def _natural(path: Path) -> list[str]:
    return [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _files(folder: Path, depth: int = 0) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name.lower() in _LITTER:
            continue
        # A class may be a link to a folder; deeper links could run in a circle.
        if path.is_dir() and not (depth and path.is_symlink()):
            yield from _files(path, depth + 1)
        elif path.is_file() and not path.name.endswith(RESULT_ENDINGS):
            yield path


def _listing(folder: Path, labelled: bool, notes: Notes) -> tuple[list[Path], bool]:
    """Return the examples' paths within the folder, and whether they are images."""
    found = sorted((path.relative_to(folder) for path in _files(folder)), key=_natural)
    images = [path for path in found if path.name.lower().endswith(_IMAGE_ENDINGS)]
    are_images = bool(images) and 2 * len(images) >= len(found)
    files = images if are_images else sorted(set(found) - set(images), key=_natural)
    if labelled:
        files = [path for path in files if len(path.parts) > 1] or files
    if not files:
        raise InputError("the folder holds no images or texts. To read a table, name its file.")
    if others := sorted(set(found) - set(files)):
        sentence = f"Left out {counted(len(others), 'file')}, such as {shown(others[0])}: "
        notes.add("other files", sentence + "not in a class's folder, or of another kind.")
    return files, are_images


def _grey(path: Path) -> Image.Image:
    """Open an image upright, with one channel, on white where it is transparent."""
    with naming(path, *_IMAGE_FAULTS), warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(path, formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise InputError(f"it has more than the limit of {MAX_PIXELS:,} pixels.")
            image = ImageOps.exif_transpose(opened)
        if image.mode.startswith(("I", "F")):
            return image.convert("F")
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("L")


def _pixels(paths: list[Path], shape: tuple[int, int], dtype: str, notes: Notes) -> Array:
    if len(paths) * shape[0] * shape[1] * np.dtype(dtype).itemsize > MAX_UNPACKED_BYTES:
        raise InputError(
            f"its images unpack to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB."
        )
    pixels = np.empty((len(paths), *shape), dtype)
    for position, path in enumerate(paths):
        image = _grey(path)
        if (image.mode == "L") != (dtype == "uint8"):
            depth = "8 bits" if image.mode == "L" else "more than 8 bits"
            raise InputError(f"{path.name} has {depth} a pixel, unlike the other images.")
        if image.size != shape[::-1]:
            notes.add(
                "image sizes",
                f"Images of another size, such as {shown(path.name)}, were scaled to {shape[1]} "
                f"wide by {shape[0]} high.",
                repair=True,
            )
            image = image.resize(shape[::-1], Image.Resampling.BILINEAR)
        pixels[position] = np.asarray(image)
    return pixels.reshape(len(paths), -1)


def _text(path: Path, encoding: str | None, notes: Notes) -> str:
    with naming(path, *UNPACKING_FAULTS):
        content = b"".join(Text(path, encoding, notes).blocks())
        if b"\0\0" in content or content.startswith(b"%PDF"):
            raise InputError("it is not plain text.")
        return content.decode().replace("\r\n", "\n")


def _printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")


def read_folder(
    folder: Path, encoding: str | None, like: Layout | None, whole: bool, notes: Notes
) -> Iterator[Data]:
    """Yield each example's "file" and "label", with its "text" or its flattened grey pixels."""
    files, are_images = _listing(folder, whole, notes)
    size = 1000
    if are_images:
        if like and like.get("image_shape"):
            shape, dtype = tuple(like["image_shape"]), "uint8" if like["bytes"] else "float32"
        else:
            sample = (_grey(folder / file) for file in files[:: len(files) // _SIZES_SAMPLED + 1])
            ((height, width, mode), _), *_ = Counter(
                (i.height, i.width, i.mode) for i in sample
            ).most_common()
            shape, dtype = (height, width), "uint8" if mode == "L" else "float32"
        size = BLOCK_BYTES // (shape[0] * shape[1]) + 1
    size = len(files) if whole else size
    for start in range(0, len(files), size):
        part = files[start : start + size]
        paths = [folder / file for file in part]
        columns = {"file": [_printable(file.as_posix()) for file in part]}
        if whole and len(part[0].parts) > 1:
            columns["label"] = [_printable(file.parts[0]) for file in part]
        if are_images:
            yield Data(pl.DataFrame(columns), _pixels(paths, shape, dtype, notes), shape)
        else:
            yield Data(pl.DataFrame(columns | {"text": [_text(p, encoding, notes) for p in paths]}))
