"""Columns that act on their own: boosted stumps propose them, and an additive model tests them.

The model holds a few vectors for each member. A column is tested on what the members leave
unexplained, with the members that it correlates with refitted beside it.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import special

from siftlearn._core.arrays import Array
from siftlearn._core.threads import spans
from siftlearn.features.binning import Bins
from siftlearn.selection.sifting.evidence import RIDGE, Evidence, Trial, orthonormal, rough_p_value
from siftlearn.selection.sifting.kinship import RELATED, Kinship
from siftlearn.selection.sifting.shapes import Shape, column_shape
from siftlearn.selection.sifting.study import Study

_MAX_PASSES = 40
# A member must be stronger than the best column of pure noise is expected to be.
_FALSE_MEMBERS, _MAX_MEMBER_P = 1.0, 0.1
_MAX_KIN, _MAX_RIVALS, _MAX_NEWCOMERS = 8, 8, 2
_LEAST_ROW_SHARE = 0.2
_FAR = 10
# A rival whose rough lead in log-likelihood is below this cannot matter.
_HOPELESS_LEAD = -12.0
_CELLS_PER_CHUNK = 1 << 21


class AdditiveModel:
    """The members, each with the number of its vectors in use, and what they leave over."""

    def __init__(self, study: Study, bins: Bins, kinship: Kinship, judged: Array) -> None:
        self.study, self._bins, self._kinship, self._judged = study, bins, kinship, judged
        self._bar = min(_FALSE_MEMBERS / judged.sum(), _MAX_MEMBER_P)
        self._categories = [column for column in bins.level_codes if judged[column]]
        self.shapes: dict[int, Shape] = {}
        self.members: dict[int, int] = {}
        self.evidence: dict[int, Evidence] = {}
        self.residuals = study.responses.copy()
        self._related: dict[int, dict[int, float]] = {}
        self._coefficients: dict[int, Array] = {}
        self._own_shares: dict[int, float] = {}

    def shape(self, column: int) -> Shape:
        if column not in self.shapes:
            self.shapes[column] = column_shape(self._bins, column)
        return self.shapes[column]

    def effect(self, member: int) -> Array:
        return self.shapes[member].effect(self._coefficients[member])

    def p_value(self, column: int) -> float:
        """Return a tested column's p-value. One that passed and then lost its place has none."""
        p_value = self.evidence[column].p_value
        return p_value if column in self.members or p_value >= self._bar else 1.0

    def related(self, column: int) -> dict[int, float]:
        """Return the other columns that correlate with this one, and how strongly."""
        if column not in self._related:
            shape = self.shape(column)
            probe = shape.vectors(1)[0]
            if is_category := column in self._bins.level_codes:
                probe = _level_means(shape.codes, self.study.responses[0])
            closeness = self._kinship.closeness(
                probe if is_category or shape.codes.dtype.kind == "i" else column
            )
            for other in self._categories:
                codes = self._bins.column(other)
                share = _level_means(codes, probe).var() / (probe.var() or 1.0)
                closeness[other] = max(share - 2 * self._bins.heights[other] / len(codes), 0) ** 0.5
            closeness[column] = 0
            close = np.flatnonzero((closeness > RELATED) & self._judged)
            self._related[column] = dict(zip(close.tolist(), closeness[close], strict=True))
        return self._related[column]

    def _kin(self, column: int) -> list[int]:
        """Return the members that correlate most with a column."""
        kin = [member for member in self.members if column in self.related(member)]
        return sorted(kin, key=lambda member: -self._related[member][column])[:_MAX_KIN]

    def _trial(self, column: int, kin: list[int], rivals: tuple[int, ...] = ()) -> Trial:
        """Set up a test on the rows where the kin are present: filling their holes is no merit."""
        rows = None
        for other in (*rivals, *kin):
            if (present := self.shape(other).present) is not None:
                fewer = present if rows is None else rows & present
                rows = fewer if fewer.mean() >= _LEAST_ROW_SHARE else rows
        given = [self.shapes[member].vectors(self.members[member]) for member in kin]
        # The product of two columns resembles the square of any that correlates with both.
        given += [first[0] * second[0] for first, second in combinations(given[:3], 2)]
        partial = self.residuals + self.effect(column) if column in self.members else self.residuals
        return Trial(self.study, partial, given, rows, sum(self.members.values()))

    def _weigh(self, column: int) -> Evidence:
        share = self._own_shares[column] if column in self.members else 1.0
        self.evidence[column] = self._trial(column, self._kin(column)).weigh(
            self.shape(column), share
        )
        return self.evidence[column]

    def _is_hopeless(self, column: int) -> bool:
        """Whether a quick test that ignores the other columns fails by far, in a wide table."""
        if self._bar * _FAR > _MAX_MEMBER_P or not self._is_plain(column, []):
            return False
        return rough_p_value(self.residuals, self.shape(column)) > _FAR * self._bar

    def admit(self, columns: list[int]) -> bool:
        """Test each column in turn, and make it a member if it passes; tell if any did."""
        before = len(self.members)
        for column in dict.fromkeys(columns):
            if column in self.members or self._is_hopeless(column):
                continue
            if self._weigh(column).p_value < self._bar:
                self._join(column, self.evidence[column].size)
        return len(self.members) > before

    def _join(self, column: int, size: int) -> None:
        kin, roots = self._kin(column), self.study.root_weights
        self.members[column] = size
        vectors = [self.shapes[each].vectors(self.members[each]) for each in (*kin, column)]
        basis = orthonormal(np.vstack([np.ones(len(roots)), *vectors]) * roots)
        self.residuals -= (self.residuals * roots) @ basis.T @ basis / roots

    def _cross_products(self) -> tuple[Array, Array]:
        width, roots = 1 + sum(self.members.values()), self.study.root_weights
        gram, moments = np.zeros((width, width)), np.zeros((width, len(self.residuals)))
        for rows in (slice(*span) for span in spans(len(roots), _CELLS_PER_CHUNK // width)):
            vectors = [self.shapes[m].vectors(size, rows) for m, size in self.members.items()]
            design = np.vstack([np.ones(len(roots[rows])), *vectors]) * roots[rows]
            gram += design @ design.T
            moments += design @ (self.study.responses[:, rows] * roots[rows]).T
        gram.flat[:: width + 1] += RIDGE * gram.diagonal() + 1e-200
        return gram, moments

    def _solve(self, gram: Array, moments: Array, places: dict[int, Array]) -> None:
        """Fit all members together; `places` says where their vectors are in `gram`."""
        used = np.concatenate([[0], *(places[member] for member in self.members)])
        inverse = np.zeros_like(gram)
        inverse[np.ix_(used, used)] = np.linalg.inv(gram[np.ix_(used, used)])
        solution = inverse @ moments
        self.residuals = self.study.responses - solution[0][:, None]
        for member in self.members:
            own = places[member]
            self._coefficients[member] = solution[own].T
            self.residuals -= self.effect(member)
            # A test sees only the kin. Many weakly correlated members may explain the rest.
            near = np.concatenate([own, [0], *(places[other] for other in self._kin(member))])
            local = np.linalg.inv(gram[np.ix_(near, near)])[: len(own), : len(own)]
            among_all, among_kin = (
                np.vdot(solution[own], np.linalg.solve(covariance, solution[own]))
                for covariance in (inverse[np.ix_(own, own)], local)
            )
            self._own_shares[member] = min(1.0, max(among_all, 0) / max(among_kin, 1e-300))

    def prune(self) -> None:
        """Refit, and drop the members that the others make needless, the weakest first."""
        ends = np.cumsum([1, *self.members.values()])
        places = {m: np.arange(ends[at], ends[at + 1]) for at, m in enumerate(self.members)}
        gram, moments = self._cross_products()
        doubtful = list(self.members)
        while True:
            self._solve(gram, moments, places)
            doubtful = [member for member in doubtful if self._weigh(member).p_value >= self._bar]
            if not doubtful:
                return
            doubtful.sort(key=lambda member: self.evidence[member].p_value)
            del self.members[doubtful.pop()]

    def _rivals(self, member: int) -> tuple[list[int], list[int]]:
        """Return outsiders that might replace a member, and those that might join it."""
        closeness = self.related(member)
        others = np.array([other for other in closeness if other not in self.members], np.int64)
        if not len(others):
            return [], []
        strengths = np.array([closeness[other] for other in others.tolist()])
        if len(others) <= _MAX_NEWCOMERS:
            return others.tolist(), others.tolist()
        outputs = np.vstack([self.residuals, self.residuals + self.effect(member)])
        pulls = np.array([self._pull(other, outputs) for other in others.tolist()])
        adds, replaces = pulls.reshape(len(others), 2, -1).sum(axis=2).T
        adds /= np.maximum(1 - strengths**2, 0.05)
        rivals = np.argsort(-replaces, kind="stable")[:_MAX_RIVALS]
        if self.members[member] == 1 and self._is_plain(member, others.tolist()):
            shortfalls = self._pull(member, outputs)[len(self.residuals) :].sum() - replaces[rivals]
            leads = -0.5 * outputs.shape[1] * shortfalls / self.residuals.var(axis=1).max()
            rivals = rivals[leads > _HOPELESS_LEAD]
        rivals = others[rivals]
        return rivals.tolist(), others[np.argsort(-adds, kind="stable")[:_MAX_NEWCOMERS]].tolist()

    def _is_plain(self, column: int, others: list[int]) -> bool:
        """Whether a test would use all rows and hold nothing fixed, as a rough one does."""
        columns = [column, *others]
        is_plain = not (self._kin(column) or self._bins.has_holes[columns].any())
        return is_plain and self.study.is_plain and set(columns).isdisjoint(self._categories)

    def _pull(self, column: int, outputs: Array) -> Array:
        """Return roughly how much of each output a column explains by itself."""
        shape = self.shape(column)
        if column in self._bins.level_codes:
            return np.array([_level_means(shape.codes, own).var() for own in outputs])
        vectors = shape.vectors(2)
        lengths = np.einsum("vr,vr->v", vectors, vectors) * vectors.shape[1] + 1e-300
        pulls: Array = np.square(outputs @ vectors.T) @ (1 / lengths)
        return pulls

    def _leads(self, member: int, rivals: list[int]) -> Array:
        """Return how much better each rival would do in a member's place, in log-likelihood."""
        kin, own, leads = self._kin(member), self.shapes[member], []
        size, trial, support = 2 * self.members[member], None, 0.0
        for rival in rivals:
            shape = self.shape(rival)
            if trial is None or shape.present is not None or own.present is not None:
                trial = self._trial(member, kin, (member, rival))
                support = trial.weigh(own, size=size).support
            is_alike = rival not in self.members and not {rival, member} & set(self._categories)
            theirs = trial.weigh(shape, size=size if is_alike else None).support
            leads.append(theirs - support if np.isfinite(support) else -np.inf)
            trial = None if shape.present is not None else trial
        return np.array(leads)

    def search(self, propose: Callable[[Array], list[int]]) -> dict[int, float]:
        """Settle the members, and return the chance that each stands in for a correlated column.

        `propose` lists columns that may explain some residuals.
        """
        seen, is_fruitful = {frozenset(self.members)}, True
        for _ in range(_MAX_PASSES):
            if not is_fruitful or self.admit(propose(self.residuals)) or len(seen) == 1:
                self.prune()
            if any(self.evidence[m].size > size for m, size in self.members.items()):
                self.members = {m: max(self.evidence[m].size, n) for m, n in self.members.items()}
                self.prune()
            is_fruitful = frozenset(self.members) not in seen
            seen.add(frozenset(self.members))
            if is_fruitful:
                continue
            risks, swaps, newcomers = self._challenge()
            settled = dict(self.members)
            self.admit(newcomers)
            for member, rival in swaps.items():
                if swaps.get(rival) is None:
                    size = self._size_for(rival, self.members.pop(member))
                    self.members[rival] = max(size, self.members.get(rival, 0))
            if frozenset(self.members) in seen:
                self.members = settled
                break
            is_fruitful = False
            seen.add(frozenset(self.members))
        else:
            self.prune()
            risks = self._challenge()[0]
        return risks

    def _size_for(self, column: int, size: int) -> int:
        n_vectors = len(self.shapes[column].table)
        return n_vectors if column in self._bins.level_codes else min(size, n_vectors)

    def _challenge(self) -> tuple[dict[int, float], dict[int, int], list[int]]:
        """Return each member's risk, the rivals that beat theirs, and outsiders worth a test."""
        risks, swaps, newcomers = {}, {}, []
        for member in self.members:
            rivals, hopefuls = self._rivals(member)
            # More vectors of a correlated member might do instead, too.
            rivals += self._kin(member)[:_MAX_NEWCOMERS]
            leads = self._leads(member, rivals)
            risks[member] = float(special.expit(special.logsumexp(leads))) if rivals else 0.0
            if rivals and leads.max() > 0:
                swaps[member] = rivals[leads.argmax()]
            newcomers += hopefuls
        return risks, swaps, newcomers


def _level_means(codes: Array, values: Array) -> Array:
    means: Array = (np.bincount(codes, values) / np.maximum(np.bincount(codes), 1))[codes]
    return means
