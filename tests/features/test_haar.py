import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse

from siftlearn import HaarFeatures, load, save
from tests.contract import sklearn_checks


def naive(images, rectangles):
    columns = []
    for top, left, height, width in rectangles:
        patch = images[:, top : top + height, left : left + width].astype(np.float64)
        for lines in (patch.sum(axis=1), patch.sum(axis=2)):
            half = lines.shape[1] // 2
            columns.append(lines[:, :half].sum(axis=1) - lines[:, ::-1][:, :half].sum(axis=1))
    return np.column_stack(columns)


def noise(n_images=40, shape=(17, 9), dtype=np.uint8):
    top = np.iinfo(dtype)
    rng = np.random.default_rng(0)
    return rng.integers(top.min, top.max, (n_images, *shape), dtype, endpoint=True)


def fitted(X, **settings):
    return HaarFeatures(**{"n_rectangles": 21, "random_state": 0} | settings).fit(X)


@sklearn_checks([HaarFeatures(5)])
def test_sklearn_checks(estimator, check):
    check(estimator)


@given(st.integers(1, 40), st.integers(1, 35), st.integers(1, 35), st.integers(1, 20))
def test_any_size_matches_plain_sums(n_images, height, width, n_rectangles):
    images = noise(n_images, (height, width))
    haar = fitted(images, n_rectangles=n_rectangles)
    assert (haar.rectangles_[:, :2] + haar.rectangles_[:, 2:] <= (height, width)).all()
    np.testing.assert_array_equal(haar.transform(images), naive(images, haar.rectangles_))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(17, 9), (128, 128), (480, 640)])
def test_bright_images_do_not_overflow(dtype, shape):
    images = np.iinfo(dtype).max - noise(3, shape, dtype) % 3
    images[0, : shape[0] // 2] = 0
    haar = fitted(images)
    np.testing.assert_array_equal(haar.transform(images), naive(images, haar.rectangles_))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_images_keep_their_precision(dtype):
    images = np.random.default_rng(0).normal(1000, 1, (3, 480, 640)).astype(dtype)
    haar = fitted(images)
    features = haar.transform(images)
    assert features.dtype == dtype
    np.testing.assert_allclose(features, naive(images, haar.rectangles_), rtol=1e-6, atol=1e-4)


def test_memory_does_not_grow_with_the_pixels():
    images = noise(64, (480, 640))
    haar = fitted(images)
    haar.transform(images[:1])
    tracemalloc.start()
    haar.transform(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 10


def test_rectangles_are_distinct_and_of_the_stated_size():
    rectangles = fitted(noise(1, (28, 28)), n_rectangles=500).rectangles_
    areas = rectangles[:, 2] * rectangles[:, 3]
    assert (areas.min(), areas.max(), rectangles[:, 2:].min()) == (130, 170, 5)
    assert len(np.unique(rectangles, axis=0)) == 500
    assert len(np.unique(fitted(noise(1, (8, 8)), n_rectangles=500).rectangles_, axis=0)) == 500


@pytest.mark.parametrize(("binarize", "limit"), [(True, 0), (0, 0), (1, 1), (2.5, 2.5), (-1, -1)])
def test_binarize_counts_pixels(binarize, limit):
    images = noise() % 5
    haar = fitted(images, binarize=binarize)
    for same in (images, images.astype(float)):
        np.testing.assert_array_equal(haar.transform(same), naive(images > limit, haar.rectangles_))


@pytest.mark.parametrize(
    "wrap",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sparse.csr_array,
        sparse.csc_matrix,
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).astype("Int64"),
        lambda rows: pd.Series(list(rows.reshape(-1, 17, 9))),
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: rows.astype(">u2"),
        lambda rows: rows.reshape(-1, 17, 9, 1),
        lambda rows: np.asfortranarray(rows.reshape(-1, 17, 9)),
    ],
)
def test_every_container_gives_the_same_features(wrap):
    images = noise()
    X = wrap(images.reshape(len(images), -1))
    expected = fitted(images).transform(images)
    np.testing.assert_array_equal(fitted(X, image_shape=(17, 9)).transform(X), expected)


def test_threads_change_nothing():
    images = noise(9000, (16, 16))
    haar = fitted(images, n_jobs=3)
    np.testing.assert_array_equal(haar.transform(images), naive(images, haar.rectangles_))


def test_a_missing_pixel_takes_the_mean_of_its_image():
    images = noise().astype(float)
    images[images < 30] = np.nan
    filled = np.where(np.isnan(images), np.nanmean(images, axis=(1, 2), keepdims=True), images)
    images[0], filled[0] = np.nan, 0
    haar = fitted(images)
    np.testing.assert_allclose(haar.transform(images), naive(filled, haar.rectangles_), atol=1e-8)
    assert np.isnan(images[0]).all()


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        (np.zeros((2, 153)), {}, "Give image_shape"),
        (np.zeros((2, 153)), {"image_shape": (9, 9)}, "81 pixels"),
        (np.zeros((2, 17, 9)), {"image_shape": (9, 17)}, r"shape \(17, 9\)"),
        (np.zeros((2, 16)), {"image_shape": 4}, "two positive integers"),
        (np.zeros((2, 4, 4, 3)), {}, "colour"),
        ([np.zeros((4, 4)), np.zeros((4, 5))], {}, "differ in size"),
        (pd.DataFrame({"p": [1, 2], "file": ["a", "b"]}), {}, "'file'"),
        (np.full((2, 4, 4), np.inf), {}, "infinity"),
        (np.zeros((2, 4, 4)), {"binarize": "yes"}, "binarize"),
    ],
)
def test_bad_input_is_named(X, settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(X, **settings)


def test_images_turned_on_their_side_are_refused():
    with pytest.raises(ValueError, match=r"\(17, 9\) is expected"):
        fitted(noise()).transform(noise(shape=(9, 17)))


def test_names_and_drawing_describe_the_rectangle():
    haar = fitted(noise()).set_output(transform="pandas")
    top, left, height, width = haar.rectangles_[1]
    name = f"haar1_top-bottom_y{top}-{top + height - 1}_x{left}-{left + width - 1}"
    assert haar.transform(noise()).columns[3] == name
    added, _ = haar.draw(Figure().subplots(), features=[3], background=noise()[0]).patches
    assert added.get_bbox().bounds == (left - 0.5, top - 0.5, width, height // 2)


def test_saving_and_loading(tmp_path):
    haar, path = fitted(noise(), binarize=100), tmp_path / "haar.sift"
    save(haar, path)
    np.testing.assert_array_equal(load(path).transform(noise()), haar.transform(noise()))
    haar.rectangles_[0, 0] = 17
    save(haar, path)
    with pytest.raises(ValueError, match="rectangles"):
        load(path)
