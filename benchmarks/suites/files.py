"""Reading tables, and saving and loading models

The tables are clean and hold numbers, holes, labels and dates, and every reader is asked for typed
dates. Ours also works out the encoding, separator and header and checks each label. It is built
on Polars, so the target is 0.9× bare Polars and 2× the quickest pandas engine. joblib writes a
pickle; unlike ours, its file is not flushed to disk, and not checked on loading.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import polars as pl

import siftlearn
from benchmarks.harness import Row, race

Readers = dict[str, Callable[[Path], Any]]
_pandas_csv = partial(pd.read_csv, parse_dates=["day"])


def _polars_json(path: Path) -> pl.DataFrame:
    return pl.read_ndjson(path).with_columns(pl.col("day").str.to_date())


def _pandas_json(path: Path) -> pd.DataFrame:
    return pd.read_json(path, lines=True, convert_dates=["day"])


def mixed_table(n_rows: int) -> pl.DataFrame:
    """Twenty columns: fourteen of decimals with holes, three of integers, labels and a date."""
    rng = np.random.default_rng(n_rows)
    decimals = rng.normal(0, 100, (14, n_rows)).round(4)
    decimals[rng.random(decimals.shape) < 0.02] = np.nan
    columns = {f"x{j}": column for j, column in enumerate(decimals)}
    columns |= {f"n{j}": rng.integers(0, 1000, n_rows) for j in range(3)}
    columns["city"] = rng.choice(["Oslo", "Lima", "Pune", "São Paulo"], n_rows)
    columns["grade"] = rng.choice(["low", "mid", "high"], n_rows)
    columns["day"] = np.datetime64("2020-01-01") + rng.integers(0, 1500, n_rows)
    return pl.DataFrame(columns, nan_to_null=True)


def _reading(
    form: str,
    sizes: tuple[int, ...],
    write: Callable[[pl.DataFrame, Path], Any],
    polars: Callable[[Path], Any],
    pandas: Readers,
) -> Iterator[Row]:
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            table, path = mixed_table(n_rows), Path(folder, f"table.{form.lower()}")
            write(table, path)
            ours = partial(siftlearn.read_table, path)
            exact = ours().equals(table)
            for readers, speedup in [({"Polars": polars}, 0.9), (pandas, 2.0)]:
                peers = {name: partial(read, path) for name, read in readers.items()}
                row = race(f"Read {form}, {n_rows:,}×{table.width}", ours, peers, speedup)
                row.holds, row.quality = exact, "every cell exact" if exact else "cells differ"
                yield row


def bench_csv(sizes: tuple[int, ...] = (1000, 1_000_000)) -> Iterator[Row]:
    pandas: Readers = {f"pandas ({e})": partial(_pandas_csv, engine=e) for e in ("c", "pyarrow")}
    polars = partial(pl.read_csv, try_parse_dates=True)
    yield from _reading("CSV", sizes, pl.DataFrame.write_csv, polars, pandas)


def bench_parquet(sizes: tuple[int, ...] = (1000, 1_000_000)) -> Iterator[Row]:
    pandas: Readers = {"pandas": pd.read_parquet}
    yield from _reading("Parquet", sizes, pl.DataFrame.write_parquet, pl.read_parquet, pandas)


def bench_xlsx(sizes: tuple[int, ...] = (1000, 30_000)) -> Iterator[Row]:
    pandas: Readers = {"pandas (calamine)": partial(pd.read_excel, engine="calamine")}
    yield from _reading("xlsx", sizes, pl.DataFrame.write_excel, pl.read_excel, pandas)


def bench_json_lines(sizes: tuple[int, ...] = (1000, 300_000)) -> Iterator[Row]:
    pandas: Readers = {
        "pandas": _pandas_json,
        "pandas (pyarrow)": partial(pd.read_json, lines=True, engine="pyarrow"),
    }
    yield from _reading("JSONL", sizes, pl.DataFrame.write_ndjson, _polars_json, pandas)


def bench_model_file(n_trees: int = 1000, n_columns: int = 100_000) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    tall, wide = rng.normal(size=(2000, 20)), rng.normal(size=(100, n_columns))
    booster = siftlearn.BoostingRegressor(n_estimators=n_trees, max_depth=4)
    models = {
        f"up to {n_trees:,} trees of depth 4": booster.fit(tall, tall[:, 0] * tall[:, 1]),
        f"50 axes of {n_columns:,} columns": siftlearn.PCA(n_components=50).fit(wide),
    }
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "model.sift"), Path(folder, "model.joblib")
        for name, model in models.items():
            dump = {"joblib": partial(joblib.dump, model, theirs)}
            yield race(f"Save {name}", partial(siftlearn.save, model, ours), dump)
            restore = {"joblib": partial(joblib.load, theirs)}
            yield race(f"Load {name}", partial(siftlearn.load, ours), restore)
