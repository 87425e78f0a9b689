import re

import numpy as np
import pandas as pd
import pytest
from scipy import special

from siftlearn import AdaBoostClassifier, BoostingClassifier, BoostingRegressor
from tests.estimators import BOOSTERS, make, messy_frame, ratings


@pytest.mark.parametrize("name", BOOSTERS)
@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_contributions_sum_to_the_score(name, depth, n_classes):
    frame, y = messy_frame()
    model = make(name, max_depth=depth).fit(frame, np.minimum(y, n_classes - 1))
    parts = model.contributions(frame)
    assert parts.shape[:2] == (len(frame), frame.shape[1] + 1)
    assert not np.ptp(parts[:, -1], axis=0).any()
    total = parts.sum(axis=1)
    methods = ("latent_score", "decision_function", "predict")
    score = next(getattr(model, method) for method in methods if hasattr(model, method))(frame)
    np.testing.assert_allclose(special.log_softmax(total, 1) if total.ndim > 1 else total, score)
    assert model.feature_importances_.min() >= 0
    assert model.feature_importances_.sum() == pytest.approx(1)


def holds(condition, frame):
    """Read a rule's words as a user would."""
    name, test, operand = re.fullmatch(r"(\w+) (\S+) (.*?)(?: \(or missing\))?", condition).groups()
    column = frame[name]
    if test in (">", "<="):
        bound = pd.Timestamp(operand) if name == "day" else float(operand)
        met = column > bound if test == ">" else column <= bound
    elif operand in ("missing", "present"):
        met = column.isna() == (operand == "missing")
    else:
        met = column.isin(operand.strip("{}").split(", "))
    return (met | column.isna() if condition.endswith("(or missing)") else met).to_numpy()


@pytest.mark.parametrize("depth", [1, 3])
def test_following_the_rules_by_hand_gives_the_prediction(depth):
    frame, y = messy_frame(400)
    frame = frame.drop(columns="note").round(dict.fromkeys("abcd", 2))
    y = y + (frame["city"] == "Oslo") + (frame["day"] > "2020-01-04") + frame["c"].isna()
    model = BoostingRegressor(40, max_depth=depth).fit(frame, y)
    by_hand = np.zeros(len(frame))
    for rule in model.rules():
        by_hand += rule.value * np.all([holds(text, frame) for text in rule.conditions], axis=0)
    np.testing.assert_allclose(by_hand, model.predict(frame), atol=1e-9)
    assert re.fullmatch(r"if .+: [+-][\d.]+", str(model.rules()[0]))


def test_step_curves_are_the_contributions():
    frame, y = messy_frame(400)
    frame = frame.drop(columns="note")
    model = BoostingRegressor(60).fit(frame, y + (frame["city"] == "Oslo") + frame["c"].isna())
    parts = model.contributions(frame)
    for position, name in enumerate("abcd"):
        curve = model.step_curve(name)
        values = curve.values[np.searchsorted(curve.thresholds, frame[name].fillna(0))]
        expected = np.where(frame[name].isna(), curve.missing, values)
        np.testing.assert_allclose(parts[:, position], expected, atol=1e-12)
    curve = model.step_curve("city")
    by_level = frame["city"].map(dict(zip(curve.levels, curve.values, strict=True)))
    np.testing.assert_allclose(parts[:, 4], by_level.fillna(curve.missing), atol=1e-12)
    with pytest.raises(ValueError, match="stumps"):
        BoostingRegressor(2, max_depth=2).fit(frame, y).step_curve("a")


def test_margin_fractions_follow_their_definition():
    X, levels = ratings(300)
    y = np.where(levels > 0, "spam", "ham")
    model = AdaBoostClassifier(30, algorithm="discrete").fit(X, y)
    signs = np.where(y == "spam", 1, -1)
    stumps = np.diff([np.zeros(300), *model.staged_decision_function(X)], axis=0)
    columns = model.forest_.columns[model.forest_.feature[model.forest_.roots]]
    expected = np.bincount(columns, stumps @ signs, 4) / (model.decision_function(X) @ signs)
    np.testing.assert_allclose(model.margin_fractions(X, y), expected)
    with pytest.raises(ValueError, match="two classes"):
        BoostingClassifier(2).fit(X, levels).margin_fractions(X, levels)
