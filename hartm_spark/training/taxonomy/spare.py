"""Where the data chose the levels, leave out the free topics that a taxonomy has no use for."""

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


def without_spare_topics(settings: Settings, starter: Starter, categories: list[Category]) -> Settings:
    """Cut the top level down to its categories, and to free topics as large as those for any subject outside them."""
    top, *below = settings.levels
    topics = top.topics
    while topics > len(categories):  # The start looks for the gap at the final size, and must find it there.
        share = float(find_gap(starter, topics, categories, asked=False).outside.mean())
        needed = math.ceil(len(categories) / max(1 - share, 1e-9))
        if share and needed >= topics:
            break
        topics = needed
    return settings.model_copy(update={"levels": (top.model_copy(update={"topics": topics}), *below)})
