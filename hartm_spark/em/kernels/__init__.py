"""Internal: the implementations of the E-step of one batch.

To add one, write a class with the methods of `base.Kernel` in a module of its own, and name it in `KERNELS`.
tests/em/test_kernels.py then checks it against the float64 reference.
"""

import pkgutil

from hartm_spark.em.kernels.base import Kernel

KERNELS = {
    "dense": "hartm_spark.em.kernels.dense:DenseKernel",
    "sparse": "hartm_spark.em.kernels.sparse:SparseKernel",
    "cuda": "hartm_spark.em.kernels.cuda:CudaKernel",
}
"""Each is imported when it is first used, because compilers are slow to import."""

KERNEL_OF_DEVICE = {"cpu": "dense", "cuda": "cuda"}
"""The kernel for each value of the `device` setting. A sparse Φ always has the sparse kernel."""


def kernel_class(name: str) -> type[Kernel]:
    return pkgutil.resolve_name(KERNELS[name])
