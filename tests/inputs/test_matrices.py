"""UCI, Matrix Market and BigARTM batches."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hartm_spark import InputError
from hartm_spark.inputs.formats.protobufs import decode
from tests.inputs.helpers import bags, parse

D = "@default_class"
BODY = "3 1 1\r\n1 2 2.5\r\n"
BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("format", "text", "vocabulary"),
    [
        ("uci", f"3\n2\n2\n{BODY}", "oak\nelm"),
        ("uci", f"% a note\n3     \n2\n2\n{BODY.strip()}", "oak\nelm"),
        ("mm", f"{BANNER}3 2 2        \n{BODY}", "oak\nelm"),
        ("mm", f"{BANNER}3 2 2\n{BODY}", "3\n1\telm\t1\n0\toak\t1"),
    ],
)
def test_a_matrix_keeps_its_empty_rows_and_its_words(format, text, vocabulary):
    expected = [{(D, "elm"): 2.5}, {}, {(D, "oak"): 1}]
    assert bags(parse(text, format, vocabulary).batch) == [
        (f"in.{format}:{d}", bag) for d, bag in enumerate(expected, 1)
    ]


@pytest.mark.parametrize(
    ("text", "vocabulary", "message"),
    [
        (f"3\n2\n3\n{BODY}", "oak\nelm", "cut short"),
        (f"3\n2\n2\n{BODY}", "oak", "vocabulary names 1"),
        ("oak", "", "not a"),
    ],
)
def test_a_damaged_matrix_is_refused(text, vocabulary, message):
    with pytest.raises(InputError, match=message):
        parse(text, "uci", vocabulary)


KEYS = [("text", "дуб"), ("text", "elm"), ("tag", "elm")]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from(KEYS), st.integers(1, 999)), min_size=1, max_size=4), st.booleans())
def test_a_bigartm_batch_round_trips_in_both_layouts(documents, legacy):
    batch = decode("Batch", b"", "")
    batch.class_id.extend(modality.encode() for modality, _ in KEYS)
    batch.token.extend(token.encode() for _, token in KEYS)
    for number, bag in enumerate(documents):
        if legacy:
            batch.item.add(id=number).field.add(token_id=map(KEYS.index, bag), token_count=bag.values())
        else:
            batch.item.add(title=b"%d" % number, token_id=map(KEYS.index, bag), token_weight=bag.values())
    data = batch.SerializeToString()
    assert bags(parse(data, "bigartm").batch) == [(str(number), bag) for number, bag in enumerate(documents)]
    with pytest.raises(InputError, match="cut short"):
        parse(data[:-1], "bigartm")


@pytest.mark.parametrize(("format", "head"), [("uci", "3\n2\n2\n"), ("mm", f"{BANNER}3 2 2\n")])
def test_a_vocabulary_with_a_heading_is_refused(format, head):
    with pytest.raises(InputError, match=r"has 2 words, but its vocabulary names 3"):
        parse(head + BODY, format, "term\noak\nelm")


@pytest.mark.parametrize(
    ("vocabulary", "expected"),
    [
        ("red oak\nelm", [(D, "red oak"), (D, "elm")]),
        ("red oak\nwych elm", [(D, "red oak"), (D, "wych elm")]),
        ("red oak\nwych elm @tag", [(D, "red oak"), ("@tag", "wych elm")]),
        ("oak text\nelm tags", [("text", "oak"), ("tags", "elm")]),
    ],
)
def test_a_vocabulary_line_is_a_phrase_unless_it_ends_in_a_modality(vocabulary, expected):
    assert list(bags(parse("1\n2\n2\n1 1 1\n1 2 1", "uci", vocabulary).batch)[0][1]) == expected


def test_a_uci_header_may_count_tokens():
    assert bags(parse("1\n2\n7\n1 1 3\n1 2 4\n", "uci", "oak\nelm").batch)[0][1] == {(D, "oak"): 3, (D, "elm"): 4}
