PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CRUCIBLE ?= $(BIN)/crucible
BASE ?= origin/main
HEAD ?= HEAD

.PHONY: install demo test lint bench pins search compare verify attest

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraints constraints.txt --editable '.[dev,tau2,dask,geode]'
	touch $@

demo: install
	@$(BIN)/python -m crucible_tau2.demo

test: install
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

pins: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt $(ARGS)

# For CI. ARGS passes further flags, such as --contract PATH.
search: install
	$(CRUCIBLE) search $(ARGS)

compare: install
	$(CRUCIBLE) compare $(BASE) $(HEAD) $(if $(GITHUB_STEP_SUMMARY),--summary "$(GITHUB_STEP_SUMMARY)") $(ARGS)

verify: install
	$(CRUCIBLE) verify $(ARGS)

attest: install
	$(CRUCIBLE) attest --sealed $(ARGS)
