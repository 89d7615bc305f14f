"""What grew and shrank, on tables of paths alone."""

import pickle
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from hartm_spark.analysis.review import with_review
from hartm_spark.engines import tables
from hartm_spark.model.record import Birth, DocumentCounts, TrainingRecord, UpdateRecord
from hartm_spark.views.update import update_lines
from tests.views import handmade

MODEL = handmade.hierarchy()
PATHS = [["L1T1", "L2T1"], ["L1T1", "L2T2"], ["L1T1", "L2T3"], ["L1T2", "L2T4"], ["L1T2", "L2T5"]]
EVEN = [400] * 5


def rows(counts, version, paths=PATHS, new=False, status="ok"):
    """So many documents for each leaf."""
    leaves = np.repeat(np.arange(len(counts)), counts)
    numbers = np.arange(len(leaves))
    columns = {
        "id": [f"{'new' if new else version}-{number}" for number in numbers],
        "status": [status] * len(leaves),
        "path": pa.array(paths).take(leaves),
        "fit": (numbers % 7 / 7).astype(np.float32),
        "date": pa.array((numbers % 10 + 365 * new).astype(np.int32)).cast(pa.date32()),
        "labelled_by": [version] * len(leaves),
        "document_key": -2 * (numbers + 10**6 * new) - 1,
    }
    return pa.table(columns)


def is_new(some):
    return pc.starts_with(some["id"], "new").to_numpy()


def reviewed(earlier, counts, births=None, changes=(), paths=PATHS):
    update = UpdateRecord(fade=0, new_topics=0, words={}, changes=list(changes))
    record = TrainingRecord(update=update, earlier_versions=["first", "second"], births=births or {})
    table = pa.concat_tables([*earlier, rows(counts, MODEL.version, paths, new=True)])
    return with_review(replace(MODEL, record=record), tables.MemoryTable(table), is_new).record


def shifts(*arguments, **keywords):
    return {shift.topic: shift.change for shift in reviewed(*arguments, **keywords).update.review.shifts}


