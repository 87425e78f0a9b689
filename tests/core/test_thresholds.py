import numpy as np
import pytest

from siftlearn._core.thresholds import level_codes


@pytest.mark.parametrize("n_rows", [20, 2000])
def test_a_level_counts_the_thresholds_strictly_below(n_rows):
    scores = np.random.default_rng(0).integers(-3, 4, n_rows).astype(float)
    thresholds = np.array([-np.inf, -1.0, 2.0, 0.5, 0.5, np.inf])
    expected = [sum(threshold < score for threshold in thresholds) for score in scores]
    assert level_codes(scores, thresholds).tolist() == expected
