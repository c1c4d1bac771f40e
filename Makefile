PYTHON ?= python3
BIN := .venv/bin
PYX := $(shell find fcs plant_server hil -name '*.pyx')
PXD := $(shell find fcs plant_server hil -name '*.pxd')
COMPILED := $(PYX) $(PXD) setup.py pyproject.toml

.PHONY: run test lint build clean

run: build
	$(BIN)/hil run --duration 20

test: lint
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(PYX) $(PXD)
	$(BIN)/mypy
	$(BIN)/lint-imports

build: .venv/built

.venv/tools:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'setuptools>=77' 'Cython>=3.1'
	touch $@

.venv/built: $(COMPILED) .venv/tools
	$(BIN)/pip install -q --no-build-isolation -e .
	touch $@

.venv/dev: $(COMPILED) .venv/tools
	$(BIN)/pip install -q --no-build-isolation -e '.[dev]'
	touch $@ .venv/built

clean:
	rm -rf .venv build dist *.egg-info
	find fcs plant_server hil -name '*.so' -delete
