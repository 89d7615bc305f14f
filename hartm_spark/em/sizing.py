from hartm_spark.em.start import Starter

MOST_TOPICS = 200


def choose_levels(starter: Starter) -> tuple[list[int], dict]:
    return [5, 20], {}
