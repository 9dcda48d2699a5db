# Thin calls of the oarlock command. README.md says how to use them.
MAKEFLAGS += --no-print-directory
PYTHON ?= python3

# Users' text reaches the command as typed: neither make nor the shell may expand it.
unexport RECIPE DATA BASE CONFIG ARGS RUN EXTRAS OUT ONLY ROUNDS
quote = '$(subst ','\'',$(1))'
option = $(if $(value $(2)),$(call quote,$(1)=$(value $(2))))

ROOT := $(call quote,$(shell cd "$$(dirname $(call quote,$(strip $(MAKEFILE_LIST))))" && pwd))
BIN := $(ROOT)/.venv/bin

# Relative paths mean the folder that make was typed in, which -C leaves.
MOVED := $(shell { tr '\0' ' ' </proc/$$PPID/cmdline || ps -o args= -p $$PPID; } 2>/dev/null \
	| grep -E ' (-[a-z]*C|--directory)')
HERE := $(call quote,$(if $(and $(MOVED),$(value PWD)),$(value PWD),.))

# The command decides what to do with the other variables that were typed, so that none is dropped.
TYPED = $(sort $(foreach name,$(.VARIABLES),$(if $(findstring command,$(origin $(name))),$(name))))
OTHERS = $(filter-out RECIPE DATA BASE CONFIG ARGS EXTRAS $(if $(filter reproduce,$@),RUN),$(TYPED))
OVERRIDES = $(if $(filter CONFIG,$(TYPED)),$(call option,--config,CONFIG)) \
	$(call option,recipe,RECIPE) $(call option,data.path,DATA) $(call option,model.base,BASE) \
	$(foreach name,$(OTHERS),$(call quote,--make=$(name)=$(value $(name)))) $(call option,--args,ARGS)
test_inside = cd $(ROOT) && .venv/bin/oarlock env shell $(1) -- python scripts/pytest_inside.py $(2)
check = cd $(ROOT) && .venv/bin/pytest -m check --capture=no --verbose tests/checks/test_$(1).py
LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.10

# Each suite uses about one core, so two run at a time. The longest begin first.
in_pairs = cd $(ROOT) && $(MAKE) --jobs=2 --keep-going --output-sync=target $(1)
FAST_SUITES := test-fast-launcher test-fast-worker
SUITES := test-commands test-speech test-samples test-launcher test-entities test-images
LONG_SUITES := test-long-commands test-long-manual test-long-speech test-long-stored
LONG_SUITES += test-long-exports test-long-images test-long-entities

SAMPLES := tests/end_to_end/test_samples.py
MANUAL := tests/end_to_end/test_manual.py tests/end_to_end/test_tutorial.py
EXPORTS := tests/end_to_end/test_exports.py
STORED := tests/end_to_end/test_stored_runs.py
RAY := tests/end_to_end/test_sweeps_on_ray.py
# What test-fast leaves to test.
SLOW_LAUNCHER := cli provisioning/environments reports/test_in_a_browser.py sweeps tracking test_manual.py
SLOW_WORKER := test_export_script.py test_exporting.py test_resuming.py

.PHONY: help install install-dev finetune check reproduce lint lock soak
.PHONY: test-fast test test-long test-clusters $(FAST_SUITES) $(SUITES) $(LONG_SUITES)
.PHONY: bench bench-serving bench-voice bench-cutting bench-alignment bench-entities bench-images bench-check
.PHONY: check-gpu check-paddle3 check-derived check-offline check-platforms check-ranks
.PHONY: check-install check-windows check-reproduction bench-quality bench-guards bench-audit bench-sentences

help:
	@echo 'make finetune RECIPE=name [DATA=path] [BASE=name] [CONFIG=file] [ARGS="overrides"]'
	@echo 'make check     the same, but only what comes before training'
	@echo 'make reproduce RUN=id [DATA=path] [ARGS="overrides"]'
	@echo 'make install   put the command at .venv/bin/oarlock; EXTRAS="optuna ray slurm" adds these'
	@echo 'make test-fast the quick tests'
	@echo 'make test      linters and tests'
	@echo 'make test-long the slow tests, which CI runs next'
	@echo 'make lint      linters alone'
	@echo 'make soak      kill 50 runs at random moments, and resume each'
	@echo 'make bench [OUT=file] [ONLY=part,part] [ROUNDS=3]   speed, memory and disk; see docs/performance.md'
	@echo 'make check-gpu and the other long checks in docs/development.md'
	@echo "make lock      lock the launcher's own dependencies again"

install:
	@$(PYTHON) $(ROOT)/scripts/bootstrap.py $(call option,--extras,EXTRAS)

install-dev:
	@$(PYTHON) $(ROOT)/scripts/bootstrap.py --dev $(call option,--extras,EXTRAS)

finetune check: install
	@cd $(HERE) && exec $(BIN)/oarlock $@ $(OVERRIDES)

