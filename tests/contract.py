"""scikit-learn's estimator checks, with the failures we expect and why."""

from sklearn.utils.estimator_checks import parametrize_with_checks

_TEXT_LEVELS = {"check_classifiers_classes": "text levels with no stated order are refused"}


def sklearn_checks(estimators, expected=None):
    """Parametrise a test over the checks; `expected` maps a check's name to why it fails."""

    def failures(estimator):
        is_ordinal = hasattr(estimator, "latent_score") and hasattr(estimator, "order")
        return (_TEXT_LEVELS if is_ordinal else {}) | (expected or {})

    return parametrize_with_checks(estimators, expected_failed_checks=failures)
