"""The ways to deploy and to recover: Compose's file, the packed environment, and a driver that is killed."""

import json
import os
import sys
import tarfile

import hartm_spark
from tests.slow.cluster import MASTER, compose
from tests.slow.processes import BIN, ROOT, run, started
from tests.workflows.helpers import assert_same_model, opened, planted_rows, summary, write_rows


def test_compose_accepts_the_file_which_has_one_image_no_root_and_only_local_ports():
    services = compose()
    assert set(services) == {"master", "worker-1", "worker-2", "demo", "airflow"}
    assert [name for name, service in services.items() if service.get("profiles")] == ["airflow"]
    for service in services.values():
        assert (service["image"], service["user"]) == ("hartm-spark", "1000")
        assert [volume["source"] for volume in service["volumes"]] == ["data"]
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        assert "password" not in json.dumps(service).lower()


def test_the_packed_environment_is_enough_and_dynamic_allocation_grows_to_both_hosts(cluster, tmp_path):
    """The archive's Python sees no site-packages, so the driver and the executors have only what was packed."""
    hartm_spark.fit(planted_rows(), [3], passes=2).save(tmp_path / "expected")  # It compiles kernels to be packed.
    archive = tmp_path / "environment.tar.gz"
    run([BIN / "hartm", "pack", "--out", archive, "--python", os.path.realpath(sys.executable)], tmp_path / "pack.log")
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "environment", filter="tar")
    libraries = tmp_path / "environment/lib"
    assert not [name for name in os.listdir(libraries) if name.startswith(("networkx", "pygraphviz", "fastapi"))]
    assert [file.name for file in (libraries / "plotly").rglob("*.*")] == ["plotly.min.js"]

    cluster.put(write_rows(tmp_path / "in/a.jsonl", planted_rows()).parent, "/one-file")
    conf = {
        "spark.archives": f"{archive.as_uri()}#environment",
        "spark.pyspark.python": "./environment/bin/python",
        "spark.dynamicAllocation.enabled": "true",
        "spark.dynamicAllocation.maxExecutors": 2,
        "spark.dynamicAllocation.initialExecutors": 1,
        "spark.dynamicAllocation.schedulerBacklogTimeout": "1h",  # So only hartm's own request can add one.
        "spark.executor.cores": 1,
        "spark.scheduler.minRegisteredResourcesRatio": 0,
    }
    submit = [BIN / "spark-submit", "--master", MASTER, *(f"--conf={key}={value}" for key, value in conf.items())]
    job = [ROOT / "jobs/train.py", "/one-file", "--out", "/packed", "--levels", 3, "--passes", 2, "--set=partitions=2"]
    said = run(cluster.on_master(*submit, *job), tmp_path / "driver.log", cluster.environment(PYTHONPATH=None))
    assert "Waiting for 2 executors; there are 1" in said
    model = cluster.get("/packed")
    assert summary(model)["spark"]["executors"] == 2
    assert_same_model(opened(model), opened(tmp_path / "expected"))


def test_a_driver_killed_in_level_2_goes_on_from_level_1(tmp_path):
    source = write_rows(tmp_path / "in.jsonl", planted_rows())
    # Level 2 has passes enough to be caught in the middle.
    train = [BIN / "hartm", "train", source, "--levels", "3,9", "--set=levels.2.passes=150", "--set=tolerance=0"]
    with started([*train, "--out", tmp_path / "resumed"], tmp_path / "first.log") as driver:
        driver.says("Level 2 of 2")
    assert not (tmp_path / "resumed").exists()
    assert "Level 1 of 2" not in run([*train, "--out", tmp_path / "resumed"], tmp_path / "second.log")
    assert [level["resumed"] for level in summary(tmp_path / "resumed")["levels"]] == [True, False]
    assert not list(tmp_path.glob(".resumed*"))
    run([*train, "--out", tmp_path / "clean"], tmp_path / "clean.log")
    assert_same_model(opened(tmp_path / "resumed"), opened(tmp_path / "clean"))
