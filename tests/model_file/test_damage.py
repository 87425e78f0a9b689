"""A damaged, foreign or newer file gets a clear error, and what does load is safe to use."""

import json
import random
import sys
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from siftlearn.io import InputError, errors
from siftlearn.model_file import archive, load, save
from tests.estimators import ALL, make, messy_frame, output, ratings
from tests.io.samples import as_zip, members_of, mutated


@pytest.fixture
def path(tmp_path):
    save(make("NaiveBayes").fit(*ratings()), tmp_path / "model.sift")
    return tmp_path / "model.sift"


def edit(path, member, old, new):
    members = members_of(path.read_bytes())
    assert old in members[member]
    path.write_bytes(as_zip(members | {member: members[member].replace(old, new)}))


@pytest.mark.parametrize("content", [b"", b"a,b\n", b"\x80\x04N.", as_zip({"a.csv": "a"})], ids=len)
def test_other_files_are_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a siftlearn model file"):
        load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    edit(path, "header.json", b'"version":1', b'"version":2')
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        load(path)


@pytest.mark.parametrize("name", [b"this.s", b"load", b"Pipeline", b"__version__"])
def test_nothing_that_the_file_names_is_imported_or_called(name, path):
    edit(path, "model.json", b'"NaiveBayes"', b'"%b"' % name)
    with pytest.raises(InputError, match="does not know"):
        load(path)
    assert "this" not in sys.modules


def test_arrays_of_python_objects_are_refused(path):
    edit(path, "model.json", b'"<f8"', b'"|O8"')
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_limits(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(archive._LIMITS, "arrays.bin", 10)
        with pytest.raises(InputError, match="limit"):
            load(path)
    monkeypatch.setattr(errors, "ANY_RATIO_BELOW_BYTES", 1 << 20)
    edit(path, "model.json", b'"objects":', b'"objects":' + b" " * 2**23)
    with pytest.raises(InputError, match="500 times"):
        load(path)


def test_damaged_bytes_never_change_an_answer(path):
    content, X = path.read_bytes(), ratings(10)[0]
    expected = output(load(path), X)
    for seed in range(300):
        path.write_bytes(mutated(content, random.Random(seed)))
        with suppress(InputError):
            np.testing.assert_array_equal(output(load(path), X), expected)


def places(value):
    """Yield (container, key) for everything inside a JSON value."""
    for key in value if isinstance(value, dict) else range(min(len(value), 6)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def altered(members, rng):
    """Return a well-formed file in which one array or value disagrees with the rest."""
    content, arrays, start = json.loads(members["model.json"]), [], 0
    for dtype, shape, order in content["arrays"]:
        flat = np.frombuffer(members["arrays.bin"], dtype, int(np.prod(shape)), start)
        arrays.append(flat.reshape(shape, order=order).copy(order))
        start += flat.nbytes
    at = rng.randrange(len(arrays))
    array, how = arrays[at], rng.choice(["value", "index", "shape"])
    if how == "index" and array.dtype.kind in "iu" and array.size:
        index = rng.choice([-1, -2, 0, 1, int(array.max()) + 1, 2**30, -(2**30)])
        array.flat[rng.randrange(array.size)] = np.array(index).astype(array.dtype)
    elif how != "value" and array.ndim:
        axis = rng.randrange(array.ndim)
        kept = np.arange(array.shape[axis])
        arrays[at] = array.take(rng.choice([kept[:0], kept[:1], kept[1:], kept.repeat(2)]), axis)
    else:
        # An estimator's parameters are the user's to set, so its state is what is altered.
        fields = [item["fields"].get("state", item["fields"]) for item in content["objects"]]
        parent, key = rng.choice([p for f in fields if isinstance(f, dict) for p in places(f)])
        others = [None, -1, 0, 1, 10**6, "x", [], {"array": at}, {"object": 0}]
        parent[key] = rng.choice(others)
    orders = ["F" if array.flags.fnc else "C" for array in arrays]
    content["arrays"] = [[a.dtype.str, a.shape, o] for a, o in zip(arrays, orders, strict=True)]
    changed = {
        "model.json": json.dumps(content),
        "arrays.bin": b"".join(array.tobytes("A") for array in arrays),
    }
    return as_zip(members | changed, zipfile.ZIP_STORED)


@pytest.mark.parametrize("name", ALL)
def test_an_inconsistent_model_is_refused_or_stays_in_bounds(name, path):
    """A kernel that followed one of these indices would end the process."""
    X, y = messy_frame(60)
    save(make(name).fit(X, y), path)
    members, n_refused = members_of(path.read_bytes()), 0
    for seed in range(30):
        path.write_bytes(altered(members, random.Random(seed)))
        try:
            model = load(path)
        except InputError:
            n_refused += 1
            continue
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            output(model, X[:10])
    assert n_refused >= 10
