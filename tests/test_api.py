import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import siftlearn
from siftlearn import analyze
from siftlearn.workflow import choice, job, race
from tests.tables import LEVELS, asking, bars, reviews


def test_a_number_keeps_the_simplest_model_and_reports_its_true_error():
    result = analyze(asking("spend"), "spend")
    assert (result.task, result.model_name) == ("number", "linear regression")
    assert result.selected == ["age", "city"]
    fresh = asking("spend", 5000, seed=1)
    error = np.sqrt(np.mean((result.model.predict(fresh) - fresh["spend"].to_numpy()) ** 2))
    assert result.score.interval[0] < error < result.score.interval[1] < result.score.baseline
    age, city = (feature.effect for feature in result.features[:2])
    assert np.polyfit(age.values, age.curves["spend"], 1)[0] == pytest.approx(0.2, abs=0.02)
    by_city = dict(zip(city.values, city.curves["spend"], strict=True))
    assert by_city["Oslo"] - by_city["Lima"] == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("model", ["linear", "bayes", "stumps", "trees"])
def test_the_saved_model_takes_the_original_columns_in_any_order(model, tmp_path):
    table = asking("grade", 120).to_pandas()
    table.index = table.index[::-1]
    result = analyze(table, "grade", order=LEVELS, model=model)
    result.save(tmp_path)
    loaded = siftlearn.load(tmp_path / "model.sift")
    predicted = loaded.predict(table[table.columns[::-1]])
    assert predicted.tolist() == result.model.predict(table).tolist()
    assert np.mean(predicted == table["grade"]) > 0.6
    assert loaded.classes_.tolist() == sorted(LEVELS)
    assert np.mean(loaded.classes_[loaded.predict_proba(table).argmax(axis=1)] == predicted) > 0.8
    assert json.loads((tmp_path / "result.json").read_text())["selected"] == result.selected
    with pytest.raises(ValueError, match="age"):
        loaded.predict(table.drop(columns="age"))


def test_a_model_of_a_file_reads_the_same_file_through_pandas(tmp_path):
    table = asking("churn").sort("churn").with_columns(pl.col("joined").sort())
    table[3, "joined"] = None
    table.write_csv(tmp_path / "a.csv")
    result = analyze(tmp_path / "a.csv", "churn", model="linear", fdr=0.5)
    result.save(tmp_path)
    loaded = siftlearn.load(tmp_path / "model.sift")
    assert "joined" in result.model_columns
    assert (
        loaded.predict(pd.read_csv(tmp_path / "a.csv")).tolist() == loaded.predict(table).tolist()
    )


def test_a_shuffled_target_with_5000_columns_scores_as_the_baseline():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 5000))
    result = analyze(X, rng.permutation(X[:, 0] > 0))
    assert result.score.interval[0] <= result.score.baseline <= result.score.interval[1]
    assert result.score.value < 0.62
    assert not result.evaluation.beats_baseline
    assert len(result.selected) <= 1


@pytest.mark.parametrize("grouped", [False, True])
def test_memorising_copies_or_groups_earns_nothing(grouped):
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(100), 4)
    X = rng.normal(size=(100, 5))[units] + grouped * rng.normal(0, 0.01, (400, 5))
    y = rng.integers(0, 2, 100)[units]
    result = analyze(X, y, model="trees", group=units if grouped else None)
    assert result.score.value < 0.65
    assert np.ptp(result.score.interval) > 0.14


@pytest.mark.parametrize("n_rows", [100, 2600])
def test_no_choice_sees_the_rows_it_is_scored_on(n_rows, monkeypatch):
    seen, scored = set(), []

    def watch(module, name, position):
        original = getattr(module, name)

        def watched(*arguments):
            seen.update(arguments[position].tolist())
            return original(*arguments)

        monkeypatch.setattr(module, name, watched)

    def predict(problem, chosen, train, held, original=job._predict):
        scored.append(len(held))
        assert seen
        assert not seen.union(train.tolist()).intersection(held.tolist())
        seen.clear()
        return original(problem, chosen, train, held)

    watch(choice, "sift", 1)
    watch(race, "fit", 2)
    watch(race, "_try", 3)
    monkeypatch.setattr(job, "_predict", predict)
    result = analyze(asking("spend", n_rows), "spend", model="linear")
    assert sum(scored) == result.evaluation.rows >= min(n_rows, 500)


def test_columns_that_act_only_together_are_found():
    X = np.random.default_rng(0).normal(size=(2600, 8))
    result = analyze(X, X[:, 2] * X[:, 5] > 0)
    assert result.model_name == "boosted trees"
    assert {"x2", "x5"} == set(result.selected[:2])
    assert result.score.value > 0.93


def test_columns_are_kept_where_selection_would_cost_accuracy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60))
    y = X @ np.r_[2.0, np.full(59, 0.035)] + rng.normal(0, 0.3, 400)
    result = analyze(X, y, model="linear")
    assert len(result.selected) < len(result.model_columns) == 60
    assert result.score.value < 0.4


def test_numbered_classes_lose_nothing_by_looking_like_a_rating():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 5, 300)
    result = analyze(4 * np.eye(5)[y] + rng.normal(size=(300, 5)), y, model="linear")
    assert result.score.value < 0.1
    assert "--task class" in result.reading.warnings[0]


@pytest.mark.parametrize("target", ["churn", "spend"])
def test_a_column_that_gives_the_target_away_is_flagged(target):
    table = asking(target)
    assert not analyze(table, target, model="linear").reading.warnings
    table = table.with_columns(refund=pl.col(target).rank("dense") * 1.5)
    result = analyze(table[:250], target, test=table[250:], model="stumps")
    assert "--ignore refund" in result.reading.warnings[0]


def test_test_rows_alone_are_scored():
    test = asking("churn", 200, seed=1)
    result = analyze(asking("churn"), "churn", test=test, model="linear")
    assert result.evaluation.rows == 200
    hits = result.model.predict(test) == test["churn"].to_numpy()
    assert result.score.value == pytest.approx(hits.mean())


def test_weights_count():
    x = np.random.default_rng(0).normal(size=200)
    flipped = np.arange(200) % 2 == 0
    table = pl.DataFrame({"x": x, "y": (x > 0) ^ flipped, "w": np.where(flipped, 0.01, 1)})
    assert analyze(table, "y", weight="w", model="linear").score.value > 0.9


@pytest.mark.parametrize("model", ["linear", "stumps"])
def test_phrases_point_to_their_class(model):
    phrases = analyze(reviews(), "mood", model=model).features[0].phrases
    pointers = {phrase.text: phrase.points_to for phrase in phrases}
    assert {"awful": "sad", "lovely": "glad"}.items() & pointers.items()
    assert pointers.get("awful") != "glad"


def test_images_get_rectangles():
    result = analyze(*bars(), model="stumps")
    assert result.score.value > 0.9
    assert "<rect" in result.to_html()


def test_sparse_input_and_a_class_of_one_row():
    X = sparse.random_array((200, 30), density=0.3, rng=0, format="csr")
    y = np.where(X[:, [4]].toarray()[:, 0] > 0, "a", "b")
    y[::20] = "a"
    y[0] = "c"
    result = analyze(X, y, model="stumps")
    assert result.selected[0] == "x4"
    assert result.model.predict_proba(X).shape == (200, 3)
    assert result.features[0].effect is not None


def test_ten_rows_are_enough_to_run():
    result = analyze(asking("churn", 10), "churn")
    assert np.ptp(result.score.interval) > 0.25
    assert "<iframe sandbox" in result._repr_html_()
