"""Boosting that finds its own Haar rectangles in raw images."""

from benchmarks.public_data import mnist
from experiments.finding import Finding, Measure
from siftlearn import AdaBoostClassifier
from siftlearn.boosting.image import draw_rectangles


def run() -> Finding:
    images, digits, test_images, test_digits = mnist()
    model = AdaBoostClassifier(2000, max_depth=4, learning_rate=0.5).fit(images, digits)
    accuracy = model.score(test_images, test_digits)
    return Finding(
        "Boosting that finds Haar features",
        "All of MNIST (LeCun, Cortes and Burges); 2000 AdaBoost trees of depth 4 at rate 0.5, "
        "settings that were chosen on the last 10,000 training images.",
        [Measure("Test accuracy", f"{accuracy:.2%}", "98.4%", "≥ 98.7%", accuracy >= 0.987)],
        "Random rectangles are drawn before the labels are seen. Here each split looks for the "
        "rectangle that suits the images still in doubt, and a tree joins four such questions. "
        "The picture shows the twelve that matter most, over the mean digit.",
        draw_rectangles(model, 12, background=images.mean(axis=0)),
    )
