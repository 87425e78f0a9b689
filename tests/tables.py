"""Small tables with a known answer, for the tests of the main job."""

import datetime

import numpy as np
import polars as pl

LEVELS = ["low", "mid", "high"]


def customers(n_rows=300, seed=0):
    """`spend` follows `age` and `city`; `churn` and `grade` are cut from it."""
    rng = np.random.default_rng(seed)
    age = rng.normal(45, 12, n_rows).round(2)
    city = rng.choice(["Lima", "Oslo", "Pune"], n_rows)
    spend = 0.2 * age + 3 * (city == "Oslo") + rng.normal(0, 1, n_rows)
    start = datetime.date(2020, 1, 1)
    return pl.DataFrame(
        {
            "customer_id": np.arange(1000, 1000 + n_rows),
            "age": pl.Series(age).scatter(np.arange(5, n_rows, 40), None),
            "city": city,
            "joined": [start + datetime.timedelta(int(d)) for d in rng.integers(0, 900, n_rows)],
            "noise": rng.normal(size=n_rows).round(3),
            "country": ["XX"] * n_rows,
            "spend": spend.round(3),
            "churn": np.where(spend > 10, "yes", "no"),
            "grade": np.array(LEVELS)[np.digitize(spend, [8.5, 11.5])],
        }
    )


def asking(target, n_rows=300, seed=0):
    """The customers with one of their three targets."""
    return customers(n_rows, seed).drop({"spend", "churn", "grade"} - {target})


def _mislabelled(n_rows):
    """A few wrong labels, without which boosting goes on for hundreds of rounds."""
    return np.arange(n_rows) % 21 == 10


def reviews(n_rows=240, seed=0):
    rng = np.random.default_rng(seed)
    filler = ["the", "a", "box", "came", "on", "time", "and", "was", "blue", "big", "we", "it"]
    moods = rng.choice(["awful", "lovely"], n_rows)
    texts = [" ".join(rng.permutation([*rng.choice(filler, 6), mood])) for mood in moods]
    sad = (moods == "awful") ^ _mislabelled(n_rows)
    return pl.DataFrame({"review": texts, "mood": np.where(sad, "sad", "glad")})


def bars(n_rows=120, seed=0):
    """Images of 10 × 12 pixels, bright on the left (0) or the right (1)."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % 2
    images = rng.integers(0, 120, (n_rows, 10, 12))
    images[labels == 0, 2:8, 1:5] += 60
    images[labels == 1, 2:8, 7:11] += 60
    return images.astype(np.uint8), labels ^ _mislabelled(n_rows)
