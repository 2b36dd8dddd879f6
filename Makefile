PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-arm lint constraints

demo: .venv/has-train  # make demo ARGS="sensor.csv --reference monitor.csv --timezone Europe/Berlin"
	$(BIN)/edgeaq demo $(ARGS)

test: .venv/has-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

test-arm: .venv/has-dev  # as root, with Debian's mmdebstrap, qemu-user-static and mosquitto
	$(BIN)/pytest -v tests/arm/test_arm.py $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

.venv/has-%: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
