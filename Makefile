# Each target sets up all that it needs inside this folder.
PYTHON ?= python3
WITH_JAVA = sh scripts/with-java.sh
# Some images set this. Each process that a test starts would then compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs environments test-quick test test-all test-browser test-slow test-lowest lint java

demo: .venv-demo/installed | java
	.venv-demo/bin/python examples/state_of_the_union.py out/sotu.jsonl
	$(WITH_JAVA) .venv-demo/bin/hartm train out/sotu.jsonl --config conf/demo.yaml --out out/sotu-model --overwrite --engine spark

docs: .venv/installed
	.venv/bin/mkdocs build

# The core, with no JVM, browser or notebook.
test-quick: .venv/installed
	.venv/bin/python -m pytest -n 2 -m "not spark and not slow" tests/api tests/cli tests/corpus tests/em tests/text tests/workflows/test_update.py

# Two processes. One of them takes all the tests that need Spark, so only one JVM starts. See tests/conftest.py.
test: .venv/installed
	$(WITH_JAVA) .venv/bin/python -m pytest -n 2 --dist loadgroup

test-all: test test-browser test-slow

# The report and the served page, in Chromium and Firefox.
test-browser: .venv/installed
	.venv/bin/python -m pytest -n 2 --dist loadfile tests/views/browser

# A cluster of separate hosts (Linux namespaces) with MinIO, killed processes, HDFS, Kubernetes, Airflow, MLflow and PySpark 3.5.
test-slow: environments
	$(WITH_JAVA) .venv/bin/python -m pytest -n 2 --dist loadgroup --durations 10 tests/slow

# On the lowest version of every library that pyproject.toml allows: the tests that call each of them.
LOWEST_TESTS = tests/api/test_model.py tests/cli tests/corpus/test_vocabulary.py tests/em/test_kernels.py \
	tests/engines tests/ml tests/inputs tests/serve tests/storage/test_bigartm.py tests/storage/test_released.py \
	tests/test_settings.py tests/text tests/views tests/workflows/test_llm.py tests/workflows/test_pack.py \
	tests/workflows/test_history.py tests/workflows/test_streams.py \
	tests/slow/test_minilm.py tests/slow/test_scikit_learn.py
# Of Spark's tests only the stages', for time. The last test needs a later PyArrow to write its file, not to read it.
NOT_LOWEST = -k "not spark or test_stages" \
	--deselect tests/engines/test_parquet.py::test_times_of_every_type_and_files_of_several_schemas
test-lowest: export NUMBA_CACHE_DIR = $(CURDIR)/.venv-lowest/kernels
test-lowest: .venv-lowest/installed
	$(WITH_JAVA) .venv-lowest/bin/python -m pytest -n 2 --dist loadgroup $(NOT_LOWEST) $(LOWEST_TESTS)

environments: .venv/compiled .venv-bigartm/installed .venv-airflow/installed .venv-spark3/installed .venv-thin/installed .venv-compose/installed .venv-store/installed .venv-gpu/installed .venv-llama/installed .venv-mlflow/installed .venv-hdfs/installed .venv-kubernetes/installed

lint: .venv/installed node_modules/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	node_modules/.bin/eslint hartm_spark/views/page/assets
	node_modules/.bin/prettier --check --log-level warn 'hartm_spark/views/page/assets/**/*.js'

java:
	@$(WITH_JAVA) true

.venv/installed: EXTRA = dev
.venv-demo/installed: EXTRA = demo
.venv/installed .venv-demo/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Install Python 3.11 or later, or name it: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$(EXTRA)]"
	touch $@

.venv/compiled: .venv/installed
	.venv/bin/python scripts/compile-pyspark.py
	touch $@

# Those versions have wheels for Python 3.11. The gpu extra would take several GB.
.venv-lowest/installed: pyproject.toml scripts/lowest-versions.py
	$(PYTHON) -m venv --clear $(@D)
	$(PYTHON) scripts/lowest-versions.py > $(@D)/constraints.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $(@D)/constraints.txt --editable ".[test]"
	touch $@

node_modules/installed: package.json
	@command -v npm > /dev/null || { echo "Install Node.js 18 or later, with npm, to lint the page's scripts"; exit 1; }
	npm install --no-package-lock --no-audit --no-fund --silent
	touch $@

.venv-airflow/installed: jobs/airflow-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@

# Not a whole environment: the tests put this folder ahead of .venv's packages.
.venv-spark3/installed: | .venv/installed
	.venv/bin/python -m pip install --quiet --upgrade --target $(@D) "pyspark==3.5.*"
	touch $@

# Like .venv-spark3: Spark Connect's thin client, which has no jars.
.venv-thin/installed: | .venv/installed
	.venv/bin/python -m pip install --quiet --upgrade --no-deps --target $(@D) \
		"pyspark-client==$$(.venv/bin/python -c 'import pyspark; print(pyspark.__version__)')"
	touch $@

# Like .venv-spark3. The tests need no card, so a CPU build of PyTorch serves.
.venv-gpu/installed: | .venv/installed
	.venv/bin/python -m pip install --quiet --upgrade --target $(@D) torch==2.13.0 triton==3.7.1
	touch $@

# Like .venv-spark3, so that MLflow's limits on versions do not reach .venv.
.venv-mlflow/installed: | .venv/installed
	.venv/bin/python -m pip install --quiet --no-compile --upgrade --target $(@D) "mlflow-skinny==3.19.*" sqlalchemy alembic
	touch $@

# For BIGARTM_PYTHON and the benchmarks. BigARTM needs an older protobuf than ours.
.venv-bigartm/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet bigartm10 "protobuf<3.21" six
	touch $@

.venv-store/installed: | .venv/installed
	sh scripts/get-object-store.sh $(@D) .venv/bin/python
	touch $@

.venv-hdfs/installed:
	sh scripts/get-hdfs.sh $(@D)
	touch $@

.venv-kubernetes/installed:
	sh scripts/get-kubernetes.sh $(@D)
	touch $@

.venv-llama/installed: | .venv/installed
	sh scripts/get-llama.sh $(@D) .venv/bin/python
	touch $@

.venv-compose/installed:
	sh scripts/get-compose.sh $(@D)
	touch $@
