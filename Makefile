PYTHON ?= python3
BIN := .venv/bin
PACKAGES := agents common envs experiments robot scripts
# mypy and editors find the folders as `reacharm.*` through a link to this one.
TYPE_PATH := .venv/typing
# uv installs, and fetches the Python of .python-version if it is missing. It lives in a folder of its own.
UV := .tools/bin/uv
# TORCH=cpu takes torch from PyTorch's own index, without 5 GB of CUDA libraries.
INSTALL := $(UV) pip install --python $(BIN)/python $(if $(TORCH),--torch-backend $(TORCH))

.PHONY: demo test test-lerobot lint types bench

demo: .venv/installed
	$(BIN)/reacharm train

test: lint types
	$(BIN)/pytest -n 2

# LeRobot's motor bus has no build for our Python. Only what its SO-101 follower imports is installed.
LEROBOT_BASE ?= 3.13
test-lerobot: .venv/installed-for-tests
	$(UV) venv --quiet --clear --python $(LEROBOT_BASE) .venv/lerobot
	$(UV) pip install --python .venv/lerobot/bin/python --no-deps "lerobot>=0.7.1"
	$(UV) pip install --python .venv/lerobot/bin/python draccus huggingface-hub numpy pyserial "rustypot<2" termcolor tqdm
	LEROBOT_PYTHON=$(CURDIR)/.venv/lerobot/bin/python $(BIN)/pytest tests/test_lerobot.py

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: .venv/installed-for-tests
	mkdir -p $(TYPE_PATH) && ln -sfn ../.. $(TYPE_PATH)/reacharm
	cd $(TYPE_PATH) && MYPYPATH=. ../bin/mypy --config-file ../../pyproject.toml $(PACKAGES:%=-p reacharm.%)

bench: .venv/installed-for-tests
	$(INSTALL) --editable ".[bench]"
	$(BIN)/python benchmarks/throughput.py
	$(BIN)/python benchmarks/recording.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/race.py

$(UV):
	@$(PYTHON) -m venv .tools || { rm -rf .tools; \
	    echo "Set-up needs Python with venv. Debian or Ubuntu: sudo apt install python3-venv"; exit 1; }
	.tools/bin/pip install --quiet "uv>=0.14"

.venv/made: .python-version | $(UV)
	@command -v $(firstword $(CXX)) > /dev/null || { \
	    echo "PyBullet compiles from source, and there is no C++ compiler. Install one, and run this again:"; \
	    echo "  Debian or Ubuntu: sudo apt install build-essential python3-dev"; \
	    echo "  Fedora:           sudo dnf install gcc-c++ python3-devel"; \
	    echo "  macOS:            xcode-select --install"; exit 1; }
	$(UV) venv --quiet --clear --seed .venv
	@echo "Installing. The long step is compiling PyBullet: a few minutes, once for this machine."
	@touch $@

.venv/installed: pyproject.toml .venv/made
	$(INSTALL) --editable .
	@touch $@

.venv/installed-for-tests: pyproject.toml .venv/made
	$(INSTALL) --editable ".[test]"
	@touch $@ .venv/installed
