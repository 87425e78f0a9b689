"""What only a separate process can show: imports, signals and the cold cache."""

import os
import signal
import subprocess
import sys
import time

import pytest

from siftlearn import analyze
from tests.tables import asking

LIST_MODULES = "import sys; from siftlearn.cli import main; main(); print(*sys.modules)"
# A kernel that never returns, and a writer that it keeps from finishing.
ENDLESS_PREDICTION = """
import numba, numpy, siftlearn.workflow.predict as module
from siftlearn.cli import main

@numba.njit("void(float64[:])", nogil=True)
def spin(cell):
    while cell[0] < 2:
        cell[0] = numpy.sin(cell[0])

def predict_file(*_):
    print("started", flush=True)
    spin(numpy.ones(1))

module.predict_file = predict_file
main()
"""


@pytest.fixture
def folder(tmp_path):
    asking("churn", 60).write_csv(tmp_path / "a.csv")
    analyze(tmp_path / "a.csv", "churn", model="bayes").save(tmp_path / "m")
    return tmp_path


def python(folder, *arguments, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, *arguments]
    return subprocess.Popen(command, cwd=folder, env=os.environ | environment, **pipes)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_stops_at_once(process):
    try:
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=3)  # The promise is a second, on an idle machine.
    finally:
        process.kill()
    assert (process.returncode, errors.strip()) == (130, "Interrupted.")


def test_help_imports_nothing_heavy(tmp_path):
    words = set(python(tmp_path, "-c", LIST_MODULES, "fit", "--help").communicate()[0].split())
    assert "--target" in words
    assert not words & {"numpy", "polars", "sklearn", "numba"}


def test_predict_loads_no_report_and_compiles_nothing_twice(folder):
    shown, errors = python(folder, "-c", LIST_MODULES, "predict", "m", "a.csv").communicate()
    assert shown.startswith("Wrote 60 predictions")
    assert not set(shown.split()) & {"matplotlib", "jinja2", "distributed"}
    assert errors == ""


def test_ctrl_c_while_compiling_leaves_earlier_outputs_whole(folder, tmp_path_factory):
    before, cache = contents(folder), str(tmp_path_factory.mktemp("cache"))
    command = ["-m", "siftlearn", "fit", "a.csv", "--target", "churn", "--out", "m"]
    process = python(folder, *command, NUMBA_CACHE_DIR=cache)
    assert process.stderr.readline().startswith("Compiling")
    time.sleep(0.5)
    assert_stops_at_once(process)
    assert contents(folder) == before


def test_ctrl_c_inside_a_kernel_leaves_no_partial_file(tmp_path):
    (tmp_path / "predictions.csv").write_text("earlier")
    before = contents(tmp_path)
    process = python(tmp_path, "-c", ENDLESS_PREDICTION, "predict", "m.sift", "a.csv")
    assert process.stdout.readline() == "started\n"
    time.sleep(0.2)
    assert_stops_at_once(process)
    assert contents(tmp_path) == before
