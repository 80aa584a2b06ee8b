SOAK_SECONDS ?= 600

.PHONY: soak
soak: ## Ten minutes of players, floods, reloads and restarts (SOAK_SECONDS)
	@tools/install-packages build test
	@tools/build build
	MIDLANE_BIN=build/midlane SOAK_SECONDS=$(SOAK_SECONDS) \
		$(PYTHON) -m pytest --quiet --capture=no tests/e2e/test_soak.py
