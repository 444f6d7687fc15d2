PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
# pip compiles on one core. A few packages ship files that do not compile, so a failure is no fault.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib || true
SEED ?= 0
DEMO ?= runs/demo$(if $(filter 0,$(SEED)),,-$(SEED))
DISCOVERY ?= runs/discovery$(if $(filter 0,$(SEED)),,-$(SEED))
CHECK ?= runs/gpu-check

.PHONY: demo discovery generalist test quick test-vllm test-agents test-stacks types audit gpu setup

demo: setup
	$(BIN)/accelerate launch --num_processes 1 train/grpo.py --config cpu --seed $(SEED) --output_dir $(DEMO)
	$(BIN)/lost-update eval warm-start $(DEMO)/best oracle blind_write naive_retry noop \
		--size small --temperature 1 --episodes 16 --batch-size 64 --out $(DEMO)
	$(BIN)/lost-update report $(DEMO)

discovery: setup
	$(BIN)/accelerate launch --num_processes 1 train/grpo.py --config discovery --seed $(SEED) --output_dir $(DISCOVERY)
	$(BIN)/lost-update eval t0-only $(DISCOVERY)/final oracle naive_retry \
		--size small --temperature 1 --episodes 24 --batch-size 64 --out $(DISCOVERY)
	$(BIN)/lost-update report $(DISCOVERY)

generalist: setup
	for stage in 1 2 3 4 5; do $(BIN)/accelerate launch --num_processes 1 train/grpo.py --config generalist-$$stage || exit; done

test: .venv/server .venv/node
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(MAKE) --jobs 2 --output-sync --no-print-directory types audit
	$(BIN)/pytest --numprocesses 2 --dist worksteal

quick: .venv/server
	$(BIN)/ruff check .
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow" tests/env tests/eval tests/test_docs.py tests/train/test_update.py

test-vllm: .venv-vllm/installed .venv/node
	.venv-vllm/bin/python -m pytest --numprocesses 2 --dist worksteal tests/with_vllm

test-agents: setup .venv-agents/installed
	$(BIN)/python scripts/real_agents.py --out runs/real-agents-$$(date +%s)
	$(BIN)/python scripts/codex_patches.py

test-stacks: test-stack-inspect test-stack-verifiers

# Each has an environment of its own, since they need different versions of `openai`.
test-stack-%:
	$(PYTHON) -m venv .venv-stacks/$*
	.venv-stacks/$*/bin/pip install --quiet --no-compile --requirement tests/with_stacks/$*.txt
	PYTHONPATH=env .venv-stacks/$*/bin/pytest --noconftest tests/with_stacks -k $*

types: setup
	$(BIN)/mypy

audit: setup
	$(BIN)/lost-update audit
	$(BIN)/lost-update audit $(shell find results -name episodes.jsonl.gz)

gpu: export CUDA_VISIBLE_DEVICES ?= 0
gpu: setup
	rm -f .venv/server  # vLLM replaces a package that OpenEnv needs
	$(INSTALL) --editable '.[vllm]'
	$(COMPILE)
	$(BIN)/python scripts/gpu_check.py --checks-only
	$(BIN)/accelerate launch --num_processes 1 train/grpo.py --config gpu-check $(if $(MODEL),--model_name_or_path $(MODEL)) --output_dir $(CHECK)
	$(BIN)/lost-update eval $(CHECK)/final oracle --episodes 8 --out $(CHECK)

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[dev]'
	$(COMPILE)
	touch $@

.venv/server: .venv/installed
	$(INSTALL) --editable '.[server]'
	$(COMPILE)
	touch $@

.venv-vllm/installed: .venv/installed $(addprefix tests/with_vllm/,setup.sh engine.txt dependencies.txt)
	tests/with_vllm/setup.sh .venv-vllm
	$(COMPILE:.venv/lib=.venv-vllm/lib)
	touch $@

.venv-agents/installed:
	$(PYTHON) -m venv .venv-agents
	.venv-agents/bin/pip install --quiet mini-swe-agent==2.4.6
	npm install --silent --no-save --prefix .venv-agents @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
	touch $@

# A real tool server for the tests, which skip it where there is no npm.
.venv/node: | .venv/installed
	if command -v npm >/dev/null; then npm install --silent --ignore-scripts --no-save --prefix $@ @modelcontextprotocol/server-filesystem@2026.8.31; fi
