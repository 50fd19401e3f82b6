# make                                   run the default experiment
# make HYDRA="experiment=fair seeds=3"   run another
PYTHON ?= python3
HYDRA ?=
BIN := .venv/bin
export HYDRA
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: run demo lint quick test coverage docs setup encoders ui publish probe benchmark

# The Snakefile exits with status 3 if the experiment has texts or pictures, and their extra is not installed.
snakemake = $(BIN)/snakemake --cores all --quiet host reason --config hydra="$(1)$$HYDRA"
install_encoders = echo "Installing transformers into .venv." && \
  { $(BIN)/python -m pip install --quiet --constraint constraints.txt transformers || \
    $(BIN)/python -m pip install --quiet --editable ".[encoders]"; }
experiment = $(snakemake) || { test $$? = 3 && $(install_encoders) && $(snakemake); }

run: setup
	@$(call experiment)

demo: setup
	@$(call experiment,experiment=demo )

encoders: setup
	@$(BIN)/python -m pip show --quiet transformers 2>/dev/null || { $(install_encoders); }

pytest = $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

# The tests of features/ are all slow, and merely collecting them would import transformers.
quick: lint
	$(pytest) -m "not workflow and not slow" --ignore tests/features

test: encoders lint
	$(BIN)/mypy
	$(pytest)

coverage: encoders
	$(pytest) --cov

docs: setup
	@$(BIN)/python -m pip show --quiet mkdocs-material 2>/dev/null || \
	  $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[docs]"
	$(BIN)/mkdocs build --strict

ui: setup
	@$(BIN)/cdlearn ui

publish: setup
	@$(BIN)/python -m cdlearn.benchmark.publish

probe: setup
	@$(BIN)/python -m cdlearn.benchmark.probe

benchmark: setup
	$(BIN)/python benchmarks/speed.py

# Needs Graphviz. The rule `all`, which is node 0, is left out.
docs/rules.svg: Snakefile $(wildcard workflow/rules/*.smk) | setup
	$(BIN)/snakemake --rulegraph --config hydra="add_datasets=[cs_norms]" | grep -v -e '-> 0' -e '^.0\[' | tred | dot -Tsvg -Grankdir=LR -o $@

docs/smiles.svg: docs/smiles.py | setup
	$(BIN)/python $< $@

docs/layout.svg: docs/layout.dot
	dot -Tsvg $< -o $@

# A virtual environment holds absolute paths, so it is rebuilt when the folder has moved, or if it has no pip.
# PyTorch comes first, so that whatever build the pin selects is the one that everything else finds.
setup:
	@state="$$(pwd -P) $$(cat pyproject.toml constraints.txt | cksum)"; \
	if [ "$$(cat .venv/state 2>/dev/null)" != "$$state" ]; then \
	  set -e; echo "Setting up .venv. The first time, this takes a few minutes."; \
	  $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11" or 0)'; \
	  if ! { grep -qsF "$$(pwd -P)/.venv" .venv/pyvenv.cfg && $(BIN)/python -m pip --version; } >/dev/null 2>&1; then \
	    $(PYTHON) -m venv --clear .venv; \
	    echo "export MLFLOW_DISABLE_TELEMETRY=true" >> $(BIN)/activate; \
	  fi; \
	  pinned="$$(sed -n 's/==.*//p' constraints.txt | paste -sd, -)"; \
	  install() { \
	    $(BIN)/python -m pip install --quiet --constraint constraints.txt --only-binary "$$pinned" "$$@" || { \
	      echo "The versions in constraints.txt cannot all be installed here. Trying the loose bounds of pyproject.toml,"; \
	      echo "with which results may differ slightly from the published ones."; \
	      $(BIN)/python -m pip install --quiet --prefer-binary "$$@"; }; \
	  }; \
	  install torch; \
	  install --editable ".[dev]"; \
	  echo "$$state" > .venv/state; \
	fi
