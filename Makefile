# Every target sets up what it needs, in .venv and build/.
PYTHON ?= python3
BIN := .venv/bin
CORE := CMakeLists.txt $(shell find core -name '*.[ch]pp')
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
BUILD := $(INSTALL) --no-build-isolation

.PHONY: demo test lint sanitize emulate clang windows wheel check-install docs bench clean

demo: .venv/built
	$(BIN)/nearkin train examples/penguins.csv --target species

test: .venv/with-test
	$(BIN)/pytest -q --numprocesses=auto --maxprocesses=4 --doctest-modules tests src

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(filter core/%,$(CORE)) benchmarks/*.cpp

# The core's tests under AddressSanitizer and UBSan.
sanitize: .venv/with-test build/sanitize/built
	scripts/sanitize.sh

build/sanitize/built: .venv/tools $(CORE)
	PATH="$(CURDIR)/$(BIN):$$PATH" cmake -S . -B $(@D) -G Ninja --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Release -DNEARKIN_SANITIZE=ON \
		-DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python \
		-Dnanobind_DIR="$$($(BIN)/python -m nanobind --cmake_dir)"
	$(BIN)/ninja --quiet -C $(@D)
	touch $@

# The core's tests on the other architecture, and on an x86 CPU without AVX2.
emulate: .venv/with-test
	scripts/emulate.sh

# The manual as a site.
docs: .venv/with-docs
	$(BIN)/mkdocs build --strict

# The search tests on a core built with Clang and libc++, as on a Mac.
clang: .venv/with-test
	scripts/clang.sh

# The tests under Wine, on a core that is cross-built for Windows.
windows:
	scripts/windows.sh

# An sdist, and manylinux wheels that are built from it, in dist/.
wheel:
	scripts/wheel.sh

# The main job from each wheel, with no compiler at hand, and from a git URL.
check-install: wheel
	scripts/check_install.sh

bench: .venv/with-bench
	$(BIN)/python -m benchmarks.search

clean:
	rm -rf .venv build dist

.venv/tools:
	$(PYTHON) -m venv .venv
	$(INSTALL) scikit-build-core nanobind cmake ninja
	touch $@

EDITABLE = $(BUILD) -Cbuild-dir=build/editable -Ccmake.define.NEARKIN_WERROR=$(if $(WERROR),ON,OFF) --editable

.venv/built: .venv/tools pyproject.toml $(CORE)
	$(EDITABLE) .
	touch $@

.venv/with-%: .venv/built
	$(EDITABLE) '.[$*]'
	touch $@
