import os
import subprocess
import sys

import pytest

from hartm_spark import runtime

VERSION_2 = {"job/cpu.max": "250000 100000", "job/task/cpu.max": "max 100000", "job/task/memory.max": "1000000"}
VERSION_1 = {
    "cpu/cpu.cfs_quota_us": "-1",
    "cpu/cpu.cfs_period_us": "100000",
    "cpu/job/cpu.cfs_quota_us": "125000",
    "cpu/job/cpu.cfs_period_us": "50000",
    "memory/job/memory.limit_in_bytes": "1000000",
    "memory/job/task/memory.limit_in_bytes": str(2**63),
}


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/task", VERSION_2),
        ("4:memory:/job/task\n2:cpu,cpuacct:/job\n1:name=systemd:/", VERSION_1),
        ("0::/seen/from/the/host", {"cpu.max": "300000 100000", "memory.max": "1000000"}),
    ],
)
def test_a_containers_limits_count_wherever_above_the_process_they_are_set(tmp_path, monkeypatch, groups, files):
    for name, text in {**files, "own": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(runtime, "_CGROUPS", tmp_path)
    monkeypatch.setattr(runtime, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(runtime, "_cpu_quotas", runtime._cpu_quotas.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    assert runtime.cores() == 3
    assert runtime.machine_memory() == 1_000_000


KERNEL = """
from hartm_spark.runtime import jit

@jit
def double(number):
    return 2 * number

print(double(21), sum(double.stats.cache_hits.values()))
"""


def test_a_read_only_install_without_a_home_compiles_once_and_only_into_a_private_folder(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "__pycache__").touch()  # Files in the folders' place stop even root.
    (tmp_path / "home").touch()
    places = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": tmp_path / "home", "TMPDIR": tmp_path, "NUMBA_CACHE_DIR": ""}

    def answer_and_cache_hits():
        return subprocess.check_output([sys.executable, tmp_path / "kernel.py"], env=os.environ | places).split()

    assert answer_and_cache_hits() == [b"42", b"0"]
    assert answer_and_cache_hits() == [b"42", b"1"]
    (tmp_path / f"hartm-kernels-{os.getuid()}").chmod(0o777)
    assert answer_and_cache_hits() == [b"42", b"0"]
