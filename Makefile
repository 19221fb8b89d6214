PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# llama.cpp is compiled on installation: by default on one core, and with parts that memlab never loads.
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)
export SKBUILD_CMAKE_DEFINE ?= LLAVA_BUILD=OFF;CMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/llama-minimal.cmake

define PYTHON_CHECK
import platform, sys
if sys.version_info < (3, 11):
    sys.exit("memlab needs Python 3.11 or newer, and %s is %s. Name another: make PYTHON=python3.11"
             % (sys.executable, platform.python_version()))
if sys.platform == "darwin" and platform.machine() != "arm64":
    sys.exit("The pinned onnxruntime has no build for an Intel Python on macOS. On Apple silicon, name an arm64"
             " Python with PYTHON=. On an Intel Mac, run this in a virtual environment of your own, which takes"
             " older libraries that memlab is not tested with: pip install '.[llama,lab]'")
endef
export PYTHON_CHECK

# A .venv that is missing, half made, or made by too old a Python is made again.
VENV_WORKS := $(shell $(BIN)/python -c 'import pip, sys; print("yes" * (sys.version_info >= (3, 11)))' 2>/dev/null)

.PHONY: run lab test new-venv

run: .venv/installed-llama
	$(BIN)/memlab compare $(ARGS)

lab: .venv/installed-llama .venv/installed-lab
	$(BIN)/memlab lab $(ARGS)

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest $(ARGS)
	$(BIN)/memlab check

new-venv:
	@$(PYTHON) -c "$$PYTHON_CHECK"
	$(PYTHON) -m venv --clear .venv

.venv/installed-%: pyproject.toml constraints.txt $(if $(VENV_WORKS),,new-venv)
	$(PIP) --editable '.[$*]'
	touch $@
