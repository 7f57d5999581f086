PYTHON ?= python3
CORES ?= all
BIRDS ?= data/birds
BIN := .venv/bin

.PHONY: run test test-cluster bench check-gpu format

run: .venv/installed
	$(BIN)/headstart run config.yaml --cores $(CORES)

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m "not long"

# What takes longer. Needs conda, and the Debian packages that .ci/run lists.
test-cluster: .venv/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m long
	$(BIN)/pytest tests/cluster --numprocesses 3 --dist worksteal --durations 0

# For example: make bench CASES="plain step" BIRDS=photos
bench: .venv/installed
	$(BIN)/python -m bench $(CASES) --birds "$(BIRDS)"

# Within 8 minutes, into results/gpu-check.txt.
check-gpu: .venv/installed
	$(BIN)/python -m bench.check_gpu

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11, 4) or sys.exit("headstart needs Python 3.11.4 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@
