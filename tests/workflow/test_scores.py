import numpy as np
import pytest
from sklearn import metrics

from siftlearn.workflow.scores import HeldOut, evaluate, row_losses
from siftlearn.workflow.target import Target


def held_out(task, y, outputs, weights=None, units=None):
    labels = None if task == "number" else np.arange(outputs.shape[1])
    prior = y.mean() if labels is None else np.bincount(y, minlength=len(labels)) / len(y)
    weights = np.ones(len(y)) if weights is None else weights
    units = np.arange(len(y)) if units is None else units
    baseline = np.broadcast_to(prior, outputs.shape)
    return HeldOut(Target("y", task, labels), y, weights, units, outputs, baseline)


def scores(held, minority_share=0.5):
    return {score.metric: score for score in evaluate(held, minority_share, "")[0]}


def guesses(n_rows, n_classes, rng):
    outputs = rng.dirichlet(np.ones(n_classes), n_rows)
    return (outputs.cumsum(axis=1)[:, :-1] < rng.random((n_rows, 1))).sum(axis=1), outputs


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_scores_agree_with_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    y, outputs = guesses(300, n_classes, rng)
    w = rng.uniform(0.1, 3, 300)
    held, called = held_out("class", y, outputs, w), outputs.argmax(axis=1)
    found = scores(held)
    areas = [
        metrics.roc_auc_score(y == c, outputs[:, c], sample_weight=w) for c in range(n_classes)
    ]
    assert found["roc_auc"].value == pytest.approx(np.mean(areas))
    assert found["accuracy"].value == pytest.approx(np.average(y == called, weights=w))
    assert found["log_loss"].value == pytest.approx(metrics.log_loss(y, outputs, sample_weight=w))
    evaluation = evaluate(held, 0.5, "")[1]
    assert evaluation.confusion == metrics.confusion_matrix(y, called).tolist()
    expected = metrics.precision_recall_fscore_support(y, called, sample_weight=w)[:3]
    ours = [(c.precision, c.recall, c.f1) for c in evaluation.classes]
    np.testing.assert_allclose(np.transpose(ours), expected)


def test_a_rating_is_predicted_by_its_median():
    outputs, y = np.tile([0.4, 0.25, 0.35], (4, 1)), np.array([0, 1, 2, 2])
    assert scores(held_out("rating", y, outputs))["mae"].value == 0.75
    assert row_losses(outputs, y, "rating")[0] == pytest.approx(0.6**2 + 0.35**2)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "rmse", "mae"])
def test_intervals_cover_the_truth_when_rows_come_in_groups(metric):
    rng = np.random.default_rng(0)

    def sample(n_units, size):
        units = np.repeat(np.arange(n_units), size)
        if metric in ("rmse", "mae"):
            y, outputs = rng.normal(size=(2, n_units))
            return scores(held_out("number", y[units], outputs[units], units=units))[metric]
        y, outputs = guesses(n_units, 2, rng)
        return scores(held_out("class", y[units], outputs[units], units=units))[metric]

    truth = sample(200_000, 1).value
    intervals = np.array([sample(80, 5).interval for _ in range(400)])
    assert 0.92 <= np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) <= 0.98


def test_a_perfect_score_keeps_an_open_interval():
    y = np.arange(40) % 2
    low, high = scores(held_out("class", y, np.eye(2)[y]))["accuracy"].interval
    assert 0.88 < low < 0.93
    assert high == 1


def test_rare_classes_lead_with_the_area_under_the_curve():
    held = held_out("class", *guesses(100, 2, np.random.default_rng(0)))
    assert next(iter(scores(held, 0.02))) == "roc_auc"
    assert next(iter(scores(held, 0.3))) == "accuracy"
