# Needs Python 3.11 or later. To choose one: make test PYTHON=python3.13
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
# Most of what is installed for the tests is never imported, so a module is compiled when it is first needed, and kept.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(PATH):$(CURDIR)/.cache/python/bin

.PHONY: wheels programs demo test test-cloud test-local test-web test-ends test-install lint format lock

demo: .venv/.runtime
	$(BIN)/precedent demo

test:
	$(MAKE) --jobs 2 wheels programs
	$(MAKE) --jobs 2 --keep-going test-cloud test-local test-ends test-web lint test-install

programs:
	tests/install_programs.sh
	tests/aws/install_opensearch.sh
	tests/infra/install_python.sh

# Two parts run at a time, the longest first.
CLOUD := tests/aws tests/contract tests/infra tests/web/test_on_aws.py tests/spark
test-cloud:
	$(BIN)/pytest -q $(CLOUD)
test-local:
	$(BIN)/pytest -q $(addprefix --ignore=,$(CLOUD) tests/web)
test-web:
	$(BIN)/pytest -q tests/web --ignore=tests/web/test_on_aws.py
# Every command in the guides, the readers and the stored formats, at each end of the versions that we allow.
AT_ENDS := $(addprefix tests/test_,$(addsuffix .py,manual x12 x12_framing segments tables decision_blocks migrations scrubbing))
test-ends:
	tests/on_python.sh oldest -q $(AT_ENDS)
	tests/on_python.sh newest -q $(AT_ENDS)
test-install:
	$(BIN)/pytest -q -m install tests/test_install.py

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(if $(CI),--cache-dir=/dev/null)
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# What `cdk synth` builds the layers and the jobs from. After this it needs no network.
wheels: .cache/wheels/.fetched
.cache/wheels/.fetched: .venv/.dev infra/wheels.py requirements.lock
	$(BIN)/python -m infra.wheels
	@touch $@

# Keeps the versions that are locked already. To move them: make lock UPGRADE=--upgrade
lock: | $(BIN)/python
	test -x $(BIN)/uv || $(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 $(UPGRADE) \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Precedent needs Python 3.11 or later.")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --no-compile --editable ".[all,dev]"
	@touch $@ .venv/.runtime
