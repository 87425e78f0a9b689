"""Stored benchmark rows, written out as docs/performance.md."""

import json
import os
import platform
import re
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import Row

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
_MARK = "<!-- `make bench` writes everything below this line. -->"
_HEADER = (
    "| Work | Ours | Peer | Peer's time | Ratio | Target | Quality (ours, then the peer's) "
    "| Peak MB | Met |\n|---|--:|---|--:|--:|--:|---|--:|---|"
)
_LIBRARIES = ("numpy", "numba", "scikit-learn", "lightgbm", "xgboost", "statsmodels")


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def format_row(row: Row) -> str:
    cells = [
        row.work,
        _duration(row.ours),
        row.peer,
        _duration(row.theirs),
        "" if row.ratio is None else f"{row.ratio:.{0 if row.ratio >= 20 else 2}f}×",
        "" if row.ratio is None else f"{row.speedup:g}×",
        row.quality,
        "" if row.memory is None else f"{max(row.memory, 0):.0f}",
        "yes" if row.met else "**no**",
    ]
    return f"| {' | '.join(cells)} |"


def _machine() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    processor = found[1] if found else platform.machine()
    return f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}, {libraries}."


def write_page() -> None:
    """Replace the tables of the performance page with the stored rows."""
    sections, n_rows, n_met = [], 0, 0
    for suite in sorted({path.name.partition(".")[0] for path in RESULTS.glob("*.json")}):
        module = import_module(f"benchmarks.suites.{suite}")
        title, _, method = str(module.__doc__).partition("\n")
        paths = [RESULTS / f"{suite}.{name.removeprefix('bench_')}.json" for name in vars(module)]
        rows = [
            Row(**row) for path in paths if path.exists() for row in json.loads(path.read_text())
        ]
        n_rows, n_met = n_rows + len(rows), n_met + sum(row.met for row in rows)
        table = "\n".join([_HEADER, *map(format_row, rows)])
        sections += [f"## {title.rstrip('.')}", method.strip(), table]
    summary = f"{_machine()} {n_met} of {n_rows} rows meet their target."
    introduction = PAGE.read_text().partition(_MARK)[0]
    PAGE.write_text("\n\n".join(filter(None, [introduction + _MARK, summary, *sections])) + "\n")
