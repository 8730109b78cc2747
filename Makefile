PYTHON ?= python3
# Found before .venv is put first on the PATH, since that has no PyTorch.
GPU_PYTHON := $(shell command -v $(PYTHON))
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# The tests start Ansible hundreds of times, and each start would compile the collection again.
unexport PYTHONDONTWRITEBYTECODE

# The lab makes namespaces and mounts.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env env "PATH=$(PATH)")
LAB_TESTS := -m "not slow"
UNIT_PROCESSES := auto

.PHONY: help bench demo test beside-the-lab test-all test-examples test-faults test-gpu test-upgrade test-vm unit lint sanity controller-test lab-test engine-table docs down

help:
	@echo "make demo          start a two-node lab, deploy to it, and ask the model a question (LAB_OS=debian13 for that system)"
	@echo "make down          take the lab down"
	@echo "make test          lint, unit tests, and the tests on the lab (which replace a running lab)"
	@echo "make test-all      the same, with the slow tests too"
	@echo "make test-faults   killed nodes, cut rails, updates under load, prefill and decode (on a lab of their own)"
	@echo "make test-upgrade  deploy the last release, and run today's code on what it left (on a lab of its own)"
	@echo "make test-examples Ray clusters, jobs, batch inference, the chat UI, export, monitoring and tuning (on a lab of their own)"
	@echo "make test-vm       NFS, kernel arguments and reboots, on VM nodes (which replace a running lab)"
	@echo "make test-gpu      discovery, the health checks and the probes on this machine's GPUs (needs only PyTorch and PyYAML)"
	@echo "make bench         Rackrail's own speed against its targets (which replaces a running lab)"
	@echo "make unit          the unit tests alone"
	@echo "make lint          ruff, mypy, import-linter and ansible-lint"
	@echo "make sanity        ansible-test's checks, on the collection as it is shipped"
	@echo "make docs          rewrite the docs' tables of settings from the code"
	@echo "make engine-table  read every vLLM release's source again, and rewrite the table of releases"

.venv/installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements-dev.txt
	@# Compiling all of Ansible's collections would take a minute, and only one is used.
	-$(BIN)/python -m compileall -qq -j0 -x '/ansible_collections/|/ansible_test/' .venv/lib
	touch $@

demo: .venv/installed
	@set -e; \
	inventory=$$($(AS_ROOT) $(BIN)/rackrail lab up $(if $(LAB_OS),--os=$(LAB_OS))); \
	$(BIN)/ansible-playbook site.yml -i "$$inventory" </dev/null 2>&1; \
	echo "> What is the capital of France?"; \
	$(BIN)/rackrail chat -i "$$inventory" --max-tokens 40 "What is the capital of France?"; \
	echo; \
	$(BIN)/rackrail status -i "$$inventory"; \
	echo; \
	echo "The lab's inventory is $$inventory. 'make down' takes the lab down."

down: .venv/installed
	$(AS_ROOT) $(BIN)/rackrail lab down

# The lab's tests take longest and often leave a core idle. The others run beside them, on one core and giving way.
test: .venv/installed
	$(MAKE) --no-print-directory --jobs=2 lab-test beside-the-lab

beside-the-lab:
	nice -n 19 $(MAKE) --no-print-directory lint unit controller-test UNIT_PROCESSES=0

test-all:
	$(MAKE) --no-print-directory test LAB_TESTS=

test-faults: .venv/installed
	$(AS_ROOT) $(BIN)/pytest --verbose --durations=10 tests/faults

test-upgrade: .venv/installed
	$(AS_ROOT) $(BIN)/pytest --verbose --durations=10 tests/upgrade

test-examples: .venv/installed
	$(AS_ROOT) $(BIN)/pytest --verbose --durations=15 tests/examples

test-vm: .venv/installed
	$(AS_ROOT) $(BIN)/pytest --verbose --durations=0 --durations-min=1 tests/vm

# It sets nothing up, since a machine with a GPU may have no network.
test-gpu:
	PYTHONPATH=collections $(GPU_PYTHON) -m tools.gpu_check

bench: .venv/installed
	$(AS_ROOT) $(BIN)/pytest --quiet tests/bench

unit: .venv/installed
	$(BIN)/pytest --quiet --numprocesses=$(UNIT_PROCESSES) --dist=worksteal tests/unit

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/ansible-lint --offline </dev/null

sanity: .venv/installed
	@set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/ansible-galaxy collection build --output-path "$$scratch" </dev/null; \
	cd "$$scratch"; \
	$(BIN)/ansible-galaxy collection install --no-deps --force --collections-path . *.tar.gz </dev/null; \
	cd ansible_collections/rackrail/vllm; \
	install -D --mode=644 "$(CURDIR)/tests/config.yml" tests/config.yml; \
	$(BIN)/ansible-test sanity --local </dev/null

engine-table: .venv/installed
	$(BIN)/python -m tools.vllm_releases

docs: .venv/installed
	$(BIN)/python -m tools.settings_reference

controller-test: .venv/installed
	$(BIN)/pytest --quiet tests/controller

lab-test: .venv/installed
	$(AS_ROOT) $(BIN)/pytest --verbose --durations=10 $(LAB_TESTS) tests/lab
