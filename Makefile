BIN := .venv/bin
UV := .tools/uv/bin/uv
CLIS := .tools/clis

.PHONY: setup demo test lint bench docs pins

setup: .venv/installed

demo: setup
	@$(BIN)/bobsled demo

test: setup $(CLIS)/installed
	$(BIN)/pytest -n 3

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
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

$(CLIS)/installed: tests/clis/package.json
	mkdir -p $(CLIS)
	cp $< $(CLIS)/package.json
	npm install --prefix $(CLIS) --no-package-lock --no-audit --no-fund
	touch $@
