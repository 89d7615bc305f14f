import os
import shutil
import subprocess
import sys
from pathlib import Path

import hartm_spark

SORT_ONE_ENTRY = """
import gc
import logging
import numpy as np
from hartm_spark.em.kernels.dense import by_word

logging.basicConfig(level=logging.INFO)
ones = np.ones(1, np.float32)
by_word(np.arange(2), np.zeros(1, np.int32), ones, ones, np.zeros(3, np.int32), np.zeros((1, 2), np.float32))
assert gc.isenabled()
"""


def test_a_read_only_installation_compiles_once_into_the_users_cache_and_says_so(tmp_path):
    package = tmp_path / "hartm_spark"
    shutil.copytree(Path(hartm_spark.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "em/kernels/__pycache__").touch()  # A file in the folder's place stops root too.
    home = tmp_path / "home"
    env = {key: value for key, value in os.environ.items() if key not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    command = [sys.executable, "-c", SORT_ONE_ENTRY]
    first, second = (
        subprocess.run(command, cwd=tmp_path, env=env | {"HOME": str(home)}, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stderr.count("Compiling") == 1
    assert list(home.rglob("dense.by_word-*.nbc"))
    assert "Compiling" not in second.stderr
