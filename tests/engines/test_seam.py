"""What every bag does, and that a bag and its host are all that an engine needs."""

import json
import operator
from functools import partial

import pytest

from hartm_spark.corpus.bag import MemoryBag
from hartm_spark.errors import InputError, Option
from hartm_spark.inputs.records import chunks
from tests.cli.helpers import documents, manifest
from tests.engines.helpers import host_of
from tests.engines.third_engine import PicklingBag, PicklingEngine, PicklingHost
from tests.workflows.helpers import planted_rows, summary, write_rows


@pytest.fixture(params=["memory", "pickling", pytest.param("spark", marks=pytest.mark.spark)])
def numbers(request):
    """0 to 29."""
    if request.param == "memory":
        bag = MemoryBag.of(list(range(30)))
    elif request.param == "pickling":
        bag = PicklingBag(PicklingHost(), [range(first, 30, 6) for first in range(6)])
    else:
        host = host_of(request.getfixturevalue("spark"), request.getfixturevalue("tmp_path"))
        bag = host.bag([range(first, 30, 6) for first in range(6)])
    with bag.host:
        yield bag


def test_a_shuffle_puts_each_value_where_its_number_says(numbers):
    by_remainder = numbers.each(lambda number: (number % 4, number)).shuffle(5).keep()
    found = by_remainder.map(lambda task, items: [(task.partition, sorted(items))]).collect()
    assert dict(found) == {remainder: list(range(remainder, 30, 4)) for remainder in range(4)} | {4: []}
    assert sorted(by_remainder.only(range(1, 2)).collect(float("inf"))) == list(range(1, 30, 4))
    assert sorted(by_remainder.coalesce(2).collect(1e9)) == list(range(30))
    assert by_remainder.reduce(operator.add) == sum(range(30))


def test_a_tasks_refusal_comes_back_as_itself_through_a_shuffle(numbers):
    def refuse(number):
        if number == 17:
            raise InputError("no card", place="host 2", cure=Option("device", "cpu"))
        return 0, number

    with pytest.raises(InputError) as refusal:
        numbers.each(refuse, threads=2).shuffle(2).reduce(operator.add)
    assert (refusal.value.cause, refusal.value.place) == ("no card", "host 2")
    assert refusal.value.cure == Option("device", "cpu")


def test_memory_keeps_the_order_on_any_number_of_threads():
    assert list(MemoryBag.of(list(range(100)), threads=7).each(operator.neg).collect()) == list(range(0, -100, -1))


@pytest.mark.parametrize(
    "flags",
    [
        ("--levels", "3,9", "--modality", "tags=0.1"),
        ("--levels", "3,9", "--set", "algorithm=online", "--set", "passage_length=30"),
        ("--levels", "3,200"),  # sparse
    ],
)
def test_a_third_engine_trains_the_same_model_and_labels_the_same_rows(hartm, tmp_path, monkeypatch, flags):
    rows = [*planted_rows()[:600], planted_rows()[0]]
    source = write_rows(tmp_path / "in.jsonl", rows)
    source.write_text(source.read_text() + "{broken\n")
    monkeypatch.setattr("hartm_spark.inputs.files.chunks", partial(chunks, most=70))
    monkeypatch.setattr("hartm_spark.corpus.collection._SHARD_ROWS", 250)

    def results(out):
        hartm("train", source, "--out", out, "--passes", 2, "--set", "bad_records=skip", *flags)
        scores = hartm("evaluate", out, source, "--json", "--set", "bad_records=skip").out
        return (
            manifest(out)["checksums"],
            documents(out / "documents"),
            (out / "rejects.jsonl").read_text(),
            summary(out)["read"],
            json.loads(scores, parse_float=lambda number: f"{float(number):.6g}"),
        )

    expected = results(tmp_path / "memory")
    monkeypatch.setattr("hartm_spark.engines.choice.MemoryEngine", PicklingEngine)
    assert results(tmp_path / "third") == expected
    assert summary(tmp_path / "third")["engine"] == "pickling"
    assert summary(tmp_path / "third")["read"]["repeated_ids"] == 1
