"""A naive text source plugs into the loop, under every loss, beside the binned source."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse

from siftlearn.boosting.criterion import DISCRETE, NEWTON
from siftlearn.boosting.source import FindingSource, Split
from tests.estimators import BOOSTERS, make, messy_frame, output


def presence(texts, words):
    return np.array([[word in text.split() for word in words] for text in texts], dtype=float)


@dataclass
class Words:
    column: int
    words: list

    def __len__(self):
        return len(self.words)

    def compute(self, table):
        return presence(table.texts[self.column], self.words)

    def condition(self, index, threshold, goes_right, schema):
        return f"{'has' if goes_right else 'lacks'} {self.words[index]}"

    def fits(self, schema):
        return True

    def credit(self, schema):
        return sparse.csr_array(np.eye(schema.n_columns)[[self.column] * len(self)])


class NaiveWordSource(FindingSource):
    def __init__(self, table, column, **_):
        super().__init__()
        self.column, self.texts = column, table.texts[column]
        self.words = sorted({word for text in self.texts for word in text.split()})
        self.presence = presence(self.texts, self.words)

    def best_split(self, query):
        kind, smoothing, _ = query.criterion

        def score(sums):
            gradient, curvature = sums[..., 0], sums[..., 1]
            if kind == NEWTON:
                return (gradient**2 / (curvature + smoothing)).sum(axis=-1)
            mixed = np.sqrt(np.maximum(curvature**2 - gradient**2, 0))
            return (np.abs(gradient) if kind == DISCRETE else curvature - mixed).sum(axis=-1)

        lefts = np.einsum("rw,rop->wop", 1 - self.presence[query.rows], query.stats[query.rows])
        gains = score(lefts) + score(query.total - lefts) - score(query.total)
        smaller = np.minimum(lefts[..., 1].sum(axis=1), (query.total - lefts)[..., 1].sum(axis=1))
        gains[smaller < max(query.min_curvature, 1e-9)] = -np.inf
        return Split(gains.max(), self.words[gains.argmax()], 0.5, lefts[gains.argmax()])

    def goes_right(self, feature, threshold, rows):
        return self.presence[rows, self.words.index(feature)] > threshold

    def export(self, features):
        return Words(self.column, list(features))


@pytest.mark.parametrize("name", BOOSTERS)
@pytest.mark.parametrize("depth", [1, 2])
def test_found_words_act_as_indicator_columns(name, depth, monkeypatch):
    monkeypatch.setattr("siftlearn.boosting.training.TextSource", NaiveWordSource)
    frame, y = messy_frame(300)
    y = np.where(np.random.default_rng(0).random(300) < 0.4, np.digitize(frame["c"], [-1, 1]), y)
    words = sorted({word for text in frame["note"] for word in text.split()})
    expanded = frame.drop(columns="note").assign(
        **dict(
            zip([f"has_{word}" for word in words], presence(frame["note"], words).T, strict=True)
        )
    )
    settings = {"max_depth": depth, "n_estimators": 10, "learning_rate": 0.3, "min_samples_leaf": 5}
    monkeypatch.setattr("siftlearn.boosting.binned.Blocks.is_wide", False)
    found, given = (make(name, **settings).fit(table, y) for table in (frame, expanded))
    np.testing.assert_allclose(output(found, frame), output(given, expanded), atol=1e-7)
    assert 0 < found.feature_importances_[-1] < 1
    assert any(text.startswith("has ") for rule in found.rules() for text in rule.conditions)
