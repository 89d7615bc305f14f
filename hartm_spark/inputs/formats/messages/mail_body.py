"""The body of a mail message as plain text. Its lines stay as they are, so that the tokeniser can tell its quotes."""

import re
from collections.abc import Iterator
from email.message import Message
from typing import Any

from hartm_spark.errors import Option
from hartm_spark.inputs.formats.messages.mail_html import html_as_text
from hartm_spark.inputs.records import BadRecord

# What mail programs mean by these charsets. None leaves it to the `encoding` setting.
_MEANT = dict.fromkeys(("us-ascii", "ascii", "unknown-8bit", "x-unknown", "default"), None) | {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "ks_c_5601-1987": "cp949",
    "euc-kr": "cp949",
    "shift_jis": "cp932",
    "windows-874": "cp874",
    "iso-8859-8-i": "iso-8859-8",
}
# What Mailman leaves of an attachment, its list's footer, and PGP's wrapping.
_ADDED = re.compile(
    r"^-{14} next part -{14}\n(?:(?:A non-text|An HTML|An embedded) .*scrubbed.*\n(?:\w+ ?: .*\n?)*)?"
    r"|^_{20,}+\n.{1,200} mailing list.*(?:\n.+){1,3}"
    r"|^-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: .*\n)?"
    r"|^-----BEGIN PGP SIGNATURE-----\n(?:[^-\n].*\n|\n)*+(?:-----END PGP SIGNATURE-----)?",
    re.MULTILINE,
)


def body_of(message: Message, encoding: str) -> str:
    """`encoding` is that of a part which names no charset."""
    text = "\n\n".join(_text(part, encoding) for part in _shown_parts(message))
    return _ADDED.sub("", text).strip("\n")


def _shown_parts(part: Any) -> Iterator[Message]:
    """The parts that are text and no attachments. Of alternatives, the plain one."""
    if part.get_content_disposition() == "attachment" or part.get_filename():
        return
    if part.get_content_type() in ("text/plain", "text/html"):
        yield part
    elif part.get_content_maintype() == "multipart":
        if not part.is_multipart():  # Its parts are gone, as in an archive that keeps only the text.
            yield part
        elif part.get_content_subtype() == "alternative":
            choices = [shown for one in part.get_payload() if (shown := list(filter(_has_text, _shown_parts(one))))]
            yield from min(choices, key=lambda shown: shown[0].get_content_subtype() != "plain", default=[])
        else:
            for one in part.get_payload():
                yield from _shown_parts(one)


def _has_text(part: Any) -> bool:
    return bool(part.get_payload(decode=True).strip())


def _text(part: Any, encoding: str) -> str:
    charset = part.get_content_charset()
    charset = _MEANT.get(charset, charset)
    try:
        text = part.get_payload(decode=True).decode(charset or encoding).replace("\r\n", "\n")
    except LookupError:
        raise BadRecord(f"its charset {charset!r} is unknown") from None
    except UnicodeError:
        if charset:
            raise BadRecord(f"its body is not in {charset}, as it claims") from None
        raise BadRecord(f"it names no charset, and is not in {encoding} (see ", Option("encoding"), ")") from None
    if part.get_content_subtype() == "html":
        return html_as_text(text)
    if str(part.get_param("format")).lower() == "flowed":
        return _unflowed(text, deletes_space=str(part.get_param("delsp")).lower() == "yes")
    return text


def _unflowed(text: str, deletes_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces = []
    open_depth = None  # of the line above, if it goes on
    for line in text.split("\n"):
        words = line.lstrip(">")
        depth = len(line) - len(words)
        words = words.removeprefix(" ")
        is_signature = words == "-- "
        if depth != open_depth or is_signature:
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        open_depth = depth if words.endswith(" ") and not is_signature else None
        pieces.append(words[:-1] if deletes_space and open_depth is not None else words)
    return "".join(pieces)