reproduce: install
	@cd $(HERE) && exec $(BIN)/oarlock $@ $(call quote,$(value RUN)) $(OVERRIDES)

lint: install-dev
	cd $(ROOT) && .venv/bin/ruff check . && .venv/bin/ruff format --check .
	cd $(ROOT) && .venv/bin/mypy
	cd $(ROOT) && .venv/bin/lint-imports

test-fast: install-dev
	@$(call in_pairs,$(FAST_SUITES))

test-fast-launcher:
	cd $(ROOT) && .venv/bin/pytest tests/launcher $(addprefix --ignore=tests/launcher/,$(SLOW_LAUNCHER))

test-fast-worker:
	$(call test_inside,paddlespeech,tests/worker $(addprefix --ignore=tests/worker/,$(SLOW_WORKER)))
	cd $(ROOT) && .venv/bin/pytest tests/end_to_end/test_runs.py -k test_a_run_is_reported

test: install-dev
	cd $(ROOT) && .venv/bin/oarlock env build
	@$(call in_pairs,$(SUITES) lint)

test-commands:
	cd $(ROOT) && .venv/bin/pytest tests/end_to_end --ignore=$(SAMPLES)

test-samples:
	cd $(ROOT) && .venv/bin/pytest $(SAMPLES)

test-speech:
	$(call test_inside,paddlespeech,tests/worker tests/recipes/fastspeech2)

test-launcher:
	cd $(ROOT) && .venv/bin/pytest tests/launcher

test-entities:
	$(call test_inside,paddlenlp,tests/recipes/ernie_ner tests/recipes/ernie_cls)

test-images:
	$(call test_inside,paddlehub,tests/recipes/hub_image)

test-long: install-dev
	cd $(ROOT) && .venv/bin/oarlock env build
	@$(call in_pairs,$(LONG_SUITES))

test-long-commands:
	cd $(ROOT) && .venv/bin/pytest -m long tests/end_to_end tests/launcher \
		$(addprefix --ignore=,$(MANUAL) $(EXPORTS) $(STORED) $(RAY))

test-long-exports:
	cd $(ROOT) && .venv/bin/pytest -m long $(EXPORTS)

test-long-stored:
	cd $(ROOT) && .venv/bin/pytest -m long $(STORED)

test-long-manual:
	cd $(ROOT) && .venv/bin/pytest -m long $(MANUAL)

test-long-speech:
	$(call test_inside,paddlespeech,-m long tests/worker tests/recipes/fastspeech2)

test-long-entities:
	$(call test_inside,paddlenlp,-m long tests/recipes/ernie_ner tests/recipes/ernie_cls)

test-long-images:
	$(call test_inside,paddlehub,-m long tests/recipes/hub_image)

test-clusters:
	@$(PYTHON) $(ROOT)/scripts/bootstrap.py --dev --extras=ray
	cd $(ROOT) && .venv/bin/pytest -m long $(RAY) tests/end_to_end/test_sweep_faults.py

soak: install-dev
	$(call check,soak)

bench: install
	cd $(HERE) && PYTHONPATH=$(ROOT) $(BIN)/python -m benchmarks.speed $(call option,--out,OUT) \
		$(call option,--only,ONLY) $(call option,--rounds,ROUNDS)

bench-quality: bench-voice bench-cutting bench-alignment bench-entities bench-images bench-check bench-guards
bench-quality: bench-audit bench-sentences

bench-serving: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.serving

bench-voice: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.voice_quality

bench-cutting: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.cutting_quality

bench-alignment: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.alignment_quality

bench-entities: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.entity_quality

bench-sentences: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.sentence_quality

bench-images: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.image_quality

bench-check: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.check_scaling

bench-guards: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.guards

bench-audit: install
	cd $(ROOT) && .venv/bin/python -m benchmarks.audit_quality

check-ranks: install-dev
	$(call check,ranks)

check-slurm: install-dev
	$(call check,slurm)

check-gpu: install-dev
	$(call check,variants) -k gpu

check-paddle3: install-dev
	$(call check,variants) -k paddle3

check-derived: install-dev
	$(call check,derived_variant)

check-install: install-dev
	$(call check,install)

check-offline: install-dev
	$(call check,offline)

check-platforms: install-dev
	$(call check,platforms)

check-windows: install-dev
	$(call check,windows) $(if $(value RECIPE),-k $(call quote,$(value RECIPE)))

check-reproduction: install-dev
	$(call check,reproduction)
	cd $(ROOT) && .venv/bin/python -m benchmarks.arithmetic

lock: install
	cd $(ROOT) && $(LOCK) pyproject.toml -o locks/launcher.lock
	cd $(ROOT) && $(LOCK) --group dev -c locks/launcher.lock -o locks/dev.lock
	cd $(ROOT) && $(LOCK) --group worker-test -o locks/worker-test.lock
	cd $(ROOT) && $(LOCK) --group build -o locks/build-constraints.txt
	cd $(ROOT) && .venv/bin/python scripts/lock_extras.py
