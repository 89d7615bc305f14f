"""Write a prepared corpus and saved pyspark.ml pipelines for tests/storage/format-N, with the release on the path.

Usage: python scripts/make-kept-corpus.py FOLDER
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from pyspark.ml import Pipeline
from pyspark.ml.feature import Tokenizer
from pyspark.sql import SparkSession

from hartm_spark import HARTM

FRUIT = ["apple", "pear", "plum", "cherry", "orchard", "harvest"]
SHIPS = ["anchor", "sail", "harbour", "mast", "voyage", "tide"]

os.chdir(sys.argv[1])
rows = [
    {"id": f"d{number}", "text": " ".join((words * 2)[number % 5 : number % 5 + 7]), "tags": [words[0]]}
    for number, words in enumerate([FRUIT, SHIPS] * 10)
]
Path("corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
command = ["prepare", "corpus.jsonl", "--out", "corpus", "--modality", "tags", "--master", "local[2]"]
subprocess.run([sys.executable, "-c", "from hartm_spark.cli.app import main; main()", *command], check=True)

frame = SparkSession.builder.master("local[1]").getOrCreate().read.json("corpus.jsonl")
stages = [Tokenizer(inputCol="text", outputCol="words"), HARTM(levels=[2], inputCol="words", maxIter=3)]
Pipeline(stages=stages).save("pipeline")
fitted = Pipeline(stages=stages).fit(frame)
fitted.save("pipeline-model")
answers = {row.id: row.topicDistribution.toArray().tolist() for row in fitted.transform(frame).collect()}
Path("pipeline-answers.json").write_text(json.dumps(answers))
for checksum in Path().rglob(".*.crc"):
    checksum.unlink()
