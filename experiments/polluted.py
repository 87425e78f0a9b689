"""Polluted Spambase: the original files if the data folder has them, else a stand-in."""

from collections.abc import Iterator

from benchmarks.public_data import (
    MissingDataError,
    Split,
    original_polluted_spambase,
    polluted_spambase,
)

N_SEEDS = 10
CREDIT = "Spambase (Hopkins, Reeber, Forman and Suermondt; UCI)"


def polluted_splits() -> tuple[Iterator[Split], str]:
    """Return the splits to average over, and a sentence that says what they are."""
    try:
        return iter([original_polluted_spambase()]), f"{CREDIT}, polluted to 1057 columns."
    except MissingDataError:
        return map(polluted_spambase, range(N_SEEDS)), (
            f"**Stand-in data**, mean of {N_SEEDS} seeds: {CREDIT} with 750 noisy copies of its "
            "rarest columns, 50 duplicates and 200 columns of noise; every tenth row is held out. "
            "It illustrates the reference figures and does not reproduce them."
        )
