"""The cuda kernel without a card: run in Triton's interpreter, and compiled for two generations of cards."""

import sys

import pytest

from tests.slow.processes import ROOT, environment, installed, run
from tests.workflows.helpers import write_rows


def with_triton(tmp_path, **more):
    path = f"{installed('.venv-gpu')}:{ROOT}"
    return environment(PYTHONPATH=path, TRITON_CACHE_DIR=tmp_path / "triton", **more)


def test_the_shared_suite_and_whole_runs_pass_in_the_interpreter(tmp_path):
    tests = [ROOT / "tests/em/test_kernels.py", ROOT / "tests/slow/gpu/on_cuda.py", "-k", "cuda"]
    options = ["-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    run([sys.executable, "-m", "pytest", *options, *tests], tmp_path / "log", with_triton(tmp_path, TRITON_INTERPRET=1))
    assert "skipped" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("capability", [80, 90])
def test_the_kernels_compile(capability, tmp_path):
    script = ROOT / "tests/slow/gpu/compile_kernels.py"
    run([sys.executable, script, capability, 6, 250, 4096], tmp_path / "log", with_triton(tmp_path))
    compiled = (tmp_path / "log").read_text()
    assert compiled.count("infer_documents") == 6  # with evidence and without
    assert compiled.count("add_words") == 3


def test_a_missing_card_gets_one_line_before_any_reading(tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"text": "some words"}])
    command = [sys.executable, ROOT / "jobs/train.py", source, "--out", tmp_path / "model"]
    env = with_triton(tmp_path, CUDA_VISIBLE_DEVICES="")
    run([*command, "--levels", 2, "--set", "device=cuda", "--set", "engine=memory"], tmp_path / "log", env, code=2)
    assert "finds no NVIDIA card" in (tmp_path / "log").read_text().splitlines()[-1]
    assert not (tmp_path / "model").exists()
