"""Leave out the free topics that a taxonomy has no use for."""

import math

from hartm_spark.em.init.start import Starter
from hartm_spark.settings import Settings
from hartm_spark.training.taxonomy.categories import Category
from hartm_spark.training.taxonomy.grouping import find_gap


def may_have_spare_topics(settings: Settings, categories: list[Category]) -> bool:
    """A sole category is not meant to cover everything, and a topic that a regularizer names must stay."""
    top = settings.resolve(settings.levels[0])
    named = any(number > len(categories) for rule in top.rules() for number in rule.topics)
    return 1 < len(categories) < settings.levels[0].topics and not named


def without_spare_topics(settings: Settings, starter: Starter, categories: list[Category], chosen: bool) -> Settings:
    """With no subject outside its categories, the top level has them alone: EM would give a free topic part of one.

    A size that was `chosen` from the data is also cut down to the gap, for free topics as large as the categories.
    """
    top, *below = settings.levels
    topics = top.topics
    while topics > len(categories):  # The start looks for the gap at the final size, and must find it there.
        share = float(find_gap(starter, topics, categories, asked=not chosen).outside.mean())
        needed = math.ceil(len(categories) / max(1 - share, 1e-9))
        if share and (needed >= topics or not chosen):
            break
        topics = needed
    return settings.model_copy(update={"levels": (top.model_copy(update={"topics": topics}), *below)})
