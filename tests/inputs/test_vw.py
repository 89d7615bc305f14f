import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.settings import Settings
from hartm_spark.storage import count_files as writers
from hartm_spark.text.tokens import TokenBatch
from tests.inputs.helpers import bags, parse

D = "@default_class"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p |m oak:2\nq |m elm:3 ash", [("p", {("m", "oak"): 2}), ("q", {("m", "elm"): 3, ("m", "ash"): 1})]),
        ("p |@k red | y y:2 дуб:0.5\n", [("p", {("@k", "red"): 1, (D, "y"): 3, (D, "дуб"): 0.5})]),
        ("p |k red\nq y", [("p", {("k", "red"): 1}), ("q", {(D, "y"): 1})]),
        ("\ufeff p\t ftp://a.b/c  odds:x:3 \r\n\r\n", [("p", {(D, "ftp://a.b/c"): 1, (D, "odds:x"): 3})]),
        ("p a: :7 b|c", [("p", {(D, "a:"): 1, (D, ":7"): 1, (D, "b|c"): 1})]),
        ("p |m jet:4 |k jet", [("p", {("m", "jet"): 4, ("k", "jet"): 1})]),
        ("p\nq:-1 a:0 b:1e2", [("p", {}), ("q:-1", {(D, "b"): 100})]),
        ("\n|m a", [("in.vw:2", {("m", "a"): 1})]),
        (
            "дуб:2 a:255 b:256 c:007 d:2x e:2:3",
            [("дуб:2", {(D, "a"): 255, (D, "b"): 256, (D, "c"): 7, (D, "d:2x"): 1, (D, "e:2"): 3})],
        ),
        ("p |m:2 a:200 |k:0 b |m a", [("p", {("m", "a"): 401})]),
        ("p e\u0301 é", [("p", {(D, "é"): 2})]),
    ],
)
def test_lines(text, expected):
    parsed = parse(text, "vw")
    assert (bags(parsed.batch), parsed.rejects) == (expected, [])


@pytest.mark.parametrize("field", ["elm:-3", "elm:nan", "elm:inf", "elm:1e30", "||", "x" * 3000])
def test_a_bad_field_rejects_its_document_and_no_other(field):
    parsed = parse(f"p oak\nq ash {field}\nr fir\n", "vw")
    assert [name for name, _ in bags(parsed.batch)] == ["p", "r"]
    [reject] = parsed.rejects
    assert str(reject.error()).startswith("in.vw, line 2: in document q, ")
    assert reject.record == f"q ash {field}"
    assert field in str(reject.reason) or "limit" in str(reject.reason)


def test_a_line_may_have_more_distinct_tokens_than_the_first_table_holds():
    counts = {f"a-long-beginning-{number}": number % 300 + 1 for number in range(3000)}
    parsed = parse("p " + " ".join(f"{token}:{count}" for token, count in counts.items()), "vw")
    assert bags(parsed.batch) == [("p", {(D, token): count for token, count in counts.items()})]


TOKEN = st.text("abяé:|/1.", min_size=1, max_size=6).filter(lambda token: token[0] != "|")
BAG = st.dictionaries(st.tuples(st.sampled_from(["text", "@tag"]), TOKEN), st.sampled_from([0.25, 1, 3, 70_000]))


def spelled(documents):
    return "\n".join(
        f"d{d} " + " ".join(f"|{m} {t}:{n}" for (m, t), n in bag.items()) for d, bag in enumerate(documents)
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(BAG, min_size=1, max_size=6))
def test_what_is_written_is_read_and_survives_a_prepared_corpus(documents):
    batch = parse(spelled(documents), "vw").batch
    stored = TokenBatch.from_bytes(batch.to_bytes())
    assert [bag for _, bag in bags(stored)] == documents
    assert stored.keys.tolist() == batch.keys.tolist()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(BAG, min_size=1, max_size=6).filter(any))
def test_exports_read_back_as_the_same_counts(documents):
    batch = parse(spelled(documents), "vw").batch
    pipeline = fit_pipeline(MemoryCollection([batch]), Settings())
    counts, tokens = pipeline.count(batch), writers.spellings(pipeline)
    modalities = pipeline.vocabulary["modality"].to_pylist()
    expected = [{(modalities[w], tokens[w]): n for w, n in enumerate(row) if n} for row in counts.toarray()]
    assert [sum(bag.values()) for bag in expected] == [sum(bag.values()) for bag in documents]

    vw = writers.vw_lines(counts, map(str, range(len(batch))), pipeline, pa.array(tokens))
    assert [bag for _, bag in bags(parse(vw, "vw").batch)] == expected
    uci = f"{len(batch)}\n{len(tokens)}\n{counts.nnz}\n{writers.uci_lines(counts, 1)}"
    vocabulary = "\n".join(f"{token} {modality}" for token, modality in zip(tokens, modalities, strict=True))
    assert [bag for _, bag in bags(parse(uci, "uci", vocabulary).batch)] == expected
