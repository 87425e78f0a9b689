"""`python -m benchmarks [SUITE | SUITE.JOB ...]`: run benchmarks and store their rows.

A suite is a module in `benchmarks/suites`; each of its `bench_*` functions yields rows.
"""

import json
import pkgutil
import sys
from dataclasses import asdict
from importlib import import_module

from benchmarks import suites
from benchmarks.page import RESULTS, format_row, write_page
from benchmarks.public_data import MissingDataError


def run(wanted: str) -> None:
    suite, _, only = wanted.partition(".")
    module = import_module(f"benchmarks.suites.{suite}")
    for name, job in list(vars(module).items()):
        short = name.removeprefix("bench_")
        if name == short or only not in ("", short):
            continue
        rows = []
        try:
            for row in job():
                print(format_row(row), flush=True)
                rows.append(asdict(row) | {"holds": bool(row.holds)})
        except MissingDataError as error:
            print(f"Skipped {suite}.{short}: {error}", flush=True)
        else:
            (RESULTS / f"{suite}.{short}.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    RESULTS.mkdir(exist_ok=True)
    for wanted in sys.argv[1:] or [found.name for found in pkgutil.iter_modules(suites.__path__)]:
        run(wanted)
    write_page()
