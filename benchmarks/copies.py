"""How well planted near copies are found, and how the time grows.

    python -m benchmarks.copies DATA [--sizes 50000 100000 200000]

DATA is a JSON Lines file with `text`. Each document is 3 to 25 runs of eight words from its texts. A tenth are copies
of another, in which up to a tenth of the words are replaced, and up to a tenth are cut from the end or put in front.
"""

import json
import random
import tempfile
import time
from operator import attrgetter
from pathlib import Path

import pyarrow as pa
from xopen import xopen

from benchmarks.common import arguments, table
from hartm_spark.corpus.copies import search
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.text.tokens import COPY_OF
from hartm_spark.workflows.request import Request, reading

RUN = 8  # words
COPIED = 0.1  # of the documents
CHANGED = 0.1  # the most, of a copy's words


def planted(words: list[str], size: int) -> tuple[list[str], list[int]]:
    """The texts, and the number of each one's original, which may be itself."""
    chance = random.Random(size)

    def run() -> list[str]:
        start = chance.randrange(len(words) - RUN)
        return words[start : start + RUN]

    distinct = round(size * (1 - COPIED))
    texts = [[word for _ in range(chance.randint(3, 25)) for word in run()] for _ in range(distinct)]
    originals = [*range(distinct), *chance.choices(range(distinct), k=size - distinct)]
    for original in originals[distinct:]:
        rate = chance.uniform(0, CHANGED)
        copy = [chance.choice(words) if chance.random() < rate else word for word in texts[original]]
        more = round(chance.uniform(0, CHANGED) * len(copy))
        texts.append(chance.choices(words, k=more) + copy if chance.random() < 0.5 else copy[: len(copy) - more])
    return [" ".join(text) for text in texts], originals


def found_in(file: Path, master: str | None, shards: int, size: int) -> tuple[dict[int, int], float]:
    """Each copy's original, and the seconds that the search took."""
    search.SHARD_TEXTS = -(-size // shards)
    layer = {"engine": "spark" if master else "memory"}
    with reading(Request([str(file)], [layer], master)) as read:
        pipeline = fit_pipeline(read.documents, read.settings)
        start = time.perf_counter()
        copies = read.documents.find_copies(pipeline)
        seconds = time.perf_counter() - start
        rows = pa.concat_tables(read.documents.with_copies(copies).stream(attrgetter("columns")))
    pairs = rows.select(["id", COPY_OF]).drop_null().to_pylist()
    return {int(pair["id"]): int(pair[COPY_OF]) for pair in pairs}, seconds


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[50_000, 100_000, 200_000, 400_000])
    given = parser.parse_args()
    with xopen(given.data) as lines:
        words = [word for line in lines for word in json.loads(line)["text"].split() if word.isalpha()]
    rows = []
    for size in given.sizes:
        texts, originals = planted(words, size)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "planted.jsonl")
            file.write_text("".join(json.dumps({"id": at, "text": text}) + "\n" for at, text in enumerate(texts)))
            runs = [found_in(file, master, shards, size) for master in (None, "local[2]") for shards in (1, 7)]
        found = runs[0][0]
        right = sum(originals[copy] == originals[original] for copy, original in found.items())
        scores = (f"{right / total:.1%}" for total in (len(found), size - len(set(originals))))
        same = all(other == found for other, _ in runs)
        rows.append((f"{size:,}", *scores, "yes" if same else "NO", *(f"{seconds:.1f}" for _, seconds in runs)))
    times = [f"{engine}, {shards}" for engine in ("Memory", "Spark") for shards in ("1 shard", "7 shards")]
    table(("Documents", "Precision", "Recall", "All the same", *times), *rows)


if __name__ == "__main__":
    main()
