PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint install-dev test-install test-windows test-lowest benchmark migration requirements

run test test-install lint install-dev:
	$(PYTHON) scripts/tasks.py $@

test-windows: install-dev
	PATH=$(CURDIR)/$(BIN):$$PATH scripts/test-on-wine

test-lowest: install-dev
	PATH=$(CURDIR)/$(BIN):$$PATH scripts/test-lowest-versions

benchmark: install-dev
	$(BIN)/python -m benchmarks > docs/benchmarks.md

migration: install-dev
	rm -f scratch.sqlite
	$(BIN)/alembic upgrade head
	$(BIN)/alembic revision --autogenerate --rev-id $(NUMBER) -m "$(MESSAGE)"
	rm scratch.sqlite

requirements: install-dev
	$(BIN)/uv pip compile pyproject.toml --universal --no-header --no-annotate -q -o requirements.txt
