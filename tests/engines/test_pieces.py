"""A file gives the same documents however it is cut, and its bytes are read about once."""

import csv
import io
import json
import random
from collections import Counter
from copy import copy
from functools import partial
from pathlib import Path

import pytest

from hartm_spark import InputError
from hartm_spark.corpus.bag import MemoryBag, MemoryHost
from hartm_spark.engines.base import Documents
from hartm_spark.engines.spark.host import Slots
from hartm_spark.engines.spark.reading import scanning
from hartm_spark.engines.spark.reading.joining import joined
from hartm_spark.engines.spark.reading.sources import file_chunks
from hartm_spark.inputs import files
from hartm_spark.inputs.formats.spreadsheets import delimited, pieces, splitting, totals
from hartm_spark.inputs.records import Source
from hartm_spark.inputs.values import escapes
from hartm_spark.settings import parse_settings
from hartm_spark.workflows.request import Request, reading
from tests.cli.helpers import write


class Host(MemoryHost):
    """What reading files asks of a Spark host, without a JVM."""

    has_hadoop = in_process = False

    def __init__(self):
        super().__init__(1)
        self.tasks = []  # of each scan

    def slots(self):
        return Slots(1, 1, local=True)

    def bag(self, partitions):
        self.tasks.append(len(partitions))
        return MemoryBag(self, [partial(list, items) for items in partitions])

    def union(self, bags):
        return MemoryBag(self, [bag.only(range(at, at + 1)).collect for bag in bags for at in range(bag.partitions)])


def contents(documents):
    rows = [
        (*map(str, row.values()), int(key), int(document_key))
        for batch in documents.stream(copy)
        for row, key, document_key in zip(batch.columns.to_pylist(), batch.keys, batch.document_keys, strict=True)
    ]
    return sorted(rows), sorted(documents.rejects())


def read(path, host=None, **settings):
    """The documents and the rejects, or the error. Without a host, as the memory engine reads them."""
    settings = parse_settings({"bad_records": "skip", "keep_text": "full"} | settings)
    sources = [Source(str(path), path.name, path.suffix[1:], path.stat().st_size, weight=2.0)]
    if host:
        chunks = host.union(file_chunks(host, sources, settings))
    else:
        chunks = MemoryBag.of([files.weighted(chunk, 2.0) for chunk in files.parse_local(sources, settings)], 1)
    try:
        with Documents.read(None, chunks, settings, ["kind"], joined) as documents:
            return contents(documents)
    except InputError as error:
        return str(error)


@pytest.fixture
def cut_every(monkeypatch):
    return lambda size: monkeypatch.setattr(scanning, "_PIECE_BYTES", (size, size))


@pytest.fixture
def small_samples(monkeypatch):
    """So that a hundred rows have all that a large file has: first rows, later blocks and counts that fill up."""
    monkeypatch.setattr(delimited, "_SAMPLE_LINES", 8)
    monkeypatch.setattr(totals, "_SUMMED_ROWS", 6)
    monkeypatch.setattr(escapes, "_ENOUGH", 30)


@pytest.fixture
def bytes_read(monkeypatch):
    counts = Counter()

    class Counted(io.FileIO):
        def readinto(self, buffer):
            size = super().readinto(buffer)
            counts[Path(self.name).name] += size
            return size

    for module in (scanning, files):
        monkeypatch.setattr(module, "open_file", lambda path: io.BufferedReader(Counted(path)))
    return counts


TEXTS = [
    *('"oak\nelm"', '"oak\r\n\r\n7,ash,8\nelm\n"', '"a\n1,b,2\n2,c,3\n3,d"', '"' + "long\n" * 30 + '"', '"a\rb"'),
    *('"say ""oak"""', r'"say \"oak\", elm"', r'"C:\"', '"never closed', 'closed"', '5" nail', '"a"b', "a,b,c"),
    *(r"one\nTwo", r"docs\notes", r"C:\new\table", r"\N", "NULL", "NA", '"NA"', "", "Total", "дуб"),
]
KINDS = ["NA", "NA", "EU", "7", "TRUE", "some word", '"NA"', "NULL", ""]
ROWS = ["", ",,", "id,text,kind", "\ufeffid,text,kind", "Total,,9", "Total,5,9999", "Total,5,1", "(3 rows)", '"', "9"]


