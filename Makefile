# Short names for the usual tasks. The build itself is described in CMakeLists.txt.

JOBS ?= $(shell nproc)
WERROR ?= OFF
CMAKE := cmake -DHEADRACE_WERROR=$(WERROR)
# Most of these tests wait, so there are more workers than cores.
PYTEST := /usr/bin/python3 -B -m pytest -q -n 6
MAKEFLAGS += --no-print-directory

.PHONY: all configure sanitize configure-sanitize tools deps build-deps example-deps run example
.PHONY: test test-c test-sanitized test-optimized test-follower test-threads lint format bench package package-deps clean
.NOTPARALLEL:

# build/headrace
all: configure
	cmake --build build -j $(JOBS)

configure:
	@$(CMAKE) -B build >/dev/null

# build/sanitize/headrace and the C tests, with ASan and UBSan
sanitize: configure-sanitize
	cmake --build build/sanitize -j $(JOBS) --target all c_tests

configure-sanitize:
	@$(CMAKE) -B build/sanitize -DHEADRACE_SANITIZE=ON >/dev/null

# The load generator, the relay and the faulty disk
tools: configure
	cmake --build build -j $(JOBS) --target load relay faulty_disk

deps:
	@scripts/deps build test package lint
	@$(MAKE) --silent tests/browser/node_modules tests/clients/node_modules

tests/%/node_modules: tests/%/package-lock.json
	cd $(@D) && npm ci --ignore-scripts --omit=optional --no-audit --no-fund
	@touch $@

build-deps:
	@scripts/deps build

example-deps:
	@scripts/deps build example

# Flags for the broker go in ARGS: make run ARGS='--port-offset 100'
run: build-deps all
	build/headrace serve $(ARGS)

example: example-deps all
	examples/$(or $(EXAMPLE),payments)/run

test: deps test-c test-sanitized test-optimized test-follower

test-c: sanitize
	ctest --test-dir build/sanitize -j $(JOBS) --output-on-failure

# The conformance and system tests. TESTS chooses some: make test-sanitized TESTS='-k confirm'
test-sanitized: sanitize tools
	HEADRACE=build/sanitize/headrace $(PYTEST) $(TESTS)

test-optimized: all tools
	HEADRACE=build/headrace $(PYTEST) $(TESTS)

# The conformance tests again, through a follower of a cluster.
test-follower: all
	HEADRACE=build/headrace $(PYTEST) --follower tests/conformance $(TESTS)

# Not part of `test`: the system tests under ThreadSanitizer.
test-threads: tools
	$(CMAKE) -B build/threads -DHEADRACE_SANITIZE=ON -DHEADRACE_SANITIZERS=thread >/dev/null
	cmake --build build/threads -j $(JOBS)
	TSAN_OPTIONS=suppressions=$(CURDIR)/tests/threads.suppressions HEADRACE=build/threads/headrace $(PYTEST) tests/system $(TESTS)

lint: deps configure-sanitize
	scripts/lint

format:
	scripts/lint format

# build/headrace_VERSION_ARCH.deb
package: package-deps all
	cd build && cpack

package-deps:
	@scripts/deps build package

bench: build-deps all
	bench/scoreboard $(ARGS)

clean:
	rm -rf build
