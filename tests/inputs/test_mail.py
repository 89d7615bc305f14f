import datetime

import pytest

from hartm_spark import InputError
from hartm_spark.inputs.formats.messages import mail as reader
from tests.inputs.helpers import bags, parse, rows, texts
from tests.inputs.made_files import mail, mbox


def test_headers_become_columns_and_only_the_body_is_text():
    headers = {"Subject": "Re: [trees] AW: Eichen für alle", "From": '"Lée, Ann" <a@b.org>', "Message-ID": "<1@b>"}
    message = mail("oak", headers | {"List-Id": "Trees <trees.b.org>", "To": "x@b.org"})
    batch = parse(bytes(message), "mail", modalities={"author": None}, keep_columns="channel,to").batch
    assert bags(batch) == [("1@b", {("text", "oak"): 1, ("author", "Lée, Ann"): 1})]
    [row] = batch.columns.select(["title", "date", "channel", "to"]).to_pylist()
    assert list(row.values()) == ["Eichen für alle", datetime.date(2024, 3, 13), "trees.b.org", "x@b.org"]


def test_a_thread_is_named_by_its_first_message():
    replies = [{}, {"In-Reply-To": "<0@b>"}, {"In-Reply-To": "<1@b>"}, {"References": "<9@b> <8@b>"}]
    data = mbox(*(mail("oak", reply | {"Message-ID": f"<{at}@b>"}) for at, reply in enumerate(replies)))
    assert [row["thread"] for row in rows(data, "mail")] == ["0@b", "0@b", "0@b", "9@b"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_mailmans_archive(end):
    body = "> oak\nelm\n>From me\n\nFrom 10:30 to 11:00\nNote: ash\n-- \nAnn\n"
    scrubbed = "-------------- next part --------------\nAn HTML attachment was scrubbed...\nURL: <http://b.org/a>\n"
    footer = "_" * 47 + "\ntrees mailing list\ntrees at b.org\nhttp://b.org/listinfo/trees\n"
    data = mbox(*[f"From: ann at b.org (Ann Lee)\n\n{body}{added}".encode() for added in (scrubbed, footer)])
    found = rows(data.replace(b"\n", end.encode()), "mail")
    assert [(row["author"], row["text"]) for row in found] == [("Ann Lee", body.replace(">From", "From").strip())] * 2


@pytest.mark.parametrize(("charset", "cte"), [("koi8-r", "8bit"), ("cp1251", "quoted-printable"), ("utf-8", "base64")])
def test_a_body_is_in_its_own_charset(charset, cte):
    assert texts(bytes(mail("дуб", charset=charset, cte=cte)), "mail") == ["дуб"]


def test_a_body_that_names_no_charset_is_never_garbled():
    data = "From: a@b.org\n\nдуб".encode("cp1251")
    assert "encoding" in str(rows(data, "mail")[0])
    assert texts(data, "mail", encoding="cp1251") == ["дуб"]


def test_the_plain_part_is_preferred_and_attachments_are_left_out():
    message = mail("oak")
    message.add_alternative("<p>elm</p>", subtype="html")
    message.add_attachment("ash", filename="a.txt")
    message.add_attachment(mail("fir"))
    blank = mail("")
    blank.add_alternative("<p>elm</p>", subtype="html")
    assert texts(mbox(message, blank), "mail") == ["oak", "elm"]


def test_html_keeps_its_lines_quotes_and_signature():
    html = "<style>p {}</style><p>old <b>o</b>ak &amp;\nelm<br/>fir</p><blockquote>ash<br>yew</blockquote>-- <br>Ann"
    assert texts(bytes(mail(html, subtype="html")), "mail") == ["old oak & elm\nfir\n> ash\n> yew\n-- \nAnn"]


def test_html_whose_tags_are_never_closed_is_still_read():
    [text] = texts("From: a@b\nContent-Type: text/html\n\n" + "<a " * 100_000 + "<p>oak<!-- elm", "mail")
    assert text.endswith("<a\noak")


@pytest.mark.parametrize(("delsp", "word"), [("no", "oak wood"), ("yes", "oakwood")])
def test_flowed_lines_are_joined(delsp, word):
    data = f"From: a@b\nContent-Type: text/plain; format=flowed; delsp={delsp}\n\n> oak \n> wood\noak \nwood\n-- \nAnn"
    assert texts(data, "mail") == [f"> {word}\n{word}\n-- \nAnn"]


def test_a_broken_date_matters_only_if_dates_were_asked_for():
    data = "From: a@b\nDate: soon\n\noak"
    assert parse(data, "mail").batch.columns["date"].to_pylist() == [None]
    assert "'soon' is not a date" in str(parse(data, "mail", date_column="date").rejects[0].reason)


def test_a_message_over_the_limit_costs_only_itself(monkeypatch):
    monkeypatch.setattr(reader, "MAX_MESSAGE", 1000)
    large, small = rows(mbox(mail("oak\n" * 1000), mail("elm")), "mail")
    assert "over the limit" in str(large)
    assert small["text"] == "elm"


def test_other_text_is_not_mail():
    assert "not a mail message" in str(rows("oak and elm\n", "mail")[0])
    with pytest.raises(InputError, match="UTF-16"):
        rows("From: a@b\n\noak".encode("utf-16"), "mail")