def awkward_table(chance):
    """Each has only a few oddities, since one that makes its pieces unsound would hide the others."""
    texts, kinds, rows = (chance.sample(some, chance.randint(0, 4)) for some in (TEXTS, KINDS, ROWS))
    quote, kind = chance.choice(["", "", '"']), chance.choice(["3", "EU", '"elm"'])
    rate = chance.choice([0.03, 0.2, 0.6])

    def pick(odd, usual):
        return chance.choice(odd) if odd and chance.random() < rate else usual

    names = [chance.choice(["id", "number"]), "text", "kind"]
    lines = [chance.choice(["", "\ufeff", "A title\n\n"]) + ",".join(quote + name + quote for name in names)]
    for row in range(chance.randint(20, 90)):
        lines.append(pick(rows, f"{row},{pick(texts, f'{quote}oak w{row}{quote}')},{pick(kinds, kind)}"))
    end = chance.choice(["\n", "\r\n"])
    return end.join(lines) + chance.choice([end, ""])


def check_any_cut(seed, folder, monkeypatch):
    """Gives the tasks of each scan."""
    chance = random.Random(seed)
    text, is_tsv = awkward_table(chance), chance.random() < 0.3
    path = write(folder / ("in.tsv" if is_tsv else "in.csv"), (text.replace(",", "\t") if is_tsv else text).encode())
    monkeypatch.setattr(scanning, "_PIECE_BYTES", (chance.choice([60, 200, 400]),) * 2)
    monkeypatch.setattr(scanning, "_FILE_COST", 0)
    monkeypatch.setattr(pieces, "_OVERLAP", chance.choice([0, 40, 1000]))
    monkeypatch.setattr(pieces, "_FIRST_CHARACTERS", chance.choice([1, 1000]))
    settings = {"keep_columns": ["kind"], "bad_records": chance.choice(["skip", "skip", "skip", "stop"])}
    host = Host()
    assert read(path, host, **settings) == read(path, **settings), seed
    return host.tasks


def test_any_cut_of_an_awkward_table_gives_the_uncut_result(tmp_path, monkeypatch, small_samples):
    scans = Counter(len(check_any_cut(seed, tmp_path, monkeypatch)) for seed in range(80))
    assert scans[1] > 30  # Most are not left to one task, which would prove nothing.
    assert max(scans) <= 4


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("oak,3", "oak,NA"),  # NA turns out to be a gap,
        ("NA,3\n1,a b,3", "oak,NA\n1,oak,EU"),  # or a code
        ("oak,3", r"one\nTwo,3"),
        (r"one\nTwo,3", r"C:\new\table,3"),
    ],
)
def test_later_rows_that_change_a_meaning_leave_the_file_to_one_task(tmp_path, cut_every, small_samples, first, later):
    cut_every(300)
    path = write(tmp_path / "in.csv", "n,text,kind\n" + f"1,{first}\n" * 12 + f"1,{later}\n" * 60)
    host = Host()
    assert read(path, host, keep_columns=["kind"]) == read(path, keep_columns=["kind"])
    assert host.tasks[-1] == 1 < host.tasks[0]


