# Every target creates the environment that it needs. PYTHON=... picks the interpreter.
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := sh packaging/install.sh $(BIN)/python
# The bundle is built from an environment of its own, so that no test tool gets into it.
PACKAGER := build/venv
SPECS := pyproject.toml packaging/constraints.txt
# These need the processors to themselves: the suite times a reconnection, and llama.cpp's threads spin.
ALONE := tests/mcp/test_conformance.py tests/backends/test_local_engine.py tests/end_to_end/test_local_model.py
# Without the cache of compiled modules, each process would take seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test soak conformance check bench docs package test-package

run: $(VENV)/app.stamp
	@$(BIN)/longwatch

test: $(VENV)/dev.stamp
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(addprefix --ignore=,$(ALONE))
	$(BIN)/pytest $(ALONE)

soak: $(VENV)/dev.stamp
	LONGWATCH_TESTS_KILLS=500 $(BIN)/pytest --capture no --verbose tests/runtime/kernel/test_kills.py tests/runtime/features/crews/test_crew_kills.py
	$(BIN)/python -m benchmarks.soak

conformance: $(VENV)/dev.stamp
	$(BIN)/python -m tests.support.node_tools
	LONGWATCH_TESTS_NEED_ALL=1 $(BIN)/pytest tests/mcp/test_conformance.py

check: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin desktop/longwatch/system desktop/longwatch/sandbox
	$(BIN)/mypy --platform win32 desktop/longwatch/system desktop/longwatch/sandbox
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/dev.stamp
	$(BIN)/python -m benchmarks

docs: $(VENV)/dev.stamp
	$(BIN)/python -m docs.reference
	$(BIN)/python -m docs.screenshot

package: $(PACKAGER)/package.stamp
	rm -rf dist build/longwatch
	$(PACKAGER)/bin/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	$(PACKAGER)/bin/pyinstaller --log-level ERROR packaging/longwatch.spec
	if [ "$$(uname)" = Linux ]; then sh packaging/linux/build-deb.sh; fi

test-package: $(VENV)/dev.stamp package
	$(BIN)/pytest tests/installed/check_installs.py

$(VENV)/venv.stamp $(PACKAGER)/venv.stamp:
	@PYTHON="$(PYTHON)" sh packaging/create-venv.sh "$(@D)"
	@touch $@

$(VENV)/app.stamp: $(VENV)/venv.stamp $(SPECS)
	@echo "Installing Longwatch's libraries into $(VENV). This takes a minute or two, once."
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/dev.stamp: $(VENV)/venv.stamp $(SPECS)
	@echo "Installing Longwatch's libraries and its test tools into $(VENV). This takes a minute or two, once."
	@$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/app.stamp

$(PACKAGER)/package.stamp: $(PACKAGER)/venv.stamp $(SPECS)
	@sh packaging/install.sh $(PACKAGER)/bin/python --editable '.[package]'
	@touch $@
