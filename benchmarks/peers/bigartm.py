"""Train BigARTM on Vowpal Wabbit files and record its times and topics.

Runs in BigARTM's own environment: pip install bigartm10 "protobuf<3.21" six
Writes OUT/result.json (tokens, seconds) and OUT/phi-K.npy for the K-th number of topics.
"""

import argparse
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any

import artm
import numpy as np


def read(files: list[Path], batch_size: int) -> tuple[Any, Any]:
    with open("all.vw", "wb") as joined:
        for file in files:
            with file.open("rb") as part:
                shutil.copyfileobj(part, joined)
    batches = artm.BatchVectorizer(
        data_path="all.vw", data_format="vowpal_wabbit", target_folder="batches", batch_size=batch_size
    )
    os.remove("all.vw")
    dictionary = artm.Dictionary()
    dictionary.gather("batches")
    return batches, dictionary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["flat", "online", "hierarchy"])
    parser.add_argument("out", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--topics", type=int, nargs="+", required=True)
    parser.add_argument("--passes", type=int, required=True)
    parser.add_argument("--batch-size", type=int, default=10_000)
    args = parser.parse_args()
    files = [file.resolve() for file in args.files]
    shutil.rmtree(args.out, ignore_errors=True)
    args.out.mkdir(parents=True)
    os.chdir(args.out)  # BigARTM writes its logs into the working folder.

    started = time.perf_counter()
    batches, dictionary = read(files, args.batch_size)
    result: dict[str, Any] = {"reading": time.perf_counter() - started, "passes": []}
    cores = len(os.sched_getaffinity(0))
    common = {"dictionary": dictionary, "num_processors": cores, "num_document_passes": 10}
    hierarchy = artm.hARTM(**common)
    for index, topics in enumerate(args.topics):
        model = hierarchy.add_level(topics) if args.mode == "hierarchy" else artm.ARTM(topics, **common)
        model.initialize(dictionary)
        seconds = []
        for _ in range(args.passes):
            started = time.perf_counter()
            if args.mode == "online":
                model.fit_online(batches, update_every=cores)
            else:
                model.fit_offline(batches, num_collection_passes=1)
            seconds.append(time.perf_counter() - started)
            print(f"BigARTM, {topics} topics: {seconds[-1]:.1f} s", flush=True)
        phi, tokens, _ = artm.ARTM.get_phi_dense(model)
        names = [token if isinstance(token, str) else token[1] for token in tokens]
        order = np.argsort(names)
        np.save(f"phi-{index}.npy", phi[order])
        result["tokens"] = sorted(names)
        result["passes"].append(seconds)
    Path("result.json").write_text(json.dumps(result))
    shutil.rmtree("batches")


if __name__ == "__main__":
    main()
