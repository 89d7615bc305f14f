"""The same model in both forms, to check that what reads Φ cannot tell them apart."""

from dataclasses import replace

import numpy as np

from hartm_spark.em.matrices import SparseMatrix, dense


def split(matrix):
    """The same cells, with each word's least as its floor."""
    floor = matrix.min(1)
    return SparseMatrix.of(matrix - floor[:, None], floor)


def thinned(phi, modalities):
    """Half of the cells are dropped, and a floor takes a hundredth of each topic."""
    own = np.where(phi > np.median(phi), phi, 0)
    floor = phi.mean(1)
    for modality in modalities:
        own[modality.rows] += np.float32(1e-9) * (own[modality.rows].sum(0) == 0)
        own[modality.rows] *= 0.99 / own[modality.rows].sum(0)
        floor[modality.rows] *= 0.01 / floor[modality.rows].sum()
    return SparseMatrix.of(own, floor)


def with_matrices(model, change_phi, change_n_wt):
    levels = [
        replace(
            level, inference=replace(level.inference, phi=change_phi(level.inference.phi)), n_wt=change_n_wt(level.n_wt)
        )
        for level in model.levels
    ]
    return replace(model, levels=levels)


def sparse_model(model):
    return with_matrices(model, lambda phi: thinned(phi, model.pipeline.modalities), split)


def dense_model(model):
    return with_matrices(model, dense, dense)
