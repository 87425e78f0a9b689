"""The rating SVM written out in full for general solvers: the oracle, and the baseline."""

import cvxopt
import numpy as np
from scipy import sparse


def pair_signs(codes, n_levels, constraints="all"):
    """Return s(y, l) of shape (rows, thresholds), with 0 where a pair does not count."""
    above = codes[:, None] - np.arange(n_levels - 1)
    return np.where(above > 0, 1, -1) * ((constraints == "all") | (above == 0) | (above == 1))


def programme(X, codes, n_levels, C=np.inf, constraints="all", weights=None):
    """Return sparse P, q, G, h: minimise ½ wPw + q·w with Gw <= h, over θ, b and any slacks."""
    signs = pair_signs(codes, n_levels, constraints)
    rows, cuts = signs.nonzero()
    thresholds = sparse.eye_array(n_levels - 1, format="csr")
    flip = sparse.diags_array(signs[rows, cuts].astype(float))
    blocks = [[-flip @ sparse.csr_array(X)[rows], flip @ thresholds[cuts]]]
    blocks.append([None, thresholds[:-1] - thresholds[1:]])
    q = np.zeros(X.shape[1] + n_levels - 1)
    if np.isfinite(C):
        slacks = -sparse.eye_array(len(rows))
        blocks = [[*blocks[0], slacks], [*blocks[1], None], [None, None, slacks]]
        q = np.append(q, C * (np.ones(len(rows)) if weights is None else weights[rows]))
    G = sparse.block_array(blocks, format="csc")
    P = sparse.diags_array(1.0 * (np.arange(len(q)) < X.shape[1]), format="csc")
    return P, q, G, -1.0 * (np.arange(G.shape[0]) < len(rows))


def for_cvxopt(P, q, G, h):
    return [cvxopt.matrix(part) for part in (P.toarray(), q, G.toarray(), h)]


def solve_dense(matrices, **options):
    """Return cvxopt's solution and its objective."""
    result = cvxopt.solvers.qp(*matrices, options={"show_progress": False} | options)
    return np.array(result["x"]).ravel(), result["primal objective"]


def oracle(X, codes, n_levels, *settings):
    """Return θ and the optimal objective."""
    matrices = for_cvxopt(*programme(X, codes, n_levels, *settings))
    point, value = solve_dense(matrices, abstol=1e-10, reltol=1e-10, feastol=1e-9)
    return point[: X.shape[1]], value


def hinge(scores, thresholds, codes, constraints="all", weights=1.0):
    signs = pair_signs(codes, len(thresholds) + 1, constraints)
    losses = abs(signs) * np.maximum(0, 1 - signs * (scores[:, None] - thresholds))
    return np.sum(weights * losses.sum(axis=1))
