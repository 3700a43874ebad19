PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint pytest

install: .venv/installed

# mmengine asks for opencv-python, which needs libGL. The headless build is the same without it.
# pip would compile on one core, and every package's tests too. A failure there does no harm.
.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -e '.[dev]'
	$(BIN)/pip uninstall -q -y opencv-python
	$(BIN)/pip install -q --force-reinstall --no-deps opencv-python-headless
	-$(BIN)/python -W ignore -m compileall -q -j 0 -x '/tests?/' .venv/lib mmfwsrg
	touch $@

demo: install
	$(BIN)/mmfwsrg demo

test: install
	$(MAKE) -j 2 lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

pytest: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
