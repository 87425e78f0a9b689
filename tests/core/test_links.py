import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime

from siftlearn._core.links import LINKS, level_log_probabilities, link_terms, marginal_thresholds

CDFS = {"logit": stats.logistic.cdf, "probit": stats.norm.cdf, "cloglog": stats.gumbel_l.cdf}
pytestmark = pytest.mark.parametrize("link", LINKS)


@pytest.mark.parametrize("n_levels", [2, 3, 5])
def test_terms_match_scipy_and_finite_differences(link, n_levels):
    rng = np.random.default_rng(0)
    codes, weights = np.arange(10) % n_levels, rng.uniform(0.5, 2, 10)
    point = np.concatenate([rng.normal(0, 0.5, 10), np.linspace(-1, 1, n_levels - 1)])

    def terms(point):
        return link_terms(link, point[:10], codes, point[10:], weights)

    def gradient(point):
        return np.concatenate([terms(point).gradient, terms(point).threshold_gradient])

    edges = np.concatenate([[-np.inf], point[10:], [np.inf]])
    chances = CDFS[link](edges[codes + 1] - point[:10]) - CDFS[link](edges[codes] - point[:10])
    found, hessian = terms(point), approx_fprime(point, gradient)
    assert found.loss == pytest.approx(-weights @ np.log(chances))
    assert gradient(point) == pytest.approx(approx_fprime(point, lambda p: terms(p).loss), abs=1e-4)
    assert found.curvature == pytest.approx(np.diag(hessian)[:10], abs=1e-4)
    assert found.threshold_hessian == pytest.approx(hessian[10:, 10:], abs=1e-4)
    cross = np.pad(hessian[:10, 10:], ((0, 0), (1, 1)))
    assert found.cross_upper == pytest.approx(cross[np.arange(10), codes + 1], abs=1e-4)
    assert found.cross_lower == pytest.approx(cross[np.arange(10), codes], abs=1e-4)


def test_extreme_scores_and_empty_levels_give_proper_probabilities(link):
    scores = np.array([-1e300, -1e9, -800, -40, 0, 40, 800, 1e9, 1e300])
    logs = level_log_probabilities(link, scores, np.array([-np.inf, -1, 0, 0, 2]))
    assert np.isfinite(logs).all()
    assert np.exp(logs).sum(axis=1) == pytest.approx(1)
    assert not np.exp(logs[:, [0, 3]]).any()


def test_marginal_thresholds_reproduce_the_level_shares(link):
    shares = np.array([0.1, 0.5, 0.15, 0.25])
    logs = level_log_probabilities(link, np.zeros(1), marginal_thresholds(link, shares))
    assert np.exp(logs[0]) == pytest.approx(shares)
