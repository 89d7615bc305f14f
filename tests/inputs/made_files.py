"""Small files as other programs write them."""

import io
import json
import zipfile
import zlib
from email.message import EmailMessage


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def pdf(*pages, padding=0):
    """Each page is a text, whose lines stand one below another."""
    kids = " ".join(f"{5 + 2 * page} 0 R" for page in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode(),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        b"<< /Title (Trees) /Author (Lee, Ann) /CreationDate (D:20240313090000Z) >>",
    ]
    for text in pages:
        shown = " ".join(f"({line}) Tj T*" for line in text.splitlines())
        stream = zlib.compress(f"BT /F1 12 Tf 14 TL 72 720 Td {shown} ET".encode() + b" " * padding)
        page = f"/Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R"
        objects.append(f"<< /Type /Page {page} /Resources << /Font << /F1 3 0 R >> >> >>".encode())
        objects.append(b"<< /Length %d /Filter /FlateDecode >>\nstream\n%s\nendstream" % (len(stream), stream))
    data, places = b"%PDF-1.4\n", b""
    for number, body in enumerate(objects, 1):
        places += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    trailer = b"trailer\n<< /Size %d /Root 1 0 R /Info 4 0 R >>\nstartxref\n%d\n%%%%EOF\n" % (size, len(data))
    return data + b"xref\n0 %d\n0000000000 65535 f \n" % size + places + trailer


def paragraph(*runs):
    return "<w:p>" + "".join(f"<w:r><w:t>{run}</w:t></w:r>" for run in runs) + "</w:p>"


def docx(body, **parts):
    """`body` and the other parts are XML."""
    names = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:mc="urn:mc"'
    members = {f"word/{name}.xml": f"<w:{name} {names}>{xml}</w:{name}>" for name, xml in parts.items()}
    members["word/document.xml"] = f"<w:document {names}><w:body>{body}</w:body></w:document>"
    members["docProps/core.xml"] = (
        "<core><title>Trees</title><creator>Lee, Ann</creator><created>2024-03-13T09:00:00Z</created></core>"
    )
    return zipped(members)


def mail(text, headers=None, **content):
    message = EmailMessage()
    for name, value in ({"From": "Ann <ann@example.org>", "Date": "13 Mar 2024 23:00 -0800"} | (headers or {})).items():
        message[name] = value
    message.set_content(text, **content)
    return message


def mbox(*messages):
    return b"".join(b"From ann at example.org  Wed Mar 13 09:00:00 2024\n" + bytes(one) + b"\n" for one in messages)


def slack_day(*texts):
    return json.dumps([{"user": "U1", "ts": f"171032040{at}.000100", "text": text} for at, text in enumerate(texts)])


def telegram_chat(*texts, id=7):
    sent = {"type": "message", "date": "2024-03-13T09:00:00", "from": "Ann"}
    messages = [{"id": at, **sent, "text": text} for at, text in enumerate(texts, 1)]
    return {"name": "Trees", "type": "private_group", "id": id, "messages": messages}


def srt(*cues):
    return "".join(f"{at}\n00:00:{at:02},000 --> 00:00:{at + 1:02},000\n{cue}\n\n" for at, cue in enumerate(cues, 1))


def inverted(text):
    index = {}
    for place, word in enumerate(text.split()):
        index.setdefault(word, []).append(place)
    return index


# For each format, a file whose documents hold these texts.
WRITERS = {
    "mail": lambda texts: mbox(*(mail(text, cte="quoted-printable") for text in texts)),
    "slack": lambda texts: slack_day(*texts).encode(),
    "telegram": lambda texts: json.dumps(telegram_chat(*texts)).encode(),
    "whatsapp": lambda texts: "".join(f"13/03/2024, 09:00 - Ann: {text}\n" for text in texts).encode(),
    "pdf": lambda texts: pdf(*texts),
    "docx": lambda texts: docx("".join(map(paragraph, texts))),
    "subtitles": lambda texts: srt(*texts).encode(),
    "bibtex": lambda texts: "".join(f"@article{{k,\n abstract = {{{text}}}\n}}\n" for text in texts).encode(),
}
