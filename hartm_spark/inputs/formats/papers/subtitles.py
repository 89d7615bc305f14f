"""SRT and WebVTT: all that is said in a file is one document."""

import html
import re
from collections.abc import Iterator
from typing import BinaryIO

from hartm_spark.inputs.formats import plain
from hartm_spark.inputs.records import BadRecord, Reader, Record, Source, limited_text
from hartm_spark.settings import Settings

MAX_SUBTITLES = 32 * 2**20  # bytes; a film's are a three-hundredth of that

_TIME = r"\d[\d:]{3,9}(?:[,.]\d{1,3})?"
_TIMING = re.compile(rf"^ *+{_TIME} *+-->.*", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)? ([^<>]++)>")
_SPEAKER = re.compile(r"([^\W\d][^:\n]{0,50}): ")  # as Zoom starts every cue
_NEW_SPEAKER = re.compile(r"^(?:[-> ]|&gt;|<i>)*+([A-Z][A-Z.' -]{1,30}\d?):(?!\S)", re.MULTILINE)  # in captions
_STYLING = re.compile(r"<rt>[^<]*+|</?\w[^<>]*+>|\{\\[^{}]*+\}|\{/?[biu]\}")
# A sound such as [Music], and the marks of a song and of another speaker.
_UNSPOKEN = re.compile(r"\[[^\[\]]{0,80}\]|[♪♫]|>>+|^ *+-+|\\[Nh]", re.MULTILINE)
_ROLLING_LINES = 4  # the most that stay on the screen


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    text = limited_text(stream, source, settings, MAX_SUBTITLES).lstrip()
    is_vtt = text.startswith("WEBVTT")
    cues = [_vtt_cue(part) if is_vtt else _srt_cue(part) for part in _TIMING.split(text)[1:]]
    if text and not cues and not is_vtt:
        yield Record(source, 0, "", BadRecord("it is neither SRT nor WebVTT: no line gives a cue's times"))
        return
    speakers = [html.unescape(name).strip() for cue in cues for name in _VOICE.findall(cue)]
    labels = [_SPEAKER.match(cue) for cue in cues]
    if not speakers and sum(map(bool, labels)) > max(1, len(cues) / 2):
        speakers = [label[1] for label in labels if label]
        cues = [cue[label.end() :] if label else cue for cue, label in zip(cues, labels, strict=True)]
    elif not speakers:
        speakers = [name for cue in cues for name in _NEW_SPEAKER.findall(cue)]
        cues = [_NEW_SPEAKER.sub("", cue) for cue in cues]
    yield Record(source, 0, " ".join(_said(cues)), {"author": list(dict.fromkeys(speakers))})


SUBTITLES = Reader(
    records,
    plain.parse,
    own_cells=plain.row_of,
    names=r".*\.(srt|vtt)",
    signature=rf"WEBVTT\s|(?:\d+\s*\n)?{_TIME} *--> *{_TIME}",
    one_document=True,
)


def _vtt_cue(part: str) -> str:
    """`part` lies between two timings. Below a blank line are notes, styles and the next cue's name."""
    # YouTube starts a cue with a line of one space.
    return "" if part.startswith("\n\n") else _BLANK_LINE.split(part.lstrip(), maxsplit=1)[0]


def _srt_cue(part: str) -> str:
    """Without the next cue's number."""
    words, _, last = part.strip().rpartition("\n")
    return words if last.isdecimal() else part.strip()


def _said(cues: list[str]) -> list[str]:
    """Each line once, though rolling captions show it again above the next, or build it up a word at a time."""
    said: list[str] = []
    for cue in cues:
        spoken = _UNSPOKEN.sub(" ", html.unescape(_STYLING.sub("", cue)))
        lines = [" ".join(line.split()) for line in spoken.split("\n") if line.strip()]
        counts = range(min(len(lines), len(said), _ROLLING_LINES), 0, -1)
        again = next((count for count in counts if _goes_on(said[-count:], lines)), 0)
        said[len(said) - again :] = lines
    return said


def _goes_on(earlier: list[str], lines: list[str]) -> bool:
    """Whether a cue starts with these lines, the last of which may have grown."""
    *whole, last = earlier
    return lines[: len(whole)] == whole and f"{lines[len(whole)]} ".startswith(f"{last} ")
