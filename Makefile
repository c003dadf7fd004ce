# A thin front for CMake. `make help` lists the goals.

BUILD ?= build/release
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
ARGS ?=

configure = cmake -S . -B "$(BUILD)" --log-level=WARNING
build = cmake --build "$(BUILD)" --parallel $(JOBS)
MAKEFLAGS += --no-print-directory

.PHONY: all run test install package bench conformance lint format macos clean help
.NOTPARALLEL:

all: ## build the libraries, the command line and the examples
	@$(configure) $(CMAKE_FLAGS)
	@$(build)

run: ## build the main example and run it on the best device
	@$(configure) $(CMAKE_FLAGS)
	@$(build) --target galaxies
	@mkdir -p build
	@"$(BUILD)/examples/galaxies" --output build/galaxies.png $(ARGS)

test: ## get what the tests need, build them and run them; ARGS goes to ctest
	@scripts/get-test-tools
	@$(configure) -DQUOIN_BUILD_TESTS=ON $(CMAKE_FLAGS)
	@$(build)
	@ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure $(ARGS)

install: all ## install under PREFIX
	@cmake --install "$(BUILD)" --prefix "$(PREFIX)"

package: ## write a source package into the build folder
	@$(configure) $(CMAKE_FLAGS)
	@$(build) --target package_source

bench: ## run the benchmarks beside their peers, one at a time
	@$(configure) -DQUOIN_BUILD_BENCH=ON $(CMAKE_FLAGS)
	@$(build)
	@cmake --build "$(BUILD)" --parallel 1 --target bench

conformance: all ## run other projects' OpenCL tests against the OpenCL driver
	@scripts/conformance $(ARGS)

lint: ## check format and style
	@scripts/lint $(ARGS)

format: ## rewrite the sources in the project's format
	@scripts/lint --fix

macos: ## cross-link for macOS on arm64 and x86-64, under build/
	@scripts/build-macos

clean: ## remove everything that was built
	rm -rf build

help:
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile
