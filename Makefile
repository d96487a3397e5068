PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup quickstart rl reproduce needles results test test-distributed test-example test-gpu lint

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

quickstart: setup
	$(BIN)/vsrl quickstart $(ARGS)

rl: setup
	$(BIN)/python recipes/rl.py --config recipes/rl.yaml $(ARGS)

reproduce: setup
	$(BIN)/python recipes/reproduce.py --config recipes/reproduce.yaml $(ARGS)

needles: setup
	$(BIN)/python recipes/needles.py --config recipes/needles.yaml $(ARGS)

results: setup
	$(BIN)/python results/run.py $(ARGS)
	$(BIN)/python results/pages.py

# TRL would report each trainer that a test makes.
test test-distributed test-example test-gpu: export HF_HUB_DISABLE_TELEMETRY = 1

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not distributed and not gpu and not real_model' $(ARGS)

test-distributed: setup
	$(BIN)/pytest -m distributed $(ARGS)

test-example: setup
	$(BIN)/pytest -m real_model $(ARGS)

test-gpu: setup
	$(BIN)/pytest -m gpu $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
