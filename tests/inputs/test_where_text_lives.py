"""Mail, chats and documents as they lie on a disk: how they are found, and what a wrong step is told."""

import gzip
import json
from copy import copy

import pytest

from hartm_spark import InputError
from hartm_spark.inputs.finding.find import find_inputs
from hartm_spark.paths import on_local_disk
from hartm_spark.settings import parse_settings
from hartm_spark.workflows.request import Request, reading
from tests.cli.helpers import write
from tests.inputs.made_files import WRITERS, docx, mail, paragraph, pdf, slack_day, srt, telegram_chat, zipped

SLACK = {
    "users.json": json.dumps([{"id": "U1", "name": "ann", "profile": {"real_name": "Ann"}}]),
    "channels.json": '[{"id": "C1", "name": "trees"}]',
    "integration_logs.json": "[]",
    "trees/2024-03-13.json": slack_day("oak"),
    "trees/2024-03-14.json": "[]",
}
CHAT = WRITERS["whatsapp"](["oak"])


def formats(path, **settings):
    found = find_inputs(on_local_disk, [str(path)], parse_settings(settings))
    return {source.name: source.format for source in found.sources}


def read(*paths, **settings):
    with reading(Request([str(path) for path in paths], [settings])) as opened:
        rows = [row for batch in opened.documents.stream(copy) for row in batch.columns.to_pylist()]
    return sorted((row["snippet"], row["author"]) for row in rows)


def folder(path, files):
    for name, data in files.items():
        write(path / name, data)
    return path


def test_every_format_gives_its_documents_on_each_engine(engine, tmp_path):
    files = {
        "mail/2024-March.txt.gz": gzip.compress(WRITERS["mail"](["alder"])),
        "mail/one.eml": bytes(mail("ash")),
        "slack.zip": zipped(SLACK),
        "telegram/result.json": WRITERS["telegram"](["elm"]),
        "telegram/files/sent.csv": "text\nnot me",
        "papers/a.pdf": pdf("fir"),
        "papers/b.docx": docx(paragraph("larch")),
        "papers/c.srt": srt("pine"),
        "papers/d.txt": "rowan",
        "papers/metadata.csv": "file,Author\na.pdf,Bo\nb,Cy\nc.srt,Di\nd.txt,Ed",
        "refs.bib": "@book{a, title = {teak}, author = {Flo}}",
    }
    inputs = sorted(folder(tmp_path / "in", files).iterdir())
    assert read(*inputs, engine=engine, keep_columns="author") == [
        ("alder", "Ann"), ("ash", "Ann"), ("elm", "Ann"), ("fir", "Bo"), ("larch", "Cy"), ("oak", "Ann"),
        ("pine", "Di"), ("rowan", "Ed"), ("teak", "Flo"),
    ]  # fmt: skip
    chat = write(tmp_path / "chat.zip", zipped({"_chat.txt": CHAT, "01-PHOTO.jpg": b"\xff"}))
    assert read(chat, engine=engine, keep_columns="author", format="whatsapp") == [("oak", "Ann")]


@pytest.mark.parametrize(
    ("part", "format"), [("", None), ("", "slack"), ("trees", None), ("trees/2024-03-13.json", None), ("*/*", None)]
)
def test_any_part_of_a_slack_export_has_its_users_names(tmp_path, part, format):
    found = read(folder(tmp_path, SLACK) / part, engine="memory", keep_columns="author", format=format)
    assert found == [("oak", "Ann")]


def test_other_json_is_not_taken_for_a_chat(tmp_path):
    files = {"users.json": "[]", "a/2024-03-13.json": '[{"text": "oak"}]', "result.json": '{"messages": []}'}
    assert set(formats(folder(tmp_path, files)).values()) == {"json"}


@pytest.mark.parametrize("format", ["mail", "pdf", "subtitles", "bibtex"])
@pytest.mark.parametrize("name", ["a.txt", "a"])
def test_a_file_is_known_by_its_start(tmp_path, format, name):
    assert formats(write(tmp_path / name, WRITERS[format](["oak"]))) == {name: format}


@pytest.mark.parametrize(
    "export",
    [telegram_chat("oak"), {"about": "Here is the data you requested."}, {"chats": {"about": "", "list": []}}],
)
@pytest.mark.parametrize("layout", [{"indent": 1}, {"sort_keys": True}])
def test_telegram_is_known_under_any_name(tmp_path, export, layout):
    assert formats(write(tmp_path / "a.json", json.dumps(export, **layout))) == {"a.json": "telegram"}


@pytest.mark.parametrize(
    "text",
    ["From here on\nNote: oak", "[2024-03-13 09:00:00] INFO: oak", "Cite:\n@book{a, title={oak}}", "From: a@b\n"],
)
def test_prose_and_logs_stay_text(tmp_path, text):
    assert formats(folder(tmp_path, {"a.txt": text})) == {"a.txt": "text"}


@pytest.mark.parametrize("given", ["a/_chat.txt", "a", "a.zip"])
def test_whatsapp_without_its_format_is_refused(tmp_path, given):
    folder(tmp_path, {"a/_chat.txt": CHAT, "a.zip": zipped({"_chat.txt": CHAT})})
    folder(tmp_path, {f"a/{number}.txt": "oak" for number in range(12)})
    with pytest.raises(InputError, match=r"chat\.txt: .*; if it is one, give format='whatsapp'$"):
        formats(tmp_path / given)


@pytest.mark.parametrize("format", ["text", "lines", "csv"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize(("kind", "said"), [("pdf", "give format='pdf'"), ("docx", "a Word file")])
def test_a_binary_file_is_not_read_as_text(tmp_path, format, encoding, kind, said):
    with pytest.raises(InputError, match=said):
        read(write(tmp_path / "a", WRITERS[kind](["oak"])), engine="memory", format=format, encoding=encoding)


def test_a_chat_that_is_read_as_lines_gets_a_warning(tmp_path, caplog):
    assert formats(write(tmp_path / "a.txt", CHAT), format="lines") == {"a.txt": "lines"}
    assert "looks like the format whatsapp" in caplog.text


@pytest.mark.parametrize(("name", "cure"), [("a.doc", ".docx"), ("a.msg", ".eml"), ("messages.html", "as JSON")])
def test_a_file_that_no_format_reads_is_not_told_to_name_one(tmp_path, name, cure):
    with pytest.raises(InputError, match=cure) as raised:
        formats(write(tmp_path / name, "oak"))
    assert "format" not in str(raised.value.cure)


def test_a_pdf_beside_data_is_a_note(tmp_path, caplog):
    assert formats(folder(tmp_path, {"a.csv": "text\noak", "codebook.pdf": pdf("elm")})) == {"a.csv": "csv"}
    assert "codebook.pdf" in caplog.text


def test_metadata_has_a_header_whatever_the_settings_say(tmp_path):
    folder(tmp_path, {"a.pdf": pdf("oak"), "metadata.csv": "file,author\na.pdf,Bo"})
    assert read(tmp_path, engine="memory", keep_columns="author", format="pdf", header=False) == [("oak", "Bo")]