def test_a_total_is_the_sum_of_rows_in_all_pieces(tmp_path, cut_every, monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE_LINES", 8)
    monkeypatch.setattr(pieces, "_FIRST_CHARACTERS", 1)
    cut_every(300)
    path = write(tmp_path / "in.csv", "name,text,size\n" + "a,oak,2\n" * 100 + "Total,5,200\n")
    assert len(read(path, Host())[0]) == 100


def test_a_later_way_of_escaping_quotes_reaches_all_pieces_below(tmp_path, cut_every, small_samples):
    cut_every(300)
    rows = ["n,text", *["1,oak"] * 60, r'2,"say \"oak\", elm"', *[r'3,"oak\\elm"'] * 90]
    path = write(tmp_path / "in.csv", "\n".join(rows))
    host = Host()
    assert read(path, host) == read(path)
    assert host.tasks == [5, 3]


def test_quotes_that_are_never_closed_count_against_the_whole_file(tmp_path, cut_every, small_samples, monkeypatch):
    for module in (splitting, pieces):
        monkeypatch.setattr(module, "ALLOWANCE", 30_000)
    cut_every(1000)
    path = write(tmp_path / "in.csv", "n,text\n" + "1,oak\n" * 20 + ('a","b\n' * 70 + '"x\n') * 12)
    assert "never closed" in read(path) == read(path, Host())


def test_only_the_piece_that_starts_inside_a_long_cell_is_read_again(tmp_path, cut_every, small_samples):
    cut_every(1000)
    rows = "1,oak\n" * 230
    path = write(tmp_path / "in.csv", "n,text\n" + rows + '2,"' + "a line, and more\n" * 70 + '"\n' + rows)
    host = Host()
    assert read(path, host) == read(path)
    assert host.tasks == [4, 1]


@pytest.mark.parametrize("encoding", ["utf-16", "iso2022_kr"])
def test_a_file_whose_lines_cannot_be_decoded_apart_is_not_cut(tmp_path, cut_every, encoding):
    cut_every(1000)
    path = write(tmp_path / "in.csv", ("n,text\n" + "1,oak 참나무\n" * 300).encode(encoding))
    host = Host()
    assert read(path, host, encoding=encoding) == read(path, encoding=encoding)
    assert host.tasks == [1]


def rows_of(format, count, odd=None):
    """Texts with line breaks, and no ids. `odd` has other cells for some rows."""
    rows = [{"text": f'oak, "w{row}"\nelm', "at": "2024-03-15"} | (odd or {}).get(row, {}) for row in range(count)]
    if format == "jsonl":
        return "".join(json.dumps(row) + ["\n", "\r\n", "\r", "\n\n"][at % 4] for at, row in enumerate(rows))
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_several_tasks_read_a_file_about_once(tmp_path, cut_every, small_samples, bytes_read, format):
    path = write(tmp_path / f"in.{format}", rows_of(format, 2000, {row: {"pad": " " * 2000} for row in range(2000)}))
    cut_every(size := path.stat().st_size // 4)
    host = Host()
    assert len(read(path, host)[0]) == 2000
    assert host.tasks == [4]
    assert 4 * size <= bytes_read[path.name] < 4 * size * (1.02 if format == "jsonl" else 1.1)


@pytest.mark.parametrize("format", ["jsonl", "csv"])
@pytest.mark.parametrize("date", ["never", "03/04/2024", "26-Feb-65", "\udcff"])
def test_a_message_names_the_first_fault_by_its_true_line(tmp_path, cut_every, small_samples, format, date):
    cut_every(1000)
    text = rows_of(format, 150, {40: {"at": "?"}, 120: {"at": "?"}}).replace("?", date)
    path = write(tmp_path / f"in.{format}", text.encode(errors="surrogateescape"))
    message = read(path, date_column="at", bad_records="stop")
    assert isinstance(message, str)
    assert read(path, Host(), date_column="at", bad_records="stop") == message


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_chunks_that_are_dealt_out_keep_their_piece(tmp_path, cut_every, small_samples, monkeypatch, format):
    cut_every(1000)
    monkeypatch.setattr(scanning.Scan, "lopsided", True)
    monkeypatch.setattr("hartm_spark.inputs.records._CHUNK_CHARACTERS", 300)
    path = write(tmp_path / f"in.{format}", rows_of(format, 100, {80: {"at": "never"}}))
    assert read(path, Host(), date_column="at") == read(path, date_column="at")


def test_a_table_that_comes_through_hadoop_is_not_cut(cut_every):
    cut_every(1000)
    host = Host()
    for has_hadoop in (False, True):
        host.has_hadoop = has_hadoop
        scan = scanning.Scan(host, [Source("s3a://bucket/a.csv", "a.csv", "csv", 10**6)], parse_settings({}), 2)
        assert scan.is_cut != host.has_hadoop


def test_spark_joins_pieces_as_the_memory_engine_reads_files(spark, tmp_path, cut_every):
    cut_every(100_000)
    odd = {1500: {"text": "a line\n" * 8000}, 3000: {"at": "never"}}  # The cut falls inside that text.
    path = write(tmp_path / "in.csv", rows_of("csv", 3200, odd).encode())

    def read_with(engine):
        with reading(Request([str(path)], [{"engine": engine, "bad_records": "skip", "date_column": "at"}])) as read:
            return contents(read.documents), read.documents.chunks.partitions

    assert read_with("spark") == (read_with("memory")[0], 3)  # two pieces, and one of them again


def test_a_table_with_no_header_is_cut_like_any_other(tmp_path, cut_every, small_samples):
    cut_every(500)
    path, host = write(tmp_path / "in.csv", "".join(f"tree;'oak; w{row}'\n" for row in range(200))), Host()
    whole = read(path, header=False, text_column="2")
    assert len(whole[0]) == 200
    assert read(path, host, header=False, text_column="2") == whole
    assert len(host.tasks) == 1 < host.tasks[0]
