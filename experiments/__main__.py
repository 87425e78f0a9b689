"""`python -m experiments [NAME ...]`: run the experiments, and exit with 1 if a figure falls short.

A run of all of them, with all their data at hand, rewrites docs/experiments.md.
"""

import sys
from importlib import import_module

from benchmarks.public_data import MissingDataError, allow_downloads
from experiments.page import section, write_page

NAMES = (
    "separable_ratings",
    "orca_svm",
    "spambase_margins",
    "adaboost_polluted",
    "naive_bayes_polluted",
    "logistic_polluted",
    "naive_bayes_holes",
    "tsne_holes",
    "kernel_pca_curve",
    "newsgroups_l1",
    "newsgroups_phrases",
    "mnist_ecoc",
    "mnist_rectangles",
)


def main(wanted: list[str]) -> int:
    if unknown := set(wanted) - set(NAMES):
        sys.exit(f"No experiment is called {min(unknown)}. Choose from {', '.join(NAMES)}.")
    allow_downloads()
    findings = {}
    for name in wanted or NAMES:
        try:
            findings[name] = import_module(f"experiments.{name}").run()
            print(section(findings[name]), end="\n\n", flush=True)
        except MissingDataError as error:
            print(f"Skipped {name}: {error}\n", flush=True)
    if len(findings) == len(NAMES):
        write_page(findings)
    short = [m.what for finding in findings.values() for m in finding.measures if not m.holds]
    print(f"{len(findings)} experiments ran. Short of the mark: {'; '.join(short) or 'none'}.")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
