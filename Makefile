# Each target sets up all that it needs inside this folder.
PYTHON ?= python3
WITH_JAVA = sh scripts/with-java.sh

.PHONY: demo test lint java

demo: .venv-demo/installed
	.venv-demo/bin/python examples/state_of_the_union.py out/sotu.jsonl
	$(WITH_JAVA) .venv-demo/bin/hartm train out/sotu.jsonl --config conf/demo.yaml --out out/sotu-model --overwrite

test: .venv/installed
	$(WITH_JAVA) .venv/bin/python -m pytest

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

java:
	@$(WITH_JAVA) true

.venv/installed: EXTRA = dev
.venv-demo/installed: EXTRA = demo
.venv/installed .venv-demo/installed: pyproject.toml | java
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Install Python 3.11 or later, or name it: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$(EXTRA)]"
	touch $@
