PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-install test-windows lint benchmark migration requirements

run: .venv/run.installed
	$(BIN)/aocore serve

test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2

test-install: .venv/dev.installed
	$(BIN)/pytest -q -n 2 -m install

test-windows: .venv/dev.installed
	PATH=$(CURDIR)/$(BIN):$$PATH scripts/test-on-wine

benchmark: .venv/dev.installed
	$(BIN)/python -m benchmarks > docs/benchmarks.md

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

migration: .venv/dev.installed
	rm -f scratch.sqlite
	$(BIN)/alembic upgrade head
	$(BIN)/alembic revision --autogenerate --rev-id $(NUMBER) -m "$(MESSAGE)"
	rm scratch.sqlite

requirements: .venv/dev.installed
	$(BIN)/uv pip compile pyproject.toml --universal --no-header --no-annotate -q -o requirements.txt

.venv/run.installed: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@

.venv/dev.installed: .venv/run.installed
	$(BIN)/pip install -q -c requirements.txt -e ".[dev]"
	touch $@
