"""The cumulative-link likelihood: P(level <= l) = F(thresholds[l] - score)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from siftlearn._core.arrays import Array, frozen
from siftlearn._core.jit import inlined, kernel
from siftlearn._core.threads import map_spans

LINKS = ("logit", "probit", "cloglog")
_LOGIT, _PROBIT = 0, 1
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_ROWS_PER_TASK = 1 << 15
# Scorers refuse infinities, so an impossible level gets the logarithm of a number that rounds to 0.
LOG_ZERO = -746.0


class LinkTerms(NamedTuple):
    """The weighted negative log-likelihood, and its first two derivatives."""

    loss: float
    gradient: Array  # (rows,), in each row's score
    curvature: Array  # (rows,), in each row's score
    cross_upper: Array  # (rows,), in a row's score and the threshold above its level
    cross_lower: Array  # (rows,), in a row's score and the threshold below its level
    threshold_gradient: Array  # (levels - 1,)
    threshold_hessian: Array  # (levels - 1, levels - 1), tridiagonal


@inlined
def _log_normal_cdf(z: float) -> float:
    if z > -30.0:
        return math.log(0.5 * math.erfc(-z / math.sqrt(2.0)))
    inverse = 1.0 / (z * z)
    series = 1.0 - inverse * (1.0 - 3.0 * inverse * (1.0 - 5.0 * inverse))
    return -0.5 * z * z - math.log(-z) - _LOG_ROOT_TWO_PI + math.log(series)


@inlined
def _log_interval(link: int, lower: float, upper: float) -> float:
    """Return log(F(upper) - F(lower)) for probit or cloglog, without cancellation in a tail."""
    if not lower < upper:
        return -np.inf
    if link == _PROBIT:
        if lower > -upper:
            lower, upper = -upper, -lower
        log_upper = _log_normal_cdf(upper)
        return log_upper + math.log(-math.expm1(_log_normal_cdf(lower) - log_upper))
    log_gap = upper + math.log(-math.expm1(lower - upper))
    log_share = log_gap if log_gap < -36.0 else math.log(-math.expm1(-math.exp(log_gap)))
    return log_share - math.exp(min(lower, 700.0))


@inlined
def _density_ratio(link: int, z: float, log_interval: float) -> tuple[float, float]:
    """Return f(z) and f'(z), each divided by the interval's probability."""
    if abs(z) == np.inf:
        return 0.0, 0.0
    if link == _PROBIT:
        ratio = math.exp(-0.5 * z * z - _LOG_ROOT_TWO_PI - log_interval)
        return ratio, -z * ratio
    rate = math.exp(min(z, 700.0))
    ratio = math.exp(z - rate - log_interval)
    return ratio, (1.0 - rate) * ratio


@kernel
def _log_tails(scores: Array, codes: Array, edges: Array, out: Array) -> None:
    for row in range(len(scores)):
        out[0, row] = -abs(edges[codes[row] + 1] - scores[row])
        out[1, row] = -abs(edges[codes[row]] - scores[row])


@kernel
def _accumulate(
    link: int,
    scores: Array,
    codes: Array,
    edges: Array,
    weights: Array,
    start: int,
    tails: Array,
    per_row: Array,
    per_edge: Array,
) -> float:
    """Fill `per_row`, add each edge's gradient and Hessian to `per_edge`, return the loss.

    For the logit, `tails` holds exp(-|z|) at each row's two edges. Its first line is replaced by
    a factor of the row's probability that the loss leaves out.
    """
    loss = 0.0
    for place in range(tails.shape[1]):
        row = np.uint64(start + place)
        level, weight = codes[row], weights[row]
        if weight == 0.0:
            per_row[0, row] = per_row[1, row] = per_row[2, row] = per_row[3, row] = 0.0
            tails[0, place] = 1.0
            continue
        lower, upper = edges[level] - scores[row], edges[level + 1] - scores[row]
        if link == _LOGIT:
            # The interval's probability is F(upper) F(-lower) times a factor of the level
            # alone, which the caller adds once per level.
            tail_upper, tail_lower = tails[0, place], tails[1, place]
            near_upper, near_lower = 1.0 / (1.0 + tail_upper), 1.0 / (1.0 + tail_lower)
            row_loss = max(-upper, 0.0) + max(lower, 0.0)
            tails[0, place] = near_upper * near_lower
            slope_upper = -near_upper * (tail_upper if upper > 0 else 1.0)
            slope_lower = near_lower * (tail_lower if lower < 0 else 1.0)
            bend_upper = tail_upper * near_upper * near_upper
            bend_lower = tail_lower * near_lower * near_lower
            bend_both = 0.0
        else:
            row_loss = -_log_interval(link, lower, upper)
            ratio_upper, turn_upper = _density_ratio(link, upper, -row_loss)
            ratio_lower, turn_lower = _density_ratio(link, lower, -row_loss)
            slope_upper, slope_lower = -ratio_upper, ratio_lower
            bend_upper = ratio_upper * ratio_upper - turn_upper
            bend_lower = ratio_lower * ratio_lower + turn_lower
            bend_both = -ratio_upper * ratio_lower
        loss += weight * row_loss
        per_row[0, row] = -weight * (slope_upper + slope_lower)
        per_row[1, row] = weight * max(bend_upper + bend_lower + 2.0 * bend_both, 0.0)
        per_row[2, row] = -weight * (bend_upper + bend_both)
        per_row[3, row] = -weight * (bend_lower + bend_both)
        per_edge[0, level + 1] += weight * slope_upper
        per_edge[0, level] += weight * slope_lower
        per_edge[1, level + 1] += weight * bend_upper
        per_edge[1, level] += weight * bend_lower
        per_edge[2, level] += weight * bend_both
        per_edge[3, level] += weight
    return loss


@kernel
def _fill_log_probabilities(link: int, scores: Array, edges: Array, out: Array) -> None:
    for row in range(len(scores)):
        for level in range(len(edges) - 1):
            value = _log_interval(link, edges[level] - scores[row], edges[level + 1] - scores[row])
            out[row, level] = value if value > -np.inf else LOG_ZERO


def _edges(thresholds: Array) -> Array:
    return np.concatenate([[-np.inf], thresholds, [np.inf]])


def link_terms(
    link: str, scores: Array, codes: Array, thresholds: Array, weights: Array, n_threads: int = 1
) -> LinkTerms:
    """Evaluate the summed loss and its derivatives. `thresholds` must be strictly increasing."""
    edges, kind = _edges(thresholds), LINKS.index(link)
    scores, weights = frozen(scores, np.float64), frozen(weights, np.float64)
    codes, per_row = frozen(codes, np.int32).view(np.uint32), np.empty((4, len(scores)))

    def evaluate(start: int, stop: int) -> tuple[float, Array]:
        sums, tails = np.zeros((4, len(edges))), np.empty((2, stop - start))
        if kind == _LOGIT:  # NumPy's exponential and logarithm are vectorised; a kernel's are not.
            _log_tails(scores[start:stop], codes[start:stop], edges, tails)
            np.exp(tails, out=tails)
        loss = _accumulate(kind, scores, codes, edges, weights, start, tails, per_row, sums)
        if kind == _LOGIT:
            loss -= np.einsum("r,r", weights[start:stop], np.log(tails[0]))
        return loss, sums

    parts = map_spans(evaluate, len(scores), _ROWS_PER_TASK, n_threads)
    loss = sum(part[0] for part in parts)
    per_edge = sum((part[1] for part in parts[1:]), parts[0][1])
    slope, diagonal, beside = per_edge[0, 1:-1], per_edge[1, 1:-1], per_edge[2, 1:-2]
    if kind == _LOGIT:
        totals, gaps = per_edge[3, 1:-2], np.diff(thresholds)
        shares = -np.expm1(-gaps)
        loss -= totals @ np.log(shares)
        push = totals * np.exp(-gaps) / shares
        beside -= push / shares
        slope[1:] -= push
        slope[:-1] += push
        diagonal[1:] -= beside
        diagonal[:-1] -= beside
    hessian = np.diag(diagonal)
    hessian.flat[1 :: len(edges) - 1] = hessian.flat[len(edges) - 2 :: len(edges) - 1] = beside
    return LinkTerms(float(loss), per_row[0], per_row[1], per_row[2], per_row[3], slope, hessian)


def _logit_log_probabilities(scores: Array, thresholds: Array) -> Array:
    """A level's probability is F(upper) F(-lower) times a factor of the level alone."""
    z = scores - thresholds[:, None]
    shared = np.log1p(np.exp(-np.abs(z)))
    edges, out = _edges(thresholds), np.empty((len(thresholds) + 1, len(scores)))
    with np.errstate(invalid="ignore", divide="ignore"):  # An absent level has no interval.
        out[:] = np.log(-np.expm1(edges[:-1] - edges[1:]))[:, None]
    out[:-1] -= np.maximum(z, 0.0) + shared
    out[1:] += np.minimum(z, 0.0) - shared
    out[~(edges[:-1] < edges[1:])] = LOG_ZERO
    return out.T


def level_log_probabilities(link: str, scores: Array, thresholds: Array) -> Array:
    """Return log-probabilities of shape (rows, levels), from the lowest level to the highest."""
    if link == "logit":
        return _logit_log_probabilities(np.asarray(scores, np.float64), thresholds)
    out = np.empty((len(scores), len(thresholds) + 1))
    _fill_log_probabilities(LINKS.index(link), frozen(scores, np.float64), _edges(thresholds), out)
    return out


def marginal_thresholds(link: str, level_weights: Array) -> Array:
    """Return the best thresholds when every score is zero. Each level needs some weight."""
    below = np.cumsum(level_weights)[:-1]
    above = np.cumsum(level_weights[::-1])[-2::-1]
    if link == "logit":
        thresholds = np.log(below / above)
    elif link == "probit":
        tail = special.ndtri(np.minimum(below, above) / level_weights.sum())
        thresholds = np.where(below < above, tail, -tail)
    else:
        thresholds = np.log(np.log1p(below / above))
    # A level of negligible weight would otherwise round to an empty interval.
    margins = 1e-10 * np.arange(len(thresholds))
    spaced: Array = np.maximum.accumulate(thresholds - margins) + margins
    return spaced
