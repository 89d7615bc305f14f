"""PDF, Word, subtitles, BibTeX and OpenAlex."""

import csv
import io
import json
import sys

import pytest

from hartm_spark import InputError
from hartm_spark.inputs.formats.papers import pdf as pdf_reader
from hartm_spark.inputs.opening import compression
from hartm_spark.inputs.values.inverted_index import text_of_index
from tests.inputs.helpers import parse, rows, texts, words
from tests.inputs.made_files import docx, inverted, paragraph, pdf, srt, zipped

PROPERTIES = {"title": "Trees", "author": "Lee, Ann", "date": "2024-03-13"}


def test_a_pdf_is_one_document_with_whole_words():
    data = pdf("The or-\nchard is well-\nknown", "", "elm")
    assert words(parse(data, "pdf").batch) == [("in.pdf", ["elm", "is", "known", "orchard", "the", "well"])]
    assert rows(data, "pdf")[0].items() >= PROPERTIES.items()


def test_word_gives_what_the_page_shows():
    box = f"<w:txbxContent>{paragraph('box')}</w:txbxContent>"
    body = [
        paragraph("or", "chard"),
        f"<w:tbl><w:tr><w:tc>{paragraph('left')}</w:tc><w:tc>{paragraph('right')}</w:tc></w:tr></w:tbl>",
        "<w:p><w:ins><w:r><w:t>new</w:t><w:tab/></w:r></w:ins><w:del><w:r><w:delText>old</w:delText></w:r></w:del>",
        "<w:moveFrom><w:r><w:t>moved</w:t></w:r></w:moveFrom><w:r><w:instrText>PAGE</w:instrText><w:t>oak</w:t></w:r>",
        f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></w:p>",
    ]
    [row] = rows(docx("".join(body), footnotes=paragraph("note"), header1=paragraph("head")), "docx")
    assert row.pop("text").split() == ["orchard", "left", "right", "new", "oak", "box", "note"]
    assert row == PROPERTIES


