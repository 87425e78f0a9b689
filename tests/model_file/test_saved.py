"""Files that earlier versions saved open, and give the outputs that they gave then."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from siftlearn import load
from siftlearn.io import ReadOptions
from siftlearn.workflow.predict import predict_file
from tests.estimators import ALL, output

FOLDERS = sorted((Path(__file__).parent / "saved").iterdir())
CASES = [
    pytest.param(folder, name, expected, id=f"{folder.name}-{name}")
    for folder in FOLDERS
    for name, expected in json.loads((folder / "outputs.json").read_text()).items()
]


@pytest.mark.parametrize(("folder", "name", "expected"), CASES)
def test_a_saved_estimator_gives_its_old_output(folder, name, expected):
    model, is_for_images = load(folder / f"{name}.sift"), name.startswith("images")
    X = (
        np.load(folder / "images.npy")
        if is_for_images
        else pd.read_parquet(folder / "table.parquet")
    )
    found = model.summary().standard_errors if name == "summary" else output(model, X)
    # New rows are placed into a t-SNE map by another library's optimiser.
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=0.5 if name == "TSNE" else 1e-9)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_model_from_the_command_line_gives_its_old_predictions(folder):
    files = folder / "command.sift", folder / "table.csv"
    found = pl.concat(predict_file(*files, ReadOptions(), [], 0, print))
    assert_frame_equal(found, pl.read_csv(folder / "predictions.csv"), check_dtypes=False)


def test_every_kind_of_estimator_is_kept():
    assert set(ALL) <= {case.values[1] for case in CASES}
