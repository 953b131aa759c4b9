# Each target sets up its own virtual environment. `make test PYTHON=python3.13 VENV=.venv-3.13` uses another.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: replicate test test-slow lint notebooks bench

replicate: $(VENV)/.base
	$(BIN)/jaxrl-cont replicate $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

test-slow: $(VENV)/.test
	$(BIN)/pytest -m slow -n 2 $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: $(VENV)/.notebooks
	$(BIN)/jupyter execute --inplace notebooks/*.ipynb

bench: $(VENV)/.bench
	$(BIN)/python -m bench $(ARGS)

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
