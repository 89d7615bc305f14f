"""A Slack export: a folder for each channel, and in it a JSON file for each day."""

import html
import posixpath
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.formats.messages.message import exported_json, message_row, parse_messages
from hartm_spark.inputs.opening.compression import uncompressed
from hartm_spark.inputs.records import BadRecord, Reader, Record, Source
from hartm_spark.inputs.values.dates import as_date
from hartm_spark.settings import Settings

_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
# The other subtypes are Slack's own notices, as of someone who has joined.
_WRITTEN = (None, "thread_broadcast", "reply_broadcast", "me_message", "file_share", "file_comment", "bot_message")
_TIMESTAMP = re.compile(r"[0-9]{9,10}(\.[0-9]+)?")
_MENTION = re.compile(r"<[@!][^<>]*+>|<#\w++\|?>")
_LINK = re.compile(r"<(?:[^<>|]*+\|)?([^<>]*+)>")  # or a channel; its label is kept, or else its address
_EMOJI = re.compile(r"(?<![\w:])(?::[a-z0-9_+'-]++:)++(?!\w)")
_STYLE = re.compile(r"(?<!\w)([*_~`])(?=\S)([^\n]{1,300}?)\1(?!\w)")


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    messages = exported_json(stream, source, settings)
    if not isinstance(messages, list):
        raise InputError("it is not a day of a Slack export, which is a list of messages")
    folder, name = posixpath.split(source.path)
    channel = posixpath.basename(folder) if is_day(name) else name.partition(".")[0]
    for number, message in enumerate(messages, 1):
        if not isinstance(message, dict) or not _TIMESTAMP.fullmatch(str(message.get("ts"))):
            yield Record(source, number, "", BadRecord("it is not a Slack message: it has no ts"))
        elif message.get("subtype") in _WRITTEN and (text := _plain(str(message.get("text") or ""))):
            yield Record(source, number, "", message | _row(message, text, channel, source))


SLACK = Reader(records, parse_messages)  # `finding/chats.py` knows it by its layout.


def is_day(name: str) -> bool:
    return bool(_DAY.fullmatch(uncompressed(name).lower()))


def user_name(user: Any) -> str | None:
    """Of an entry of users.json, or of the profile that a message carries."""
    profiles = [one for one in (user, user.get("profile")) if isinstance(one, dict)] if isinstance(user, dict) else []
    names = (profile.get(key) for key in ("real_name", "display_name", "name") for profile in profiles)
    return next((name for name in names if name and isinstance(name, str)), None)


def _row(message: dict[str, Any], text: str, channel: str, source: Source) -> dict[str, Any]:
    user, time = message.get("user"), message["ts"]
    own_name = user_name(message.get("user_profile")) or user_name(message.get("bot_profile"))
    author = source.users.get(str(user)) or own_name or message.get("username") or user
    thread = f"{channel}/{message.get('thread_ts') or time}"
    date = as_date(str(time).partition(".")[0], "%s")
    return message_row(f"{channel}/{time}", text, date, author=author, channel=channel, thread=thread)


def _plain(text: str) -> str:
    text = _LINK.sub(r"\1", _MENTION.sub("", text))
    text = _STYLE.sub(r"\2", _EMOJI.sub("", text).replace("```", " "))
    return html.unescape(text).strip()
