PYTHON ?= python3
# Any of vllm, deepspeed and gliner: make install EXTRAS="vllm gliner"
EXTRAS ?=
# For `make bench`: the real articles and released results, and a Python in which vLLM runs.
DATA ?= $(EPIQAL_TEST_DATA)
VLLM_PYTHON ?=
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install demo test test-fast test-slow models lint bench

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

bench: models
	@test -d "$(DATA)" || { echo "Set DATA to the folder of real articles and released results." >&2; exit 2; }
	$(BIN)/python -m benchmarks.work $(DATA)
	$(BIN)/python -m benchmarks.against_lm_eval $(DATA) hf
	$(BIN)/python -m benchmarks.scale
ifeq ($(VLLM_PYTHON),)
	@echo "Set VLLM_PYTHON for the two comparisons on real vLLM." >&2
else
	$(VLLM_PYTHON) -m benchmarks.wall_time $(DATA)
	$(VLLM_PYTHON) -m benchmarks.against_lm_eval $(DATA) vllm
endif
