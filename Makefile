# `make demo` and `make test` each set up .venv first. For a GPU build: make demo TORCH=cuda
PYTHON ?= python3
TORCH ?= cpu
BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check install --quiet --constraint constraints.txt
CPU_INDEX := https://download.pytorch.org/whl/cpu

.PHONY: demo install test test-all lint

demo: install
	$(BIN)/sweep run examples/houses.csv --target price --time 30s

install: .venv/.installed-$(TORCH)

test: .venv/.installed-dev
	$(BIN)/pytest -m "not slow"

test-all: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# On Linux, PyPI's torch is a CUDA build of several GB, so torch comes from PyTorch's CPU index.
# Where that is out of reach, pip's own sources serve, but only if their build needs no CUDA.
.venv/.torch-cpu: constraints.txt | $(BIN)/pip
ifeq ($(shell uname -s),Linux)
	@echo "Installing the CPU build of torch"
	@$(PIP) --no-deps --retries 0 --timeout 10 --index-url $(CPU_INDEX) torch 2>/dev/null || { \
	  $(PIP) --no-deps --dry-run --report .venv/torch.json torch && \
	  if grep -Eqi '"(nvidia-|cuda-)' .venv/torch.json; then \
	    echo "$(CPU_INDEX) is out of reach, and pip offers only a CUDA build of torch." >&2; \
	    echo "Check the network, or accept a download of several GB with TORCH=cuda." >&2; \
	    exit 1; \
	  fi && $(PIP) --no-deps torch; }
endif
	@touch $@

.venv/.torch-cuda: constraints.txt | $(BIN)/pip
	$(BIN)/pip uninstall --quiet --yes torch
	$(PIP) torch
	@touch $@

.venv/.installed-$(TORCH): .venv/.torch-$(TORCH) pyproject.toml
	$(PIP) --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed-$(TORCH)
	$(PIP) --editable ".[dev]"
	@touch $@
