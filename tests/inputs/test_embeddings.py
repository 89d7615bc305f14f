import numpy as np
import pytest

from hartm_spark.inputs.records import BadRecord
from hartm_spark.inputs.values.embeddings import from_cell


@pytest.mark.parametrize(
    "cell",
    [
        [0.6, 0, -0.8],
        (3, 0, -4),
        np.array([3e-200, 0, -4e-200]),
        [3e300, 0, -4e300],
        ["0.6", "0", "-0.8"],
        "[0.6, 0.0, -0.8]",
        "[ 6.0e-01  0.0e+00\n -8.0e-01]",  # NumPy's print
        "{0.6,0,-0.8}",  # PostgreSQL's
        "0.6;0;-0.8",
        "0,6; 0; -0,8",
        {"type": 1, "size": None, "indices": None, "values": [0.6, 0, -0.8]},
        {"type": 0, "size": 3, "indices": [0, 2], "values": [0.6, -0.8]},
    ],
)
def test_a_vector_gives_its_direction_however_it_was_saved(cell):
    assert np.frombuffer(from_cell(cell, "vector"), "<i2").tolist() == [2400, 0, -3200]


@pytest.mark.parametrize("cell", [None, "", " [] ", [], float("nan"), [0, 0, 0]])
def test_an_empty_cell_has_no_vector(cell):
    assert from_cell(cell, "vector") is None


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("a short text", "list of numbers"),
        ("[0.1 0.2 ... 0.3]", "cut short"),
        (0.5, "one list of 2 to"),
        ([[1, 2], [3, 4]], "one list of 2 to"),
        ([1.0] * 20_000, "one list of 2 to"),
        ([1, None], "missing or infinite"),
        ("1, inf", "missing or infinite"),
        ({"size": 2, "indices": [5], "values": [1]}, "list of numbers"),
        ({"x": 1}, "list of numbers"),
    ],
)
def test_anything_else_is_a_bad_record(cell, message):
    with pytest.raises(BadRecord, match=message):
        from_cell(cell, "vector")
