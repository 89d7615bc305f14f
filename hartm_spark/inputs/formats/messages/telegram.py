"""Telegram Desktop's result.json, of one chat or of a whole account."""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import cell_at
from hartm_spark.inputs.formats.messages.message import exported_json, message_row, parse_messages
from hartm_spark.inputs.records import BadRecord, Reader, Record, Source
from hartm_spark.settings import Settings

MAX_EXPORT = 2**30  # bytes

_KINDS = r"(?:personal|bot)_chat|saved_messages|(?:private|public)_(?:group|supergroup|channel)"
_CHAT = rf'(?:"name":\s*".*?",)?[^{{\[]*?"type":\s*"(?:{_KINDS})"(?s:.*?)"messages":'
# A chat whose keys another program has sorted.
_MESSAGES = r'[^\[]*?"messages":\s*\[(?=(?s:.*?)"type":\s*"(?:message|service)")(?s:.*?)"date":\s*"[\d-]{10}T[\d:]{8}"'
_ACCOUNT = r'"about":\s*"(?:Here is the data you requested|(?s:.*?)"(?:personal_information|contacts|chats)":\s*\{)'
_CHATS = r'"(?:left_)?chats":\s*\{(?s:.*?)"list":'
_NOT_WORDS = ("mention", "mention_name", "bot_command", "phone")


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    numbers = count(1)
    for chat in _chats(exported_json(stream, source, settings, MAX_EXPORT)):
        threads: dict[str, str] = {}  # by a reply's id
        for message, number in zip(chat["messages"], numbers, strict=False):
            if not isinstance(message, dict) or "id" not in message:
                yield Record(source, number, "", BadRecord("it is not a Telegram message: it has no id"))
            elif message.get("type") != "service":
                row = _row(message, chat, threads)
                if row["text"]:
                    yield Record(source, number, "", message | row)


TELEGRAM = Reader(
    records, parse_messages, signature=rf"\{{\s*(?:{_CHAT}|{_MESSAGES}|{_ACCOUNT}|{_CHATS})", named_as=("json",)
)


def _chats(export: Any) -> list[dict[str, Any]]:
    lists = (cell_at(export, path) for path in ("chats.list", "left_chats.list"))
    found = [export, *(chat for chats in lists if isinstance(chats, list) for chat in chats)]
    chats = [chat for chat in found if isinstance(chat, dict) and isinstance(chat.get("messages"), list)]
    if not chats:
        raise InputError("it is not a Telegram export with messages")
    return chats


def _row(message: dict[str, Any], chat: dict[str, Any], threads: dict[str, str]) -> dict[str, Any]:
    """Adds a reply to `threads`. Messages are numbered within their chat, so an id starts with the chat's."""
    channel = chat.get("name") or chat.get("type")
    prefix = chat.get("id", channel)
    id = thread = f"{prefix}/{message['id']}"
    if "reply_to_message_id" in message and "reply_to_peer_id" not in message:
        answered = f"{prefix}/{message['reply_to_message_id']}"
        thread = threads[id] = threads.get(answered, answered)
    author = message.get("from") or message.get("from_id")
    return message_row(id, _text(message.get("text")), _date(message), author=author, channel=channel, thread=thread)


def _text(text: Any) -> str:
    """A text with links or styling is a list of strings and entities."""
    parts = text if isinstance(text, list) else [text]
    entities = (part if isinstance(part, dict) else {"text": part} for part in parts)
    return "".join(str(one.get("text") or "") for one in entities if one.get("type") not in _NOT_WORDS).strip()


def _date(message: dict[str, Any]) -> datetime.date | str:
    text = str(message.get("date") or "")
    with suppress(ValueError):
        return datetime.date.fromisoformat(text[:10])
    return text
