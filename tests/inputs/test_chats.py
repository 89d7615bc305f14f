import datetime
import json

import pytest

from hartm_spark import InputError
from tests.inputs.helpers import parse, rows, texts
from tests.inputs.made_files import slack_day, telegram_chat

MARCH_13 = datetime.date(2024, 3, 13)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("<@U1> <!here> <!subteam^S1|@all> oak <#C1|>", "oak"),
        ("<https://b.org/a|an oak> in <#C1|trees>", "an oak in trees"),
        ("*old* _oak_ `a_b_c` :+1::skin-tone-2:", "old oak a_b_c"),
        ("&gt; oak\nR&amp;D at 10:30:45 &lt;b", "> oak\nR&D at 10:30:45 <b"),
    ],
)
def test_slack_text_has_no_ids_or_markup(written, read):
    assert texts(slack_day(written), "slack") == [read]


def test_slack_notices_are_left_out_and_replies_share_a_thread():
    first, joined, reply = json.loads(slack_day("oak", "<@U1> has joined the channel", "elm"))
    reply |= {"thread_ts": first["ts"], "user_profile": {"real_name": "Ann Lee"}}
    found = rows(json.dumps([first, joined | {"subtype": "channel_join"}, reply]), "slack")
    assert [(row["text"], row["author"], row["date"]) for row in found] == [
        ("oak", "U1", MARCH_13),
        ("elm", "Ann Lee", MARCH_13),
    ]
    assert found[0]["id"] == found[0]["thread"] == found[1]["thread"]


def test_a_telegram_account_has_many_chats():
    styled = ["old ", {"type": "bold", "text": "oak"}, {"type": "mention_name", "text": "Ann", "user_id": 1}]
    chat = telegram_chat(styled, "", "elm", "ash", "pinned")
    chat["messages"][2]["reply_to_message_id"] = 1
    chat["messages"][3]["reply_to_message_id"] = 3
    chat["messages"][4]["type"] = "service"
    account = {"chats": {"list": [chat]}, "left_chats": {"list": [telegram_chat("fir", id=8)]}}
    found = rows(json.dumps(account), "telegram")
    assert [(row["id"], row["thread"], row["text"]) for row in found] == [
        ("7/1", "7/1", "old oak"),
        ("7/3", "7/1", "elm"),
        ("7/4", "7/1", "ash"),
        ("8/1", "8/1", "fir"),
    ]
    assert {(row["author"], row["channel"], row["date"]) for row in found} == {("Ann", "Trees", MARCH_13)}


@pytest.mark.parametrize(
    "stamp",
    [
        "13/03/2024, 09:00 - ",
        "3/13/24, 9:00\u202fPM - ",
        "13.03.24,\xa009:00\xa0-\xa0",
        "13/3/24 9:00 p.\xa0m. - ",
        "13/03/2024 à 09:00 - ",
        "2024/3/13 下午9:00 - ",
        "2024. 3. 13. 오후 9:00 - ",
        "\u200f١٣\u200f/٣\u200f/٢٠٢٤، ٩:٠٠ م - ",
        "[3/13/24, 9:00:05\u202fAM] ",
        "\u200e[13.3.2024 klo 9.00.05] ~\u202f",
        "[2024-03-13, 09:00:05] ",
    ],
)
def test_whatsapp_in_each_layout(stamp):
    found = rows(f"{stamp}Ann Lee: oak: old\r\n\r\nelm\r\n{stamp}Bo: ash", "whatsapp")
    assert [(row["author"], row["text"], row["date"]) for row in found] == [
        ("Ann Lee", "oak: old\n\nelm", MARCH_13),
        ("Bo", "ash", MARCH_13),
    ]


def test_whatsapps_own_words_are_left_out():
    lines = [
        "Messages and calls are end-to-end encrypted.",
        'Ann changed the subject from "a" to "b: c"',
        "Trees: \u200eAnn added Bo",
        "Ann: <Medien ausgeschlossen>",
        "Ann: \u200eimage omitted",
        "Ann: plan.pdf • \u200e3 pages \u200edocument omitted",
        "Ann: This message was deleted",
        "Ann: IMG-20240313-WA0001.jpg (Datei angehängt)\noak",
        "Ann: @\u2068Bo Li\u2069 elm <This message was edited>",
        "Ann: ash \u200e<attached: 01-PHOTO.jpg>\n[13/03/2024, 09:00:00] Bo: fir",
    ]
    chat = "".join(f"13/03/2024, 09:00 - {line}\n" for line in lines)
    assert texts(chat, "whatsapp") == ["oak", "elm", "ash \n[13/03/2024, 09:00:00] Bo: fir"]


def test_whatsapps_order_of_day_and_month_is_never_guessed():
    def dates(chat, **settings):
        return parse(chat, "whatsapp", **settings).batch.columns["date"].to_pylist()

    chat = "3/4/24, 09:00 - Ann: oak\n"
    assert dates(chat + "3/13/24, 09:00 - Ann: <Media omitted>") == [datetime.date(2024, 3, 4)]
    assert dates(chat) == [None]
    assert dates(chat, date_column="date", date_format="%d/%m/%y") == [datetime.date(2024, 4, 3)]
    with pytest.raises(InputError, match=r"line 1: .* ambiguous; .*date_format"):
        dates(chat, date_column="date")


def test_text_above_the_first_whatsapp_message_is_not_dropped_in_silence():
    assert "above the first message" in str(rows("oak\n13/03/2024, 09:00 - Ann: elm", "whatsapp")[0])


@pytest.mark.parametrize("format", ["slack", "telegram", "whatsapp"])
def test_another_file_is_refused_by_name(format):
    with pytest.raises(InputError, match=rf"^in\.{format}: it is not a"):
        rows('{"text": "oak"}', format)
