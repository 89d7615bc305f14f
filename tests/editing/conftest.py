import pytest

import hartm_spark
from tests.editing.helpers import ROWS


@pytest.fixture(scope="package")
def model():
    return hartm_spark.fit(ROWS, [3, 9])
