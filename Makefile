# Each target sets up a virtual environment for itself. `make test PYTHON=python3.11 VENV=.venv-3.11` uses another.
VENV ?= .venv
BIN := $(VENV)/bin
TOOLS := .venv-tools
PYTEST := -m pytest -n auto --maxprocesses 4

# The first of these that is installed is used. The fast JAX needs Python 3.12, and not all dependencies are built for
# 3.15 yet. The search is virtualenv's, which looks on the PATH and among the Pythons of pyenv and uv.
WANTED := cpython3.13 'cpython>=3.12,<3.15' 'cpython>=3.11'
SEARCH := import logging, sys, python_discovery; logging.disable(); \
	found = python_discovery.get_interpreter(sys.argv[1:]); \
	print(found.executable) if found else sys.exit("jaxrl_cont needs Python 3.11 or later, and none was found")
IDENTIFY := import os, sys; \
	print(os.path.realpath(sys._base_executable)) if sys.version_info >= (3, 11) \
	else sys.exit("jaxrl_cont needs Python 3.11 or later, not " + sys.version.split()[0])

# pyenv only runs the versions that are selected. This selects them all for one recipe, with the user's choice first.
SELECT_ALL := if command -v pyenv >/dev/null; then \
	export PYENV_VERSION="$$({ pyenv version-name; pyenv versions --bare; } | paste -s -d : -)"; fi

# Unless PYTHON says otherwise, an existing environment keeps its Python if that is fast or if the user named it.
FAST := $(shell $(BIN)/python -c 'import sys; print("yes" * (sys.version_info >= (3, 12)))' 2>/dev/null)
KEPT := $(if $(or $(FAST),$(filter-out .venv,$(VENV))),$(wildcard $(BIN)/python))
CHOSEN := $(or $(PYTHON),$(KEPT),"$$($(TOOLS)/bin/python -c '$(SEARCH)' $(WANTED))")

.PHONY: replicate test test-slow test-oldest test-gymnax lint notebooks bench always

replicate: $(VENV)/.base
	$(BIN)/jaxrl-cont replicate $(ARGS)

test: $(VENV)/.test
	$(BIN)/python $(PYTEST) $(ARGS)

test-slow: $(VENV)/.test
	$(BIN)/python -m pytest -m slow -n 2 $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: $(VENV)/.notebooks
	$(BIN)/jupyter execute --inplace notebooks/*.ipynb

bench: $(VENV)/.bench
	$(BIN)/python -m bench $(ARGS)

# The quick tests on Python 3.11, with the lower bound of each dependency. pip cannot choose those, so uv does.
test-oldest:
	$(MAKE) .venv-oldest/.python VENV=.venv-oldest PYTHON=python3.11
	$(TOOLS)/bin/python -m pip install --quiet uv
	$(TOOLS)/bin/uv pip install --quiet --python .venv-oldest --upgrade --resolution lowest-direct --editable '.[test]'
	.venv-oldest/bin/python $(PYTEST) $(ARGS)

# The bridge's tests on the newest gymnax, which brings an older JAX with it.
test-gymnax:
	$(MAKE) .venv-gymnax/.python VENV=.venv-gymnax
	.venv-gymnax/bin/python -m pip install --quiet --upgrade --editable . 'gymnax>=1.1' hypothesis pytest pytest-xdist
	.venv-gymnax/bin/python $(PYTEST) tests/test_gymnax.py $(ARGS)

$(TOOLS)/.ready: $(if $(realpath $(TOOLS)/bin/python),,always)
	@$(SELECT_ALL); $(or $(PYTHON),python3) -m venv --clear $(TOOLS)
	$(TOOLS)/bin/python -m pip install --quiet 'virtualenv>=21' python-discovery
	@touch $@

# This file names the environment's Python, and only changes when that does. The packages of the earlier Python
# then stay in their own folder under lib.
$(VENV)/.python: always | $(TOOLS)/.ready
	@set -e; $(SELECT_ALL); \
	chosen=$$($(CHOSEN) -c '$(IDENTIFY)'); \
	if [ "$$chosen" != "$$($(BIN)/python -c '$(IDENTIFY)' 2>/dev/null)" ]; then \
		echo "Setting up $(VENV) with $$chosen"; \
		rm -f $@; \
		[ ! -f $(VENV)/pyvenv.cfg ] || rm -f $(BIN)/python3.* $(BIN)/pip3.* $(BIN)/pip-3.*; \
		$(TOOLS)/bin/python -m virtualenv --quiet --no-periodic-update --python "$$chosen" $(VENV); \
	fi; \
	[ -f $@ ] || echo "$$chosen" > $@

$(VENV)/.base: pyproject.toml $(VENV)/.python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.%: $(VENV)/.base
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
