"""Simulated tables whose true columns are known."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

_BLOCK = 10
_CURVES = (
    np.square,
    np.abs,
    lambda x: np.sin(2 * x),
    lambda x: x > 0.5,
    np.tanh,
    lambda x: np.exp(-(x**2)),
)


class Design(NamedTuple):
    """Normal columns in blocks of ten that correlate at `rho`; a few decide the target."""

    n_rows: int = 2000
    n_columns: int = 200
    n_true: int = 10
    rho: float = 0.0
    signal: str = "linear"  # Or "curves", "products", or "crowded": linear, five to a block.
    target: str = "number"  # Or "class", "rare" (3%), "classes" (five) or "rating".
    skewed: bool = False
    categories: bool = False  # Every fifth column has 40 levels.
    holes: float = 0.0
    noise: float = 1.0  # Its standard deviation, as a multiple of the signal's.

    def __str__(self) -> str:
        notes = [f"{self.n_rows:,}×{self.n_columns:,}", self.signal, self.target, f"ρ {self.rho}"]
        notes += ["skewed"] * self.skewed + ["categories"] * self.categories
        return ", ".join(notes + [f"{self.holes:.0%} holes"] * bool(self.holes))

    def draw(self, seed: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """Return X, y and the positions of the true columns."""
        rng, shape = np.random.default_rng(seed), (self.n_rows, self.n_columns)
        shared = rng.normal(size=(self.n_rows, self.n_columns // _BLOCK)).repeat(_BLOCK, axis=1)
        X = self.rho**0.5 * shared + (1 - self.rho) ** 0.5 * rng.normal(size=shape)
        true = rng.choice(self.n_columns, self.n_true, replace=False)
        if self.signal == "crowded":
            true = np.sort(rng.choice(2 * self.n_true, self.n_true, replace=False))
        levels = {j: (special.ndtr(X[:, j]) * 40).astype(int) for j in range(0, shape[1], 5)}
        levels = levels if self.categories else {}
        X = np.exp(X) if self.skewed else X
        parts = [rng.normal(size=40)[levels[j]] if j in levels else X[:, j] for j in true]
        if self.signal == "curves":
            parts = [_CURVES[k % len(_CURVES)](part) * 1.0 for k, part in enumerate(parts)]
        elif self.signal == "products":
            parts = [a * b + 0.5 * a for a, b in zip(parts[::2], parts[1::2], strict=True)]
        effects = np.array([(part - part.mean()) / part.std() for part in parts])
        y = self._target(effects.reshape(-1, self.n_rows), rng)
        X[rng.random(shape) < self.holes] = np.nan
        if levels:
            named = {j: np.where(np.isnan(X[:, j]), None, c.astype(str)) for j, c in levels.items()}
            X = pd.DataFrame({f"x{j}": named.get(j, X[:, j]) for j in range(shape[1])})
        return X, y, true

    def _target(self, effects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        size = (5 if self.target == "classes" else 1, len(effects))
        scores = (rng.uniform(0.5, 1.5, size) * rng.choice([-1, 1], size)) @ effects
        scores += self.noise * (scores.std() or 1.0) * rng.normal(size=scores.shape)
        if self.target == "classes":
            return scores.argmax(axis=0)
        cuts = {"class": [0.5], "rare": [0.97], "rating": [0.1, 0.3, 0.6, 0.85]}.get(self.target)
        return scores[0] if cuts is None else np.digitize(scores[0], np.quantile(scores, cuts))


DESIGNS = [
    *(Design(rho=rho, signal=s) for s in ("linear", "curves") for rho in (0.0, 0.5, 0.9)),
    *(Design(200, 200, 5, rho, target=t) for t in ("number", "class") for rho in (0.0, 0.5, 0.9)),
    Design(200, 2000, 3, 0.5, "curves", noise=0.5),
    Design(20_000, 100, rho=0.9),
    Design(20_000, 100, rho=0.9, signal="curves", target="class"),
    Design(20_000, 100, rho=0.9, target="rating", holes=0.3),
    Design(20_000, 100, rho=0.5, skewed=True),
    Design(rho=0.9, signal="crowded"),
    Design(rho=0.5, signal="products"),
    Design(rho=0.9, skewed=True),
    Design(rho=0.5, skewed=True, target="rare"),
    Design(rho=0.5, categories=True, target="class"),
    Design(rho=0.9, categories=True, holes=0.3),
    Design(rho=0.0, holes=0.3, target="class"),
    Design(rho=0.9, holes=0.3),
    Design(rho=0.5, target="rare", n_true=4, noise=0.5),
    Design(rho=0.9, target="classes"),
    Design(rho=0.9, signal="curves", target="rating"),
]
