PYTHON ?= python3
BIN := .venv/bin
PACKAGES := agents common envs experiments robot scripts
# mypy and editors find the folders as `reacharm.*` through a link to this one.
TYPE_PATH := .venv/typing

.PHONY: demo test lint types bench

demo: .venv/installed
	$(BIN)/reacharm train

test: lint types
	$(BIN)/pytest -n 2

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: .venv/installed-for-tests
	mkdir -p $(TYPE_PATH) && ln -sfn ../.. $(TYPE_PATH)/reacharm
	cd $(TYPE_PATH) && MYPYPATH=. ../bin/mypy --config-file ../../pyproject.toml $(PACKAGES:%=-p reacharm.%)

bench: .venv/installed-for-tests
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python benchmarks/throughput.py
	$(BIN)/python benchmarks/recording.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/race.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@ .venv/installed
