import gc

from hartm_spark.engines.spark.workers import settle


def test_a_settled_worker_still_frees_the_cycles_of_later_tasks(spark):
    def task(_):
        import weakref

        class Node:
            pass

        settle()
        frozen, node = gc.get_freeze_count(), Node()
        node.self, alive = node, weakref.ref(node)
        settle()
        del node
        gc.collect()
        return frozen > 0, alive() is None

    assert spark.sparkContext.parallelize([0], 1).map(task).collect() == [(True, True)]