@pytest.mark.parametrize(
    ("format", "data", "reason"),
    [
        ("pdf", pdf(""), "no text; if it is a scan"),
        ("pdf", pdf("oak", "elm")[:-300], "cut short"),
        ("pdf", b"%PDF-1.4\n%%EOF", "damaged"),
        ("pdf", pdf("oak", "elm", "ash"), "limit of 2 pages"),
        ("pdf", pdf("oak", padding=10**6), "unpacks to over 200 times"),
        ("docx", docx(paragraph("oak"))[:-30], "cut short"),
        ("docx", docx("<w:p>"), "damaged"),
        ("docx", zipped({"a.txt": "oak"}), "not a Word file"),
        ("docx", b"\xd0\xcf\x11\xe0", "password"),
        ("docx", docx(" " * 10**6), "unpacks to over 200 times"),
        ("subtitles", "oak\n", "neither SRT nor WebVTT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_a_broken_record(format, data, reason, monkeypatch):
    monkeypatch.setattr(pdf_reader, "MAX_PAGES", 2)
    monkeypatch.setattr(compression, "FREE_BYTES", 10_000)
    [reject] = parse(data, format).rejects
    assert reject.file == f"in.{format}"
    assert reason in str(reject.reason)


def test_word_refuses_far_less_xml_than_an_archive_may_hold():
    assert "over 8 MiB" in str(rows(docx("<w:p/>" * 2_000_000), "docx")[0])


def test_pdf_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(InputError, match=r"hartm-spark\[documents\]"):
        rows(pdf("oak"), "pdf")


def test_srt_gives_only_what_is_said():
    cues = ['{\\an8}<font color="red">old</font> <i>oak</i>', "[Music] ♪", "- elm\n- ash", ">> 1984\nfir"]
    assert texts(srt(*cues).replace("\n", "\r\n"), "subtitles") == ["old oak elm ash 1984 fir"]


def test_webvtt_has_voices_notes_and_named_cues():
    data = (
        "WEBVTT - Trees\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:01.000 --> 00:02.000 align:start\n"
        "<v.loud Ann Lee>oak &amp; elm</v>\n\nNOTE check\n\n00:02.000 --> 00:03.000\n\nlast\n00:03.000 --> 00:04.000\n"
        "<v Bo><c.red>ash</c>"
    )
    assert rows(data, "subtitles") == [{"text": "oak & elm ash", "author": ["Ann Lee", "Bo"]}]


def test_rolling_captions_count_once():
    cues = [" \nold<00:00:01.500><c> oak</c>", "old oak\n ", "old oak\ntall", "old oak\ntall elm", "tall elm\nash"]
    data = "WEBVTT\n\n" + srt(*cues).replace(",", ".")
    assert texts(data, "subtitles") == ["old oak tall elm ash"]


def test_a_meetings_speakers_are_not_its_words():
    assert rows(srt("Ann Lee: oak", "Bo: elm", "ash"), "subtitles") == [
        {"text": "oak elm ash", "author": ["Ann Lee", "Bo"]}
    ]
    assert texts(srt("Note: oak", "elm", "ash"), "subtitles") == ["Note: oak elm ash"]
    captions = srt("ANN: oak", "elm", "ash", "fir", ">> DR. BO: yew")
    assert rows(captions, "subtitles") == [{"text": "oak elm ash fir yew", "author": ["ANN", "DR. BO"]}]


def test_a_report_keeps_what_stands_under_a_message_that_it_cites():
    lines = ["Exhibit four.", "From: Ann", "Sent: Monday", "Subject: Oak", "Findings follow."]
    [(_, found)] = words(parse(docx("".join(map(paragraph, lines))), "docx").batch)
    assert {"exhibit", "findings"} <= set(found)


def test_bibtex_has_the_columns_of_a_bibliography():
    data = r"""Scopus
@string{jt = "Tree Letters"}
@comment{jabref}
@Article{ Lee 2020,
  Author = {M{\"u}ller, A. and {Oak and Sons} and others}, Title = {{DNA} of \textit{Quercus}}, journal = jt,
  abstract = "5% of caf\'{e}s \& R&D,
     by a@b.org", date = {2020-03}, author_keywords = {oak; old trees}, note = {a}, note = {b}, funding_text 1 = {x},
}
@article{Lee 2020, title = {Elm \& ash}, keywords = {elm, ash}, year = 2021}
"""
    first, second = rows(data, "bibtex")
    assert first["text"] == "DNA of Quercus.\n5% of cafés & R&D, by a@b.org"
    assert first["authors"] == ["Müller, A.", "Oak and Sons"]
    assert (first["year"], first["journal"], first["keywords"]) == ("2020", "Tree Letters", ["oak", "old trees"])
    assert (second["text"], second["year"], second["keywords"]) == ("Elm & ash", "2021", ["elm", "ash"])


def test_a_broken_bibtex_entry_costs_only_itself():
    parsed = parse("@article{a,\n title = {oak\n\n@article{b, title = {elm}}\n@article{c, title = {as", "bibtex")
    assert words(parsed.batch) == [("b", ["elm"])]
    assert [reject.place for reject in parsed.rejects] == ["line 1", "line 5"]


def as_csv(cell):
    file = io.StringIO()
    csv.writer(file).writerows([["id", "abstract_inverted_index"], ["1", cell], ["2", ""]])
    return file.getvalue()


ABSTRACT = 'the "old" oak and the café\'s oak'
WORKS = [{"id": "1", "abstract_inverted_index": inverted(ABSTRACT)}, {"id": "2", "abstract_inverted_index": None}]


@pytest.mark.parametrize(
    ("format", "data"),
    [
        ("json", json.dumps({"meta": {"count": 2}, "results": WORKS, "group_by": []})),
        ("jsonl", "\n".join(map(json.dumps, WORKS))),
        ("csv", as_csv(json.dumps(inverted(ABSTRACT)))),
        ("csv", as_csv(repr(inverted(ABSTRACT)))),
    ],
    ids=["reply", "snapshot", "json cell", "pandas cell"],
)
def test_openalex_abstracts_are_put_in_order(format, data):
    batch = parse(data, format, text_column="abstract_inverted_index").batch
    assert batch.columns["snippet"].to_pylist() == [ABSTRACT, None]


def test_an_inverted_index_is_suggested_and_its_words_are_not_listed_as_columns():
    parsed = parse(json.dumps([WORKS[0] | {"title": "An old oak"}]), "json")
    assert parsed.suggested == {"in.json": "abstract_inverted_index"}
    assert parsed.columns == {"in.json": {"id", "title", "abstract_inverted_index"}}


def test_an_inverted_index_may_be_a_map_or_a_struct_with_far_places():
    assert text_of_index([("elm", [10**15]), ("oak", [0])]) == text_of_index({"oak": [0], "ash": None, "elm": [1]})


@pytest.mark.parametrize("cell", ['{"oak": [0', '{"oak": "first"}', '{"oak": 1}'])
def test_a_broken_inverted_index_is_a_broken_record(cell):
    [reject] = parse(as_csv(cell), "csv", text_column="abstract_inverted_index").rejects
    assert "inverted index" in str(reject.reason)
