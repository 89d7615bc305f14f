"""WhatsApp's "Export chat", from Android or iOS. Its dates and notices are in the phone's language."""

import datetime
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.formats.messages.message import message_row, parse_messages
from hartm_spark.inputs.opening.compression import uncompressed
from hartm_spark.inputs.records import BadRecord, Reader, Record, Source, limited_text
from hartm_spark.settings import Settings

_GAP = r"[ \xa0\u202f]"
_DATE = r"(\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4})\.?"
# Words may stand on either side of it: "klo 14.08", "2:08 p. m."
_TIME = rf"[,،]?{_GAP}[^\d\n]{{0,10}}\d\d?[:.]\d\d(?:[:.]\d\d)?[^\d\n\]–-]{{0,16}}?"
_IOS = rf"\u200e?\[{_DATE}{_TIME}\]{_GAP}"
_ANDROID = rf"\u200e?{_DATE}{_TIME}{_GAP}[-–]{_GAP}"
_LAYOUTS = [re.compile(f"^{stamp}", re.MULTILINE) for stamp in (_IOS, _ANDROID)]
_LOG = r"\[\d{4}-\d\d-\d\d \d[^\u200e]*\Z"  # A program's log starts like a Swedish chat, but has no marks of direction.
_BANNER = r"(?:.*end-to-end encrypt.*\n)?"  # which may have no date
_DIRECTION = re.compile("[\u200f\u202a-\u202e]")  # U+200E stays: iOS starts the app's own words with it.
_AUTHOR = re.compile(r'\u200e?(?:~\s)?([^\n"“„«]{1,80}?):(?:\s|\Z)')  # A notice may quote a subject that has a colon.
_NOTICES = (
    r"\u200e.*|<[^<>\n]*>|null|POLL:|location: .*|live location shared|Missed (?:group )?(?:voice|video) call",
    r"(?:image|video|audio|sticker|GIF|Contact card|.*document) omitted|Waiting for this message.*",
    r"(?:IMG|VID|PTT|AUD|STK|DOC)-\d{8}-WA\d.*|.* \(file attached\)|.{1,200}\.\w{2,4} (?:• )?\u200e.*",
    r"(?:This message was deleted|You deleted this message|Se eliminó este mensaje|Eliminaste este mensaje)\.?",
    r"(?:Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht)\.?",
    r"(?:Mensagem apagada|Ce message a été supprimé|Vous avez supprimé ce message|Данное сообщение удалено)\.?",
)
_NOT_WRITTEN = re.compile(
    rf"^(?:{'|'.join(_NOTICES)}) *+$"
    r"|\u200e(?:<[^<>\n]*+>|\w++ omitted)|<This message was edited>|<attached: [^<>\n]*+>"
    r"|@\u2068[^\u2069\n]{0,80}\u2069|^OPTION: | \(\d++ votes?\)$",
    re.MULTILINE,
)
_FILE_NAME = re.compile(r"^WhatsApp Chat (?:with|-) |\.(?:txt|zip)$")


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    chat = _DIRECTION.sub("", limited_text(stream, source, settings))
    if not chat.strip():
        return
    # The first message shows the layout. A line in the other one was pasted into a message.
    starts = [found for layout in _LAYOUTS if (found := layout.search(chat))]
    if not starts:
        raise InputError("it is not a WhatsApp export: no line starts with a date and a time")
    above, *parts = min(starts, key=lambda found: found.start()).re.split(chat)
    days, bodies = parts[::2], parts[1::2]
    dates = {} if settings.date_format else _dates(set(days))
    channel = _channel(source)
    if not re.fullmatch(rf"\s*+{_BANNER}\s*", above):
        yield Record(source, 0, above, BadRecord("it stands above the first message, and has no date"), 1)
    line = above.count("\n") + 1
    for number, (day, body) in enumerate(zip(days, bodies, strict=True), 1):
        author = _AUTHOR.match(body)  # A notice has none.
        if author and (text := _NOT_WRITTEN.sub("", body[author.end() :]).strip()):
            row = message_row(None, text, dates.get(day, day), author=author[1], channel=channel, thread=None)
            yield Record(source, number, "", row, line)
        line += body.count("\n")


WHATSAPP = Reader(records, parse_messages, signature=rf"(?!{_LOG}){_BANNER}\u200f?(?:{_IOS}|{_ANDROID})")


def _dates(days: set[str]) -> dict[str, datetime.date]:
    """Each day's date, if only one order of the numbers fits them all. With dots, the day comes before the month."""
    sample = min(days)
    orders = ["ymd"] if sample[:4].isdecimal() else ["dmy"] if "." in sample else ["dmy", "mdy"]
    readings = []
    for order in orders:
        with suppress(ValueError):
            readings.append({day: _date(day, order) for day in days})
    return readings[0] if readings and readings[0] == readings[-1] else {}


def _date(text: str, order: str) -> datetime.date:
    numbers = dict(zip(order, map(int, re.findall(r"\d+", text)), strict=True))
    year = numbers["y"] + 2000 if numbers["y"] < 100 else numbers["y"]
    return datetime.date(year, numbers["m"], numbers["d"])


def _channel(source: Source) -> str:
    """iOS calls every chat _chat.txt, and names the archive around it."""
    folder, name = posixpath.split(uncompressed(source.path))
    return _FILE_NAME.sub("", posixpath.basename(folder) if name == "_chat.txt" else name)
