# Needs only Python 3.11 or later: each target sets up .venv by itself.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-clusters lint bench cold-start soak deploy requirements

demo: .venv/.runtime
	@$(BIN)/feeddock demo

test: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile $(ARGS)

# The model tests, and those of elections and shards, on real clusters. Other tests run there too, if they are named.
CLUSTERS ?= replica-set sharded sharded-journal
CLUSTER_TESTS ?= tests/clusters tests/flows/load/test_model.py tests/flows/query/test_model_readers.py

test-clusters: .venv/.dev
	for cluster in $(CLUSTERS); do $(BIN)/pytest -q --cluster $$cluster $(CLUSTER_TESTS) $(ARGS) || exit; done

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m infra.requirements --check

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

cold-start: .venv/.dev
	$(BIN)/python -m benchmarks.cold_start $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m tests.soak $(ARGS)

deploy: .venv/.dev
	$(BIN)/python -m infra.deploy $(STAGE)

requirements: .venv/.dev
	$(BIN)/python -m infra.requirements

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit("feeddock needs Python 3.11 or later: make PYTHON=python3.13" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.txt --editable

.venv/.runtime: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml requirements.txt | $(BIN)/uv
	$(INSTALL) '.[dev]'
	@touch $@ .venv/.runtime
