"""What stands for a person or for words that were struck out, and gives no words. This is part of tokeniser 3."""

import numpy as np

from hartm_spark.runtime import inlined
from hartm_spark.text.prefixes import prefix_at, prefix_table
from hartm_spark.text.raw_bytes import byte_at, bytes_at, is_alphanumeric, is_letter

OPENERS = tuple(b"@/[{(")
# A program's annotations and its comments' tags, which no person is called.
_ANNOTATIONS = prefix_table(
    {
        1: "override|deprecated|suppresswarnings|nullable|notnull|nonnull|test|before|after|mock|inject|autowired|bean"
        "|component|service|repository|controller|restcontroller|configuration|transactional|entity|table|column|value"
        "|requestmapping|getmapping|postmapping|requestbody|requestparam|pathvariable|onetomany|manytoone|manytomany"
        "|onetoone|param|return|returns|throws|brief|property|staticmethod|classmethod|abstractmethod|dataclass"
        "|pytest|interface|implementation|synthesize|selector|objc|media|import|keyframes|font-face|mixin|include"
        "|input|output|injectable|composable|types|angular|babel|id|valid|version|resource|qualifier|cacheable|runwith"
        "|postconstruct|generatedvalue|joincolumn|jointable|modelattribute|responsebody|springbootapplication"
    }
)
_STRUCK_OUT, _LABEL, _REMOVED = 1, 2, 3
_IN_BRACKETS = prefix_table(
    {
        _STRUCK_OUT: "redacted|redaction|censored|anonymized|anonymised|masked|snip|snipped|geschwärzt",
        _REMOVED: "removed|withheld|hidden|deleted",  # after a label
        _LABEL: "name|first|last|person|email|phone|address|location|date|url|number|account|ssn|pii|user",
    }
)
_AT, _SLASH, _LOWER_U, _DOT, _MINUS, _BAR, _UNDERSCORE, _STAR, _NEWLINE = b"@/u.-|_*\n"
_LONGEST = 60  # bytes of a name or a note
_SHORTEST_USER = 3
_RT = int.from_bytes(b"rt", "little")


@inlined
def stand_in_end(data: np.ndarray, at: int, end: int, before: tuple[int, int, int]) -> tuple[int, bool]:
    """Where the stand-in ends that one of the OPENERS starts, or else `at`; and whether the last word is part of it.

    `before` is where the text starts, and where its last word starts and ends.
    """
    first, word, word_end = before
    opener = byte_at(data, at)
    if opener == _AT:
        # Directly after a word it is an address or "at": "root@host". Scripts without spaces have no such use.
        is_attached = word_end == at and is_alphanumeric(data, at - 1)
        stop = at + 1 if is_attached else _name_end(data, at + 1, end)
        is_retweet = word_end == word + 2 == at - 1 and np.int64(bytes_at(data, word, 2)) | 0x2020 == _RT
        return (stop, is_retweet) if stop > at + 1 else (at, False)
    if opener != _SLASH:
        return _redaction_end(data, at, end), False
    if not (word_end == word + 1 == at and byte_at(data, word) == _LOWER_U):
        return at, False
    # Reddit's "u/name" or "/u/name", but not "5 u/ml" or a path.
    lead = word - (word > first and byte_at(data, word - 1) == _SLASH)
    stop = _name_end(data, at + 1, end)
    is_path = (lead > first and is_alphanumeric(data, lead - 1)) or (stop < end and byte_at(data, stop) == _SLASH)
    return (stop, True) if stop - at > _SHORTEST_USER and not is_path else (at, False)


@inlined
def _name_end(data: np.ndarray, at: int, end: int) -> int:
    """Where the name ends that starts at a byte. That byte, if it is no person's."""
    stop = at
    while stop < min(end, at + _LONGEST):
        if 0xC3 <= byte_at(data, stop) <= 0xD3:  # Not scripts without spaces, or a name would take its sentence.
            stop += 2
        elif is_alphanumeric(data, stop) or _joins_a_name(data, at, stop, end):
            stop += 1
        else:
            break
    is_call = stop < end and byte_at(data, stop) == 0x28  # @app.route("/")
    found, known_end = prefix_at(_ANNOTATIONS, data, at, stop)
    return at if is_call or (found and (known_end == stop or byte_at(data, known_end) == _DOT)) else stop


@inlined
def _joins_a_name(data: np.ndarray, start: int, at: int, end: int) -> bool:
    """As in "@rail_help", "@jane-doe", "@jane.bsky.social" and "<@U1|jane>", but not before a new sentence."""
    if byte_at(data, at) == _UNDERSCORE or not start < at < end - 1:
        return bool(byte_at(data, at) == _UNDERSCORE)
    following = byte_at(data, at + 1)
    if byte_at(data, at) == _DOT:
        return bool(0x61 <= following <= 0x7A)
    return bool(byte_at(data, at) in (_MINUS, _BAR) and is_alphanumeric(data, at + 1))


@inlined
def _redaction_end(data: np.ndarray, at: int, end: int) -> int:
    """Where a note such as "[REDACTED]", "[name redacted]" or "[PHONE]" ends, from its bracket. Else that byte."""
    is_note = at + 2 < end and byte_at(data, at + 1) == byte_at(data, at + 2) == _STAR  # [**Hospital 1**]
    is_label = has_small = False
    words = 0
    for i in range(at + 1, min(end, at + _LONGEST)):
        byte = byte_at(data, i)
        if byte in (0x5D, 0x7D, 0x29):  # ] } )
            is_link = i + 1 < end and byte_at(data, i + 1) == 0x28
            is_short = words <= 4 and not is_link
            return i + 1 if is_short and (is_note or (is_label and not has_small)) else at
        if byte in (0x5B, 0x7B, 0x28, _NEWLINE):
            break
        has_small |= byte >= 0x61
        if is_letter(data[np.uint64(i)]) and not is_letter(data[np.uint64(i - 1)]):
            found = prefix_at(_IN_BRACKETS, data, i, end)[0]
            is_note |= found == _STRUCK_OUT or (found == _REMOVED and is_label)
            is_label |= found == _LABEL and not words and byte_at(data, at) != 0x28
            words += 1
    return at
