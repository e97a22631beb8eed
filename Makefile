PYTHON ?= python3
BIN := .venv/bin
INSTALL := install --quiet --constraint constraints.txt
# Tests and benchmarks start many processes. They share bytecode, as those of an installed package do.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint docs bench bench-scale bench-service bench-functions bench-routes accuracy data

# pip would compile on one core, the libraries' own tests included. A few files are for other Pythons, and fail.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip $(INSTALL) --no-compile --editable ".[dev]"
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ .venv/lib || true
	touch $@

.venv-peers/installed: pyproject.toml constraints.txt benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip $(INSTALL) --editable . --requirement benchmarks/peers.txt
	.venv-peers/bin/pip $(INSTALL) --no-deps hrv-analysis==1.0.6
	touch $@

# Each "name>=version" in pyproject.toml becomes the constraint name==version.
.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv .venv-lowest
	sed -nE 's/^(    |dask = \[)"([A-Za-z0-9-]+)[^>]*>=([0-9.]+).*/\2==\3/p' pyproject.toml > .venv-lowest/lowest.txt
	.venv-lowest/bin/pip install --quiet --no-compile --constraint .venv-lowest/lowest.txt --editable ".[test]"
	touch $@

node_modules/installed: package.json package-lock.json
	npm ci --no-audit --no-fund --ignore-scripts
	touch $@

demo: .venv/installed
	$(BIN)/diurna demo -o build/demo

# One thread a process, since the tests already run on every core.
test: .venv/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadgroup

# Old releases warn about each other, so warnings do not fail these tests.
LOWEST_TESTS ?= tests/readers tests/core tests/test_cli.py tests/test_stages.py \
	tests/workflows/test_compare.py tests/workflows/test_export.py tests/workflows/test_stored_model.py \
	tests/service/test_api.py tests/service/test_every_route.py tests/service/test_version_1.py
test-lowest: .venv-lowest/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv-lowest/bin/pytest --override-ini filterwarnings= $(LOWEST_TESTS)

lint: .venv/installed node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# Warnings, such as a broken link, fail the build. So does a page that would load anything from another host.
docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . build/docs
	! grep -rE --include='*.html' --include='*.css' '(src="|<link[^>]*href="|url\(.?)(https?:)?//' build/docs

# The public data sets: DIURNA_DATA if it is set, and else the archives in ARCHIVES, unpacked outside the project.
ARCHIVES ?= ../shared/data
DATA := $(or $(DIURNA_DATA),$(or $(TMPDIR),/tmp)/diurna-data)

data:
	@test -d "$(DATA)/ssaqs" || { mkdir -p "$(DATA)" && for a in "$(ARCHIVES)"/*.tar.xz; do tar -xf "$$a" -C "$(DATA)" || exit; done; }

bench: .venv-peers/installed data
	.venv-peers/bin/python -m benchmarks.speed "$(DATA)" build/speed.json
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv-peers/bin/python -m benchmarks.library_statistics

bench-scale: .venv/installed data
	DIURNA_DATA="$(DATA)" $(BIN)/python -m benchmarks.scale build/scale.json

bench-service: .venv/installed
	$(BIN)/python -m benchmarks.service

bench-functions: .venv/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.functions

bench-routes: .venv/installed
	$(BIN)/python -m benchmarks.routes

accuracy: .venv/installed data
	rm -rf build/accuracy
	$(BIN)/python -m benchmarks.accuracy "$(DATA)" build/accuracy
