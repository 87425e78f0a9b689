import numpy as np
import pytest

from examples.rating_scripts import createsepratingdata, ratingprank, ratingpred, ratingsvm
from siftlearn.datasets import make_separable_ratings


def test_generated_shapes():
    X, y = createsepratingdata.run(10, 3, 4)
    assert X.shape == (10, 3)
    assert y.tolist() == [[1], [1], [2], [2], [2], [3], [3], [4], [4], [4]]


@pytest.mark.parametrize("train", [ratingsvm.run, lambda *given: ratingprank.run(5000, *given)])
@pytest.mark.parametrize(("d", "present", "k"), [(3, 4, 4), (1, 2, 2), (2, 3, 6)])
def test_columns_come_back_and_predict_every_row(train, d, present, k):
    X, y = make_separable_ratings(20, d, present, random_state=0)
    theta, b = train(k, X, y[:, None].astype(float))
    assert (theta.shape, b.shape) == ((d, 1), (k - 1, 1))
    assert [ratingpred.run(k, theta, b, x[:, None]) for x in X] == y.tolist()


def test_a_tie_takes_the_lower_level():
    theta, b = np.ones((1, 1)), np.array([[0.0], [1.0]])
    assert [ratingpred.run(3, theta, b, np.array([[x]])) for x in (0, 1, 1.1)] == [1, 2, 3]
