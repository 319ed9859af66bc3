# Every target sets up what it needs, in a virtual environment of its own.
#
#   make run            run the `paper` scenario (more options: ARGS="small --seed 1")
#   make figures        draw the paper's figures in results/ (others: ARGS="cost regret")
#   make docs           build the manual as a site, in build/site
#   make test           lint, type check, build the site and test (more options: ARGS="-k sweep")
#   make test-slow      the tests that take minutes
#   make test-wheel     install the wheel outside the checkout, and run it
#   make test-lowest    test with the oldest dependencies that pyproject.toml allows
#   make test-binary    check that the install needs no compiler on any usual machine
#   make format         format the code
#
# PYTHON=python3.12 chooses the interpreter, and VENV=folder the environment's place.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip --disable-pip-version-check
PYTEST = $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

# The tests start Python hundreds of times, and without its cache each start compiles every import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run figures docs test test-slow test-wheel test-lowest test-binary lint format compile python

run: $(VENV)/installed
	$(BIN)/cran-opt run $(ARGS)

figures: $(VENV)/installed
	$(BIN)/cran-opt figures $(or $(ARGS),paper)

# Any warning, such as a broken link, fails the build.
docs: $(VENV)/installed-dev
	$(BIN)/mkdocs build

test: $(VENV)/installed-dev
	@$(MAKE) --no-print-directory --jobs 2 compile lint docs
	$(PYTEST) $(ARGS)

test-slow: compile
	$(PYTEST) -m slow $(ARGS)

test-wheel: python
	PYTHON="$(PYTHON)" ARGS="$(ARGS)" sh tests/release/check_wheel.sh

test-lowest: python
	$(PYTHON) -m venv --clear build/lowest
	$(PYTHON) tests/release/lowest.py > build/lowest/pins.txt
	PIP_CONSTRAINT=build/lowest/pins.txt $(MAKE) VENV=build/lowest compile
	build/lowest/bin/python -m pytest $(ARGS)

test-binary: $(VENV)/installed-dev
	$(BIN)/python tests/release/check_binary.py

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/installed-dev
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

# Once, so that the test processes load the solver from its cache.
compile: $(VENV)/installed-dev
	$(BIN)/cran-opt compile

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(PIP) install --quiet --editable .
	@touch $@

# Most of the libraries' files are never imported, and compiling them all would double the install.
$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(PIP) install --quiet --no-compile --editable ".[dev]"
	@touch $@ $(VENV)/installed

$(BIN)/pip:
	@$(MAKE) --no-print-directory python
	$(PYTHON) -m venv $(VENV)

python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2> /dev/null || { \
		echo "cran-opt needs Python 3.11 or later, but $(PYTHON) is $$($(PYTHON) --version 2>&1)."; \
		echo "Name a newer one, like this: make run PYTHON=python3.12"; exit 1; } >&2
