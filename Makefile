# A front for CMake. docs/development.md explains the targets.
JOBS ?= $(shell nproc)
# The distribution's own, which is the one that sees its python3-* packages.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
PREFIX ?= $(or $(prefix),/usr/local)
KERNEL ?= build/guest/vmlinuz
SYSROOT = $(abspath $(or $(DWELL_SYSROOT),build/arm64/sysroot))
GUEST_PACKAGES = busybox-static util-linux libc6-dbg libcmocka-dev libstdc++6 musl-dev \
	python3-minimal sqlite3

# The line numbers of the programs in tests/cases are part of what they test.
C_FILES = $(shell find src include tests examples bench -name '*.[ch]' -not -path 'tests/cases/*')
# These need the headers of the other CPU. test-arm64 lints ARM64's.
FOREIGN_FILES = $(if $(filter aarch64,$(shell uname -m)),src/count/x86_64_%,src/count/arm64_%)
TIDY_FILES = $(filter-out $(FOREIGN_FILES),$(filter src/%.c tests/unit/%.c tests/support/%.c \
	tests/tools/%.c tests/fuzz/%.c,$(C_FILES)))
WEB_FILES = web $(wildcard tests/web bench/*.js) eslint.config.js

# One build serves the unit tests and clang's warnings, which unlike gcc's need no optimising.
SANITIZE_OPTIONS = -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-g1 \
	-DDWELL_TESTS=ON -DDWELL_SANITIZE=ON
FUZZ_OPTIONS = $(SANITIZE_OPTIONS) -DCMAKE_C_FLAGS='-O1 -g1 -fsanitize=fuzzer-no-link'

# $(call build,FOLDER,CMAKE-OPTIONS,TARGETS)
build = cmake -S . -B $(1) --log-level=WARNING $(2) && \
	MAKEFLAGS=--no-print-directory cmake --build $(1) --parallel $(JOBS) --target $(3)

.PHONY: all recorders dependencies install package demo test test-unit test-e2e test-thorough test-guest lint \
	test-arm64 test-strain fuzz test-web lint-style lint-web lint-warnings lint-tidy format bench clean
.NOTPARALLEL:

all:
	@$(call build,build,,dwell dwell-recorder manuals) || \
		{ echo "If a tool or a library is missing, 'make dependencies' installs it." >&2; exit 1; }

# Adds the static recorder for ARM64 devices to a build on x86-64.
recorders: all
	@scripts/install-packages cross
	@scripts/arm64-sysroot $(SYSROOT)
	@$(call build,build/arm64/cross,-DCMAKE_TOOLCHAIN_FILE=cmake/arm64.cmake,dwell-recorder)
	cp build/arm64/cross/dwell-recorder-aarch64 build/

dependencies:
	@scripts/install-packages build

# Of the common shells, only bash expands the ~ in PREFIX=~/.local.
install: all
	DESTDIR='$(DESTDIR)' cmake --install build --prefix "$(PREFIX:~/%=$(HOME)/%)"

package:
	@scripts/install-packages build package
	@$(call build,build,,dwell dwell-recorder manuals)
	cd build && cpack

demo:
	@scripts/install-packages build demo
	@$(call build,build,,dwell prices)
	build/dwell record -o build/demo.dwell build/prices
	build/dwell source build/demo.dwell parse_catalog

test: test-unit test-e2e test-web

test-unit:
	@scripts/install-packages build test
	@$(call build,build-sanitize,$(SANITIZE_OPTIONS),all)
	cd build-sanitize && ctest --output-on-failure --no-tests=error --timeout 300 -j $(JOBS)

test-e2e:
	@scripts/install-packages build test
	@$(call build,build,-DDWELL_TESTS=ON,all)
	$(PYTHON) -m pytest $(or $(ARGS),-n $(JOBS) --dist loadfile -m 'not alone and not thorough')
	$(if $(ARGS),,$(PYTHON) -m pytest -m 'alone and not thorough')

test-web:
	@scripts/install-packages build test
	@scripts/install-npm-packages
	@$(call build,build,-DDWELL_TESTS=ON,all)
	node --test tests/web/all.js

test-thorough:
	@scripts/install-packages build test thorough
	@$(call build,build,-DDWELL_TESTS=ON,all)
	$(PYTHON) -m pytest -m thorough $(ARGS)

test-strain:
	@scripts/install-packages build test
	@$(call build,build,,dwell)
	DWELL_STRAIN=1 $(PYTHON) -m pytest -s tests/e2e/test_strain_*.py $(ARGS)

fuzz:
	@scripts/install-packages build test
	@$(call build,build,,dwell)
	@$(call build,build-fuzz,$(FUZZ_OPTIONS),fuzzer)
	$(PYTHON) tests/fuzz/run.py $(ARGS)

test-guest:
	@scripts/install-packages build guest
	@tests/guest/kernel $(KERNEL) linux-image-cloud-amd64
	@$(call build,build,,dwell)
	DWELL_KERNEL=$(KERNEL) $(PYTHON) -m pytest -o pythonpath=tests/e2e tests/guest/test_guest.py $(ARGS)

test-arm64:
	@scripts/install-packages build cross arm64
	@scripts/arm64-sysroot $(SYSROOT) $(GUEST_PACKAGES)
	@APT_CONFIG=$(SYSROOT).apt/apt.conf tests/guest/kernel build/arm64/vmlinuz linux-image-arm64 \
		virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p
	@$(call build,build,-DDWELL_TESTS=ON,dwell compare_rows step_unwind)
	@$(call build,build/arm64/cross,-DCMAKE_TOOLCHAIN_FILE=cmake/arm64.cmake -DDWELL_TESTS=ON,all)
	clang-tidy -p build/arm64/cross --quiet src/count/arm64_*.c
	$(PYTHON) -m pytest -o pythonpath=tests/e2e tests/guest/test_arm64*.py $(ARGS)

lint: lint-style lint-web lint-warnings lint-tidy

lint-style:
	@scripts/install-packages lint
	@echo clang-format; clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) scripts/check_layers.py src
	flake8 scripts bench tests
	mypy scripts bench
	shellcheck src/remote/bootstrap.sh scripts/install-* .ci/run scripts/arm64-sysroot tests/guest/init* tests/guest/kernel

lint-web:
	@scripts/install-packages lint
	@scripts/install-npm-packages
	node_modules/.bin/prettier --check --log-level warn $(WEB_FILES)
	node_modules/.bin/eslint $(WEB_FILES)
	node_modules/.bin/tsc

lint-warnings:
	@scripts/install-packages build lint
	@$(call build,build,-DDWELL_TESTS=ON -DDWELL_WERROR=ON,all)
	@$(call build,build-sanitize,$(SANITIZE_OPTIONS) -DDWELL_WERROR=ON,all)

lint-tidy:
	@scripts/install-packages build lint
	@cmake -S . -B build-sanitize --log-level=WARNING $(SANITIZE_OPTIONS)
	@cmake --build build-sanitize --target generated_code >/dev/null
	@echo clang-tidy; echo $(TIDY_FILES) | \
		xargs -n 1 -P $(JOBS) clang-tidy -p build-sanitize --quiet --extra-arg=-fno-caret-diagnostics

format:
	@clang-format -i $(C_FILES)
	@scripts/install-npm-packages
	@node_modules/.bin/prettier --write --log-level warn $(WEB_FILES)

bench:
	@scripts/install-packages build bench
	@scripts/install-npm-packages
	@$(call build,build,,all)
	$(PYTHON) bench/run.py $(ARGS)

clean:
	rm -rf build build-sanitize build-fuzz
