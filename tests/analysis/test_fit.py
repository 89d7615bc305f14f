import numpy as np
import pandas as pd
import pytest

import hartm_spark
from tests.planted import plant, spelled

PLANTED = plant(documents=500)
TEXTS = [row["text"] for row in PLANTED.rows()]


@pytest.fixture(scope="module")
def model():
    return hartm_spark.fit(TEXTS, [3, 9])


def fits(model, texts, tmp_path, hartm):
    model.save(tmp_path / "model")
    (tmp_path / "new.txt").write_text("\n".join(texts))
    hartm("transform", tmp_path / "model", tmp_path / "new.txt", "--format", "lines", "--out", tmp_path / "table")
    return pd.read_parquet(tmp_path / "table")["fit"].to_numpy()


def test_documents_that_fit_no_topic_get_the_lowest_figures(model, tmp_path, hartm):
    random = np.random.default_rng(0)
    words = " ".join(TEXTS).split()
    salads = [" ".join(random.choice(words, 60)) for _ in range(20)]
    foreign = [" ".join([*text.split()[:6], *(spelled(5000 + n) for n in range(54))]) for text in TEXTS[:20]]
    found = fits(model, [*salads, *foreign, "nothing known here"], tmp_path, hartm)
    own = model.table("documents")["fit"]
    assert own.between(0, 1).all()
    assert found[:-1].max() < own.quantile(0.01)
    assert np.isnan(found[-1])


def test_stop_words_numbers_and_length_do_not_change_the_fit(model, tmp_path, hartm):
    plain, padded, doubled = fits(
        model, [TEXTS[0], f"{TEXTS[0]} of the 2024", f"{TEXTS[0]}. {TEXTS[0]}"], tmp_path, hartm
    )
    assert padded == plain
    assert doubled == pytest.approx(plain)


def test_a_kept_column_of_that_name_is_not_lost():
    model = hartm_spark.fit([{"text": text, "fit": "slim"} for text in TEXTS[:100]], 3, keep_columns="fit")
    table = model.table("documents")
    assert set(table["input_fit"]) == {"slim"}
    assert table["fit"].dtype == np.float32
