"""Slow, obvious boosters that try every split by brute force."""

import numpy as np


def candidate_masks(X):
    """Every way to send rows right by one threshold, with holes on either side."""
    for column in X.T:
        holes = np.isnan(column)
        for threshold in [-np.inf, *np.unique(column[~holes])]:
            yield column > threshold
            if holes.any():
                yield (column > threshold) | holes


def signs(y):
    classes = np.unique(y)
    return np.where(y[:, None] == classes[-1 if len(classes) == 2 else 0 :], 1.0, -1.0)


def adaboost(X, y, n_rounds, rate, is_discrete):
    """Return the sum of votes on the training rows."""
    labels = signs(y)
    scores, masks = np.zeros(labels.shape), list(candidate_masks(X))
    for _ in range(n_rounds):
        weights = np.exp(-labels * scores)
        weights *= weights.size / weights.sum()

        def sums(mask, weights=weights):
            return [(weights * (labels == sign))[mask].sum(axis=0) for sign in (1, -1)]

        def cost(mask):
            pairs = sums(mask), sums(~mask)
            return sum(
                (np.minimum(*p) if is_discrete else np.sqrt(p[0] * p[1])).sum() for p in pairs
            )

        best = min(masks, key=cost)
        error = cost(best) / weights.sum()
        for side in (best, ~best):
            plus, minus = sums(side)
            if is_discrete:
                vote = np.where(plus > minus, 0.5, -0.5) * np.log((1 - error) / error)
            else:
                vote = 0.5 * np.log((plus + 0.5) / (minus + 0.5))
            scores[side] += rate * vote
    return scores


def newton_tree(masks, rows, gradients, curvatures, depth, penalty):
    """Return the tree's value for every row; zero outside `rows`."""

    def score(mask):
        return (gradients[mask].sum(axis=0) ** 2 / (curvatures[mask].sum(axis=0) + penalty)).sum()

    splits = [mask for mask in masks if (mask & rows).any() and (~mask & rows).any()] * (depth > 0)
    best = max(splits, key=lambda mask: score(mask & rows) + score(~mask & rows), default=None)
    if best is None or score(best & rows) + score(~best & rows) <= score(rows) * (1 + 1e-8):
        step = -gradients[rows].sum(axis=0) / (curvatures[rows].sum(axis=0) + penalty)
        return rows[:, None] * step
    sides = best & rows, ~best & rows
    return sum(
        newton_tree(masks, side, gradients, curvatures, depth - 1, penalty) for side in sides
    )


def newton_boost(X, derivatives, start, n_rounds, rate, depth, penalty):
    scores, masks = np.tile(start, (len(X), 1)), list(candidate_masks(X))
    for _ in range(n_rounds):
        rows = np.ones(len(X), bool)
        scores += rate * newton_tree(masks, rows, *derivatives(scores), depth, penalty)
    return scores
