# Each target sets up what it needs in .venv. Pass options with ARGS, as in: make run ARGS="--data photos"
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run app test lint

run: .venv/installed
	$(BIN)/python -m bench run $(ARGS)

app: .venv/installed
	$(BIN)/python app.py $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@
