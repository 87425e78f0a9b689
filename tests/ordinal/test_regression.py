import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from benchmarks.public_data import data_path
from siftlearn import OrdinalRegression, load, save
from tests.contract import sklearn_checks
from tests.estimators import ratings

DISTRIBUTIONS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


@sklearn_checks([OrdinalRegression(alpha=0.01)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def four_levels(n_rows=300, n_columns=3):
    rng = np.random.default_rng(1)
    X = rng.normal(2, 1, (n_rows, n_columns))
    return X, np.digitize(X[:, 0] - X[:, 1] + rng.logistic(size=n_rows), [-1, 0, 1.5])


def published(name, **levels):
    table = pd.read_csv(data_path(f"ordinal-small/{name}.csv"))
    return table.assign(**{key: pd.Categorical(table[key], order) for key, order in levels.items()})


def test_the_wine_fit_of_r():
    table = published("ordinal_wine")
    model = OrdinalRegression().fit(table[["temp", "contact"]], table["rating"])
    assert model.coef_names_.tolist() == ["temp=warm", "contact=yes"]
    np.testing.assert_allclose(model.coef_, [2.5031, 1.5278], atol=1e-4)
    np.testing.assert_allclose(model.thresholds_, [-1.3444, 1.2508, 3.4669, 5.0064], atol=1e-4)
    assert model.log_likelihood_ == pytest.approx(-86.49, abs=0.005)


def test_the_weighted_housing_fit_of_r():
    scale, kinds = ["Low", "Medium", "High"], ["Tower", "Apartment", "Atrium", "Terrace"]
    table = published("MASS_housing", Infl=scale, Type=kinds, Cont=["Low", "High"])
    model = OrdinalRegression(order=scale)
    model.fit(table[["Infl", "Type", "Cont"]], table["Sat"], table["Freq"])
    expected = [0.5664, 1.2888, -0.5724, -0.3662, -1.0910, 0.3603, -0.4961, 0.6907]
    np.testing.assert_allclose(model.summary().estimates, expected, atol=1e-4)
    assert model.summary().aic == pytest.approx(3479.149 + 2 * 8, abs=1e-3)


def test_the_graduate_school_fit_of_r():
    table = published("ologit_ucla")
    model = OrdinalRegression(order=["unlikely", "somewhat likely", "very likely"])
    model.fit(table[["pared", "public", "gpa"]], table["apply"])
    expected = [1.0477, -0.0588, 0.6159, 2.2039, 4.2994]
    np.testing.assert_allclose(model.summary().estimates, expected, atol=7e-4)


@pytest.mark.parametrize("link", DISTRIBUTIONS)
def test_the_summary_agrees_with_statsmodels(link):
    X, y = four_levels(300, 15)
    ours = OrdinalRegression(link).fit(X, y).summary()
    model = OrderedModel(y, X, distr=DISTRIBUTIONS[link])
    start = np.r_[ours.estimates[:16], np.log(np.diff(ours.estimates[15:]))] + 0.01
    theirs = model.fit(start, method="newton", disp=False)
    # statsmodels describes all thresholds but the first by the logarithms of their gaps.
    for mine, other in [
        (ours.estimates, theirs.params),
        (ours.standard_errors, theirs.bse),
        (ours.p_values, theirs.pvalues),
        (ours.intervals, theirs.conf_int()),
    ]:
        np.testing.assert_allclose(mine[:16], other[:16], atol=1e-4)
    assert (ours.aic, ours.bic) == pytest.approx((theirs.aic, theirs.bic))
    assert ours.likelihood_ratio.statistic == pytest.approx(theirs.llr)


@pytest.mark.parametrize("link", DISTRIBUTIONS)
def test_the_score_test_agrees_with_numerical_derivatives(link):
    X, y = four_levels()
    model, rows = OrdinalRegression(link).fit(X, y), np.arange(len(y))

    def log_likelihood(flat):
        below = DISTRIBUTIONS[link].cdf(flat[:3] - X @ flat[3:].reshape(3, 3).T)
        return np.log(np.diff(below, prepend=0, append=1)[rows, y]).sum()

    fitted = np.r_[model.thresholds_, np.tile(model.coef_, 3)]
    slopes = approx_fprime(fitted, log_likelihood, centered=True)
    expected = slopes @ np.linalg.solve(-approx_hess(fitted, log_likelihood), slopes)
    test = model.summary().proportional_odds
    assert test == pytest.approx((expected, 6, stats.chi2.sf(expected, 6)), rel=1e-3)


def test_unequal_slopes_are_noticed():
    X, y = four_levels(2000)
    y = np.where(y >= 2, 2 + (X[:, 2] + np.random.default_rng(0).normal(size=len(y)) > 2), y)
    assert OrdinalRegression().fit(X, y).summary().proportional_odds.p_value < 1e-6


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_the_summary_marks_what_cannot_be_estimated(wrap):
    X, y = four_levels()
    dummies = np.eye(3)[np.arange(len(y)) % 3]
    wide = np.column_stack([X, np.full(len(y), 0.1), 1e6 * X[:, 2], dummies])
    summary = OrdinalRegression().fit(wrap(wide), y).summary()
    plain = OrdinalRegression().fit(np.column_stack([X, dummies[:, 1:]]), y).summary()
    assert summary.estimable[:8].tolist() == [True, True] + [False] * 6
    np.testing.assert_allclose(summary.standard_errors[:2], plain.standard_errors[:2], rtol=1e-5)
    assert summary.aic == pytest.approx(plain.aic)
    assert summary.proportional_odds == pytest.approx(plain.proportional_odds, rel=1e-4)
    assert "cannot be estimated" in str(summary)
    assert plain.estimable.all()


def test_weights_count_as_rows_and_the_summary_survives_saving(tmp_path):
    X, y = four_levels()
    counts = np.arange(len(y)) % 3
    save(OrdinalRegression(order=range(-1, 5)).fit(X, y, counts), tmp_path / "model.sift")
    repeated = OrdinalRegression().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert str(load(tmp_path / "model.sift").summary()) == str(repeated.summary())


def test_names_stay_text_in_a_notebook():
    X, y = four_levels()
    summary = OrdinalRegression().fit(pd.DataFrame(X, columns=["<b>", "\x1b[2J", "c"]), y).summary()
    assert "<b>" not in summary._repr_html_()
    assert "\x1b" not in str(summary)


def test_a_penalised_fit_has_no_summary():
    with pytest.raises(ValueError, match="alpha=0"):
        OrdinalRegression(alpha=0.1).fit(*ratings()).summary()
