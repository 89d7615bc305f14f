"""What a fault of the input says, as data."""

import pickle

import pytest

from hartm_spark.cli.app import flags_of
from hartm_spark.cli.spelling import with_flags
from hartm_spark.corpus.survey import Survey
from hartm_spark.errors import InputError
from hartm_spark.inputs import files
from hartm_spark.inputs.edges import read_edges
from hartm_spark.inputs.finding.find import find_inputs
from hartm_spark.inputs.objects import from_documents
from hartm_spark.paths import on_local_disk
from hartm_spark.settings import parse_settings
from tests.cli.helpers import write

SETTINGS = parse_settings({})


@pytest.mark.parametrize(
    ("data", "place", "flag", "argument"),
    [
        ("text\nдуб".encode("cp1251"), "a.csv", "--encoding cp1251", "encoding='cp1251'"),
        (b'id,text\n1,"oak" elm\n', "a.csv, line 2", "--set quoting=false", "quoting=False"),
        (b"id,body\n1,oak\n", "a.csv", "--text-column body", "text_column='body'"),
    ],
)
def test_a_fault_comes_back_from_an_executor_for_each_face_to_spell(tmp_path, data, place, flag, argument):
    inputs = find_inputs(on_local_disk, [str(write(tmp_path / "a.csv", data))], SETTINGS)
    survey = Survey.of(files.parse_local(inputs.sources, SETTINGS))
    with pytest.raises(InputError) as raised:
        pickle.loads(pickle.dumps(survey)).check(SETTINGS, ())
    assert raised.value.place == f"{tmp_path}/{place}"
    assert flag in with_flags(raised.value, flags_of("train"))
    assert argument in str(raised.value)


@pytest.mark.parametrize("name", ["absent", "empty", "a.txt", "docword.a.txt"])
def test_a_file_url_is_named_as_a_path(tmp_path, name):
    (tmp_path / "empty").mkdir()
    write(tmp_path / "a.txt", "oak")
    write(tmp_path / "docword.a.txt", "1 1 1")
    with pytest.raises(InputError) as raised:
        find_inputs(on_local_disk, [(tmp_path / name).as_uri()], SETTINGS)
    assert raised.value.place == str(tmp_path / name)
    assert "file:/" not in str(raised.value)


def test_documents_in_memory_are_a_place_too():
    with pytest.raises(InputError, match=r"^the documents: no column 'text'; found body; .*text_column='body'$"):
        from_documents([{"body": "old oak"}], SETTINGS)


def test_a_file_of_edges_is_not_given_the_cures_of_documents(tmp_path):
    with pytest.raises(InputError, match="no column 'source'; found from, to; edges must be") as raised:
        read_edges(str(write(tmp_path / "a.csv", "from,to\noak,elm\n")))
    assert "text_column" not in str(raised.value)
