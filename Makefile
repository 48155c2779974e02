PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist loadfile

# The tests start many processes, each of which would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint dev

demo: .venv/installed-test
	$(BIN)/tracekit demo

test: .venv/installed-test
	$(PYTEST) -m 'not slow and not service' $(PYTEST_ARGS)

test-all: .venv/installed-test
	$(PYTEST) $(PYTEST_ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

dev: .venv/installed-dev
	@touch .venv/installed-test  # `dev` includes that extra

.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[$*]'
	touch $@
