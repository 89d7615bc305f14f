"""The file-system seam, on the local disk and through Hadoop, and what a path without a scheme means."""

import gzip
import zipfile
from unittest import mock

import pytest

from hartm_spark.engines import choice
from hartm_spark.inputs.finding import listing
from hartm_spark.inputs.finding.find import find_inputs
from hartm_spark.paths import LOCAL, Location
from hartm_spark.settings import Settings
from tests.cli.helpers import ONE_TOPIC, write

ARTICLE = '<doc id="1" url="u" title="Oak">\noak\n</doc>\n'  # Only its first line tells its format.


def mounted(spark, folder):
    """The folder under a name that only Hadoop can open."""
    table = "".join(filter(str.isalnum, folder.name.lower()))
    spark.sparkContext._jsc.hadoopConfiguration().set(f"fs.viewfs.mounttable.{table}.link./d", folder.as_uri())
    return f"viewfs://{table}"


@pytest.fixture(params=["local", pytest.param("hadoop", marks=pytest.mark.spark)])
def root(request, tmp_path):
    write(tmp_path / "a [1]/deep/one.txt", "one")
    write(tmp_path / "a [1]/two.txt", "two!")
    if request.param == "local":
        return choice.locate(str(tmp_path))
    return choice.locate(mounted(request.getfixturevalue("spark"), tmp_path) + "/d")


def test_listing_and_reading(root):
    folder = root / "a [1]"
    assert sorted(folder.children()) == ["deep", "two.txt"]
    assert (folder / "two.txt").children() is None
    assert folder.files() == {(folder / "deep/one.txt").path: 3, (folder / "two.txt").path: 4}
    assert [match.name for match in (root / "a*/t*").matches()] == ["two.txt"]
    assert ((folder / "two.txt").read_bytes(), (folder / "two.txt").read_bytes(2)) == (b"two!", b"tw")
    with folder.downloaded() as local:
        assert (local / "deep/one.txt").read_text() == "one"


def found(top, pattern):
    sources = find_inputs(choice.locate, [top + pattern], Settings()).sources
    return [(source.path.removeprefix(top), source.format, source.size) for source in sources]


@pytest.mark.parametrize(
    ("name", "pattern", "text"),
    [
        ("{}.txt", "", "oak"),
        ("{}/deep/a.txt", "", "oak"),
        ("{}.txt", "/*.txt", "oak"),
        ("{}/a.txt", "/*", "oak"),
        ("{}/a.txt", "/*/a.txt", "oak"),
        ("{}/a.txt", "/*/*.txt", "oak"),
        ("wiki_{}", "", ARTICLE),
    ],
)
def test_more_files_take_no_more_calls_to_the_jvm(spark, tmp_path, name, pattern, text):
    top = mounted(spark, tmp_path)
    client = spark.sparkContext._gateway._gateway_client

    def calls(files):
        for number in range(files):
            write(tmp_path / str(files) / name.format(number), text)
        with mock.patch.object(client, "send_command", wraps=client.send_command) as send:
            assert len(found(f"{top}/d/{files}", pattern)) == files
        # The others free Java's objects, whenever Python collects its garbage.
        return sum(not call.args[0].startswith("m\n") for call in send.call_args_list)

    calls(1)  # The first listing compiles the loops.
    assert 0 < calls(12) == calls(40)


@pytest.mark.parametrize("pattern", ["", "/*", "/*.txt", "/*/*", "/*/a,b.txt"])
def test_hadoop_finds_odd_names_as_the_local_disk_does(spark, tmp_path, monkeypatch, pattern):
    monkeypatch.setattr("hartm_spark.engines.spark.hadoop._PAGE", 4)
    names = ["a,b", "a b ", "100%", "%41", "a\nb", 'a"\\n', "a#b?", "{a}", "дуб🌳", "_a", ".a"]
    for name in names:
        write(tmp_path / f"{name}.txt", name)
        write(tmp_path / name / "a,b.txt", "")
    write(tmp_path / "_temporary/a,b.txt", "never committed")
    (tmp_path / "empty").mkdir()

    def shown(top):  # Python's wildcards pass over a leading dot, and Hadoop's do not.
        return [file for file in found(top, pattern) if not (pattern and file[0].startswith("/.a/"))]

    on_disk = shown(str(tmp_path))
    assert len(on_disk) >= len(names) - 1
    assert shown(mounted(spark, tmp_path) + "/d") == on_disk


def test_every_file_is_looked_into_once_a_name_has_misled(root, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "_BATCH_BYTES", 3 * len(ARTICLE))
    articles = {f"wiki_{number:02}" for number in range(20)}
    for name in articles:
        write(tmp_path / "wiki" / name, ARTICLE)
    write(tmp_path / "wiki/wiki_15a", "no article")
    write(tmp_path / "wiki/wiki_20.gz", gzip.compress(ARTICLE.encode()))
    with zipfile.ZipFile(tmp_path / "wiki/x.zip", "w") as archive:
        archive.writestr("wiki_21", ARTICLE)
    formats = {path: format for path, format, _ in found(f"{root}/wiki/", "")}
    assert formats == dict.fromkeys(articles | {"wiki_20.gz", "x.zip/wiki_21"}, "wikiextractor")


def test_a_rename_replaces_a_file_but_never_enters_a_folder(root):
    folder = root / "a [1]"
    (root / "b").make_folder()
    with pytest.raises(OSError, match=r"rename|not empty"):
        (root / "b").rename(folder)
    (folder / "deep/one.txt").rename(folder / "two.txt")
    assert (folder / "two.txt").read_bytes() == b"one"
    folder.rename(root / "b")
    assert sorted((root / "b").children()) == ["deep", "two.txt"]


def test_deleting_takes_a_name_literally(root):
    (root / "a 1").make_folder()
    (root / "a [1]").delete()
    (root / "absent").delete()
    assert root.children() == ["a 1"]


def test_every_command_puts_a_path_without_a_scheme_on_the_default_file_system(hartm, spark, tmp_path):
    write(tmp_path / "in.jsonl", '{"text": "oak"}')
    conf = spark.sparkContext._jsc.hadoopConfiguration()
    before = conf.get("fs.defaultFS")
    conf.set("fs.defaultFS", mounted(spark, tmp_path))
    try:
        hartm("train", "/d/in.jsonl", "--out", "/d/model", *ONE_TOPIC)
        hartm("rename", "/d/model", "L1T1", "Trees")
        assert "Trees" in hartm("show", "/d/model").out
        hartm("export", "/d/model", "--out", "/d/topics.csv")
        assert "Trees" in hartm("show", (tmp_path / "model").as_uri()).out
    finally:
        conf.set("fs.defaultFS", before)
    assert "Trees" in (tmp_path / "topics.csv").read_text()


def test_hadoops_settings_are_noticed_without_a_jvm(tmp_path, monkeypatch):
    monkeypatch.delitem(choice.sys.modules, "pyspark", raising=False)  # as in a process that has not started Spark
    for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR", "SPARK_HOME", "PYSPARK_SUBMIT_ARGS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert not choice._default_may_be_remote()
    write(tmp_path / "core-site.xml", "<name>fs.defaultFS</name>")
    assert choice._default_may_be_remote()


@pytest.mark.parametrize("root", ["s3a://bucket/", "hdfs:/", "/"])
def test_the_parent_of_a_top_folder_is_the_whole_root(root):
    assert Location(LOCAL, f"{root}model").parent.path == root
