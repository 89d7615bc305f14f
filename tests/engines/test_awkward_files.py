"""Awkward files, folders, archives and tables give the right documents on both engines."""

import bz2
import gzip
import io
import json
import lzma
import shutil
import sys
import tracemalloc
import zipfile
from collections import Counter
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hartm_spark import InputError
from tests.cli.helpers import write
from tests.engines.test_sources import read_all, viewfs  # noqa: F401
from tests.inputs.helpers import bags
from tests.inputs.test_exports import CITATIONS
from tests.inputs.test_tables import saved, workbook

zstd = pytest.importorskip("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

ROWS = [{"id": "1", "text": "old oak"}, {"id": "2", "text": "elm"}]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
TREES = [("1", ["oak", "old"]), ("2", ["elm"])]


@pytest.fixture
def read(engine):
    return partial(read_all, engine=engine)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def as_parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


def long_zstd(data):
    """As `zstd --long=31` writes a stream, whose length it cannot know."""
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(data) + packer.flush()


SAME_DOCUMENTS = {
    "titled.csv": "Text\nid,text\n1,old oak\n2,elm\n",
    "spark.csv": 'id,text\n1,"\\"old\\", oak"\n2,elm\n',
    "survey.csv": 'id,text\nRow,Which?\n"{""ImportId"":""a""}","{""ImportId"":""b""}"\n1,old oak\n2,elm\n',
    "paragraphs.json": json.dumps([{"id": 1, "text": ["Old oak."]}, {"id": 2, "text": ["Elm"]}]),
    "wrapped.json": json.dumps({"found": 2, "items": ROWS}),
    "columns.json": '{"text": {"1": "old oak", "2": "elm"}}',
    "pretty.jsonl": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "labels.vw": "1 0.5 '1|text old oak\n-1 '2|text elm\n",
    "export.txt": "\ufeffFN Export\nVR 1.0\nPT J\nTI old\nAB oak\nUT 1\nER\nPT J\nTI elm\nUT 2\nER\nEF\n",
    "found.nbib": "PMID- 1\nTI  - old\n      oak\n\nPMID- 2\nAB  - elm\n",
    "list.ris": "TY  - JOUR\nID  - 1\nTI  - old oak\nER  - \nTY  - JOUR\nID  - 2\nAB  - elm\nER  - \n",
    "AA/wiki_07.bz2": bz2.compress(b'<doc id="1" title="O">\nold oak\n</doc>\n<doc id="2" title="E">\nelm\n</doc>\n'),
    "AB/wiki_08": JSONL,
    "book.xlsx": saved(workbook(one=[["Trees"], ["id", "text"], [1, "old oak"], [2, "elm"]])),
    "a.jsonl.xz": lzma.compress(JSONL),
    "a.jsonl.zst": long_zstd(JSONL),
    "a.zip": zipped({"../../x/a.jsonl.gz": gzip.compress(JSONL), "__MACOSX/x/._a.jsonl": "?", "README.txt": "?"}),
    "b.zip": zipped({"_data\\a.parquet": as_parquet(ROWS)}),
    "_data/_2024/a.jsonl": JSONL,
    "_raw/_old/a.parquet": as_parquet(ROWS),
}


def test_every_kind_of_file_gives_the_same_documents(read, tmp_path):
    for name, data in SAME_DOCUMENTS.items():
        write(tmp_path / "in" / name, data)
    before = sorted(tmp_path.rglob("*"))
    found = read(*(tmp_path / "in" / name.partition("/")[0] for name in SAME_DOCUMENTS))
    assert found == sorted(TREES * len(SAME_DOCUMENTS))
    assert sorted(tmp_path.rglob("*")) == before


def test_hadoop_paths_carry_archives_and_workbooks(tmp_path, viewfs):  # noqa: F811
    names = ["book.xlsx", "a.jsonl.xz", "a.jsonl.zst", "a.zip", "b.zip", "export.txt"]
    for name in names:
        write(tmp_path / name, SAME_DOCUMENTS[name])
    assert read_all(*(f"{viewfs}/{name}" for name in names)) == sorted(TREES * len(names))


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_members_name_is_read_as_macos_and_windows_write_it(tmp_path, encoding):
    name = "café.txt".encode(encoding)
    unmarked = zipped({"?" * len(name): "oak"}).replace(b"?" * len(name), name)
    assert read_all(write(tmp_path / "a.zip", unmarked), format="text") == [("café.txt", ["oak"])]


def test_csv_that_spark_wrote(spark, tmp_path):
    texts = ['a "b", c', '6"', 'x "y"\nz', "C:\\new", "end, \\", '"', 'p \\"q', "plain"]
    # In one file, since only an escaped quote shows that doubled backslashes are escapes too.
    frame = spark.createDataFrame(list(enumerate(texts)), ["id", "text"]).coalesce(1)
    frame.write.csv(str(tmp_path / "out"), header=True)

    def cells(batch):
        return [(row["id"], row["text"]) for row in batch.columns.to_pylist()]

    assert [text for _, text in read_all(tmp_path / "out", view=cells, keep_columns="text")] == texts


def test_a_fitted_stage_finds_a_nested_text_column(spark):
    from hartm_spark import HARTM

    frame = spark.createDataFrame([(("oak elm",),), (("oak fir",),), (("ash",),)], "post struct<body: string>")
    model = HARTM(levels=[1], maxIter=1, inputCol="post.body", settings={"min_df": 1, "max_df": 1.0}).fit(frame)
    assert [row.topicPath for row in model.transform(frame).collect()] == [["L1T1"]] * 3


def test_nested_fields_and_printed_tags(read, tmp_path):
    row = {"post": {"body": "oak"}, "marks": {"list": [{"tag": "red wine"}, {"tag": "tea"}]}}
    write(tmp_path / "a.jsonl", json.dumps(row))
    write(tmp_path / "b.parquet", as_parquet([row]))
    write(tmp_path / "c.csv", 'post.body,marks.list.tag\noak,[\'red wine\' \'tea\']\noak,"{""red wine"",tea}"\n')
    found = read(tmp_path, text_column="post.body", modalities={"marks.list.tag": None})
    assert [tokens for _, tokens in found] == [["oak", "red wine", "tea"]] * 4
    for name in ("a.jsonl", "b.parquet"):
        with pytest.raises(InputError, match=r"post\.body.*text_column='(post\.body|marks\.list\.tag)'$"):
            read(tmp_path / name, text_column="post.bdoy" if name == "a.jsonl" else "text")


def test_formats_that_need_a_setting(read, tmp_path):
    assert read(write(tmp_path / "a.txt", "1 tree old oak\n2 tree elm\n"), format="mallet") == TREES
    stray = write(tmp_path / "a.tsv", 'id\ttext\n1\t"old oak\n2\telm"\n')
    assert read(stray, quoting=False) == TREES
    with pytest.raises(InputError, match="quoting=False"):
        read(stray)
    with pytest.raises(InputError, match=r"found id, sort, body;.*text_column='body'"):
        read(write(tmp_path / "a.csv", "id,sort,body\n1,text,old oak\n2,film,red elm\n"))
    [(_, bag)] = read(write(tmp_path / "b.txt", CITATIONS["wos"]), view=bags, modalities={"keywords": None})
    assert bag["keywords", "red wine"] == 1


def test_a_matrix_in_an_archive_finds_its_vocabulary_and_checks_its_size(read, tmp_path):
    matrix = {"c/docword.c.txt": "1\n2\n2\n1 1 1\n1 2 1\n"}
    assert read(write(tmp_path / "a.zip", zipped(matrix | {"c/vocab.c.txt": "oak\nelm\n"})))[0][1] == ["elm", "oak"]
    write(tmp_path / "c/vocab.c.txt", "term\noak\nelm\n")
    with pytest.raises(InputError, match=r"docword\.c\.txt: it has 2 words, but .*vocab\.c\.txt names 3"):
        read(write(tmp_path / "c/docword.c.txt", matrix["c/docword.c.txt"]))


def test_a_saved_hugging_face_dataset(read, tmp_path):
    features = {"kind": {"_type": "ClassLabel", "names": ["bush", "tree"]}}
    table = pa.table(
        {"text": ["oak"], "kind": [1]}, metadata={"huggingface": json.dumps({"info": {"features": features}})}
    )
    write(tmp_path / "dataset_dict.json", '{"splits": ["train"]}')
    for name in ("state.json", "dataset_info.json"):
        write(tmp_path / "train" / name, "{}")
    for name in ("data-00000-of-00001.arrow", "cache-0a1b.arrow"):
        with pa.ipc.new_stream(tmp_path / "train" / name, table.schema) as writer:
            writer.write_table(table)
    assert read(tmp_path, modalities={"kind": None}) == [("data-00000-of-00001.arrow:1", ["oak", "tree"])]


def test_metadata_is_joined_by_file_name(read, tmp_path):
    for name, text in {"a/one.txt": "oak", "b/one.txt": "elm", "b/Two.txt": "fir", "three.txt": "ash"}.items():
        write(tmp_path / name, text)
    write(
        tmp_path / "metadata.csv",
        "\ufeffWho;File\r\nAnn;a\\one.txt\r\nBob;texts/b/one.txt\r\nCy;two\r\nDi;gone.txt\r\n",
    )
    assert read(tmp_path, modalities={"who": None}) == [
        ("a/one.txt", ["Ann", "oak"]),
        ("b/Two.txt", ["Cy", "fir"]),
        ("b/one.txt", ["Bob", "elm"]),
        ("three.txt", ["ash"]),
    ]


def test_a_metadata_file_that_names_no_texts_holds_documents_itself(tmp_path):
    write(tmp_path / "README.txt", "about")
    write(tmp_path / "metadata.csv", "id,text\n1,old oak\n2,elm\n")
    assert read_all(tmp_path) == TREES


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.csv.zst", "a.zip", "a.xlsx"])
def test_an_archive_that_unpacks_to_something_huge_is_refused_in_little_memory(name, tmp_path, monkeypatch):
    monkeypatch.setattr("hartm_spark.inputs.opening.compression.FREE_BYTES", 2**22)
    block = b'{"text": "a"}\n' * 2**20
    if name.endswith(("zip", "xlsx")):
        data = zipped({"a.jsonl": block})
    else:
        data = (gzip.compress(block) if name.endswith("gz") else zstd.compress(block)) * 200
    path = write(tmp_path / name, data)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=rf"{name}: it unpacks to over 200 times"):
            read_all(path)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.jsonl.xz", "a.jsonl.zst", "a.zip", "b.zip", "book.xlsx", "_raw/_old/a.parquet"])
