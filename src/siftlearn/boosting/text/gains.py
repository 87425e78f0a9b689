"""The gain of splitting on a phrase, and a bound on the gain of any subset of its texts.

Exponential loss (Kudo and Matsumoto's bound). Each row's pair is (±w, w), so the sums of any
subset lie in the parallelogram spanned by the phrase's positive and negative weight. The score
is convex, so each output's is greatest at a corner.

Newton losses. Let G and H be the node's sums for one output, λ the penalty, μ = G / (H + λ),
and c = g - μh a row's centred gradient. A subset whose sums are C and S gains

    (C - μλ)² / (S + λ) - μ²λ  +  C² / (H - S + λ).

By Cauchy-Schwarz, C² / S is at most the sum of c² / h over its rows. So a few sums over a
phrase's rows bound both terms for all outputs at once, at a cost that does not grow with their
number: Q of c² / h, M of the length of c over outputs, and R of the largest share h / (H + λ).
With one output, rows of opposite sign only cancel, and each sign is bounded alone.
"""

import math
from typing import NamedTuple

import numpy as np

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.jit import inlined, kernel
from siftlearn._core.threads import map_spans
from siftlearn.boosting.criterion import NEWTON, node_score, split_score
from siftlearn.boosting.source import Query
from siftlearn.features.phrase_index import PhraseIndex

# The columns of a row's summary. Q and M come twice, once for each sign.
_CURVATURE, _R, _Q, _M, _SUMMARY_WIDTH = 0, 1, 2, 4, 6
_PHRASES_PER_TASK = 4096
# Lets a bound that is attained exactly survive rounding.
_SLACK = 1 + 1e-9


@inlined
def _sum_rows(table: Array, rows: Array, sums: Array) -> None:
    for column in range(len(sums)):
        sums[column] = 0.0
    # Four rows at a time: their cache misses overlap, and `sums` is stored a quarter as often.
    whole = len(rows) - len(rows) % 4
    for at in range(0, whole, 4):
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        for column in range(len(sums)):
            first, second = table[a, column] + table[b, column], table[c, column] + table[d, column]
            sums[column] += first + second
    for at in range(whole, len(rows)):
        a = rows[at]
        for column in range(len(sums)):
            sums[column] += table[a, column]


@kernel
def _summarise(
    stats: Array, rows: Array, means: Array, inverse_totals: Array, summaries: Array
) -> None:
    for row in rows:
        total = share = ratios = squares = centred = 0.0
        for output in range(len(means)):
            curvature = max(stats[row, 2 * output + 1], 0.0)
            centred = stats[row, 2 * output] - means[output] * curvature
            total += curvature
            share = max(share, curvature * inverse_totals[output])
            squares += centred * centred
            ratios += centred * centred / curvature if centred else 0.0
        sign = 1 if len(means) == 1 and centred < 0 else 0
        summaries[row, _CURVATURE], summaries[row, _R] = total, share
        summaries[row, _Q + sign], summaries[row, _M + sign] = ratios, math.sqrt(squares)


@inlined
def _newton_bound(summary: Array, penalty: float, drift: float, least_total: float) -> float:
    share, bound = summary[_R], 0.0
    if share >= 1.0:
        return np.inf
    for sign in range(2):
        ratios, squares = summary[_Q + sign], summary[_M + sign] ** 2
        if squares > 0.0:
            inside = 1.0 / (1.0 / ratios + penalty / squares)
            inside = min(ratios, inside + 2.0 * drift * math.sqrt(inside))
            outside = squares / least_total
            if ratios * share < outside:
                outside = ratios * share
            bound = max(bound, inside + outside / (1.0 - share))
    return bound


@inlined
def _corner_score(kind: int, sums: Array, total: Array, smoothing: float) -> float:
    score = 0.0
    for output in range(len(total)):
        gradient, weight = sums[2 * output], sums[2 * output + 1]
        positive, negative = (weight + gradient) / 2, (weight - gradient) / 2
        node = total[output, 0], total[output, 1], smoothing
        score += max(
            split_score(kind, 0.0, 0.0, *node),
            split_score(kind, positive, positive, *node),
            split_score(kind, -negative, negative, *node),
            split_score(kind, gradient, weight, *node),
        )
    return score


