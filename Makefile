# CMake does the building. A target's `##` remark is its line in `make help`.

PYTHON = /usr/bin/python3
CORES := $(shell nproc)
# End-to-end tests spend most of their time waiting, so more of them run than there are cores.
TEST_JOBS ?= $(shell echo $$(($(CORES) < 4 ? 3 * $(CORES) : 12)))
FUZZ_SECONDS ?= 60
SOAK_SECONDS ?= 600
SOAK_UPGRADES ?= 1000
FLOOD_RATE ?= 50000
FLOOD_SECONDS ?= 20
SANITIZE = -DMIDLANE_SANITIZE=address,undefined
TEST_OPTIONS = -DMIDLANE_TESTS=ON $(SANITIZE)
STATIC_OPTIONS = -DMIDLANE_STATIC=ON -DMIDLANE_WITH_NATS=OFF
PREFIX ?= /usr/local
# Not every shell expands the tilde of PREFIX=~/opt.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
# The build that install and deb take their files from, and where packages go.
BUILD = build
DIST = dist

.PHONY: all run test test-newest test-fresh lint format fuzz soak flood bench packages clean help
.PHONY: install uninstall build static release deb
.NOTPARALLEL:

all: ## Build build/midlane and the libraries; installs nothing
	@tools/build build

run: packages all ## Build and start the demo, or ARGS='…'
	@exec build/midlane $(or $(ARGS),demo)

test: ## Run every test under ASan and UBSan (TEST_JOBS at once)
	@tools/install-packages build test
	@tools/build build/asan $(TEST_OPTIONS)
	@tools/build --target midlane build/static $(STATIC_OPTIONS)
	@tools/build --target midlane build/tsan -DMIDLANE_SANITIZE=thread
	ctest --test-dir build/asan/tests --parallel $(CORES) --output-on-failure --no-tests=error
	$(PYTHON) -m pytest --quiet --numprocesses $(TEST_JOBS) --durations 10

test-newest: ## Run the tests that depend on DDNet's version against Debian unstable's
	@tools/install-packages build test
	@tools/build --target midlane build/asan $(TEST_OPTIONS)
	DDNET_NEWEST=1 $(PYTHON) -m pytest --quiet --numprocesses $(TEST_JOBS) -m newest tests/e2e

test-fresh: deb ## As root: try the package and a clone in fresh Debian 12 roots (PARTS='…')
	@tools/install-packages fresh
	tests/fresh/run $(PARTS)

lint: ## Run every linter in tools/lint.d
	@tools/install-packages build lint
	@tools/build --configure-only build/asan $(TEST_OPTIONS)
	@tools/lint

format: ## Format the C sources in place
	tools/list-files '*.[ch]' | xargs clang-format -i

fuzz: ## Fuzz each parser, or those in FUZZ='…', for FUZZ_SECONDS
	@tools/install-packages build fuzz
	@CC=clang tools/build build/fuzz -DMIDLANE_FUZZ=ON $(SANITIZE)
	@tools/fuzz build/fuzz $(FUZZ_SECONDS) $(FUZZ)

soak: ## Floods, reloads and restarts (SOAK_SECONDS), then upgrades (SOAK_UPGRADES)
	@tools/install-packages build test
	@tools/build build
	MIDLANE_BIN=build/midlane SOAK_SECONDS=$(SOAK_SECONDS) SOAK_UPGRADES=$(SOAK_UPGRADES) \
		$(PYTHON) -m pytest --quiet --capture=no tests/e2e/test_soak*.py

flood: ## Real DDNet players under forged handshakes (FLOOD_RATE, FLOOD_SECONDS)
	@tools/install-packages build test
	@tools/build build
	MIDLANE_BIN=build/midlane FLOOD_RATE=$(FLOOD_RATE) FLOOD_SECONDS=$(FLOOD_SECONDS) \
		$(PYTHON) -m pytest --quiet --capture=no tests/e2e/test_flood_scenario.py

bench: ## Measure against nginx and no proxy; options go in ARGS='…'
	@tools/install-packages build bench
	@tools/build build
	$(PYTHON) -m bench $(ARGS)

install: all ## Install under PREFIX (/usr/local), staged in DESTDIR if that is set
	umask 022 && DESTDIR='$(DESTDIR)' cmake --install $(BUILD) --prefix '$(PREFIX)'

uninstall: ## Remove what install put there
	packaging/uninstall '$(DESTDIR)$(PREFIX)'

build: packages all ## Leave the dynamic binary and its .sha256 in dist
	@packaging/publish $(BUILD) $(DIST)

static: packages ## Likewise the static binary, which has no NATS
	@tools/build --target midlane build/static $(STATIC_OPTIONS)
	@packaging/publish build/static $(DIST) -static

release: build static ## Both

deb: packages all ## Leave a Debian package in dist
	@tools/install-packages deb
	@packaging/deb/build $(BUILD) $(DIST)

packages: ## Install the Debian packages that the build needs
	@tools/install-packages build

clean: ## Remove all that was built
	rm -rf build dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
