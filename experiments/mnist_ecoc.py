"""Digits from random Haar features and error-correcting codes."""

from benchmarks.public_data import mnist_fifth
from experiments.finding import Finding, Measure
from siftlearn import ECOCClassifier, HaarFeatures


def run() -> Finding:
    images, digits, test_images, test_digits = mnist_fifth()
    haar = HaarFeatures(100, binarize=True, random_state=0).fit(images)
    model = ECOCClassifier(n_codes=50).fit(haar.transform(images), digits)
    measures = []
    for decoding in "hamming", "loss":
        score = model.set_params(decoding=decoding).score(haar.transform(test_images), test_digits)
        what = f"Test accuracy, {decoding} decoding"
        measures.append(Measure(what, f"{score:.1%}", "89%", "≥ 93%", score >= 0.93))
    return Finding(
        "Digits by Haar features and ECOC",
        "MNIST (LeCun, Cortes and Burges): a fifth of each digit's training images, binarised; "
        "200 Haar features, 50 code columns and 200 AdaBoost rounds for each.",
        measures,
        "Each column splits the digits into two arbitrary sets, which stumps learn only roughly. "
        "Any two digits differ in about half the columns, so many columns can be wrong before the "
        "nearest code word changes. Loss decoding also hears how sure each column is.",
    )
