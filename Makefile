# `make demo` and `make test` each set up .venv first. For a GPU build: make demo TORCH=cuda
PYTHON ?= python3
TORCH ?= cpu
VENV := .venv
CONSTRAINTS := constraints.txt
BIN := $(VENV)/bin
PIP := $(BIN)/pip --disable-pip-version-check install --quiet --constraint $(CONSTRAINTS)
CPU_INDEX := https://download.pytorch.org/whl/cpu

.PHONY: demo install test test-all test-lowest lint

demo: install
	$(BIN)/sweep run examples/houses.csv --target price --time 30s

install: $(VENV)/.installed-$(TORCH)

test: $(VENV)/.installed-dev
	$(BIN)/pytest -m "not slow"

test-all: $(VENV)/.installed-dev
	$(BIN)/pytest

# The main job, in a second environment with each dependency at its lower bound.
test-lowest:
	mkdir -p .venv-lowest
	$(PYTHON) .ci/lower_bounds.py > .venv-lowest/constraints.txt
	$(MAKE) VENV=.venv-lowest CONSTRAINTS=.venv-lowest/constraints.txt .venv-lowest/.installed-dev
	.venv-lowest/bin/pytest -m main_job

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# On Linux, PyPI's torch is a CUDA build of several GB, so torch comes from PyTorch's CPU index.
# Where that is out of reach, pip's own sources serve, but only if their build needs no CUDA.
$(VENV)/.torch-cpu: $(CONSTRAINTS) | $(BIN)/pip
ifeq ($(shell uname -s),Linux)
	@echo "Installing the CPU build of torch"
	@$(PIP) --no-deps --retries 0 --timeout 10 --index-url $(CPU_INDEX) torch 2>/dev/null || { \
	  $(PIP) --no-deps --dry-run --report $(VENV)/torch.json torch && \
	  if grep -Eqi '"(nvidia-|cuda-)' $(VENV)/torch.json; then \
	    echo "$(CPU_INDEX) is out of reach, and pip offers only a CUDA build of torch." >&2; \
	    echo "Check the network, or accept a download of several GB with TORCH=cuda." >&2; \
	    exit 1; \
	  fi && $(PIP) --no-deps torch; }
endif
	@touch $@

$(VENV)/.torch-cuda: $(CONSTRAINTS) | $(BIN)/pip
	$(BIN)/pip uninstall --quiet --yes torch
	$(PIP) torch
	@touch $@

$(VENV)/.installed-$(TORCH): $(VENV)/.torch-$(TORCH) pyproject.toml
	$(PIP) --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed-$(TORCH)
	$(PIP) --editable ".[dev]"
	@touch $@
