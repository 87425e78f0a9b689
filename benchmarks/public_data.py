"""The public data sets that tests, benchmarks and experiments read from `SIFTLEARN_DATA`."""

import gzip
import json
import os
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import datasets

_may_download = False


class MissingDataError(FileNotFoundError):
    """A data set is not in the data folder."""


class Split(NamedTuple):
    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray


def allow_downloads() -> None:
    """Let scikit-learn fetch Spambase, MNIST and 20 newsgroups if the folder lacks them."""
    global _may_download
    _may_download = True


def _is_in_folder(relative: str) -> bool:
    folder = os.environ.get("SIFTLEARN_DATA", "")
    return bool(folder) and (Path(folder) / relative).exists()


def data_path(relative: str) -> Path:
    """Return a file in the data folder, or raise `MissingDataError`."""
    if not _is_in_folder(relative):
        raise MissingDataError(f"{relative} is not in the folder named by SIFTLEARN_DATA.")
    return Path(os.environ["SIFTLEARN_DATA"]) / relative


def hold_out_every(step: int, X: Any, y: np.ndarray) -> Split:
    """Hold out the rows whose index is a multiple of `step`."""
    test = np.arange(len(y)) % step == 0
    return Split(X[~test], y[~test], X[test], y[test])


def _label_last(source: Any, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(source, **options)
    return np.ascontiguousarray(table[:, :-1]), table[:, -1].astype(int)


def _downloads(relative: str) -> bool:
    """Whether to ask scikit-learn for a data set, because it is allowed and the folder lacks it."""
    return _may_download and not _is_in_folder(relative)


def _fetched(fetch: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return fetch(*arguments, **options)
    except OSError as error:
        raise MissingDataError(f"scikit-learn could not download it ({error}).") from error


def _from_openml(name: str) -> tuple[np.ndarray, np.ndarray]:
    X, y = _fetched(datasets.fetch_openml, name, version=1, as_frame=False, return_X_y=True)
    return X, y.astype(int)


def whole_spambase() -> tuple[np.ndarray, np.ndarray]:
    if _downloads("spambase"):
        return _from_openml("spambase")
    return _label_last(data_path("spambase/spambase.data"), delimiter=",")


def spambase() -> Split:
    return hold_out_every(10, *whole_spambase())


def pollute(X: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Append 750 loose copies of rare columns, 50 duplicates and 200 columns of noise.

    Also returns the real column behind each column, or -1 for noise.
    """
    rng = np.random.default_rng(seed)
    n_rows, n_real = X.shape
    loose = rng.choice(np.argsort(np.count_nonzero(X, axis=0), kind="stable")[:10], 750)
    copied = rng.choice(n_real, 50, replace=False)
    blocks = [
        X,
        X[:, loose] / X[:, loose].max(axis=0) + rng.uniform(0, 0.002, (n_rows, 750)),
        X[:, copied],
        rng.uniform(0, 0.08, (n_rows, 200)),
    ]
    origins = np.concatenate([np.arange(n_real), loose, copied, np.full(200, -1)])
    return np.ascontiguousarray(np.hstack(blocks)), origins


def polluted_spambase(seed: int = 0) -> Split:
    """The generated stand-in for polluted Spambase: 1057 columns."""
    X, y = whole_spambase()
    return hold_out_every(10, pollute(X, seed)[0], y)


def original_polluted_spambase() -> Split:
    names = ["train_feature", "train_label", "test_feature", "test_label"]
    return Split(*(np.loadtxt(data_path(f"spambase-polluted/{name}.txt")) for name in names))


def spambase_with_holes() -> Split:
    train, test = (
        _label_last(data_path(f"spambase-missing/20_percent_missing_{part}.txt"), delimiter=",")
        for part in ("train", "test")
    )
    return Split(*train, *test)


def wine(colour: str = "white") -> tuple[np.ndarray, np.ndarray]:
    path = data_path(f"wine-quality/winequality-{colour}.csv")
    return _label_last(path, delimiter=";", skiprows=1)


def two_spirals() -> Split:
    return hold_out_every(5, *_label_last(data_path("two-spirals/twoSpirals.txt")))


def madelon() -> Split:
    names = ["train.data.gz", "train.labels", "valid.data.gz", "valid.labels"]
    return Split(*(np.loadtxt(data_path(f"madelon/madelon_{name}")) for name in names))


def _lines(relative: str) -> list[str]:
    return gzip.decompress(data_path(relative).read_bytes()).decode().rstrip("\n").split("\n")


def mnist() -> Split:
    """Images of shape (rows, 28, 28), as uint8."""
    if _downloads("mnist"):
        pixels, digits = _from_openml("mnist_784")
        images = pixels.astype(np.uint8).reshape(-1, 28, 28)
        return Split(images[:60_000], digits[:60_000], images[60_000:], digits[60_000:])
    parts = []
    for part in ("train", "t10k"):
        images = gzip.decompress(data_path(f"mnist/{part}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress(data_path(f"mnist/{part}-labels-idx1-ubyte.gz").read_bytes())
        parts.append(np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28))
        parts.append(np.frombuffer(labels, np.uint8, offset=8))
    return Split(*parts)


def mnist_fifth() -> Split:
    """The first fifth of each digit's training images, and all the test images."""
    images, digits, *test = mnist()
    own = [np.flatnonzero(digits == digit) for digit in range(10)]
    rows = np.sort(np.concatenate([rows[: round(len(rows) / 5)] for rows in own]))
    return Split(images[rows], digits[rows], *test)


def newsgroups_20() -> Split:
    """Raw posts, labelled with the group's name."""
    parts: list[Any] = []
    for part in ("train", "test"):
        if _downloads("newsgroups-20"):
            found = _fetched(datasets.fetch_20newsgroups, subset=part, shuffle=False)
            parts += [found.data, np.array(found.target_names)[found.target]]
            continue
        posts = [json.loads(line) for line in _lines(f"newsgroups-20/{part}.jsonl.gz")]
        parts += [[post["text"] for post in posts], np.array([post["group"] for post in posts])]
    return Split(*parts)


def newsgroups_8() -> Split:
    """Sparse rows over 1754 terms."""
    parts = []
    for part in ("train", "test"):
        lines = [line.split() for line in _lines(f"newsgroups-8/{part}.txt.gz")]
        cells = np.array([cell.split(":") for line in lines for cell in line[1:]], dtype=float)
        rows = np.repeat(np.arange(len(lines), dtype=np.int32), [len(line) - 1 for line in lines])
        entries = cells[:, 1], (rows, cells[:, 0].astype(np.int32))
        parts.append(sparse.csr_matrix(entries, shape=(len(lines), 1754)))
        parts.append(np.array([int(line[0]) for line in lines]))
    return Split(*parts)


def sst5(part: str) -> tuple[list[str], np.ndarray]:
    """The sentences and 1-to-5 sentiment of "train", "dev" or "test"."""
    pairs = [line.split("\t", 1) for line in _lines(f"sst5/{part}.tsv.gz")]
    pairs = [pair for pair in pairs if pair[0].isdigit()]
    return [text for _, text in pairs], np.array([int(label) for label, _ in pairs])


def orca(name: str) -> list[Split]:
    """The 30 standard partitions of one ORCA data set."""
    with tarfile.open(data_path(f"ordinal-orca/{name}.tar.xz")) as archive:
        files = {
            Path(member.name).name: _label_last(archive.extractfile(member))
            for member in archive
            if member.isfile()
        }
    return [Split(*files[f"train_{name}.{k}"], *files[f"test_{name}.{k}"]) for k in range(30)]
