PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo install test faults slow lint bench docs constraints

demo: $(READY)
	$(BIN)/firstview demo $(ARGS)

install: $(READY)

test: $(READY)
	$(BIN)/pytest -m "not faults and not slow" $(ARGS)

faults: $(READY)
	$(BIN)/pytest -m faults $(ARGS)

slow: $(READY)
	$(BIN)/pytest -m "slow and not faults" $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

docs: $(READY)
	$(BIN)/python docs/settings.py

# Pins the newest versions that pyproject.toml allows.
constraints: $(READY)
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade \
		--system-certs --quiet --no-header --no-annotate --output-file constraints.txt

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	@$(BIN)/python -c 'import lightgbm' || { echo "LightGBM needs OpenMP: install libgomp1 (Debian), or libomp"; exit 1; }
	touch $@
