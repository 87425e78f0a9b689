"""What is saved comes back the same."""

import datetime
import decimal
import json
import math
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import siftlearn
from siftlearn.model_file import load, read_metadata, save
from siftlearn.model_file.known import SPLITTERS
from tests.estimators import ALL, CLASSIFIERS, ORDINAL, make, messy_frame, output, ratings

WORDS = ["low", "medium", "high"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.sift"


def reloaded(model, path):
    save(model, path)
    return load(path)


def carried(value, path):
    """Send any value through a file, as a parameter of a fitted model."""
    model = make("NaiveBayes").fit(*ratings()).set_params(categorical_features=value)
    return reloaded(model, path).categorical_features


def fitted_names(model):
    return {name for name in vars(model) if name.endswith("_") and not name.startswith("_")}


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("messy", [True, False])
def test_every_estimator_comes_back_whole(name, messy, path):
    X, y = messy_frame() if messy else ratings()
    settings = {"order": WORDS} if messy and name in ORDINAL else {}
    if messy and name in CLASSIFIERS:
        y = np.array(WORDS, dtype=object)[y]
    model = make(name, **settings).fit(X, y)
    again = reloaded(model, path)
    assert repr(again) == repr(model)
    assert fitted_names(model) <= set(dir(again))
    new = messy_frame(40, seed=5)[0] if messy else ratings(40, seed=5)[0]
    np.testing.assert_array_equal(output(again, new), output(model, new))
    if hasattr(model, "predict"):
        np.testing.assert_array_equal(again.predict(new), model.predict(new), strict=True)
    first = path.read_bytes()
    save(again, path)
    assert path.read_bytes() == first


def test_haar_features_come_back(path):
    images = np.random.default_rng(0).integers(0, 256, (20, 9, 7), dtype=np.uint8)
    model = siftlearn.HaarFeatures(n_rectangles=5, random_state=0).fit(images)
    np.testing.assert_array_equal(reloaded(model, path).transform(images), model.transform(images))


def test_a_pipeline_keeps_its_output_container_but_no_cache_folder(path, tmp_path):
    X, y = messy_frame()
    steps = [("project", make("PCA")), ("skip", "passthrough"), ("model", make("NaiveBayes"))]
    model = Pipeline(steps).set_output(transform="pandas").fit(X, y)
    again = reloaded(model.set_params(memory=str(tmp_path)), path)
    assert isinstance(again[0].transform(X), pd.DataFrame)
    assert again.memory is None
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_a_fresh_process_loads_without_importing_anything_first(path):
    X, y = messy_frame()
    save(make_pipeline(make("PCA"), make("NaiveBayes")).fit(X, y), path)
    code = f"import siftlearn; print(siftlearn.load({str(path)!r})[-1].classes_)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[0 1 2]\n"


def test_a_loaded_model_can_go_on_learning(path):
    X, y = ratings()
    model = make("NaiveBayes").partial_fit(X[:80], y[:80], classes=[0, 1, 2])
    again = reloaded(model, path).partial_fit(X[80:], y[80:])
    np.testing.assert_array_equal(output(again, X), output(model.partial_fit(X[80:], y[80:]), X))


@pytest.mark.parametrize(
    "value",
    [
        [math.inf, -math.inf, math.nan, 0.1, -0.0, 1.0, 10**30, True, None, "é\ud800"],
        range(1, 9, 2),
        (1, (2, [3]), ()),
        {1: 2.0, "a": (1,), (1, 2): None, False: {"array": 0}},
        {3},
        b"\x00\xff",
        decimal.Decimal("0.10"),
        [datetime.date(2024, 2, 29), datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.UTC)],
        [np.float32(0.1), np.int8(-3), np.str_("a"), np.str_(""), np.True_],
        np.datetime64("2024-01-01"),
    ],
    ids=ascii,
)
def test_plain_values_keep_their_types(value, path):
    assert repr(carried(value, path)) == repr(value)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(3, 4),
        np.asfortranarray(np.arange(12, dtype=np.float32).reshape(3, 4)),
        np.arange(24).reshape(4, 6)[::2, ::-2],
        np.arange(300_000.0),
        np.empty((0, 3), np.uint8),
        np.array(2.5),
        np.array(["low", "höch"]),
        np.array(["low", "höch"], dtype="T"),
        np.array([["a", None], [1, 2.5]], dtype=object),
        np.array(["2024-01-01", "NaT"], dtype="M8[ns]"),
    ],
)
def test_arrays_keep_type_shape_and_layout(array, path):
    again = carried(array, path)
    np.testing.assert_array_equal(again, array, strict=True)
    assert again.flags.writeable
    assert again.flags.fnc == array.flags.fnc


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_arrays_stay_sparse(container, path):
    np.testing.assert_array_equal(carried(container(np.eye(3, 5)), path).toarray(), np.eye(3, 5))


def test_a_pandas_index_becomes_a_list(path):
    assert carried(pd.Index(["a", "b"]), path) == ["a", "b"]


@pytest.mark.parametrize("create", [np.random.RandomState, np.random.default_rng])
def test_random_generators_go_on_where_they_were(create, path):
    generator = create(3)
    generator.normal(size=3)
    assert carried(generator, path).normal(size=3).tolist() == generator.normal(size=3).tolist()


@pytest.mark.parametrize("name", SPLITTERS)
def test_splitters_come_back(name, path):
    needed = {"LeavePOut": [2], "LeavePGroupsOut": [2], "PredefinedSplit": [[0, 1, 1]]}
    splitter = SPLITTERS[name](*needed.get(name, []))
    assert repr(carried(splitter, path)) == repr(splitter)


def test_a_shared_object_is_stored_once(path):
    model = make("PCA").fit(messy_frame()[0])
    first, second = carried([model, model, clone(model)], path)[:2]
    assert first is second
    with zipfile.ZipFile(path) as archive:
        names = [item["name"] for item in json.loads(archive.read("model.json"))["objects"]]
    assert names.count("schema") == 2  # That of the PCA, and that of the model around it.


def test_metadata_is_read_back(path):
    save(make("NaiveBayes").fit(*ratings()), path, {"target": "é", "n": np.int64(3)})
    assert read_metadata(path) == {"target": "é", "n": 3}


def test_strangers_are_refused_by_name_and_the_old_file_stays(path):
    class NaiveBayes(siftlearn.NaiveBayes):
        pass

    X, y = ratings()
    path.write_text("earlier")
    for model, name in [
        (LogisticRegression(), "LogisticRegression"),
        (make_pipeline(StandardScaler(), make("NaiveBayes")), "StandardScaler"),
        (make("ECOCClassifier", estimator=LogisticRegression()), "LogisticRegression"),
        (NaiveBayes(), "<locals>.NaiveBayes"),
    ]:
        with pytest.raises(TypeError, match=name):
            save(model.fit(X, y), path)
    with pytest.raises(TypeError, match="takes an estimator"):
        save(path, make("NaiveBayes"))
    with pytest.raises(NotFittedError):
        save(make("NaiveBayes"), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]
