PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4
# Compiling only the modules that get imported halves the time of a first run.
INSTALL := $(BIN)/python -m pip install -q --no-compile
# The release that the GPyTorch and BoTorch findings were measured with.
TORCH ?= torch==2.13.0
# The commit of the release whose speed the reports compare with, which is 0.2.0.
RELEASE ?= 52f4def

.PHONY: demo test test-all lint docs notebook proofs requirements reports

demo: .venv/installed
	$(BIN)/certified-gp run examples/forrester.toml --certificate .venv/forrester.certificate.json
	@echo
	$(BIN)/certified-gp check .venv/forrester.certificate.json

test: .venv/installed-dev
	$(PYTEST) -m "not slow and not libraries"

# The rest of the tests. They need the audited libraries, and `chromium` and `coqc` on the PATH.
test-all: test .venv/installed-libraries .venv/installed-docs
	$(PYTEST) -m "slow or libraries"
	$(PYTEST) tests/checker --cov=certified_gp/checker --cov-branch --cov-fail-under=100

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The manual, as build/site/index.html. A dead link or anchor is an error.
docs: .venv/installed-docs
	PATH="$(BIN):$$PATH" NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# Run this after editing the tutorial, which is the notebook's source.
notebook: .venv/installed-docs
	$(BIN)/jupytext --to notebook --set-kernel python3 --update docs/tutorials/statuses.md

# The lowest versions that pyproject.toml allows, and each extra alone.
requirements: .venv/installed-dev
	$(BIN)/python .ci/check_requirements.py --torch "$(TORCH)"

# Needs Coq and its Interval library, and no Python.
proofs:
	proofs/coq/build build/coq

reports: .venv/installed-libraries
	$(INSTALL) -e ".[reports]"
	$(BIN)/python docs/site/picture.py
	rm -rf build/release && git clone -q --no-checkout . build/release && git -C build/release checkout -q $(RELEASE)
	$(BIN)/python reports/performance.py --against build/release
	$(BIN)/python reports/boxes.py build/release
	for report in checker coq campaigns libraries library_pools oracle pesc pesc_paper pesc_caveats; do $(BIN)/python reports/$$report.py || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) -e ".[dev]"
	touch .venv/installed $@

.venv/installed-docs: .venv/installed-dev
	$(INSTALL) -e ".[docs]"
	touch $@

.venv/installed-libraries: .venv/installed-dev
	$(INSTALL) "$(TORCH)" -e ".[libraries]"
	touch $@
