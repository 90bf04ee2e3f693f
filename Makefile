PYTHON ?= python3
# Any of vllm, deepspeed and gliner: make install EXTRAS="vllm gliner"
EXTRAS ?=
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install demo test test-fast test-slow models lint

# Compiling here spares every Ray worker seconds of imports. --inexact keeps extras that were installed earlier.
install: $(UV)
	@UV_COMPILE_BYTECODE=1 DS_BUILD_OPS=0 $(UV) sync --quiet --frozen --inexact $(addprefix --extra ,$(EXTRAS))

$(UV):
	@echo "Installing into .tools and .venv; the first time this downloads a few GB." >&2
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv>=0.13,<0.14"

demo: install
	@$(BIN)/epiqal demo

models: install
	@$(BIN)/python -m tests.models

test: models
	$(BIN)/pytest -m "not slow"

test-fast: install
	$(BIN)/pytest -m "not slow and not ray and not model"

test-slow: install
	@$(BIN)/python -m tests.models --slow
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