@kernel
def _score(
    phrases: Array,
    nodes: Array,
    postings: Array,
    in_node: Array,
    n_node_rows: int,
    stats: Array,
    total: Array,
    kind: int,
    smoothing: float,
    min_curvature: float,
    summaries: Array,
    drift: float,
    floor: float,
    rows: Array,
    sums: Array,
    gains: Array,
    bounds: Array,
) -> None:
    """Fill `gains`, and `bounds` too if there are `summaries`. Both start at zero."""
    unsplit = node_score(kind, total, smoothing)
    node_curvature, least_total = 0.0, np.inf
    for output in range(len(total)):
        node_curvature += total[output, 1]
        least_total = min(least_total, total[output, 1] + smoothing)
    summary, sums = sums[-_SUMMARY_WIDTH:], sums[:-_SUMMARY_WIDTH]
    for index in range(len(phrases)):
        phrase, n_rows = nodes[phrases[index]], 0
        for row in postings[phrase.first_posting : phrase.first_posting + phrase.n_texts]:
            rows[n_rows] = row
            n_rows += in_node[row]
        if n_rows == 0:
            continue
        if len(summaries):
            _sum_rows(summaries, rows[:n_rows], summary)
            if summary[_CURVATURE] * _SLACK < min_curvature:
                continue
            if kind == NEWTON:
                bounds[index] = _newton_bound(summary, smoothing, drift, least_total) * _SLACK
                if bounds[index] < floor:
                    continue
        _sum_rows(stats, rows[:n_rows], sums)
        score = curvature = 0.0
        for output in range(len(total)):
            side = sums[2 * output], sums[2 * output + 1]
            score += split_score(kind, *side, total[output, 0], total[output, 1], smoothing)
            curvature += side[1]
        if n_rows < n_node_rows and min(curvature, node_curvature - curvature) >= min_curvature:
            gains[index] = score - unsplit if score > unsplit else 0.0
        if len(summaries) and kind != NEWTON:
            bounds[index] = (_corner_score(kind, sums, total, smoothing) - unsplit) * _SLACK


class Scores(NamedTuple):
    """Per phrase: its gain (zero if it may not split the node), and the bound on its subsets."""

    gains: Array
    bounds: Array


class Scorer:
    """Judges the phrases of an index as splits of one node."""

    def __init__(self, index: PhraseIndex, query: Query, n_threads: int) -> None:
        self._index, self._query, self._n_threads = index, query, n_threads
        self._stats = frozen(query.stats.reshape(len(query.stats), -1), np.float64)
        self._total = frozen(query.total, np.float64)
        self._in_node = np.zeros(index.n_texts, np.uint8)
        self._in_node[query.rows] = 1
        self._no_summaries = self._summaries = frozen(np.empty((0, _SUMMARY_WIDTH)))
        self._drift = 0.0

    def gains(self, phrases: Array) -> Array:
        """Return each phrase's gain."""
        return self._run(phrases, self._no_summaries, 0.0).gains

    def gains_and_bounds(self, phrases: Array, floor: float = 0.0) -> Scores:
        """Return each phrase's gain and bound. A gain below `floor` may be given as zero."""
        if not len(self._summaries):
            self._summarise()
        return self._run(phrases, self._summaries, floor)

    def sums_without(self, phrase: int) -> Array:
        """Return the sums, of shape (outputs, 2), over the node's rows that lack a phrase."""
        texts = self._index.texts(phrase)
        inside = self._query.stats.take(texts[self._in_node[texts] > 0], axis=0)
        return np.asarray(self._total - inside.sum(axis=0))

    def _summarise(self) -> None:
        penalty = self._query.criterion.smoothing
        totals = self._total[:, 1] + penalty
        inverses = np.divide(1.0, totals, out=np.zeros(len(totals)), where=totals > 1e-300)
        means = self._total[:, 0] * inverses
        summaries = np.zeros((self._index.n_texts, _SUMMARY_WIDTH))
        _summarise(self._stats, frozen(self._query.rows, np.uint32), means, inverses, summaries)
        self._summaries, self._drift = frozen(summaries), math.sqrt(penalty) * math.hypot(*means)

    def _run(self, phrases: Array, summaries: Array, floor: float) -> Scores:
        index, query = self._index, self._query
        gains, bounds = np.zeros((2, len(phrases)))

        def score(start: int, stop: int) -> None:
            _score(
                phrases[start:stop],
                index.nodes,
                index.postings,
                self._in_node,
                len(query.rows),
                self._stats,
                self._total,
                int(query.criterion.kind),
                float(query.criterion.smoothing),
                float(query.min_curvature),
                summaries,
                self._drift,
                float(floor),
                np.empty(len(query.rows) + 1, np.uint32),
                np.empty(self._total.size + _SUMMARY_WIDTH),
                gains[start:stop],
                bounds[start:stop],
            )

        map_spans(score, len(phrases), _PHRASES_PER_TASK, self._n_threads)
        return Scores(gains, bounds)
