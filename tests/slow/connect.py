"""A Spark Connect server with two executor processes and Hive, a MinIO beside it, and a client that has no JVM."""

import os
import socket
from contextlib import contextmanager
from dataclasses import dataclass

import pyspark

from tests.slow import store
from tests.slow.processes import BIN, ROOT, SHORT_LIVED, environment, installed, started


@dataclass
class Server:
    url: str
    store: dict  # the environment in which fsspec finds MinIO

    def client(self, **more):
        """The thin client comes first on the path, and no program can be found, so neither can Java."""
        modules = f"{installed('.venv-thin')}{os.pathsep}{ROOT}"
        return environment(PYTHONPATH=modules, PATH="/nonexistent", JAVA_HOME=None, **self.store, **more)


def free_port():
    with socket.socket() as one:
        one.bind(("127.0.0.1", 0))
        return one.getsockname()[1]


@contextmanager
def running_server(folder):
    port, minio_address = free_port(), f"127.0.0.1:{free_port()}"
    login = {
        "FSSPEC_S3_ENDPOINT_URL": f"http://{minio_address}",
        "AWS_ACCESS_KEY_ID": store.USER,
        "AWS_SECRET_ACCESS_KEY": store.SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    (folder / "minio/data").mkdir(parents=True)  # a bucket
    minio = [installed(".venv-store") / "bin/minio", "server", "--address", minio_address, folder / "minio"]
    quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": folder}
    minio_environment = environment(MINIO_ROOT_USER=store.USER, MINIO_ROOT_PASSWORD=store.SECRET, **quiet)
    settings = {
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": port,
        "sql.catalogImplementation": "hive",
        "ui.enabled": "false",
        "executor.extraJavaOptions": SHORT_LIVED,
    }
    submit = [BIN / "spark-submit", "--master=local-cluster[2,1,1024]"]
    submit += [f"--conf=spark.{key}={value}" for key, value in settings.items()]
    submit += ["--class=org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    home = {"SPARK_HOME": pyspark.__path__[0], "SPARK_SCALA_VERSION": "2.13", "PYTHONPATH": ROOT}
    with (
        started(minio, folder / "minio.log", minio_environment) as objects,
        started(submit, folder / "server.log", environment(**home, **login)) as spark,
    ):
        objects.says("API:")
        spark.says("Spark Connect server started")
        yield Server(f"sc://127.0.0.1:{port}", login)
