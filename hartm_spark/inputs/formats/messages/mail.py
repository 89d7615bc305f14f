"""Mail: an mbox file of many messages, or a file of one. The text is the body, and the subject is the title."""

import datetime
import email
import email.policy
import email.utils
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from hartm_spark.inputs.columns import wanted_columns
from hartm_spark.inputs.formats.messages.mail_body import body_of
from hartm_spark.inputs.formats.messages.message import message_row, parse_messages
from hartm_spark.inputs.opening.decoding import BOM, text_lines
from hartm_spark.inputs.records import BadRecord, Reader, Record, Source
from hartm_spark.settings import Settings

MAX_MESSAGE = 64 * 2**20  # bytes, with its attachments

_LONGEST_HEADER = 2000  # characters that are decoded; that takes quadratic time
_DELIVERY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [\w ]{5,12} \d\d?:\d\d"
# Not every program escapes the "From " that starts a line of a body, so a separator must also look like one.
_SEPARATOR = rf"From (?:.{{1,200}} {_DELIVERY}.*+|-|[^\s@]++@\S++|MAILER-DAEMON|) *\r?\n"
_SEPARATOR_LINE = re.compile(_SEPARATOR)
_DELIVERED = r"(?i:Return-Path|Delivered-To|Received|Message-ID): (?:from |by |.*@).*\n(?:[ \t].*\n)*"
_ESCAPED_FROM = re.compile(r">++From ")
_BYTES = "latin-1"  # gives each byte a character, since every part of a message has its own charset
_BOM = BOM.encode().decode(_BYTES)
_USUAL_HEADERS = {"from", "to", "subject", "date", "message-id"}
_ID = re.compile(r"<([^<>]+)>")
_REPLY = r"(?:re|fwd?|aw|wg|sv|vs|tr|rv|res|antw|回复|答复|转发)(?:\[\d+\])? ?[:：]"
_PREFIXES = re.compile(rf"^(?:\s*(?:{_REPLY}|\[[^\]]*\]))*", re.IGNORECASE)
_HIDDEN_ADDRESS = re.compile(r"^(\S+) at (\S+\.\S+)")  # as Mailman's archives spell it


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    threads: dict[str, str] = {}  # by a reply's id
    for number, (line, data) in enumerate(_messages(stream), 1):
        try:
            yield Record(source, number, "", _row(data, threads, settings), line)
        except BadRecord as broken:
            yield Record(source, number, data[:_LONGEST_HEADER].decode(errors="replace"), broken, line)


MAIL = Reader(
    records,
    partial(parse_messages, own_title="title"),
    names=r".*\.(mbox|mbx|eml)",
    signature=rf"(?:{_SEPARATOR}|{_DELIVERED})[\w-]+:",
)


def _messages(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The line where each message starts, and its bytes, as far as the limit. `mailbox` cannot read a stream."""
    message = bytearray()
    start = 0
    is_mbox = False
    for number, line in enumerate(text_lines(stream, _BYTES, MAX_MESSAGE + 1, own_ends=False), 1):
        if not start:
            line = line.removeprefix(_BOM)
            if not line.strip():
                continue
            start, is_mbox = number, line.startswith("From ")
        elif is_mbox and _SEPARATOR_LINE.fullmatch(line):
            yield start, bytes(message)
            start, message = number, bytearray()
        if len(message) <= MAX_MESSAGE:
            message += (line[1:] if is_mbox and _ESCAPED_FROM.match(line) else line).encode(_BYTES)
        elif not is_mbox:
            break
    if start:
        yield start, bytes(message)


def _row(data: bytes, threads: dict[str, str], settings: Settings) -> dict[str, Any]:
    """Adds a reply to `threads`. Any header that the settings name is a column too."""
    if len(data) > MAX_MESSAGE:
        raise BadRecord(f"it is over the limit of {MAX_MESSAGE / 2**20:,.0f} MiB")
    try:
        message = email.message_from_bytes(data)
        headers = {name.lower(): value[:_LONGEST_HEADER] for name, value in reversed(list(message.raw_items()))}
        if not headers.keys() & _USUAL_HEADERS:
            raise BadRecord("it is not a mail message: it has no From, To, Subject or Date")
        row = _columns(headers, body_of(message, settings.encoding), threads)
    except (RecursionError, ValueError, TypeError) as error:  # parts within parts, or a header's broken parameters
        raise BadRecord(f"it is a damaged mail message: {error}") from None
    named = {name: _decoded(headers[name]) for name in map(str.lower, wanted_columns(settings)) if name in headers}
    return named | row


def _columns(headers: dict[str, str], body: str, threads: dict[str, str]) -> dict[str, Any]:
    def ids(name: str) -> list[str]:
        return _ID.findall(_readable(headers.get(name, "")))

    id = next(iter(ids("message-id")), None)
    first = next(iter(ids("references") + ids("in-reply-to")), None)
    thread = threads.get(first, first) if first else id
    if id and first and thread:
        threads[id] = thread
    name, address = email.utils.parseaddr(_HIDDEN_ADDRESS.sub(r"\1@\2", " ".join(headers.get("from", "").split())))
    channel = next(iter(ids("list-id")), None)
    date = _date(_readable(headers.get("date", "")))
    row = message_row(id, body, date, author=_decoded(name or address), channel=channel, thread=thread)
    subject = _PREFIXES.sub("", _decoded(headers.get("subject", ""))).strip() or None
    return row | {"title": subject, "subject": subject}


def _decoded(header: str) -> str:
    """On one line, and with its =?charset?...?= words spelled out."""
    text = " ".join(_readable(header).split())
    return _readable(email.policy.default.header_factory("subject", text)) if "=?" in text else text


def _readable(header: str) -> str:
    """The parser leaves a header's raw UTF-8 as surrogates."""
    return header.encode(errors="surrogateescape").decode(errors="replace")


def _date(header: str) -> datetime.date | str:
    with suppress(ValueError, OverflowError):
        return email.utils.parsedate_to_datetime(header).date()
    return header
