PYTHON ?= python3
BIN := .venv/bin
# The OpenBLAS overrides some machines set would slow NumPy and every peer that calls it.
TIMED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: demo test lint wheel-check bench experiments

demo: .venv/.core
	$(BIN)/siftlearn demo

test: .venv/.dev
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(TIMED) $(BIN)/python -m benchmarks $(SUITES)

experiments: .venv/.dev
	$(BIN)/python -m experiments

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
