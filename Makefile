PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
EXAMPLES := config/examples

.PHONY: install run test lint bench soak

install: .venv/installed

run: .venv/installed
	$(BIN)/heddle run --config $(EXAMPLES)/heddle.yaml $(EXAMPLES)/tour.yaml $(EXAMPLES)/tour-adhoc.yaml

test: .venv/installed-dev
	$(BIN)/pytest -ra

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

soak: .venv/installed-dev
	$(BIN)/python -m tests.faults.soak

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,postgresql]'
	touch $@ .venv/installed
