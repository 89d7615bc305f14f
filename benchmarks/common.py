"""What the benchmarks share: running our command and BigARTM's, and watching memory."""

import argparse
import gzip
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

HARTM = Path(sys.executable).with_name("hartm")
PEERS = Path(__file__).parent / "peers"


@dataclass
class Run:
    seconds: float
    driver_bytes: int  # the Python driver's peak resident size
    total_bytes: int  # the peak over all processes at once, JVM and workers included
    manifest: dict[str, Any]
    phases: dict[str, float]  # the seconds of reading, training, labelling and writing

    def passes(self, level: int) -> list[float]:
        return [record["seconds"] for record in self.manifest["levels"][level]["history"]]


def arguments(description: str | None, bigartm: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("out/benchmarks"), help="a scratch folder")
    if bigartm:
        parser.add_argument("--bigartm", required=True, metavar="PYTHON", help="a Python that has BigARTM")
    return parser


def train(inputs: list[Path], out: Path, *flags: object, settings: tuple[str, ...] = ()) -> Run:
    """Run `hartm train` as a user would."""
    return _watched("train", inputs, out, *flags, *(f"--set={one}" for one in settings))


def update(model: Path, inputs: list[Path], out: Path) -> Run:
    return _watched("update", [model, *inputs], out)


def _watched(name: str, inputs: list[Path], out: Path, *flags: object) -> Run:
    command = [HARTM, name, *inputs, "--out", out, "--overwrite", *flags]
    started, driver, total = time.perf_counter(), 0, 0
    process = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            sizes = [one.memory_info().rss for one in [process, *process.children(recursive=True)]]
            driver, total = max(driver, sizes[0]), max(total, sum(sizes))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"hartm {name} failed with status {process.returncode}")
    seconds = time.perf_counter() - started
    phases = json.loads((out / "_run.json").read_text())["seconds"]
    return Run(seconds, driver, total, json.loads((out / "model.json").read_text()), phases)


def read_rows(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def bigartm(python: str, mode: str, out: Path, files: list[Path], *flags: object) -> dict[str, Any]:
    command = [python, PEERS / "bigartm.py", mode, out, *files, *flags]
    subprocess.run([str(part) for part in command], check=True, stdout=sys.stderr)
    return json.loads((out / "result.json").read_text())


def bigartm_hierarchy(
    args: argparse.Namespace, files: list[Path], batch_size: int, passes: int = 20
) -> tuple[Path, dict[str, Any]]:
    """BigARTM's hARTM, by default 20 passes a level. That is slow, so its folder is kept in --work for later runs."""
    kept = args.work / f"hartm-of-{args.data.name}-{passes}"
    if not (kept / "result.json").exists():
        flags = ("--topics", *args.levels, "--passes", passes, "--batch-size", batch_size)
        bigartm(args.bigartm, "hierarchy", kept, files, *flags)
    return kept, json.loads((kept / "result.json").read_text())


def table(*rows: tuple[object, ...]) -> None:
    """Print Markdown, the first row as its header."""
    for row in [rows[0], ("---",) * len(rows[0]), *rows[1:]]:
        print(
            "|",
            " | ".join(
                f"{cell:,.{2 if cell < 10 else 1 if cell < 100 else 0}f}" if isinstance(cell, float) else str(cell)
                for cell in row
            ),
            "|",
        )
    print(flush=True)
