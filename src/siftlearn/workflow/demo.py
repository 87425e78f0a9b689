"""The demo's table: real measurements, made as untidy as a user's own."""

import numpy as np
import polars as pl
from sklearn.datasets import load_diabetes

from siftlearn.datasets import add_distractors, add_holes

TARGET = "progression"
LEVELS = ["slow", "moderate", "fast", "severe"]
# scikit-learn calls the six blood measurements s1 to s6.
_NAMES = [
    *("age", "sex", "body_mass_index", "blood_pressure", "total_cholesterol", "ldl_cholesterol"),
    *("hdl_cholesterol", "cholesterol_ratio", "log_triglycerides", "blood_sugar"),
]
_N_DISTRACTORS = 30
_SHARE_OF_HOLES = 0.03


def demo_table() -> pl.DataFrame:
    """Return the diabetes study of Efron, Hastie, Johnstone and Tibshirani, graded in quarters."""
    X, progress = load_diabetes(return_X_y=True, scaled=False)
    frame = add_distractors(pl.DataFrame(X, _NAMES, orient="row"), _N_DISTRACTORS, random_state=0)
    grades = np.searchsorted(np.quantile(progress, [0.25, 0.5, 0.75]), progress)
    return (
        add_holes(frame, _SHARE_OF_HOLES, random_state=0)
        .with_columns(pl.Series(TARGET, np.array(LEVELS)[grades]))
        .with_row_index("patient_id", offset=1)
    )
