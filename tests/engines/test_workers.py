import gc

from hartm_spark.engines.spark.workers import freeze_imports


def test_a_frozen_worker_still_frees_the_cycles_of_later_tasks(spark):
    def task(_):
        import weakref

        class Node:
            pass

        freeze_imports()
        frozen, node = gc.get_freeze_count(), Node()
        node.self, alive = node, weakref.ref(node)
        freeze_imports()
        del node
        gc.collect()
        return frozen > 0, alive() is None

    assert spark.sparkContext.parallelize([0], 1).map(task).collect() == [(True, True)]
