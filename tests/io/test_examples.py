"""IDX files, folders of images or texts, and svmlight files."""

import gzip

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from siftlearn.io import InputError, ReadOptions, read_batches, read_data
from tests.io.samples import as_idx, as_png, written

IMAGES = np.random.default_rng(0).integers(0, 128, (6, 4, 5), dtype=np.uint8)
LABELS = np.array([3, 1, 4, 1, 5, 9], np.uint8)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_images_find_their_labels(dtype, pack, saved):
    saved(gzip.compress(as_idx(LABELS)), "train-labels-idx1-ubyte.gz")
    data = read_data(saved(pack(as_idx(IMAGES.astype(dtype))), "train-images-idx3-ubyte"))
    np.testing.assert_array_equal(data.matrix, IMAGES.reshape(6, 20).astype(dtype), strict=True)
    assert data.image_shape == (4, 5)
    assert data.frame[data.target].to_list() == LABELS.tolist()


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (as_idx(IMAGES)[:-3], as_idx(LABELS), "needs 3 more bytes"),
        (as_idx(IMAGES) + b"x", as_idx(LABELS), "longer than its shape"),
        (as_idx(IMAGES), as_idx(LABELS[:5]), "5 labels for 6 images"),
        (as_idx(IMAGES), b"a,b", "not an IDX file"),
        (as_idx(LABELS), as_idx(IMAGES), "labels only"),
    ],
    ids=range(5),
)
def test_faulty_idx_files(images, labels, message, saved):
    with pytest.raises(InputError, match=message):
        read_data(saved(images, "x"), ReadOptions(labels=saved(labels, "y")))


def test_images_of_another_shape_than_training_are_refused(saved):
    like = read_data(saved(as_idx(IMAGES))).layout()
    with pytest.raises(InputError, match=r"5 × 4 pixels, but .* 4 × 5"):
        list(read_batches(saved(as_idx(IMAGES.reshape(6, 5, 4))), like))


def test_a_folder_of_images(saved, tmp_path):
    saved(as_png(IMAGES[0]), "cat/2.png")
    saved(as_png(np.stack([IMAGES[1]] * 3, axis=2)), "cat/10.PNG")
    saved(as_png(np.full((8, 10), 77, np.uint8)), "dog/large.png")
    saved(as_png(np.zeros((4, 5, 4), np.uint8)), "dog/transparent.png")
    for litter in ("cat/.DS_Store", "dog/Thumbs.db", "README.txt"):
        saved("x", litter)
    data = read_data(tmp_path)
    assert data.frame["label"].to_list() == ["cat", "cat", "dog", "dog"]
    expected = [*IMAGES[:2].reshape(2, 20), [77] * 20, [255] * 20]
    np.testing.assert_array_equal(data.matrix, expected)
    assert "README.txt" in data.notes[0]
    assert "large.png" in data.notes[1]
    (batch,) = read_batches(tmp_path / "cat", data.layout([]))
    assert batch.kept["file"].to_list() == ["2.png", "10.PNG"]
    np.testing.assert_array_equal(batch.matrix, expected[:2])
    saved(as_png(IMAGES[0])[:45], "dog/cut.png")
    with pytest.raises(InputError, match=r"cut\.png: cannot be read"):
        read_data(tmp_path)


def test_a_folder_of_texts_in_several_encodings(saved, tmp_path):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        saved("Un café,\r\ns’il vous plaît".encode(encoding), f"french/{encoding}.txt")
    saved("", "silent/1")
    data = read_data(tmp_path)
    expected = [("french", "Un café,\ns’il vous plaît")] * 4 + [("silent", None)]
    assert data.frame["label", "text"].rows() == expected


def test_an_empty_folder(tmp_path):
    with pytest.raises(InputError, match="no images or texts"):
        read_data(tmp_path)


@pytest.mark.parametrize("width", [8, 900])
@pytest.mark.parametrize("line_end", [b"\n", b" # a remark\r\n\r\n"])
def test_svmlight_with_shuffled_indices_equals_what_was_dumped(width, line_end, saved):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(30, width)).round(5) * (rng.random((30, width)) < 4 / width)
    X[0, -1], X[1], y = 1, 0, rng.choice([-1, 1], 30)
    dumped = written(lambda file: dump_svmlight_file(X, y, file, query_id=np.arange(30)))
    lines = [line.split() for line in dumped.splitlines()]
    content = b"".join(b" ".join([*t[:2], *rng.permutation(t[2:])]) + line_end for t in lines)
    data = read_data(saved(content, "train"))
    np.testing.assert_allclose(data.matrix.toarray(), X, rtol=1e-14)
    assert data.matrix.has_canonical_format
    assert data.frame["label"].to_list() == y.tolist()


def test_svmlight_takes_the_width_of_training(saved):
    like = read_data(saved("1 0:1 2:5\n0 1:2\n")).layout([])
    (batch,) = read_batches(saved("1 1:3 7:4\n"), like)
    assert batch.matrix.toarray().tolist() == [[0, 3, 0]]
    assert "above 2" in batch.notes[0]


@pytest.mark.parametrize("line", ["1 2:1 2:3", "1 2:x", "1 -2:1", "1 2:inf", "1 2:1 3", "1 2:1:1"])
def test_a_faulty_svmlight_row_is_named(line, saved):
    with pytest.raises(InputError, match="row 2 has"):
        read_data(saved(f"0 1:1\n{line}\n", "train.svm"))
