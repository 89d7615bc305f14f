"""Where the probability of a hidden topic goes."""

import numpy as np

from hartm_spark.em.matrices import dense, part
from hartm_spark.em.topic_words import root_products
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.tree.caching import cached_on_argument
from hartm_spark.tree.mixtures import LIKELY


@cached_on_argument
def visible_targets(level: LevelState) -> tuple[np.ndarray, np.ndarray]:
    """For each subject and hidden topic: the subject topic that takes its probability, and how much of it.

    A document that is all in a hidden topic still needs a next best, so a little goes to the most similar topic.
    """
    count = len(level.psi)
    targets = np.arange(count + len(level.hidden))
    if level.hidden:
        hidden = dense(part(level.inference.phi, topics=slice(count, len(targets))))
        weighted = np.sqrt(hidden) * level.inference.kappa[:, None]
        targets[count:] = root_products(weighted, level.inference.phi)[:, :count].argmax(1)
    return targets, np.where(np.arange(len(targets)) < count, 1, LIKELY).astype(np.float32)
