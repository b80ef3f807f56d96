PYTHON ?= python3
BIN := .venv/bin
LAYERS := adversaries algorithms analysis convex games oracles papers reporting
SOURCES := $(shell find app $(LAYERS) -name '*.py')

# The tests start many interpreters, and each would compile the package's Python again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

demo: .venv/installed .venv/compiled
	$(BIN)/regretlab demo

test: .venv/installed-dev .venv/compiled
	$(BIN)/pytest -n auto

# mypy and import-linter need the folders laid out as they install, so they read a tree of links.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/links && mkdir -p build/links/regretlab
	ln -s $(abspath $(wildcard app/*) $(LAYERS)) build/links/regretlab
	cd build/links && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p regretlab
	cd build/links && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache

bench: .venv/installed-bench .venv/compiled
	$(BIN)/python benchmarks/run.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# Numba notices a change to a kernel's own file, but not to the files that it calls.
.venv/compiled: $(shell grep -l 'regretlab.convex.jit' $(SOURCES)) convex/jit.py | .venv/installed
	find $(LAYERS) -name '*.nbc' -delete
	touch $@
