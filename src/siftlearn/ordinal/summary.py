"""The table of estimates and tests that an unpenalised ordinal regression reports."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from scipy import special

from siftlearn._core.arrays import Array
from siftlearn._core.checks import check_number
from siftlearn.ordinal.inference import ChiSquaredTest, Information


@dataclass(repr=False)
class Summary:
    """Wald inference for the coefficients, followed by the thresholds.

    Attributes
    ----------
    names : list of str
    estimates, standard_errors, z_values, p_values : ndarray of shape (parameters,)
        NaN where `estimable` is false.
    intervals : ndarray of shape (parameters, 2)
    odds_ratios : ndarray of shape (parameters,)
        The factor on the odds of a higher level per unit; NaN for thresholds and other links.
    estimable : ndarray of shape (parameters,)
        False for a constant feature, and for features that are combinations of each other.
    covariance : ndarray of shape (parameters, parameters)
    likelihood_ratio : ChiSquaredTest
        Tests all coefficients against none.
    proportional_odds : ChiSquaredTest or None
        A small p-value says that coefficients differ between thresholds.
    """

    names: list[str]
    estimates: Array
    standard_errors: Array
    z_values: Array
    p_values: Array
    intervals: Array
    odds_ratios: Array
    estimable: Array
    covariance: Array
    link: str
    confidence: float
    n_rows: float
    log_likelihood: float
    aic: float
    bic: float
    likelihood_ratio: ChiSquaredTest
    proportional_odds: ChiSquaredTest | None

    def to_dict(self) -> dict[str, Any]:
        """Return the table's columns, as `pandas.DataFrame` and `polars.DataFrame` take them."""
        return {
            "name": self.names,
            "estimate": self.estimates,
            "std_error": self.standard_errors,
            "z": self.z_values,
            "p": self.p_values,
            "lower": self.intervals[:, 0],
            "upper": self.intervals[:, 1],
            "odds_ratio": self.odds_ratios,
        }

    def __repr__(self) -> str:
        columns = self.to_dict()
        names = ["".join(c if c.isprintable() else "?" for c in n) for n in columns.pop("name")]
        if self.link != "logit":
            del columns["odds_ratio"]
        width = max(map(len, names))
        lines = [
            f"Ordinal regression, {self.link} link, {self.n_rows:.10g} rows, "
            f"{100 * self.confidence:g}% intervals",
            " " * width + "".join(f"{heading:>11}" for heading in columns),
        ]
        for row, name in enumerate(names):
            numbers = [column[row] for column in columns.values()]
            cells = "".join(f"{number:11.4g}" for number in numbers if not np.isnan(number))
            lines.append(name.ljust(width) + (cells or "   cannot be estimated"))
        lines.append(
            f"Log-likelihood {self.log_likelihood:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        )
        shared = "Proportional odds" if self.link == "logit" else "Equal slopes"
        for title, test in ("No effects", self.likelihood_ratio), (shared, self.proportional_odds):
            if test is not None and test.degrees_of_freedom:
                lines.append("{}: chi-squared {:.3f} on {} df, p = {:.3g}".format(title, *test))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def summarise(
    information: Information,
    names: list[str],
    estimates: Array,
    link: str,
    log_likelihood: float,
    confidence: float,
) -> Summary:
    """Build the summary of a fit from its information."""
    reach = special.ndtri(0.5 + check_number("confidence", confidence, 0, 1, "()") / 2)
    covariance, estimable, rank = information.covariance()
    covariance = np.where(np.outer(estimable, estimable), covariance, np.nan)
    estimates, errors = np.where(estimable, estimates, np.nan), np.sqrt(covariance.diagonal())
    has_odds = (np.arange(len(names)) < len(information.means)) & (link == "logit")
    with np.errstate(over="ignore"):
        odds_ratios = np.where(has_odds, np.exp(estimates), np.nan)
    gained = max(2 * (log_likelihood - information.null_log_likelihood), 0.0)
    freedom = rank - len(information.diagonal)
    return Summary(
        names=names,
        estimates=estimates,
        standard_errors=errors,
        z_values=estimates / errors,
        p_values=2 * special.ndtr(-np.abs(estimates / errors)),
        intervals=estimates[:, None] + errors[:, None] * [-reach, reach],
        odds_ratios=odds_ratios,
        estimable=estimable,
        covariance=covariance,
        link=link,
        confidence=confidence,
        n_rows=information.total_weight,
        log_likelihood=log_likelihood,
        aic=2 * rank - 2 * log_likelihood,
        bic=rank * float(np.log(information.total_weight)) - 2 * log_likelihood,
        likelihood_ratio=ChiSquaredTest(gained, freedom, float(special.chdtrc(freedom, gained))),
        proportional_odds=information.proportional_odds_test(rank),
    )
