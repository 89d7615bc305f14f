"""A Spark master and two workers on separate hosts, started by the commands in docker-compose.yml, and MinIO."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.slow import store
from tests.slow.hosts import Network, network
from tests.slow.processes import ROOT, SHORT_LIVED, environment, installed, run, started

MASTER = "spark://master:7077"
BUCKET = "s3a://data"

_HADOOP = {
    "fs.defaultFS": BUCKET,  # So a path without a scheme is on MinIO.
    "fs.s3a.endpoint": store.ENDPOINT,
    "fs.s3a.path.style.access": "true",
    "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    "fs.s3a.access.key": store.USER,
    "fs.s3a.secret.key": store.SECRET,
    # The connector is older than Spark's Hadoop, and cannot read the units in these defaults.
    "fs.s3a.connection.timeout": 200_000,
    "fs.s3a.connection.establish.timeout": 30_000,
    "fs.s3a.threads.keepalivetime": 60,
    "fs.s3a.multipart.purge.age": 86_400,
}
_SPARK = {
    "spark.cores.max": 2,
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "600s",
    "spark.executor.extraJavaOptions": SHORT_LIVED,
    "spark.sql.shuffle.partitions": 4,
    "spark.ui.enabled": "false",
}


def compose():
    command = [installed(".venv-compose") / "bin/docker-compose", "--profile", "airflow", "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@dataclass
class Cluster:
    network: Network
    folder: Path

    def environment(self, **more):
        disk = self.network.disk
        return environment(
            SPARK_LOCAL_IP=None,
            SPARK_LOCAL_HOSTNAME=None,
            SPARK_LOCAL_DIRS=disk,
            SPARK_WORKER_DIR=disk / "work",
            SPARK_DAEMON_JAVA_OPTS=SHORT_LIVED,
            SPARK_CONF_DIR=self.folder / "conf",
            HADOOP_CONF_DIR=self.folder / "conf",
            SPARK_DIST_CLASSPATH=installed(".venv-store") / "jars/*",
            AWS_EC2_METADATA_DISABLED="true",
            **more,
        )

    def on_master(self, *command):
        return self.network.hosts["master"].command(*command)

    def put(self, folder, path):
        self._copy("put", folder, f"data{path}")

    def get(self, path):
        """A local copy of a folder on MinIO."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        self._copy("get", f"data{path}", folder)
        return folder

    def _copy(self, *arguments):
        run(self.on_master(sys.executable, store.__file__, *arguments), self.folder / "copy.log", self.environment())


@contextmanager
def running_cluster(folder):
    _configure(folder / "conf")
    services = compose()
    with network(folder) as net, ExitStack() as stack:
        cluster = Cluster(net, folder)

        def start(name, host, command, **variables):
            env = cluster.environment(**variables)
            return stack.enter_context(started(net.hosts[host].command(*command), folder / f"{name}.log", env))

        minio = [installed(".venv-store") / "bin/minio", "server", "--address", "master:9000", net.disk / "minio"]
        login = {"MINIO_ROOT_USER": store.USER, "MINIO_ROOT_PASSWORD": store.SECRET}
        server = start("minio", "master", minio, MINIO_UPDATE="off", MINIO_BROWSER="off", HOME=net.disk, **login)
        master = start("master", "master", services["master"]["command"], **services["master"]["environment"])
        master.says("I have been elected leader")
        workers = [start(name, name, services[name]["command"]) for name in ("worker-1", "worker-2")]
        for worker in workers:
            worker.says("Successfully registered with master")
        server.says("API:")
        yield cluster


def _configure(folder):
    folder.mkdir()
    properties = (f"<property><name>{key}</name><value>{value}</value></property>" for key, value in _HADOOP.items())
    (folder / "core-site.xml").write_text(f"<configuration>{''.join(properties)}</configuration>")
    advised = (ROOT / "conf/spark-cluster.conf").read_text()
    (folder / "spark-defaults.conf").write_text(advised + "".join(f"{key} {value}\n" for key, value in _SPARK.items()))
