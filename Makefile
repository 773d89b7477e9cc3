BIN := .venv/bin
UV := .tools/uv/bin/uv
# With no new enough interpreter installed, uv downloads one.
PYTHON := "$$(scripts/find-python || echo 3.12)"
CLIS := .tools/clis
INSPECT := .tools/inspect
MOTO := .tools/moto
OPENHANDS := .tools/openhands
PEERS := .tools/peers
# The longest first, so that none is left to run alone at the end.
SWEEPS := tests/load tests/model tests/crash tests/install tests/files tests/github tests/docs tests/records/test_github.py \
	tests/flow/test_field_cases.py tests/flow/test_real_package.py tests/evals/test_adapters.py tests/dashboard/test_losses.py \
	tests/analysis/test_racing.py

.PHONY: setup install demo test test-engine test-openhands soak lint bench docs pins

setup: .venv/installed

# Puts the command in ~/.local/bin, or upgrades it. With an extra: make install EXTRAS=notebooks
install: | $(UV)
	@echo "Installing Bobsled. This may take a minute."
	@$(UV) tool install --quiet --reinstall --python $(PYTHON) '.$(if $(EXTRAS),[$(EXTRAS)])'
	@folder=$$($(UV) tool dir --bin); echo "Installed $$folder/bobsled"; \
		case ":$$PATH:" in *":$$folder:"*) ;; *) echo "To put it on your PATH: $(UV) tool update-shell" ;; esac

demo: setup
	@$(BIN)/bobsled demo

test: setup $(MOTO)/installed $(CLIS)/installed $(INSPECT)/installed
	$(BIN)/pytest -n 3 --dist worksteal
	$(BIN)/pytest --nbval --nbval-current-env notebooks

# The conformance suite on a real engine: make test-engine IMAGE=python:3.12 ENGINE=docker (or podman, or sbx)
test-engine: setup
	BOBSLED_TEST_IMAGE=$(or $(IMAGE),python:3.12) BOBSLED_TEST_ENGINE=$(or $(ENGINE),docker) \
		$(BIN)/pytest tests/environments/test_conformance.py -k real_engine

test-openhands: setup $(OPENHANDS)/installed
	BOBSLED_TEST_OPENHANDS=1 $(BIN)/pytest tests/environments/test_openhands.py

soak: setup $(MOTO)/installed $(CLIS)/installed
	BOBSLED_SOAK=1 $(BIN)/pytest -n 3 --dist worksteal -raP $(SWEEPS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One part: make bench PART=dashboard
bench: setup $(MOTO)/installed $(CLIS)/installed $(INSPECT)/installed $(PEERS)/installed
	$(BIN)/python -m benchmarks.run $(PART)

docs: setup
	$(BIN)/python scripts/generate_docs.py

pins: $(UV)
	$(UV) pip compile --quiet --upgrade --universal --python-version 3.12 --extra dev \
		--no-header --no-annotate -o constraints.txt pyproject.toml

$(UV):
	@python3 -m venv .tools/uv || { echo "Python's venv module is missing. On Debian or Ubuntu: sudo apt-get install python3-venv"; exit 1; }
	@.tools/uv/bin/pip install --quiet --disable-pip-version-check uv==0.14.0

.venv/installed: pyproject.toml constraints.txt | $(UV)
	@echo "Setting up .venv. The first time may take a minute." >&2
	@test -x $(BIN)/python || $(UV) venv --quiet --python $(PYTHON) .venv
	@$(UV) pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable '.[dev]'
	@touch $@

# Programs that tests and benchmarks run. Each has its own environment, so that its pins stay out of Bobsled's.
$(INSPECT)/installed: tests/analysis/inspect-requirements.txt
$(MOTO)/installed: tests/environments/moto-requirements.txt
$(OPENHANDS)/installed: tests/environments/openhands-requirements.txt
$(PEERS)/installed: benchmarks/peer-requirements.txt
# No peer is timed while it compiles itself.
$(PEERS)/installed: INSTALL_OPTIONS := --compile-bytecode
$(INSPECT)/installed $(MOTO)/installed $(OPENHANDS)/installed $(PEERS)/installed: | .venv/installed
	test -x $(@D)/bin/python || $(UV) venv --quiet --python $(BIN)/python $(@D)
	$(UV) pip install --quiet $(INSTALL_OPTIONS) --python $(@D)/bin/python --requirements $^
	touch $@

$(CLIS)/installed: tests/clis/package.json
	mkdir -p $(CLIS)
	cp $< $(CLIS)/package.json
	npm install --prefix $(CLIS) --no-package-lock --no-audit --no-fund
	touch $@
