"""Compile the Triton programs for a compute capability, with no card, as real launches would specialise them.

Prints the size of each cubin.
"""

import sys
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.kernels import cuda
from hartm_spark.em.kernels.base import Evidence, ThetaUpdate
from tests.em.test_kernels import WORDS, batch_of, documents


def compile_only(program, count, topics, *arguments):
    compiled = program.warmup(topics, *arguments, grid=(count,), **cuda.block_sizes(topics))
    assert f".target sm_{sys.argv[1]}" in compiled.asm["ptx"]
    print(program.__name__, topics, len(compiled.asm["cubin"]))


target = GPUTarget("cuda", int(sys.argv[1]), 32)
triton.runtime.driver.set_active(
    SimpleNamespace(get_current_target=lambda: target, get_current_device=lambda: 0, get_current_stream=lambda _: 0)
)
cuda.find_card = lambda address: torch.device("cpu")
cuda._checked.add(torch.device("cpu"))
cuda._launch = compile_only

batch = batch_of(documents())
for topics in map(int, sys.argv[2:]):
    kernel = cuda.CudaKernel(np.ones((WORDS, topics), np.float32), np.ones(WORDS, np.float32))
    for evidence in (None, Evidence(np.ones((len(batch), topics)), np.ones(len(batch)))):
        theta, z = kernel.infer(batch, None, ThetaUpdate(np.zeros(topics), passes=1), evidence)
    kernel.add_counts(batch, theta, z, 2.0**40, SharedMatrix(kernel.shape, 1))
