"""Whatever a file holds, a reader gives documents, rejects or an InputError, and does linear work."""

# ruff: noqa: E501

import csv
import io
import os
import random
from collections import Counter
from contextlib import suppress

import pyarrow as pa
import pytest

from hartm_spark import InputError
from hartm_spark.inputs.records import Source
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import parse_settings
from tests.inputs.helpers import bags, parse
from tests.inputs.made_files import WRITERS
from tests.inputs.test_exports import CITATIONS
from tests.inputs.test_tables import saved, workbook

ROW = '{"id": 1, "text": ["An oak fell.", "elm"], "tags": "[\'a b\' \'c\']", "when": "5 Mar 2024", "a": {"b": [{"c": 1}]}}'
SEEDS = {
    "csv": 'Title\nid,text,tags,when\n1,"oak ""a""\nelm","{a,""b c""}",2024-03-05\n2,"fir \\"b\\"",[1 2],202403051200\n',
    "tsv": "id\ttext\ttags\twhen\n1\t\"oak\t('a',)\t5/13/2024\n2\telm\"\ta;b\t2019.0\n",
    "jsonl": f'{ROW}\n{{"text": {{"size": 2, "indices": [1], "values": [2]}}}}\n',
    "json": f'{{"data": [{ROW}], "columns": ["text"], "text": {{"0": "oak"}}, "index": [1]}}',
    "vw": "1 2.0 'p|m:2 oak:2 elm |k a\nq |m fir:1e2 | b\n",
    "mallet": "1\ta\toak\n2 b elm\n",
    "lines": "oak\nelm\n",
    "wikiextractor": '<doc id="1" url="u" title="A">\nA\n\noak\n</doc>\n',
    "uci": "2\n2\n2\n1 1 3\n2 2 1\n",
    "mm": "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 3\n2 2 1\n",
} | {name: CITATIONS[name] for name in ("wos", "pubmed", "ris")}
PIECES = [*"\"'\\\n\r\t ,;|:[]{}-.0\0\ufeffé", "null", "text", "9" * 20, "1e999", "\\ud83d", "ER", "</doc>", "[]", "{}"]
SETTINGS = [{}, {"modalities": {"tags": None}, "date_column": "when", "keep_columns": "a.b.c"}, {"text_column": "a.b"}]
TRIALS = int(os.environ.get("HARTM_FUZZ_TRIALS", 150))


def damaged(data, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(data) + 1)
        other = chance.randrange(len(data) + 1)
        new = chance.choice([b"", chance.choice(PIECES).encode(), data[other : other + 12], chance.randbytes(1)])
        data = data[:start] + new + data[start + chance.choice([0, 0, 1, 3, 9]) :]
    return data[: chance.choice([None, None, None, chance.randrange(len(data) + 1)])]


def binary_seed(format):
    if format in WRITERS:
        return WRITERS[format](["oak <b>é</b> \\'e", "elm\nash"])
    if format == "excel":
        return saved(workbook(one=[["text"], ["oak"]]))
    table = pa.table({"text": ["oak", "elm"], "tags": [["a"], []]})
    file = pa.BufferOutputStream()
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue().to_pybytes()


@pytest.mark.parametrize("format", [*SEEDS, *WRITERS, "excel", "arrow"])
def test_damaged_files_give_documents_or_an_input_error(format):
    chance = random.Random(format)
    seed = SEEDS[format].encode() if format in SEEDS else binary_seed(format)
    outcomes = set()
    for trial in range(TRIALS):
        data = damaged(seed, chance) if trial % 20 else chance.randbytes(trial % 50)
        try:
            parsed = parse(data, format, "oak\nelm", **chance.choice(SETTINGS))
            is_refused = parsed.rejects and format in WRITERS  # A whole file may be one broken record.
            outcomes.add("documents" if parsed.batch else "error" if is_refused else "nothing")
        except InputError as error:
            outcomes.add("error" if f"in.{format}" in str(error) or "text column" in str(error) else str(error))
    assert "error" in outcomes
    assert outcomes <= {"documents", "nothing", "error"}


@pytest.mark.parametrize("format", WRITERS)
def test_each_word_that_was_written_is_read_once(format):
    chance = random.Random(format)
    trees = ["oak", "elm", "ash", "from", "subject", "note", "omitted", "stream"]
    for _ in range(20):
        # The first word differs, since a caption that repeats the one above is read once.
        lines = [[first, *chance.choices(trees, k=chance.randint(1, 9))] for first in chance.sample(trees, 3)]
        batch = parse(WRITERS[format]([" ".join(line) for line in lines]), format).batch
        found = sum((Counter(bag) for _, bag in bags(batch)), Counter())
        assert found == Counter(("text", word) for line in lines for word in line)


@pytest.mark.parametrize("format", sorted(WRITERS.keys() - {"mail"}))  # Its limit is on a message.
def test_a_file_over_the_limit_is_refused_unread(format):
    stream = io.BytesIO()
    stream.read = None
    source = Source("large", "large", format, 2**31)
    with pytest.raises(InputError, match=r"^large.*over the limit of [\d,]+ MiB"):  # noqa: PT012
        records = list(READERS[format].read(lambda: stream, source, parse_settings({})))
        raise READERS[format].parse(records, parse_settings({})).rejects[0].error()


@pytest.mark.parametrize("line", ['a","b\n', '1,"b\\"\n', '1,"b\n'])
def test_csv_lines_are_read_again_only_a_bounded_number_of_times(line, monkeypatch):
    counts = []
    reader = csv.reader

    def counting(lines, **dialect):
        return reader((counts.append(len(text)) or text for text in lines), **dialect)

    monkeypatch.setattr(csv, "reader", counting)
    monkeypatch.setattr("hartm_spark.inputs.formats.spreadsheets.delimited._SAMPLE_LINES", 10)
    text = "id,text\n" + line.replace("b", "b" * 500) * 2000
    with suppress(InputError):
        parse(text, "csv")
    assert sum(counts) < 15 * len(text)
