import os
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import hartm_spark

TUTORIAL = Path(__file__).parents[2] / "examples/tutorial.ipynb"


@pytest.mark.slow
def test_the_tutorial_runs_and_leaves_a_named_model(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")  # the kernel's Python
    notebook = NotebookClient(nbformat.read(TUTORIAL, 4), resources={"metadata": {"path": tmp_path}}).execute()
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))
    assert "Level 2 of 2, 24 topics" in printed  # its progress bar
    assert "Health care" in set(hartm_spark.load(tmp_path / "topics").label()["name_2"])
    assert (tmp_path / "topics.html").stat().st_size
