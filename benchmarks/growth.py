"""What must stay level at ten times the documents and files: Spark's jobs, and the driver's traffic and memory.

python -m benchmarks.growth DATA      a folder of many files; the smaller run reads every tenth
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

from benchmarks.common import arguments, table, train
from benchmarks.connect import server

# By default the passes follow the data, and a large collection is trained online.
SETTINGS = ("tolerance=0", "algorithm=offline", "passes=2", "bad_records=skip")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--engines", nargs="+", default=["RDDs", "Connect"])
    args = parser.parse_args()
    work, files = args.work.resolve(), sorted(args.data.resolve().iterdir())
    rows = []
    for engine in args.engines:
        for some in (files[::10], files):
            with event_log(work / "events"), server("local[2]", work) if engine == "Connect" else nullcontext() as url:
                where = ("--remote", url) if url else ("--master", "local[2]")
                run = train(some, work / "growth", "--levels", 20, *where, settings=SETTINGS)
            events = list(read_events(work / "events"))
            jobs = sum(event["Event"] == "SparkListenerJobStart" for event in events)
            tasks = [event["Task Metrics"] for event in events if "Task Metrics" in event]
            documents = json.loads((work / "growth/_run.json").read_text())["read"]["documents"]
            returned = sum(task["Result Size"] for task in tasks) / 1e6
            rows.append((engine, f"{documents:,}", len(some), len(tasks), jobs, returned, run.driver_bytes / 1e6))
    table(("Engine", "Documents", "Files", "Tasks", "Jobs", "Results, MB", "Driver's peak, MB"), *rows)


@contextmanager
def event_log(folder: Path) -> Iterator[None]:
    """Any Spark that is started inside logs its events there."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    settings = {"enabled": "true", "dir": folder, "compress": "false", "rolling.enabled": "false"}
    options = " ".join(f"-Dspark.eventLog.{key}={value}" for key, value in settings.items())
    with mock.patch.dict(os.environ, SPARK_SUBMIT_OPTS=options):
        yield


def read_events(folder: Path) -> Iterator[dict]:
    (log,) = folder.glob("[!.]*")
    return (json.loads(line) for line in log.read_text().splitlines(keepends=True) if line.endswith("\n"))


if __name__ == "__main__":
    main()
