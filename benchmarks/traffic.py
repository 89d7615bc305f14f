"""The bytes that one pass moves with 1, 2 and 4 executor processes, from Spark's event log.

python -m benchmarks.traffic DATA
"""

import json
import pickle
import shutil
import time

import numpy as np
from pyspark import SparkContext

from benchmarks.common import arguments, table
from benchmarks.timed import on_spark
from hartm_spark.corpus.sums import Layout
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.em.problem import Problem
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.steps import EStep, Inference
from hartm_spark.engines.spark.session import session
from hartm_spark.settings import Settings

TOPICS = 250


def main() -> None:
    args = arguments(__doc__).parse_args()
    files, events, rows = sorted(args.data.glob("*.vw"))[:2], args.work.resolve() / "events", []
    session("local-cluster[1,1,1024]").stop()  # Leaves a JVM whose system properties configure the next contexts.
    for executors in (1, 2, 4):
        shutil.rmtree(events, ignore_errors=True)
        events.mkdir(parents=True)
        for key, value in {
            "enabled": "true",
            "dir": str(events),
            "compress": "false",
            "rolling.enabled": "false",
        }.items():
            SparkContext.setSystemProperty(f"spark.eventLog.{key}", value)
        context = SparkContext(f"local-cluster[{executors},1,1024]")
        while context._jsc.sc().getExecutorMemoryStatus().size() <= executors:
            time.sleep(0.5)
        with on_spark(files) as collection:
            pipeline = fit_pipeline(collection, Settings())
            problem = Problem.of(collection.encode(pipeline, Layout()), pipeline)
            phi = normalize(np.random.default_rng(0).random((len(pipeline), TOPICS), np.float32))
            inference = Inference(phi, pipeline.kappa, np.zeros(TOPICS, np.float32), 10, 0.0)
            step, started = EStep(inference, problem.scale, len(pipeline), problem.unigram), time.time() * 1000
            problem.corpus.run(step)
        context.stop()
        ends = (
            json.loads(line) for line in next(events.glob("app-*")).read_text().splitlines() if "TaskEnd" in line[:40]
        )
        tasks = [end["Task Metrics"] for end in ends if end["Task Info"]["Launch Time"] >= started]
        shuffled = sum(task["Shuffle Write Metrics"]["Shuffle Bytes Written"] for task in tasks)
        sent = executors * len(pickle.dumps(step, 5))
        rows.append((executors, sent / 1e6, shuffled / 1e6, sum(task["Result Size"] for task in tasks) / 1e6))
    table(("Executors", "Broadcast, MB", "Shuffle, MB", "To the driver, MB"), *rows)
    print(f"Φ is {phi.nbytes / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
