PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
export DVC_NO_ANALYTICS := 1

.PHONY: repro test test-slow lint constraints

repro: .venv/runtime .git
	$(BIN)/dvc repro
	@$(BIN)/leadline stage summary
	@$(BIN)/leadline compare release=v1 release=v2 study=climate model=oracle
	@$(BIN)/leadline references study=climate

test: .venv/development
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow and not opt_in"

test-slow: .venv/development
	$(BIN)/pytest -n 2 --dist worksteal -m "slow and not opt_in"

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml -o constraints.txt

# uv is much the faster. pip is the fallback, as only pip reads a mirror from pip.conf.
install = $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e $(1) \
	|| $(BIN)/python -m pip install --quiet -c constraints.txt -e $(1)

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,.)
	@touch $@

.venv/development: pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,".[dev]")
	@touch $@ .venv/runtime

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("Leadline needs Python 3.11 to 3.13: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

# DVC needs a repository, which a source download lacks.
.git:
	git init --quiet
