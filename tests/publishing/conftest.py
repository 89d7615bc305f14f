import shutil

import pytest

from hartm_spark.training.updating import UpdateLimits
from hartm_spark.workflows import train
from hartm_spark.workflows.models import open_model
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.training_run import Target
from tests.workflows.helpers import nonsense, planted_rows, write_rows


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """Models: `first`, `second` and `third` in a chain, three other updates of `first`, and a `fresh` one."""
    folder = tmp_path_factory.mktemp("made")
    rows = [row | {"date": f"{2000 + number % 5}-01-01"} for number, row in enumerate(planted_rows()[:400])]
    write_rows(folder / "reference.jsonl", rows[340:])
    for name, base, own in [
        ("first", None, rows[:150]),
        ("second", "first", rows[150:200]),
        ("third", "second", rows[200:250]),
        ("sibling", "first", rows[250:300]),
        ("relabelled", "first", rows[:150]),
        ("nonsense", "first", nonsense(40)),
        ("fresh", None, rows[180:340]),
    ]:
        request = Request([str(write_rows(folder / f"{name}.jsonl", own))], [{"passes": 2}])
        if base:
            train.update(open_model(str(folder / base)), request, UpdateLimits(), Target(str(folder / name)))
        else:
            train.train(request.plus({"levels": [3], "date_column": "date"}), Target(str(folder / name)))
    return folder


@pytest.fixture
def models(made, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(made, tmp_path / "models")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"
