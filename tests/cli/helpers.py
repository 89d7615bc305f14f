import json

import pyarrow.parquet as pq

ONE_TOPIC = ("--levels", 1, "--passes", 1, "--min-df", 1, "--max-df", 1.0)


def documents(folder):
    return sorted(pq.read_table(folder).to_pylist(), key=lambda row: row["id"])


def vocabulary(model):
    rows = pq.read_table(model / "vocabulary.parquet").to_pylist()
    return {(row["modality"], row["token"]): row["count"] for row in rows}


def manifest(model):
    return json.loads((model / "model.json").read_text(encoding="utf-8"))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
