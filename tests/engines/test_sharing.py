import os

import numpy as np
import pyarrow as pa
import pytest

from hartm_spark.engines.spark import sharing

MATRIX = np.random.default_rng(0).random((300, 50), np.float32)
VALUE = {
    "rows": MATRIX,
    "columns": np.asfortranarray(MATRIX),
    "strided": MATRIX[::2, ::3],
    "empty": np.empty((0, 5)),
    "one piece exactly": np.arange(1250),
    "read-only": np.frombuffer(MATRIX.tobytes(), np.float32),
    "arrow": pa.array([f"слово{number}" for number in range(2000)]),
    "plain": list(range(9000)),
}


@pytest.mark.parametrize("most", [10_000, 2**27])
def test_a_value_arrives_whole_in_task_after_task(spark, monkeypatch, most):
    monkeypatch.setattr(sharing, "_PIECE_BYTES", most)
    with sharing.broadcast(spark.sparkContext, VALUE) as shared:
        seen = spark.sparkContext.parallelize(range(6), 6).map(lambda _: (shared.value, shared.value is shared.value))
        for value, assembled_once in seen.collect():
            assert assembled_once
            assert value.keys() == VALUE.keys()
            assert all(np.array_equal(value[name], VALUE[name]) for name in VALUE)


def test_a_released_value_is_read_again(spark, monkeypatch):
    monkeypatch.setattr(sharing, "_PIECE_BYTES", 10_000)
    with sharing.broadcast(spark.sparkContext, MATRIX) as shared:

        def twice(_):
            first = shared.value
            shared.release()
            return first is shared.value, shared.value

        ((same, again),) = spark.sparkContext.parallelize([0], 1).map(twice).collect()
    assert not same
    assert np.array_equal(again, MATRIX)


def test_no_broadcast_is_larger_than_a_piece_and_none_is_left(spark, monkeypatch):
    monkeypatch.setattr(sharing, "_PIECE_BYTES", 10_000)
    folder = spark.sparkContext._temp_dir
    before = set(os.listdir(folder))
    with sharing.broadcast(spark.sparkContext, VALUE):
        sizes = [os.path.getsize(f"{folder}/{name}") for name in set(os.listdir(folder)) - before]
    assert sum(sizes) > 3 * MATRIX.nbytes
    assert max(sizes) < 10_200
    assert set(os.listdir(folder)) == before


def test_all_workers_map_one_prepared_copy(spark, tmp_path):
    def prepare(value):
        (tmp_path / str(os.getpid())).touch()
        return value | {"twice": 2 * value["rows"]}

    with sharing.broadcast(spark.sparkContext, VALUE) as shared:

        def seen(_):
            value = shared.mapped(prepare)
            return value, value["twice"].ctypes.data % 64, value["twice"].flags.owndata

        answers = spark.sparkContext.parallelize(range(4), 4).map(seen).collect()
    assert len(os.listdir(tmp_path)) == 1
    for value, misalignment, private in answers:
        assert (misalignment, private) == (0, False)
        assert all(np.array_equal(value[name], VALUE[name]) for name in VALUE)
        assert np.array_equal(value["twice"], 2 * MATRIX)
