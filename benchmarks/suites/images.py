"""Images and ECOC

MNIST (LeCun, Cortes and Burges). scikit-image gets the same rectangles, image by image. NumPy sums
all images at once and indexes the corners. For ECOC both sides get the same Haar features and code
book, and LightGBM bins its data once. Settings of the image source were chosen on the last 10,000
training images. Accuracy is on the test images.
"""

from collections.abc import Iterator
from functools import partial

import lightgbm
import numpy as np
from skimage.feature import haar_like_feature
from skimage.transform import integral_image

from benchmarks.harness import Row, race, timed
from benchmarks.public_data import mnist, mnist_fifth
from siftlearn import AdaBoostClassifier, ECOCClassifier, HaarFeatures


def halves(rectangles: np.ndarray) -> np.ndarray:
    """Return (features, added or subtracted, top left bottom right), the ends left out."""
    top, left, height, width = rectangles.T
    bottom, right = top + height, left + width
    boxes = [
        (top, left, bottom, left + width // 2),
        (top, right - width // 2, bottom, right),
        (top, left, top + height // 2, right),
        (bottom - height // 2, left, bottom, right),
    ]
    return np.array(boxes).transpose(2, 0, 1).reshape(-1, 2, 4)


def with_numpy(images: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(images), images.shape[1] + 1, images.shape[2] + 1), np.int32)
    sums[:, 1:, 1:] = images.cumsum(1, np.int32).cumsum(2, np.int32)
    top, left, bottom, right = boxes.transpose(2, 0, 1)
    totals = sums[:, bottom, right] - sums[:, top, right] - sums[:, bottom, left]
    totals += sums[:, top, left]
    return totals[..., 0] - totals[..., 1]


def with_scikit_image(images: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    corners = np.empty(len(boxes), object)
    for feature, pair in enumerate(boxes.tolist()):
        corners[feature] = [[(t, left), (b - 1, r - 1)] for t, left, b, r in pair[::-1]]
    kinds = np.full(len(boxes), "type-2-x", object)
    window = 0, 0, *images.shape[:0:-1]
    return np.array([haar_like_feature(integral_image(i), *window, kinds, corners) for i in images])


def haar_row(work: str, images: np.ndarray, peer: str, speedup: float) -> Row:
    haar = HaarFeatures(100, random_state=0).fit(images)
    compute = with_numpy if peer == "NumPy" else with_scikit_image
    our = timed(partial(haar.transform, images), warm=True)
    their = timed(partial(compute, images, halves(haar.rectangles_)))
    same = np.array_equal(our.result, their.result)
    quality = "the same values" if same else "values differ"
    return Row(work, our.seconds, peer, their.seconds, speedup, quality, same, our.memory)


def bench_haar() -> Iterator[Row]:
    images = mnist().X_train
    yield haar_row("200 Haar features of 60,000 images", images, "scikit-image", 100)
    yield haar_row("200 Haar features of 60,000 images", images, "NumPy", 10)
    yield haar_row("200 Haar features of one image", images[:1], "NumPy", 2)
    photos = np.random.default_rng(0).integers(0, 256, (100, 480, 640), np.uint8)
    yield haar_row("200 Haar features of 100 images of 480×640", photos, "NumPy", 2)


def bench_ecoc() -> Iterator[Row]:
    images, digits, test_images, truth = mnist_fifth()
    haar = HaarFeatures(100, binarize=True, random_state=0).fit(images)
    X, X_test = haar.transform(images), haar.transform(test_images)
    model = ECOCClassifier(n_codes=50)
    our = timed(partial(model.fit, X, digits), warm=True)

    def per_code() -> list[lightgbm.Booster]:
        settings = {"objective": "binary", "max_depth": 1, "learning_rate": 0.5, "verbose": -1}
        data = lightgbm.Dataset(X, digits, params=settings).construct()
        labels = (column[digits] > 0 for column in model.code_book_.T)
        return [lightgbm.train(settings, data.set_label(own * 1.0), 200) for own in labels]

    def decode(boosters: list[lightgbm.Booster]) -> np.ndarray:
        scores = np.column_stack([each.predict(X_test, raw_score=True) for each in boosters])
        return (scores @ model.code_book_.T).argmax(axis=1)

    their = timed(per_code)
    ours, theirs = model.score(X_test, truth), np.mean(decode(their.result) == truth)
    quality = f"accuracy {ours:.1%} vs {theirs:.1%} (target 93%)"
    work, peer = "ECOC, 12,000 digits, 50 codes × 200 rounds", "LightGBM per code"
    yield Row(work, our.seconds, peer, their.seconds, 10, quality, ours >= 0.93, our.memory)
    peers = {"LightGBM per code": partial(decode, their.result)}
    yield race("ECOC, predict 10,000 digits", partial(model.predict, X_test), peers)


def bench_rectangles() -> Iterator[Row]:
    images, digits, test_images, truth = mnist()
    pixels, test_pixels = images.reshape(-1, 784), test_images.reshape(-1, 784)
    AdaBoostClassifier(2, max_depth=4).fit(images[:2000], digits[:2000]).predict(images[:9])
    quick, long = (AdaBoostClassifier(n, max_depth=4, learning_rate=0.5) for n in (250, 2000))
    our = timed(partial(quick.fit, images, digits))
    their = timed(partial(lightgbm.LGBMClassifier(verbose=-1).fit, pixels, digits))
    ours, theirs = quick.score(test_images, truth), their.result.score(test_pixels, truth)
    times = our.seconds, "LightGBM", their.seconds, 5
    quality = f"accuracy {ours:.2%} vs {theirs:.2%}"
    yield Row("Image source, 250 trees of depth 4", *times, quality, ours >= theirs, our.memory)
    peers = {"LightGBM": partial(their.result.predict, test_pixels)}
    yield race("Predict 10,000 images with them", partial(quick.predict, test_images), peers)
    our = timed(partial(long.fit, images, digits))
    ours = long.score(test_images, truth)
    work, quality = "Image source, 2000 trees of depth 4", f"accuracy {ours:.2%} (target 98.7%)"
    yield Row(work, our.seconds, quality=quality, holds=ours >= 0.987, memory=our.memory)
