BIN := .venv/bin
UV := .tools/uv/bin/uv
CLIS := .tools/clis
INSPECT := .tools/inspect

.PHONY: setup demo test soak lint bench docs pins

setup: .venv/installed

demo: setup
	@$(BIN)/bobsled demo

test: setup $(CLIS)/installed $(INSPECT)/installed
	$(BIN)/pytest -n 3
	$(BIN)/pytest --nbval --nbval-current-env notebooks

soak: setup
	BOBSLED_SOAK=1 $(BIN)/pytest -s tests/analysis/test_racing.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup $(INSPECT)/installed
	$(BIN)/python -m benchmarks.run

docs: setup
	$(BIN)/python scripts/generate_docs.py

pins: $(UV)
	$(UV) pip compile --quiet --upgrade --universal --python-version 3.12 --extra dev \
		--no-header --no-annotate -o constraints.txt pyproject.toml

$(UV):
	python3 -m venv .tools/uv || { echo "Python's venv module is missing. On Debian or Ubuntu: sudo apt-get install python3-venv"; exit 1; }
	.tools/uv/bin/pip install --quiet uv==0.14.0

# With no new enough interpreter installed, uv downloads one.
.venv/installed: pyproject.toml constraints.txt | $(UV)
	test -x $(BIN)/python || $(UV) venv --quiet --python "$$(scripts/find-python || echo 3.12)" .venv
	$(UV) pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable '.[dev]'
	touch $@

# Inspect writes the logs that the importer is tested on. Its own pins stay out of Bobsled's environment.
$(INSPECT)/installed: tests/analysis/inspect-requirements.txt | .venv/installed
	test -x $(INSPECT)/bin/python || $(UV) venv --quiet --python $(BIN)/python $(INSPECT)
	$(UV) pip install --quiet --python $(INSPECT)/bin/python --requirements $<
	touch $@

$(CLIS)/installed: tests/clis/package.json
	mkdir -p $(CLIS)
	cp $< $(CLIS)/package.json
	npm install --prefix $(CLIS) --no-package-lock --no-audit --no-fund
	touch $@