def test_it_gives_shares_dates_and_new_documents_of_each_topic():
    changes = [{"change": "moved", "topic": "L2T2"}, {"change": "died", "topic": "L2T9"}]
    record = reviewed([rows(EVEN, "first")], [100, 100, 100, 190, 10], changes=changes)
    review = record.update.review
    assert [(one.topic, one.change, one.before, one.after) for one in review.shifts] == [
        ("L2T4", "grew", 0.2, 0.38),
        ("L2T5", "shrank", 0.2, 0.02),
    ]
    assert (review.version, review.dates) == (MODEL.version, (date(1971, 1, 1), date(1971, 1, 10)))
    numbers = {topic: [int(one.id.removeprefix("new-")) for one in own] for topic, own in review.evidence.items()}
    assert {topic: {number // 100 for number in own} for topic, own in numbers.items()} == {
        "L2T2": {1},
        "L2T4": {4},
        "L2T5": {4},
    }
    assert [number % 7 for number in numbers["L2T2"]] == [6, 6, 6]  # the best fit
    assert TrainingRecord.model_validate_json(record.model_dump_json()) == record


def test_chance_a_few_documents_and_a_small_change_are_not_reported():
    random = np.random.default_rng(0)
    shares = [0.5, 0.3, 0.15, 0.045, 0.005]
    earlier = [rows(random.multinomial(3000, shares), "first")]
    assert not any(shifts(earlier, random.multinomial(size, shares)) for size in (20, 200, 2000) * 10)
    assert shifts(earlier, [0, 0, 0, 0, 2]) == shifts(earlier, [0, 0, 0, 0, 8]) == {}
    assert shifts(earlier, [0, 0, 0, 0, 30])["L2T5"] == "grew"
    assert shifts([rows([10_000] * 5, "first")], [11_000, 9000, 10_000, 10_000, 10_000]) == {}


def test_rows_that_came_again_are_earlier_ones():
    again = rows([0, 0, 0, 0, 2000], MODEL.version)
    assert shifts([rows([2000] * 4, "first"), again], EVEN) == {}


def test_a_topic_that_has_just_appeared_is_not_also_said_to_grow():
    again = rows([100] * 4, MODEL.version)
    appeared = {"change": "appeared", "topic": "L2T5"}
    assert "L2T5" not in shifts([again], EVEN, {"L2T5": Birth(since=2)}, [appeared])


def test_a_split_is_no_fall_of_its_origin_and_no_rise_of_the_new_topic():
    before = [rows([400, 400, 400, 800], "first")]
    assert shifts(before, EVEN) == {"L2T4": "shrank", "L2T5": "grew"}
    for since, earlier in {2: before, 1: [*before, rows([40] * 5, "second")]}.items():
        assert shifts(earlier, EVEN, {"L2T5": Birth(since=since, origins={"L2T4": 1})}) == {}
    births = {"L2T5": Birth(since=1, origins={"L2T4": 1})}
    assert shifts([*before, rows(EVEN, "second")], [400, 400, 400, 20, 20], births).items() >= {
        ("L2T4", "shrank"),
        ("L2T5", "shrank"),
    }


def test_a_split_across_parents_and_a_move_change_no_parent():
    from_drinks = {"L2T5": Birth(since=2, origins={"L2T2": 1})}
    assert shifts([rows([400, 800, 400, 400], "first")], EVEN, from_drinks) == {}
    assert shifts([rows(EVEN, "first", [*PATHS[:4], ["L1T1", "L2T5"]])], EVEN) == {}
    assert shifts([rows(EVEN, "first")], [200, 200, 200, 700, 700])["L1T2"] == "grew"


def test_nothing_depends_on_how_the_table_is_cut_or_where_it_is_read(monkeypatch):
    whole = reviewed([rows(EVEN, "first")], [100, 100, 100, 190, 10])
    monkeypatch.setattr(tables, "BATCH_ROWS", 150)

    def as_executors_would(table, query, columns):
        query = pickle.loads(pickle.dumps(query))
        return pickle.loads(pickle.dumps(tables.fold(query, reversed(list(table.batches(columns))))))

    monkeypatch.setattr(tables.MemoryTable, "ask", as_executors_would)
    assert reviewed([rows(EVEN, "first")], [100, 100, 100, 190, 10]) == whole


@pytest.mark.parametrize("earlier", [[], [rows([1], "first")]])
def test_with_next_to_no_earlier_rows_nothing_has_shifted(earlier):
    assert shifts(earlier, [0, 0, 0, 0, 400]) == {}


def test_deleted_documents_leave_every_update():
    record = reviewed([rows(EVEN, "first")], [100, 100, 100, 190, 10])
    record = record.with_update_past().changed(update=record.update)
    gone, kept, _ = (f'"{one.id}"' for one in record.update.review.evidence["L2T4"])
    without = record.without_evidence({gone.strip('"')}).model_dump_json()
    assert (without.count(gone), without.count(kept)) == (0, 2)
    assert "new-" not in record.without_evidence().model_dump_json()
    assert record.without_evidence().updates[1].review.shifts == record.update.review.shifts


def test_the_next_update_drops_the_evidence_that_has_left_the_table():
    record = reviewed([rows(EVEN, "first")], [100, 100, 100, 190, 10])
    gone, *kept = record.update.review.examples
    record = record.with_update_past().changed(update=record.update.changed(changes=[]))
    table = rows([100, 100, 100, 190, 10], "second", new=True).filter(pc.field("id") != gone.id)
    later = with_review(replace(MODEL, record=record), tables.MemoryTable(table), is_new).record
    assert later.updates[1].review.examples == kept
    emptied = with_review(replace(MODEL, record=record), tables.MemoryTable(table[:0]), is_new).record
    assert [update.review.examples for update in emptied.updates.values()] == [[], []]


def test_the_list_of_updates_is_bounded_and_their_numbers_go_on():
    record = TrainingRecord()
    for number in range(1, 41):
        record = record.with_update_past().changed(update=UpdateRecord(fade=0, new_topics=number, words={}))
    assert [(number, one.new_topics) for number, one in record.updates.items()] == [(n, n) for n in range(4, 41)]


def test_the_terminal_gives_counts_changes_and_shifts():
    died = {"change": "died", "topic": "L2T9", "name": "[red]\x1b[2J", "words": []}
    update = reviewed([rows(EVEN, "first")], [100, 100, 100, 190, 10], changes=[died]).update
    update = update.changed(documents=DocumentCounts(added=500, again=7, expired=3, total=2497))
    assert "\n".join(map(str, update_lines(update))).splitlines()[:9] == [
        "Documents: 500 added (1971-01-01 to 1971-01-10), 7 came again, 3 expired; 2,497 in all",
        "",
        r"L2T9 ([red]\x1b[2J) died",
        "",
        "Grew (share of the earlier documents → of the new ones)",
        "  20.0% → 38.0%  L2T4 buses",
        "",
        "Shrank (share of the earlier documents → of the new ones)",
        "  20.0% →  2.0%  L2T5 поезда",
    ]


def test_unclear_documents_make_no_shift():
    earlier = [rows(EVEN, "first"), rows([4000, 0, 0, 0, 0], "second", status="unclear")]
    assert not reviewed(earlier, EVEN).update.review.shifts
