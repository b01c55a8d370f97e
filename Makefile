# `make demo` and `make test` each set up .venv first. For a GPU build: make demo TORCH=cuda
PYTHON ?= python3
TORCH ?= cpu
VENV := .venv
CONSTRAINTS := constraints.txt
BIN := $(VENV)/bin
PIP := $(BIN)/pip --disable-pip-version-check install --quiet --constraint $(CONSTRAINTS)
CPU_INDEX := https://download.pytorch.org/whl/cpu

.PHONY: demo install test test-all test-newest lint

demo: install
	$(BIN)/sweep run examples/houses.csv --target price --time 30s

install: $(VENV)/.installed-$(TORCH)

test: $(VENV)/.installed-dev
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist loadfile

test-all: $(VENV)/.installed-dev
	$(BIN)/pytest

# The main job on Python 3.15. The rest stays on 3.14 until ONNX Runtime has a build for 3.15.
test-newest:
	$(MAKE) VENV=.venv-newest PYTHON=python3.15 .venv-newest/.installed-dev
	.venv-newest/bin/pytest -m main_job

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# On Linux, PyPI's torch is a CUDA build of several GB, so torch comes from PyTorch's CPU index.
$(VENV)/.torch-cpu: $(CONSTRAINTS) | $(BIN)/pip
ifeq ($(shell uname -s),Linux)
	@echo "Installing the CPU build of torch"
	@$(PIP) --no-deps --retries 0 --timeout 10 --index-url $(CPU_INDEX) torch 2>/dev/null || \
	  echo "$(CPU_INDEX) is out of reach, so torch is PyPI's CUDA build, of several GB."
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
