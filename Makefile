PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start hundreds of processes, and each would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE
PYX := $(shell find fcs plant_server hil tools -name '*.pyx')
PXD := $(shell find fcs plant_server hil -name '*.pxd')
# One worker more than there are cores, since many tests wait for another process.
PYTEST = pytest -n $$(($$(nproc) + 1)) --dist loadgroup
BUILD_REQUIREMENTS = $(shell $(PYTHON) -c 'import shlex, tomllib; \
	print(shlex.join(tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"]))' 2>/dev/null)
COMPILED := $(PYX) $(PXD) $(wildcard fcs/laws/own/*.h) setup.py pyproject.toml fcs/compiler.toml

.PHONY: run demo test test-browser test-fuzz test-install test-soak test-target test-identify test-fmu test-tune test-laws bench bench-live lint build clean
.PHONY: board test-board test-versions lowest newest lint-python lint-cython dev-requirements extensions

run: build
	$(BIN)/hil run --duration 20

demo: build
	$(BIN)/hil run --console --open

test: lint
	$(BIN)/$(PYTEST)

# Python itself has no sanitizer, so the runtime is preloaded, and its leaks at exit are not ours.
test-fuzz: .venv/dev
	HIL_HARNESS=1 HIL_SANITIZE=1 $(BIN)/python setup.py -q build --build-base build/sanitize --build-lib build/sanitize/lib
	LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
		PYTHONPATH=build/sanitize/lib $(BIN)/python tools/fuzz_frames.py --sanitized

test-browser: .venv/dev
	command -v chromium || { apt-get update -qq && apt-get install -qq -y --no-install-recommends chromium; }
	$(BIN)/pytest -m slow tests/browser

test-install: .venv/dev
	$(BIN)/pytest -m slow tests/test_install.py

test-soak: .venv/dev
	$(BIN)/python tools/soak.py

test-target: .venv/dev
	tools/prepare_target_tests.sh
	$(BIN)/pytest -m slow -s tests/target

board: build/board/disk.img
	$(PYTHON) tools/board/emulator.py build/board build/board-state

test-board: .venv/dev build/board/disk.img newest build/release-0.1.0/built
	$(BIN)/pytest -m slow -x --durations=0 tests/board

test-versions: lowest newest
	cd build/versions/lowest && $(BIN)/$(PYTEST)
	cd build/versions/newest && $(BIN)/$(PYTEST)

lowest: .venv/tools
	tools/build_copy.sh lowest $(BIN)/python

newest: build/newest-python/bin/python
	tools/build_copy.sh newest $<

build/release-0.1.0/built: | .venv/dev
	mkdir -p $(@D)
	git archive b3271d9 | tar -x -C $(@D)
	cd $(@D) && python setup.py -q build_ext --inplace
	touch $@

build/board/disk.img: tools/board/build_image.sh
	tools/board/build_image.sh build/board

build/newest-python/bin/python:
	micromamba create -q -y -p build/newest-python -c conda-forge 'python>=3.14' pip

test-identify: .venv/dev
	$(BIN)/pytest -m slow -s --durations=5 tests/identify

# Exports an FMU with OpenModelica, which it installs from conda-forge with micromamba.
test-fmu: .venv/dev
	test -x build/openmodelica/bin/omc || micromamba create -q -y -p build/openmodelica -c conda-forge omcompiler
	micromamba run -p build/openmodelica $(BIN)/pytest -m slow tests/laws

# Ten noisy hours of dnn and of dnn-kalman, and every table of the comparison.
test-laws: .venv/dev
	$(BIN)/pytest -m slow -n $$(nproc) tests/hil/test_flights.py tests/hil/test_dnn_kalman.py tests/tools/test_compare_laws.py

test-tune: .venv/dev
	$(BIN)/pytest -m slow tests/hil/test_tune.py

# Needs libzmq3-dev, libsodium-dev, rt-tests and strace, real-time privileges, and a quiet machine for 30 minutes.
bench: .venv/dev
	$(BIN)/pytest tests/benchmarks --benchmark-enable --benchmark-columns=median,iqr,rounds
	$(BIN)/python tools/audit/tick_path.py
	PYTHONPATH=. $(BIN)/python tools/peers/compare.py

# Needs Chromium, real-time privileges, and a quiet machine for 20 minutes.
bench-live: .venv/dev
	PYTHONPATH=. $(BIN)/python tools/peers/live.py

lint: .venv/dev
	$(MAKE) -j2 --output-sync lint-python lint-cython

lint-python:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lint-cython:
	$(BIN)/cython-lint $(PYX) $(PXD)
	$(BIN)/lint-imports

build: .venv/built

.venv/tools:
	@tools/check_prerequisites.sh '$(PYTHON)' '$(CC)'
	@echo "Making a virtual environment in .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -q --disable-pip-version-check --no-compile $(BUILD_REQUIREMENTS)
	@touch $@

.venv/built: $(COMPILED) .venv/tools
	@echo "Installing the dependencies and compiling the extensions. The first time, this takes a few minutes."
	@$(BIN)/pip install -q --disable-pip-version-check --no-build-isolation -e .
	@touch $@

# The requirements are installed while the extensions compile.
.venv/dev: $(COMPILED) .venv/tools
	$(MAKE) -j2 dev-requirements extensions
	touch $@ .venv/built

dev-requirements:
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
		print(*project["dependencies"], *project["optional-dependencies"]["dev"], sep="\n")' > .venv/requirements.txt
	$(BIN)/pip install -q --no-compile -r .venv/requirements.txt

extensions:
	HIL_HARNESS=1 $(BIN)/pip install -q --no-deps --no-build-isolation -e .

clean:
	rm -rf .venv build dist *.egg-info
	find fcs plant_server hil tools -name '*.so' -delete
