"""A wheel, installed outside the checkout, does a whole job with no Java."""

import csv
import os
import subprocess
import sys
from pathlib import Path

from tests.workflows.helpers import planted_rows, summary, write_rows

ROOT = Path(__file__).parents[2]


def test_a_wheel_trains_shows_exports_and_reports_without_java(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl")], check=True)
    bare = {"PATH": str(tmp_path / "site/bin"), "PYTHONPATH": str(tmp_path / "site"), "HOME": os.environ["HOME"]}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=bare, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert run(sys.executable, "-c", "import hartm_spark; print(hartm_spark.__file__)").startswith(str(tmp_path))
    write_rows(tmp_path / "in.jsonl", planted_rows()[:200])
    tree = run("hartm", "train", "in.jsonl", "--out", "model", "--levels", "3,9")
    assert summary(tmp_path / "model")["engine"] == "memory"
    assert run("hartm", "show", "model") == tree
    for name in ("documents.csv", "topics.xlsx", "tree.svg"):
        run("hartm", "export", "model", "--out", name)
    with (tmp_path / "documents.csv").open(encoding="utf-8-sig") as file:
        assert [row["name_2"] in tree for row in csv.DictReader(file)] == [True] * 200
    run("hartm", "report", "model", "--out", "report.html")
    assert "L2T9" in (tmp_path / "report.html").read_text()
