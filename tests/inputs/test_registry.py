from typing import get_args

from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Format


def test_each_format_that_the_settings_accept_has_a_reader():
    assert {*READERS, "table"} == set(get_args(Format))
