"""A real NameNode and DataNode on loopback."""

import re
from contextlib import contextmanager

from tests.slow.processes import environment, installed, run, started

SUPERUSER = "hdfs"  # Permissions hold for everyone else.

# Port 0 is any free one.
_LISTENERS = ("namenode.rpc-address", "namenode.http-address", "datanode.address", "datanode.ipc.address")
_SETTINGS = {
    **{f"dfs.{name}": "127.0.0.1:0" for name in (*_LISTENERS, "datanode.http.address")},
    "dfs.datanode.hostname": "127.0.0.1",
    "dfs.webhdfs.enabled": "false",
    "dfs.namenode.resource.du.reserved": 0,
}


@contextmanager
def running_hdfs(folder):
    """Gives its URL."""
    for page in ("hdfs", "datanode", "static"):  # The jars lack the web pages, and the servers look for their folders.
        (folder / "webapps" / page).mkdir(parents=True)
    hadoop = installed(".venv-hdfs")
    env = environment(HADOOP_USER_NAME=SUPERUSER)

    def command(server, *arguments, **more):
        settings = _SETTINGS | {"hadoop.tmp.dir": folder / "data"} | more
        java = [hadoop / "java/bin/java", "-Xmx512m", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={folder}"]
        main = ["-cp", f"{folder}:{hadoop}/jars/*", f"org.apache.hadoop.hdfs.server.{server.lower()}.{server}"]
        return [*java, *main, *(f"-D{key}={value}" for key, value in settings.items()), *arguments]

    (folder / "log4j.properties").write_text(
        "log4j.rootLogger=INFO,out\n"
        "log4j.appender.out=org.apache.log4j.ConsoleAppender\n"
        "log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
    )
    run(command("NameNode", "-format"), folder / "format.log", env)
    with started(command("NameNode"), folder / "namenode.log", env) as names:
        port = names.until(lambda: re.search(r"NameNode RPC up at: \S*:(\d+)\n", names.output))[1]
        address = f"127.0.0.1:{port}"
        with started(
            command("DataNode", **{"dfs.namenode.rpc-address": address}), folder / "datanode.log", env
        ) as data:
            data.says("Successfully sent block report")
            yield f"hdfs://{address}"
