"""The experiments' runner, and where their data comes from."""

from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import public_data
from experiments import __main__ as runner
from experiments import separable_ratings
from experiments.finding import Finding, Measure


@pytest.fixture(autouse=True)
def no_data(monkeypatch):
    monkeypatch.delenv("SIFTLEARN_DATA", raising=False)
    monkeypatch.setattr(public_data, "_may_download", False)


def test_the_exit_code_says_whether_every_figure_holds(monkeypatch, capsys):
    assert runner.main(["separable_ratings"]) == 0
    short = Finding("Title", "Setting", [Measure("Accuracy", "1%", "", "≥ 90%", False)])
    monkeypatch.setattr(separable_ratings, "run", lambda: short)
    assert runner.main(["separable_ratings"]) == 1
    assert "Short of the mark: Accuracy" in capsys.readouterr().out


def test_absent_data_is_fetched_only_once_that_is_allowed(monkeypatch):
    posts = SimpleNamespace(data=["a", "b"], target=np.array([1, 0]), target_names=["x", "y"])
    monkeypatch.setattr(public_data.datasets, "fetch_20newsgroups", lambda **_: posts)
    table = np.ones((2, 57)), np.array(["1", "0"], object)
    monkeypatch.setattr(public_data.datasets, "fetch_openml", lambda *_, **__: table)
    with pytest.raises(public_data.MissingDataError):
        public_data.newsgroups_20()
    public_data.allow_downloads()
    assert public_data.newsgroups_20().y_test.tolist() == ["y", "x"]
    assert public_data.whole_spambase()[1].tolist() == [1, 0]