def test_a_damaged_archive_gives_its_documents_or_an_input_error(name, tmp_path):
    data = SAME_DOCUMENTS[name]
    outcomes = Counter()
    for place in range(1, len(data), 1 + len(data) // 25):
        for number, damaged in enumerate((data[:place], data[:place] + b"\xff" + data[place + 1 :])):
            try:
                outcomes[len(read_all(write(tmp_path / f"{place}-{number}" / name, damaged)))] += 1
            except InputError:
                outcomes["refused"] += 1
    assert outcomes["refused"] > 20
    assert set(outcomes) <= {"refused", 2}


def trees(*texts, kind="a b"):
    return pa.table({"id": texts, "text": texts, "kind": [kind] * len(texts)})


@pytest.fixture
def delta(tmp_path):
    """A table in which ash was deleted and yew was overwritten."""
    deltalake = pytest.importorskip("deltalake")
    path = tmp_path / "lake/trees"
    deltalake.write_deltalake(path, trees("yew"), partition_by="kind")
    deltalake.write_deltalake(path, trees("oak", "ash"), mode="overwrite")
    deltalake.write_deltalake(path, trees("elm", kind="007"), mode="append")
    deltalake.DeltaTable(path).delete("text = 'ash'")
    return path


@pytest.fixture
def iceberg(tmp_path):
    """The same, copied away from where it was written."""
    sql = pytest.importorskip("pyiceberg.catalog.sql")
    catalog = sql.SqlCatalog("c", uri="sqlite:///:memory:", warehouse=(tmp_path / "first").as_uri())
    catalog.create_namespace("n")
    table = catalog.create_table("n.trees", trees("yew").schema)
    table.append(trees("yew"))
    table.overwrite(trees("oak", "ash"))
    table.append(trees("elm", kind="007"))
    table.delete("text = 'ash'")
    shutil.copytree(table.location().removeprefix("file://"), tmp_path / "lake/trees")
    return table


CURRENT = [("elm", ["007", "elm"]), ("oak", ["a b", "oak"])]


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_only_the_current_version_of_a_table_is_read(kind, engine, request, tmp_path):
    request.getfixturevalue(kind)
    tops = [f"{request.getfixturevalue('viewfs')}/lake/trees"] if engine == "spark" else []
    for top in tops or [tmp_path / "lake", tmp_path / "lake/trees", tmp_path / "lake/trees/*/*.parquet"]:
        assert read_all(top, modalities={"kind": None}, engine=engine) == CURRENT


def test_a_table_is_refused_without_its_library_or_one_of_its_files(delta, monkeypatch):
    shutil.rmtree(delta / "kind=007")
    with pytest.raises(InputError, match=r"incomplete: .*kind=007"):
        read_all(delta)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"hartm-spark\[delta\].*delta-spark connector"):
        read_all(delta)


def test_a_delta_table_with_deletion_vectors_names_its_connector(delta):
    lines = (delta / "_delta_log/00000000000000000002.json").read_text().splitlines()
    [add] = [action["add"] for action in map(json.loads, lines) if "add" in action]
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    write(delta / "_delta_log/00000000000000000004.json", json.dumps(protocol))
    assert read_all(delta, modalities={"kind": None}) == CURRENT
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": 34, "cardinality": 1}
    actions = [{"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": vector}}]
    write(delta / "_delta_log/00000000000000000005.json", "\n".join(map(json.dumps, actions)))
    with pytest.raises(InputError, match=r"deletion vectors.*delta-spark connector"):
        read_all(delta)


def test_an_iceberg_table_with_a_renamed_column_names_its_connector(iceberg):
    with iceberg.update_schema() as update:
        update.rename_column("kind", "sort")
    with pytest.raises(InputError, match=r"renamed.*iceberg-spark-runtime connector"):
        read_all(iceberg.location())
