# `make help` lists the targets and the variables.

VENV ?= .venv
# PYTHON has no default here, so that set-up can tell a choice from whatever the venv already has.
SET_UP = PYTHON='$(PYTHON)' PYOPENCL='$(PYOPENCL)' scripts/set-up-venv '$(VENV)'
# Set-up leaves compiling to the first import, which must be free to keep the result.
unexport PYTHONDONTWRITEBYTECODE
# More workers than a small machine has cores: many tests mostly wait.
PYTEST = '$(VENV)/bin/python' -m pytest -n 3 --dist worksteal -ra \
	$(if $(TESTS),,-m 'not gpu and not slow') $(PYTEST_ARGS) $(or $(TESTS),tests)
# Absolute, since tests and exporters may run in other folders.
COVERAGE_DATA = $(CURDIR)/build/coverage/data

.DEFAULT_GOAL := help
.PHONY: help demo recorder test soak lint format bench outside matrix deploy-check dashboards wheel install
.PHONY: dev-venv test-venv tools

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' $(MAKEFILE_LIST) \
		| awk -F'|' '{ printf "  make %-13s %s\n", $$1, $$2 }'
	@echo
	@echo "Set-up takes PYTHON=python3.12, VENV=.venv-3.12 and PYOPENCL=2024.3 (a version to pin)."

demo: ## Trace a small failing pipeline on the CPU (DEMO_ARGS=...)
	@$(SET_UP) debug
	@'$(VENV)/bin/python' scripts/build_recorder.py
	'$(VENV)/bin/cltrace' demo $(DEMO_ARGS)

recorder: ## Compile the recorder if a source has changed
	@'$(or $(wildcard $(VENV)/bin/python),$(PYTHON),python3)' scripts/build_recorder.py --strict

test: test-venv tools ## Run the tests (TESTS=tests adds the slow ones; PYTEST_ARGS=... COVERAGE=1)
ifdef COVERAGE
	@rm -rf build/coverage
	COVERAGE_FILE='$(COVERAGE_DATA)' $(PYTEST) -p scripts.measure_coverage
	@'$(VENV)/bin/coverage' combine --quiet --data-file='$(COVERAGE_DATA)'
	@'$(VENV)/bin/coverage' report --data-file='$(COVERAGE_DATA)'
else
	$(PYTEST)
endif

soak: ## Run the floods, kills and fuzzing at full scale (TESTS=... PYTEST_ARGS=...)
	@SOAK=1 $(MAKE) --no-print-directory test EXTRA=test-collector \
		TESTS="$(or $(TESTS),$$(grep -rlw --include='test_*.py' scaled tests | xargs))"

lint: dev-venv ## Check style, formatting, types and the layers of imports
	'$(VENV)/bin/ruff' check .
	'$(VENV)/bin/ruff' format --check .
	'$(VENV)/bin/mypy' --strict
	'$(VENV)/bin/lint-imports' --no-cache
	'$(VENV)/bin/python' scripts/check_c.py

format: dev-venv ## Format the Python and the C
	'$(VENV)/bin/ruff' check --quiet --select I --fix .
	'$(VENV)/bin/ruff' format .
	'$(VENV)/bin/python' scripts/check_c.py --format

bench: test-venv ## Measure what tracing costs (BENCH_ARGS=...)
	$(if $(BENCH_PLATFORM),,eval "$$('$(VENV)/bin/cltrace' fetch pocl)" &&) \
		'$(VENV)/bin/python' -m benchmarks $(BENCH_ARGS)

outside: test-venv tools ## Compare other projects, traced and not (DRIVER=intel OUTSIDE_ARGS=...)
	'$(VENV)/bin/python' -m tests.outside $(addprefix --driver=,$(DRIVER)) $(OUTSIDE_ARGS)

matrix: test-venv ## Test the recorder on each Python and pyopencl (LEGS=3.14t TESTS=...)
	@LEGS='$(LEGS)' TESTS='$(TESTS)' scripts/run-matrix $(MATRIX_ARGS)

deploy-check: test-venv tools ## Build the image, and run the chart's pods and Slurm in it
	'$(VENV)/bin/python' -m pytest --timeout=3600 $(PYTEST_ARGS) tests/deploy/slow/check_*.py

dashboards: dev-venv ## Regenerate the Grafana dashboards
	'$(VENV)/bin/python' -m dashboards.generate

wheel: dev-venv ## Build the sdist and the manylinux wheels in dist/
	@scripts/build-wheels '$(VENV)'

install: ## Install cltrace and its systemd service (PREFIX=... DESTDIR=...)
	DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' PYTHON='$(PYTHON)' systemd/install.sh

dev-venv:
	@$(SET_UP) dev

test-venv:
	@$(SET_UP) $(or $(EXTRA),test)
	@'$(VENV)/bin/python' scripts/build_recorder.py

tools:
	@scripts/fetch-tools
