# Needs only make and Python 3.12 to 3.14. Choose one with `make test PYTHON=/path/to/python`.
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --quiet -c constraints.txt
# nutpie has no wheels past this upper limit.
SUITABLE := import sys, ensurepip; sys.exit(not (3, 12) <= sys.version_info < (3, 15))
# Pyenv's versions are tried by path, since its shims run only the selected one.
PYTHON ?= python3 python3.13 python3.12 python3.14 \
	"$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/3.1[34]*/bin/python \
	"$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/3.12*/bin/python

.PHONY: demo test test-quick test-browser test-lowest lint docs notebooks calibrate bench install chromium constraints

demo: $(VENV)/.installed
	@echo "1. Ten applicants. The four with the lowest IQ never took the test."
	$(BIN)/bayes-missing fit --example aptitude --seed 1
	@echo
	@echo "2. Ten rows say little. Here are 1,000, of whom only those with an IQ of 100 or more took it."
	$(BIN)/bayes-missing fit --example applicants --seed 1
	@echo
	@echo "That table was simulated, with a mean test score of 50 and a correlation of 0.6."
	@echo "Dropping the incomplete rows (listwise) misses both. The posterior's intervals hold both."

test: install
	$(BIN)/python -m pytest -n 2 --dist worksteal

test-quick: install
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow and not browser"

test-browser: install chromium
	$(BIN)/python -m pytest -m browser tests/present/test_report.py

# The tests, with the oldest versions that pyproject.toml allows. TESTS picks some.
LOWEST := $(VENV)/lowest
UV := $(LOWEST)/bin/python -m uv pip
test-lowest: | $(BIN)/python
	$(BIN)/python -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --disable-pip-version-check --quiet uv
	$(UV) install --quiet --resolution lowest-direct -e '.[dask]'
	$(UV) freeze --quiet --exclude-editable > $(LOWEST)/versions.txt
	$(UV) install --quiet -c $(LOWEST)/versions.txt -e '.[dev]'
	$(LOWEST)/bin/python -m pytest -n 2 --dist worksteal $(TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Several hours on one core. PARTS picks some: see `python -m calibration --help`.
# Here and in bench, `--write` among the PARTS replaces the manual's tables in docs/figures.
calibrate: install
	$(BIN)/python -m calibration $(PARTS)

# Needs R for the peers: see `benchmarks/run.py --help`. PARTS picks some of the tables.
bench: install
	$(BIN)/python benchmarks/run.py $(PARTS)

# The manual, in docs/_build/html. A warning is an error.
docs: install
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs docs/_build/html

# Run the notebooks, and store their outputs.
notebooks: install
	$(BIN)/python -m testing.notebook_runner

install: $(VENV)/.installed-dev

# The browser in which the tests open the HTML report.
chromium:
	@command -v chromium >/dev/null || { \
		command -v apt-get >/dev/null || { echo "Install Chromium as 'chromium' on PATH." >&2; exit 1; }; \
		sudo=; [ "$$(id -u)" = 0 ] || sudo=sudo; \
		$$sudo apt-get update -qq && \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium; }

# Pin what is installed now, after adding or upgrading a dependency.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable --exclude pip > constraints.new
	mv constraints.new constraints.txt

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing bayes-missing into $(VENV). The first time takes a few minutes."
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing bayes-missing and its tools into $(VENV). The first time takes a few minutes."
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed

$(BIN)/python:
	@for python in $(PYTHON); do \
		if "$$python" -c '$(SUITABLE)' 2>/dev/null; then \
			echo "Making $(VENV) with $$python"; exec "$$python" -m venv $(VENV); \
		fi; \
	done; \
	echo "bayes-missing needs Python 3.12 to 3.14 with its venv module, and none was found." >&2; \
	echo "Install one, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python" >&2; \
	exit 1
