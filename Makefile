# Every target builds .venv/ first if it is missing. `make CONDA= ...` uses venv and pip even where conda exists.
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# The tests start many processes, which should not each compile benchlib anew.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo quick test lint lab setup

demo: $(READY)
	$(BIN)/benchlib demo

quick: $(READY)
	$(PYTEST) -m "not slow"

test: $(READY)
	$(PYTEST)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(READY)
	$(BIN)/benchlib init lab
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab lab

setup: $(READY)

$(READY): environment.yml pyproject.toml
	@set -e; \
	if [ -z "$(CONDA)" ] || [ -f .venv/pyvenv.cfg ]; then \
		[ -x $(BIN)/python ] || $(PYTHON) -m venv .venv; \
	elif [ -d .venv/conda-meta ]; then \
		CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env update -q -p "$(CURDIR)/.venv" -f environment.yml; \
	else \
		"$(CONDA)" env create -q -y -p "$(CURDIR)/.venv" -f environment.yml; \
	fi
	$(BIN)/python -m pip install -q -e ".[local,render,cluster,test]"
	@touch $@
