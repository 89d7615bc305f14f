"""Cluster deploy mode on a real API server, with the entry point and the account that conf/ gives."""

import json
import re
import time

import pytest
import yaml

from tests.cli.helpers import documents, manifest
from tests.slow.kubelet import Kubelet
from tests.slow.kubernetes import NAMESPACE, free_ports, running_api
from tests.slow.processes import BIN, PATIENCE, ROOT, SHORT_LIVED, environment, started
from tests.workflows.helpers import planted_rows, summary, write_rows

FLAGS = ["--levels", "3,9", "--passes", 1]

pytestmark = pytest.mark.xdist_group("kubernetes")  # So only one server starts.


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with running_api(tmp_path_factory.mktemp("kubernetes")) as running:
        for thing in yaml.safe_load_all((ROOT / "conf/kubernetes-account.yaml").read_text()):
            running.create(thing)
        yield running


def entry_point():
    """The image's, without the init process in front of it."""
    words = json.loads(re.search(r"^ENTRYPOINT (.*)", (ROOT / "conf/kubernetes.Dockerfile").read_text(), re.M)[1])
    return [word.replace("/opt/hartm", str(ROOT)) for word in words[words.index("--") + 1 :]]


def train(api, folder, settings):
    """Gives the driver's exit status and output."""
    source = write_rows(folder / "in.jsonl", planted_rows())
    (folder / "token").write_text(api.call("POST", "serviceaccounts/hartm/token", {"spec": {}})["status"]["token"])
    conf = {
        "kubernetes.container.image": "hartm-spark",
        "pyspark.python": "python",
        "kubernetes.namespace": NAMESPACE,
        "kubernetes.authenticate.driver.serviceAccountName": "hartm",
        "kubernetes.authenticate.submission.oauthToken": api.token,
        "kubernetes.authenticate.submission.caCertFile": api.certificate,
        # What a real pod finds at fixed places, and the ports that it has to itself.
        "kubernetes.driver.master": api.url,
        "kubernetes.authenticate.driver.mounted.oauthTokenFile": folder / "token",
        "kubernetes.authenticate.driver.mounted.caCertFile": api.certificate,
        **dict(zip(("driver.port", "driver.blockManager.port"), free_ports(2), strict=True)),
        "ui.enabled": "false",
        "executor.extraJavaOptions": SHORT_LIVED,
        "scheduler.maxRegisteredResourcesWaitingTime": "600s",
    }
    command = [BIN / "spark-submit", "--master", f"k8s://{api.url}", "--deploy-mode", "cluster"]
    command += ["--properties-file", ROOT / "conf/spark-cluster.conf"]
    command += [f"--conf=spark.{key}={value}" for key, value in (conf | settings).items()]
    command += [f"local://{ROOT}/jobs/train.py", source, "--out", folder / "model", *FLAGS]
    try:
        with (
            Kubelet(api, entry_point(), folder) as kubelet,
            started(command, folder / "submit.log", environment(KUBECONFIG=folder / "none")) as submit,
        ):
            deadline = time.monotonic() + PATIENCE
            while submit.process.poll() is None:
                assert time.monotonic() < deadline, submit.output[-6000:]
                kubelet.sync()
                time.sleep(0.3)
            assert kubelet.processes, submit.output[-6000:]
            driver = next(iter(kubelet.processes.values()))
            return driver.process.poll(), driver.output
    finally:
        api.call("DELETE", "pods")


def test_cluster_mode_trains_the_model_of_the_memory_engine(api, hartm, tmp_path):
    code, said = train(api, tmp_path, {"executor.instances": 2})
    assert code == 0, said[-6000:]
    assert "forbidden" not in said.lower()  # The account may do all that the driver does.
    spark = summary(tmp_path / "model")["spark"]
    assert (spark["master"], spark["executors"]) == (f"k8s://{api.url}", 2)
    hartm("train", tmp_path / "in.jsonl", "--out", tmp_path / "expected", *FLAGS, "--engine", "memory")
    assert manifest(tmp_path / "model")["checksums"] == manifest(tmp_path / "expected")["checksums"]
    assert documents(tmp_path / "model/documents") == documents(tmp_path / "expected/documents")


def test_too_little_overhead_for_the_drivers_pod_is_refused(api, tmp_path):
    code, said = train(api, tmp_path, {"executor.instances": 1, "driver.memoryOverhead": "100m"})
    assert code == 2, said[-6000:]
    assert re.search(r"driver's Python, which has 0\.1 GB.*spark\.driver\.memoryOverhead=1g", said)
