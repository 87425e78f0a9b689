PYTHON ?= python3
BIN := .venv/bin
# The OpenBLAS overrides some machines set would slow NumPy and every peer that calls it.
TIMED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: demo test lint wheel-check bench experiments

demo: .venv/.core
	$(BIN)/siftlearn demo

test: .venv/.dev .venv/.kernels
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/.dev
	$(BIN)/python -m tests.installed

bench: .venv/.bench .venv/.kernels
	$(TIMED) $(BIN)/python -m benchmarks $(SUITES)

experiments: .venv/.dev .venv/.kernels
	$(BIN)/python -m experiments

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# Numba does not notice edits to what a cached kernel takes from another file.
.venv/.kernels: $(shell grep -rl --include='*.py' _core.jit src) | $(BIN)/python
	find src -name '*.nb[ic]' -delete
	touch $@
