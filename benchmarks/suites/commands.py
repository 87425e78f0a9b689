"""Whole commands

Each time is a fresh process, from its start to its last output, with compiled kernels already on
disk. Peak memory is the whole process's. The peers' scripts are in `benchmarks/peer_scripts.py`.
In the accuracy rows the peer is whichever of default LightGBM and tuned linear models does best
on the test rows, and noise is two standard errors of the paired difference; those scripts select
nothing, so their time is no target. A fifth of wine and Spambase is held out. Wine has 937 repeated
rows: one split keeps them with their originals, and the other rewards memorising them.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyarrow import parquet
from sklearn.manifold import trustworthiness
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import scale

from benchmarks import public_data
from benchmarks.harness import Row
from benchmarks.public_data import Split, hold_out_every

OURS = ("-m", "siftlearn")
PEER = ("-P", str(Path(__file__).resolve().parent.parent / "peer_scripts.py"))
FIT = "fit train.csv --target y --test test.csv --out model --json"
# An installed program starts from cached bytecode, so both sides may write theirs.
_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
# A child inherits its parent's peak memory, so a small process starts and measures the command.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call([sys.executable, *sys.argv[1:]])
print(f"\\n{time.perf_counter() - start}", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    messages: str


def run(program: tuple[str, ...], arguments: str = "", repeats: int = 1, **environment: str) -> Run:
    """Return the quickest of some runs. A run that had to compile is repeated."""
    runs = []
    for _ in range(repeats):
        done = subprocess.run(
            [sys.executable, "-S", "-c", METER, *program, *arguments.split()],
            capture_output=True,
            text=True,
            env=os.environ | _BYTECODE | environment,
        )
        if done.returncode:
            raise RuntimeError(f"{arguments}: {done.stderr}")
        output, _, measures = done.stdout.rstrip().rpartition("\n")
        seconds, kilobytes = map(float, measures.split())
        runs.append(Run(seconds, kilobytes / 1024, output, done.stderr))
    if repeats == 1 and not environment and "Compiling" in runs[0].messages:
        return run(program, arguments, 2)
    return min(runs)


@contextmanager
def scratch() -> Iterator[None]:
    with TemporaryDirectory() as folder, chdir(folder):
        yield


def write(path: str, X: Any, y: np.ndarray) -> None:
    frame = pl.DataFrame({"text": X} if isinstance(X, list) else X)
    frame.with_columns(y=pl.Series(y)).write_csv(path)


def write_split(split: Split) -> None:
    write("train.csv", split.X_train, split.y_train)
    write("test.csv", split.X_test, split.y_test)


def polluted() -> Split:
    X, y = public_data.whole_spambase()
    return hold_out_every(5, public_data.pollute(X, 0)[0], y)


def accuracy_row(name: str, split: Split, task: str) -> Row:
    with scratch():
        write_split(split)
        our = run(OURS, FIT)
        run(OURS, "predict model test.csv")
        their = run(PEER, f"rivals train.csv test.csv {task}")
        answers = pl.read_csv("rivals.csv").hstack(pl.read_csv("predictions.csv")[["prediction"]])
    truth = split.y_test
    errors = {
        column.name: np.abs(said - truth) if task == "rating" else (said != truth) * 1.0
        for column in answers
        for said in [column.to_numpy()]
    }
    ours = errors.pop("prediction")
    peer = min(errors, key=lambda rival: errors[rival].mean())
    gaps = ours - errors[peer]
    noise = 2 * gaps.std(ddof=1) / np.sqrt(len(gaps))
    quality = (
        f"{'MAE' if task == 'rating' else 'error rate'} {ours.mean():.4f} vs "
        f"{errors[peer].mean():.4f}, noise {noise:.4f}; kept {json.loads(our.output)['model_name']}"
        f"; the peers' script took {their.seconds:.3g} s"
    )
    holds = gaps.mean() <= noise
    return Row(
        f"fit, {name}", our.seconds, peer, quality=quality, holds=holds, memory=our.megabytes
    )


def bench_tables() -> Iterator[Row]:
    X, y = public_data.wine()
    copies = np.unique(X, axis=0, return_inverse=True)[1]
    train, test = next(GroupKFold(5, shuffle=True, random_state=0).split(X, y, copies))
    yield accuracy_row("white wine", Split(X[train], y[train], X[test], y[test]), "rating")
    yield accuracy_row("white wine, copies on both sides", hold_out_every(5, X, y), "rating")
    yield accuracy_row("Spambase", hold_out_every(5, *public_data.whole_spambase()), "class")
    yield accuracy_row("polluted Spambase", polluted(), "class")


def bench_sentiment() -> Iterator[Row]:
    split = Split(*public_data.sst5("train"), *public_data.sst5("test"))
    yield accuracy_row("SST-5", split, "rating")


def bench_newsgroups() -> Iterator[Row]:
    yield accuracy_row("20 newsgroups", public_data.newsgroups_20(), "class")


def beside(work: str, our: Run, peer: str, their: Run, quality: str, speedup: float = 2) -> Row:
    return Row(work, our.seconds, peer, their.seconds, speedup, quality, memory=our.megabytes)


def bench_whole_job() -> Iterator[Row]:
    with scratch():
        write_split(polluted())
        our, their = run(OURS, FIT), run(PEER, "whole_job train.csv test.csv")
    scores = json.loads(our.output)["score"]["value"], float(their.output.split()[-1])
    quality = "accuracy {:.4f} vs {:.4f}".format(*scores)
    yield beside("fit, polluted Spambase", our, "ipss, LightGBM, scikit-learn", their, quality, 5)


def bench_start() -> Iterator[Row]:
    our, their = run(OURS, "--help", 3), run(("-c", "import sklearn"), repeats=3)
    yield beside("--help", our, "import sklearn", their, "", 3)


def bench_cold_cache() -> Iterator[Row]:
    with scratch():
        cache = str(Path("cache").resolve())
        cold, warm = (run(OURS, "demo", NUMBA_CACHE_DIR=cache) for _ in range(2))
    compiling = cold.seconds - warm.seconds
    told = "Compiling" in cold.messages, "Compiling" in warm.messages
    quality = f"{compiling:.3g} s of compilation (target 20); message shown: {told[0]}"
    yield Row("demo, cold cache", cold.seconds, quality=quality, holds=told[0] and compiling <= 20)
    yield Row("demo, next run", warm.seconds, quality=f"compiled: {told[1]}", holds=not told[1])


def write_tall(path: str, n_rows: int, n_columns: int, seed: int = 0) -> float:
    """Write a Parquet file in which five columns decide a class; return its megabytes in memory."""
    rng, writer = np.random.default_rng(seed), None
    for start in range(0, n_rows, 100_000):
        X = rng.normal(size=(min(100_000, n_rows - start), n_columns))
        score = X[:, 0] - X[:, 1] + X[:, 2] ** 2 - 1 + X[:, 3] * X[:, 4]
        y = (score > rng.logistic(size=len(X))).astype(int)
        block = pl.DataFrame(X).with_columns(y=y).to_arrow()
        writer = writer or parquet.ParquetWriter(
            path, block.schema, compression="none", use_dictionary=False
        )
        writer.write_table(block)
    writer.close()
    return n_rows * (n_columns + 1) * 8 / 2**20


def bench_tall_fit(n_rows: int = 1_000_000) -> Iterator[Row]:
    with scratch():
        size = write_tall("tall.parquet", n_rows, 100)
        our = run(OURS, "fit tall.parquet --target y")
    work, ratio = f"fit, {n_rows:,}×100 Parquet", our.megabytes / size
    quality = f"{ratio:.2f}× the table's {size:,.0f} MB (target 3)"
    yield Row(work, our.seconds, quality=quality, holds=ratio <= 3, memory=our.megabytes)


def bench_predict(n_rows: int = 10_000_000) -> Iterator[Row]:
    def accuracy() -> float:
        truth = pl.read_parquet("some.parquet", columns=["y"])["y"]
        return (pl.read_csv("predictions.csv")["prediction"] == truth).mean()

    with scratch():
        write_tall("train.parquet", min(n_rows, 20_000), 10, seed=1)
        write_tall("some.parquet", n_rows // 5, 10)
        write_tall("all.parquet", n_rows, 10)
        run(OURS, "fit train.parquet --target y --out model")
        run(PEER, "train train.parquet")
        our, ours = run(OURS, "predict model some.parquet"), accuracy()
        their, theirs = run(PEER, "predict some.parquet"), accuracy()
        large = run(OURS, "predict model all.parquet")
    quality = f"accuracy {ours:.4f} vs {theirs:.4f}"
    yield beside(f"predict, {n_rows // 5:,}×10", our, "Polars, LightGBM", their, quality)
    work, growth = f"predict, {n_rows:,}×10", large.megabytes / our.megabytes
    quality = f"{growth:.2f}× the memory for 5× the rows (flat: at most 1.2)"
    yield Row(work, large.seconds, quality=quality, holds=growth <= 1.2, memory=large.megabytes)


def bench_select() -> Iterator[Row]:
    X, y = public_data.whole_spambase()
    X, origins = public_data.pollute(X, 0)
    noise = {f"column_{position}" for position in np.flatnonzero(origins < 0)}
    for option, how, peer in ("--fdr 0.1", "fdr", "ipss"), ("--top 20", "top", "liblinear, one C"):
        with scratch():
            write("a.csv", X, y)
            our = run(OURS, f"select a.csv --target y {option} --json")
            their = run(PEER, f"select a.csv {how}")
        found = [json.loads(text)["selected"] for text in (our.output, their.output)]
        counts = [f"{len(names)} ({len(noise.intersection(names))} noise)" for names in found]
        yield beside(f"select {option}, polluted Spambase", our, peer, their, " vs ".join(counts))


def bench_embed(n_rows: int = 2000) -> Iterator[Row]:
    images, digits, _, _ = public_data.mnist()
    X = images[:n_rows].reshape(n_rows, -1)
    X = X[:, X.any(axis=0)]

    def embedded(program: tuple[str, ...], arguments: str) -> tuple[Run, float]:
        done = run(program, arguments)
        return done, trustworthiness(scale(X), pl.read_csv("embedding.csv")[:, :2].to_numpy())

    for method in "pca", "kernel-pca", "lda", "tsne":
        peers = {"scikit-learn": method} | ({"openTSNE": "openTSNE"} if method == "tsne" else {})
        with scratch():
            write("a.csv", X, digits[:n_rows])
            our, ours = embedded(OURS, f"embed a.csv --method {method} --color y")
            tried = {name: embedded(PEER, f"embed a.csv {how}") for name, how in peers.items()}
        peer, (their, theirs) = min(tried.items(), key=lambda item: item[1])
        quality = f"trustworthiness {ours:.3f} vs {theirs:.3f}"
        yield beside(f"embed {method}, {n_rows:,} MNIST rows as CSV", our, peer, their, quality)
