"""Read or delete one small file for hartm_dag.py, with the file systems and credentials that Spark has.

    spark-submit hadoop_files.py read|delete|purge PATH EXCHANGE

EXCHANGE is a local JSON file that it writes, with `url`, the path in full, and `text`, what `read` found (null if there
is no such file). No Spark application starts, and only PySpark is needed.
`purge` deletes a folder, and the hidden ones that killed jobs have left beside it.
"""

import json
import sys
from pathlib import Path

from pyspark import SparkConf, SparkContext


def main(operation: str, name: str, exchange: Path) -> None:
    SparkContext._ensure_initialized()
    jvm = SparkContext._jvm
    assert jvm is not None
    hadoop = jvm.org.apache.hadoop.fs
    conf = jvm.org.apache.spark.deploy.SparkHadoopUtil.get().newConfiguration(SparkConf()._jconf)
    files = hadoop.Path(name).getFileSystem(conf)
    path = files.makeQualified(hadoop.Path(name))
    text = None

    if operation == "read" and files.exists(path):
        stream = files.open(path)
        text = jvm.org.apache.commons.io.IOUtils.toString(stream, "UTF-8")
        stream.close()
    elif operation == "delete":
        files.delete(path, True)
    elif operation == "purge" and files.exists(path.getParent()):
        for found in (status.getPath() for status in files.listStatus(path.getParent())):
            ours = found.getName() == path.getName() or found.getName().startswith(f".{path.getName()}.")
            if ours and not files.delete(found, True):
                sys.exit(f"cannot delete {found.toString()}")
    exchange.write_text(json.dumps({"url": path.toString(), "text": text}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
