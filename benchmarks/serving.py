"""How soon `hartm serve` answers on a large documents table, and in how much memory.

    python -m benchmarks.serving [--documents 1000000]

The model has 10, 50 and 200 topics. The table is synthetic: it repeats the mixtures of 10,000 labelled documents, and
gives each row an id, a title, a snippet of 40 words, a date, a kept column and two tags of its own. Word frequencies
follow Zipf's law, so the commonest word is in nearly every document. The table is kept in --work for later runs.
"""

import argparse
import shutil
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import requests
from playwright.sync_api import sync_playwright

import hartm_spark
from benchmarks.common import HARTM, table

WORDS, SAMPLE, PART, AUTHORS = 50_000, 10_000, 100_000, 20_000
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]

# Goes to an address, if one is given. Returns the time since then, or else since the page was asked for.
PAINTED = """async (address) => {
    const start = address ? performance.now() : 0;
    if (address) dispatchEvent(new CustomEvent("go", {detail: {address}}));
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector("main[aria-busy=false]:not(:has(.screen:not([data-drawn])))")) await frame();
    await frame().then(frame);
    return performance.now() - start;
}"""


def word(number: int) -> str:
    return "".join(SYLLABLES[number // len(SYLLABLES) ** place % len(SYLLABLES)] for place in range(3))


def texts(leaves: np.ndarray, length: int, random: np.random.Generator) -> pa.Array:
    """A text for each leaf topic given. Half its words are common to all topics, and half are its branch's."""
    shape = (len(leaves), length)
    common = (WORDS ** random.random(shape)).astype(int) - 1
    node = np.stack([leaves // 20, 10 + leaves // 4, 60 + leaves], axis=1)
    own = 1000 + 30 * np.take_along_axis(node, random.integers(3, size=shape), 1) + random.integers(30, size=shape)
    words = pa.array(map(word, range(WORDS))).take(np.where(random.random(shape) < 0.5, common, own).ravel())
    return pc.binary_join(pa.ListArray.from_arrays(np.arange(len(leaves) + 1, dtype=np.int32) * length, words), " ")


def write_model(folder: Path, documents: int) -> None:
    random = np.random.default_rng(0)
    leaves = random.integers(200, size=SAMPLE)
    sample = [
        {"id": str(number), "text": text, "author": [f"author {number % 500}"]}
        for number, text in enumerate(texts(leaves, 40, random).to_pylist())
    ]
    model = hartm_spark.fit(sample, [10, 50, 200], passes=5, language="none", modalities={"author": 0.01})
    model.save(folder, overwrite=True)
    labelled = pq.read_table(folder / "documents", columns=["id", "status", "path", "topics"])
    shutil.rmtree(folder / "documents")
    (folder / "documents").mkdir()
    for start in range(0, documents, PART):
        size = min(PART, documents - start)
        rows = labelled.take(random.integers(SAMPLE, size=size))
        own_leaves = leaves[rows["id"].cast(pa.int64()).to_numpy()]
        authors = pa.array([f"author {number}" for number in random.integers(AUTHORS, size=2 * size)])
        tags = pa.StructArray.from_arrays([pa.repeat("author", 2 * size), authors], ["modality", "token"])
        columns = {
            "id": [f"doc-{number}" for number in range(start, start + size)],
            **{name: rows[name] for name in ("status", "path", "topics")},
            "title": texts(own_leaves, 6, random),
            "snippet": texts(own_leaves, 40, random),
            "date": np.datetime64("2010-01-01") + random.integers(5000, size=size),
            "desk": [f"desk {number}" for number in random.integers(5, size=size)],
            "document_tags": pa.ListArray.from_arrays(np.arange(size + 1, dtype=np.int32) * 2, tags),
        }
        pq.write_table(pa.table(columns), folder / f"documents/part-{start // PART:05}.parquet")


def questions(documents: int) -> dict[str, tuple[str, dict[str, Any]]]:
    return {
        "A top topic's list": ("documents", {"topic": "L1T1"}),
        "The same, filtered, newest first": (
            "documents",
            {"topic": "L1T1", "filter": "desk:desk 1", "from": "2015-01-01", "sort": "newest"},
        ),
        "A finding's documents, by date": ("documents", {"topic": "L1T1", "from": "2017-01-01", "to": "2023-12-31"}),
        "A finding's documents, by group": ("documents", {"topic": "L1T1", "filter": "desk:desk 1"}),
        "The map": ("map", {}),
        "The map of the commonest word, zoomed": ("map", {"q": word(0), "box": "0,0,30000,20000"}),
        "All documents by title, last page": ("documents", {"sort": "title", "offset": documents - 25}),
        "Search for a leaf's word": ("search", {"q": word(3000)}),
        "Search for a frequent word": ("search", {"q": word(45)}),
        "Search for the commonest word": ("search", {"q": word(0)}),
        "Search for the two commonest, as a phrase": ("search", {"q": f'"{word(0)} {word(1)}"'}),
        "A document, with its neighbours": ("document", {"id": f"doc-{documents // 2}"}),
        "Label a text, with its neighbours": ("label", {"text": " ".join(map(word, range(3000, 3030)))}),
    }


def measure(url: str, server: psutil.Process, route: str, arguments: dict[str, Any]) -> tuple[object, ...]:
    """The matches, the first and the median wall time of five, and the server's mean processor time, in ms."""
    before = sum(server.cpu_times()[:2])
    times = []
    for _ in range(5):
        started = time.perf_counter()
        if route == "label":
            response = requests.post(f"{url}/api/{route}", json=arguments)
        else:
            response = requests.get(f"{url}/api/{route}", arguments)
        times.append(1000 * (time.perf_counter() - started))
        response.raise_for_status()
    processor = 200 * (sum(server.cpu_times()[:2]) - before)
    return f"{response.json().get('total', 1):,}", times[0], statistics.median(times), processor


def in_a_browser(url: str) -> list[tuple[object, ...]]:
    """Milliseconds until a view is painted in headless Chromium: from an empty tab, and by a link in the open page."""
    views = {
        "The map": "map",
        "The map of a search": f"map?q={word(45)}",
        "A finding's documents, by date": "documents?topic=L1T2&from=2017-01-01",
        "A finding's documents, by group": "documents?topic=L1T2&filter=desk:desk+2",
    }
    rows: list[tuple[object, ...]] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, address in views.items():
            opening, following = [], []
            for _ in range(3):
                with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                    page.goto(f"{url}/#{address}", wait_until="domcontentloaded")
                    opening.append(page.evaluate(PAINTED, None))
                    page.evaluate(PAINTED, "#L1T1/1")
                    following.append(page.evaluate(PAINTED, f"#{address}"))
            rows.append((name, max(opening), max(following)))
    return rows


def wait_for(url: str, server: psutil.Popen) -> None:
    while server.poll() is None:
        try:
            requests.get(url).raise_for_status()
            return
        except requests.ConnectionError:
            time.sleep(0.2)
    sys.exit("hartm serve failed")


def peak_megabytes(server: psutil.Process) -> float:
    """Linux keeps a process's peak resident size, mapped files included."""
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--work", type=Path, default=Path("out/benchmarks"), help="a scratch folder")
    parser.add_argument("--keep-index", action="store_true", help="reuse the last run's index")
    args = parser.parse_args()
    folder = args.work / f"served-{args.documents}"
    index = args.work / f"served-{args.documents}-index"
    if not folder.exists():
        write_model(folder, args.documents)
    if not args.keep_index:
        shutil.rmtree(index, ignore_errors=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    started = time.perf_counter()
    server = psutil.Popen([HARTM, "serve", folder, "--port", str(port), "--index", index], stdout=subprocess.DEVNULL)
    try:
        wait_for(url, server)
        opened = time.perf_counter() - started
        wait_for(f"{url}/api/collection", server)
        start_times = time.perf_counter() - started, sum(server.cpu_times()[:2])
        painted = in_a_browser(url)  # first, so that nothing is cached
        rows = [(name, *measure(url, server, *asked)) for name, asked in questions(args.documents).items()]
        peak = peak_megabytes(server)
    finally:
        server.terminate()
        server.wait()
    table(("Request", "Documents", "First, ms", "Median, ms", "Processor, ms"), *rows)
    table(("View", "From an empty tab, ms", "By a link, ms"), *painted)
    size = sum(file.stat().st_size for file in index.rglob("*") if file.is_file()) / 1e6
    heads = ("Page, s", "Index, s", "Index, processor s", "Index, MB", "Peak memory, MB")
    table(heads, (opened, *start_times, size, peak))


if __name__ == "__main__":
    main()
