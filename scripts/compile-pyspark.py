"""Add bytecode to this environment's pyspark.zip, for the tests.

spark-submit and Spark's workers import PySpark from that archive, where Python can cache nothing. So each of the
hundred or so processes that the slow tests start would compile it again.
"""

import py_compile
import shutil
import tempfile
import zipfile
from pathlib import Path

import pyspark

archive = Path(pyspark.__path__[0], "python/lib/pyspark.zip")
with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
    copy = shutil.copy(archive, folder)  # An interrupted run leaves the archive whole.
    with zipfile.ZipFile(copy, "a") as modules:
        names = set(modules.namelist())
        sources = {name for name in names if name.endswith(".py") and "/tests/" not in name}
        for name in sorted(name for name in sources if f"{name}c" not in names):
            source = modules.extract(name, folder)
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            py_compile.compile(source, f"{source}c", str(archive / name), doraise=True, invalidation_mode=unchecked)
            modules.write(f"{source}c", f"{name}c")
    Path(copy).replace(archive)
