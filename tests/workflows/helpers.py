import json
from functools import cache

import numpy as np

import hartm_spark
from hartm_spark.em.matrices import dense
from hartm_spark.workflows.models import OpenModel, open_model
from tests.planted import plant


@cache
def planted_rows():
    """Three families of three subjects: `leaf 0` to `leaf 2` are one family."""
    return list(plant(documents=1200).rows())


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def nonsense(documents):
    random = np.random.default_rng(0)
    words = ["xx" + "".join(random.choice(list("aeiounrst"), 6)) for _ in range(300)]
    return [{"id": f"n{number}", "text": " ".join(random.choice(words, 60))} for number in range(documents)]


def opened(folder):
    return open_model(str(folder)).model


def as_model(hierarchy):
    return hartm_spark.Model(OpenModel(hierarchy))


def summary(folder):
    return json.loads((folder / "_run.json").read_text())


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def assert_same_model(one, other):
    assert one.pipeline.vocabulary.equals(other.pipeline.vocabulary)
    for ours, theirs in zip(one.levels, other.levels, strict=True):
        assert ours.topics == theirs.topics
        assert np.array_equal(dense(ours.inference.phi), dense(theirs.inference.phi))
        assert np.array_equal(dense(ours.n_wt), dense(theirs.n_wt))
        assert np.array_equal(ours.psi, theirs.psi)
