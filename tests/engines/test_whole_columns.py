"""What only all the rows together show comes out the same, however an engine cuts them up."""

import json

import pytest

from hartm_spark import InputError
from tests.cli.helpers import write
from tests.engines.test_sources import read_all
from tests.inputs.test_tables import saved, workbook


def days(path, **settings):
    def view(batch):
        return [(row["id"], str(row["date"])) for row in batch.columns.to_pylist()]

    return dict(read_all(path, view=view, date_column="at", **settings))


def lines(**dates):
    return "".join(json.dumps({"id": name, "text": "oak", "at": at}) + "\n" for name, at in dates.items())


def test_a_far_row_settles_the_order_of_dates_and_hidden_rows_are_counted(engine, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("hartm_spark.inputs.records._CHUNK_CHARACTERS", 10)
    monkeypatch.setattr("hartm_spark.engines.spark.reading.scanning._PIECE_BYTES", (15_000, 15_000))
    write(tmp_path / "uk.jsonl", lines(a="03/04/2024 10:00") + "\n" * 30_000 + lines(b="25/04/2024"))
    write(tmp_path / "us/y=1/part-0.jsonl", lines(c="03/04/2024", d="3.4.2024", e="03-04-2024"))
    write(tmp_path / "us/y=2/part-0.jsonl", lines(f="4/25/2024", g="04-25-2024"))
    book = workbook(one=[["id", "text", "at"], ["h", "oak", "03.04.2024"], ["i", "elm", "04.25.2024"]])
    book["one"].row_dimensions[3].hidden = True
    write(tmp_path / "book.xlsx", saved(book))
    expected = dict.fromkeys("ad", "2024-04-03") | dict.fromkeys("ceh", "2024-03-04")
    assert days(tmp_path, engine=engine) == expected | dict.fromkeys("bfgi", "2024-04-25")
    assert f"1 hidden rows of {tmp_path}/book.xlsx" in caplog.text


@pytest.mark.parametrize("others", [{}, {"b": "25/04/2024", "c": "04/25/2024"}, {"b": "25.04.2024"}])
def test_dates_that_their_own_table_does_not_settle_ask_for_their_format(tmp_path, others):
    write(tmp_path / "a.jsonl", lines(same="04/04/2024", a="03/04/2024", **others))
    write(tmp_path / "neighbour.jsonl", lines(z="25/04/2024"))
    with pytest.raises(InputError, match=r"a\.jsonl, line 2: the date '03/04/2024' is ambiguous.*date_format"):
        days(tmp_path)
