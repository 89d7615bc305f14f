"""What one line of a message looks like by itself. A line is ``data[start:end]``, without its margins."""

import numpy as np

from hartm_spark.runtime import inlined
from hartm_spark.text.prefixes import prefix_at, prefix_table
from hartm_spark.text.raw_bytes import byte_at, bytes_at, is_digit, is_letter

# The kinds of lines. A line of the first few changes nothing by itself.
BLANK, PLAIN, RULE, SUBJECT, FIELD, DATE, SENT, OPENING, DATED, CITING = range(10)
QUOTED, MARKED, FROM, ORIGINAL, FORWARD, DASHES, SIGNATURE, FOOTER, DEVICE, CLOSING = range(10, 20)
GREETING, SIGN_OFF, ARMOUR, ARMOUR_END, SIGNED, QUOTE, DROPPED = range(20, 27)
# What the text after a quotation mark suggests.
NEUTRAL, PROSE, NOT_A_QUOTE, NOTE = range(4)

_STARTS = prefix_table(
    {
        SUBJECT: "re:|fw:|fwd:|aw:|wg:|subject:|betreff:|objet:|objet :|objet\xa0:|asunto:|Тема:",
        FROM: "from:|von:|de:|de :|de\xa0:|От:|От кого:",
        SENT: "sent:|gesendet:|envoyé:|envoyé :|envoyé\xa0:|enviado:|enviado el:|Отправлено:",
        DATE: "date:|datum:|date :|date\xa0:|fecha:|Дата:",
        FIELD: "to:|cc:|bcc:|reply-to:|importance:|an:|À:|À :|À\xa0:|cc :|para:|Кому:|Копия:|hash:",
        OPENING: "on |am |le |el |at |il |op |em ",
        DATED: "on mon,|on tue,|on wed,|on thu,|on fri,|on sat,|on sun,",
        CITING: "in article|in message|in a previous article|in a message dated|in <|quoting|zitat von",
        ORIGINAL: "original message|reply message|ursprüngliche nachricht|original-nachricht|originalnachricht"
        "|message d'origine|message original|mensaje original|Исходное сообщение",
        FORWARD: "forwarded message|forwarded by|begin forwarded message|weitergeleitete nachricht|message transféré"
        "|mensaje reenviado|Пересылаемое сообщение|Пересланное сообщение",
        FOOTER: "you received this message because you|you are receiving this because|to unsubscribe from this"
        "|to unsubscribe, e-mail|to unsubscribe send|to unsubscribe, send|reply to this email directly"
        "|this e-mail is confidential|this email is confidential|this message is confidential|confidentiality notice"
        "|this e-mail and any|this email and any|this message and any|this e-mail may contain|this email may contain"
        "|the information contained in this e-mail|the information contained in this email"
        "|the information contained in this message|diese e-mail enthält vertrauliche",
        GREETING: "hi|hello|hey|dear|good morning|good afternoon|good evening|hallo|liebe|lieber|sehr geehrte"
        "|sehr geehrter|bonjour|salut|hola|Здравствуйте|Привет",
        DEVICE: "sent from my|sent from yahoo mail|sent from mail for|sent from outlook|get outlook for|von meinem"
        "|gesendet von meinem|envoyé de mon|envoyé depuis mon|enviado desde mi|Отправлено с|Отправлено из",
        CLOSING: "regards|best regards|kind regards|kindest regards|warm regards|with regards|with best regards"
        "|with kind regards|thanks and regards|thanks & regards|best wishes|all the best|best|sincerely|yours"
        "|sincerely yours|yours sincerely|yours truly|yours faithfully|cheers|thanks|thank you|many thanks"
        "|thanks in advance|thanks again|mit freundlichen grüßen|mit freundlichen grüssen|viele grüße|beste grüße"
        "|liebe grüße|freundliche grüße|gruß|cordialement|bien cordialement|saludos|un saludo|saludos cordiales"
        "|atentamente|С уважением",
        SIGNED: "begin pgp signed message",
        ARMOUR: "begin pgp",
        ARMOUR_END: "end pgp",
    }
)
_VERBS = prefix_table(
    {1: "wrote|writes|said|says|schrieb|schreibt|écrit|escribió|escreveu|scritto|schreef|писал|написал|пишет"}
)
_ESCAPED_MARK = int.from_bytes(b"&gt;", "little")
# A mailbox's escape of "From", and Markdown's notes.
_OWN_AFTER_A_MARK = prefix_table(
    {NOT_A_QUOTE: ">from ", NOTE: "> [!|> **note|> **warning|> **tip|> **important|> note:|> warning:"}
)
_SPACE, _MARK, _DASH, _COLON, _COMMA, _AT, _AMPERSAND, _BAR = b" >-:,@&|"
_ORNAMENTS = tuple(b"-_=* ")
_OTHER_MARKS = tuple(b":|#}]")  # Some newsreaders quote with these.
_SENTENCE_ENDS = tuple(b".?!")
_CODE = tuple(b"=_{}\\|$<")
_LONGEST_ATTRIBUTION = 300  # bytes
_LONGEST_NAME = 40
_LONGEST_DEVICE = 70


@inlined
def kind_of(data: np.ndarray, start: int, end: int, has_margin: bool) -> int:
    """`has_margin` says that a space follows the line's end."""
    if start == end:
        return BLANK
    if 0x61 <= byte_at(data, start) <= 0x7A and end - start > _LONGEST_NAME:  # most lines of wrapped prose
        return PLAIN
    at = start
    if is_letter(data[np.uint64(start)]):
        if end - start > 3 and (byte_at(data, start + 2) == _MARK or byte_at(data, start + 3) == _MARK):  # initials
            return MARKED
    else:
        if _after_marks(data, start, end)[1]:
            return QUOTED
        if byte_at(data, start) in _OTHER_MARKS or (end - start > 1 and byte_at(data, start + 1) == _MARK):
            return MARKED
        while at < end and byte_at(data, at) in _ORNAMENTS:
            at += 1
        if at == end:
            is_dashes = end - start == 2 and byte_at(data, start) == byte_at(data, start + 1) == _DASH
            return RULE if not is_dashes else SIGNATURE if has_margin else DASHES
    kind, stop = prefix_at(_STARTS, data, at, end)
    if kind in (ORIGINAL, FORWARD, SIGNED, ARMOUR, ARMOUR_END):
        is_ruled = at - start > 2 and byte_at(data, start + 1) == _DASH
        return kind if is_ruled or (stop + 1 == end and byte_at(data, stop) == _COLON) else PLAIN
    if kind == DEVICE:  # A device has a name, as "my bank" has not.
        return kind if end - start <= _LONGEST_DEVICE and _has_capital(data, stop, end) else PLAIN
    if kind == CLOSING:
        return kind if at == start and _ends_a_closing(data, stop, end) else PLAIN
    if kind == GREETING:
        return kind if at == start and _ends_a_greeting(data, stop, end) else PLAIN
    is_dashed = byte_at(data, start) == _DASH and at - start <= 3 and 0x41 <= byte_at(data, at) <= 0x5A
    return SIGN_OFF if not kind and is_dashed and _is_bare_name(data, at, end) else kind or PLAIN


@inlined
def _after_marks(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Where the text starts after "> >", "|>" or "&gt;", and the number of such marks."""
    at = start + (byte_at(data, start) == _BAR)
    marks = 0
    while at < end:
        if byte_at(data, at) == _MARK:
            at += 1
            marks += 1
        elif byte_at(data, at) == _SPACE:
            at += 1
        elif at + 4 <= end and np.int64(bytes_at(data, at, 4)) == _ESCAPED_MARK:
            at += 4
            marks += 1
        else:
            break
    return at, marks


@inlined
def is_escaped(data: np.ndarray, start: int) -> bool:
    return bool(byte_at(data, start) == _AMPERSAND)


@inlined
def evidence_of(data: np.ndarray, start: int, end: int) -> int:
    """Whether a QUOTED line holds a sentence, or else a prompt, a comparison or code."""
    at, marks = _after_marks(data, start, end)
    if at == end:
        return NEUTRAL
    if marks > 1 and byte_at(data, start + 1) == _SPACE:  # "> >"
        return PROSE
    own = prefix_at(_OWN_AFTER_A_MARK, data, start, end)[0]
    if own:
        return own
    if marks == 3 or is_digit(data, at):
        return NOT_A_QUOTE
    words = 1
    for i in range(at, end):
        byte, before = byte_at(data, i), byte_at(data, i - 1)
        is_call = byte == 0x28 and is_letter(data[np.uint64(i - 1)])
        is_option = byte == _DASH and before == _SPACE and i + 2 < end and byte_at(data, i + 2) != _SPACE
        if byte in _CODE or is_call or (is_option and byte_at(data, i + 1) != _SPACE):
            return NOT_A_QUOTE
        words += byte == _SPACE and before != _SPACE
    is_sentence = byte_at(data, end - 1) in _SENTENCE_ENDS or byte_at(data, end - 1) >= 0x80
    return PROSE if words >= 5 or (words >= 2 and is_sentence) else NEUTRAL


@inlined
def is_attribution(data: np.ndarray, start: int, end: int, kind: int) -> bool:
    """Whether a line before a quote says who wrote it. It may be wrapped: `kind` is that of its first part."""
    if end - start > _LONGEST_ATTRIBUTION:
        return False
    verb_end = 0
    has_digit = has_address = False
    for at in range(start, end):
        has_digit |= is_digit(data, at)
        has_address |= byte_at(data, at) == _AT
        if at == start or byte_at(data, at - 1) <= _SPACE:
            found, stop = prefix_at(_VERBS, data, at, end)
            verb_end = stop if found else verb_end
    has_colon = byte_at(data, end - 1) == _COLON
    is_formal = kind == CITING or (OPENING <= kind <= DATED and has_digit) or (has_address and has_colon)
    if lower_case_words(data, start, end) > (9 if is_formal else 3):
        return False
    if verb_end:
        return bool(has_colon or end - verb_end <= 3)
    return bool(kind == CITING or (has_colon and has_address))


@inlined
def has_time_or_address(data: np.ndarray, start: int, end: int) -> bool:
    for at in range(start + 1, end - 1):
        is_time = byte_at(data, at) == _COLON and is_digit(data, at - 1) and is_digit(data, at + 1)
        if is_time or byte_at(data, at) == _AT:
            return True
    return False


@inlined
def lower_case_words(data: np.ndarray, start: int, end: int) -> int:
    """How many words after the first start with a small Latin or Cyrillic letter: few in a name or an address."""
    count = 0
    for at in range(start + 1, end - 1):
        byte = byte_at(data, at)
        is_small = 0x61 <= byte <= 0x7A or byte == 0xD1 or (byte == 0xD0 and byte_at(data, at + 1) >= 0xB0)
        count += is_small and byte_at(data, at - 1) <= _SPACE
    return count


@inlined
def is_name(data: np.ndarray, start: int, end: int) -> bool:
    """Whether it is short, and no sentence. A title may follow a bar."""
    for at in range(start + 1, end):
        if byte_at(data, at) == _BAR:
            end = at
            break
    if end - start > _LONGEST_NAME or lower_case_words(data, start, end):
        return False
    return byte_at(data, end - 1) not in (0x3F, 0x21, _COLON) and not is_digit(data, start)


@inlined
def is_field(data: np.ndarray, start: int, end: int) -> bool:
    """As "Message-ID: ..." is."""
    at = start
    while at < end and (is_letter(data[np.uint64(at)]) or byte_at(data, at) == _DASH):
        at += 1
    return start < at < end and byte_at(data, at) == _COLON


@inlined
def has_letters(data: np.ndarray, start: int, end: int) -> bool:
    at = start
    while at < end and not is_letter(data[np.uint64(at)]) and byte_at(data, at) < 0xC3:
        at += 1
    return at < end


@inlined
def _has_capital(data: np.ndarray, start: int, end: int) -> bool:
    """In the first two words."""
    spaces = 0
    for at in range(start, end):
        spaces += byte_at(data, at) == _SPACE
        if 0x41 <= byte_at(data, at) <= 0x5A and spaces <= 2:
            return True
    return False


@inlined
def _ends_a_closing(data: np.ndarray, at: int, end: int) -> bool:
    """What follows "Regards": nothing, a mark, or a comma and a name."""
    return at + 1 >= end or (byte_at(data, at) == _COMMA and is_name(data, at, end))


@inlined
def _ends_a_greeting(data: np.ndarray, at: int, end: int) -> bool:
    """What follows "Hi": whoever is greeted, and a comma."""
    return end - at <= _LONGEST_NAME and byte_at(data, end - 1) == _COMMA and lower_case_words(data, at - 1, end) <= 1


@inlined
def _is_bare_name(data: np.ndarray, start: int, end: int) -> bool:
    """One or two words of letters, with capitals."""
    spaces = 0
    for at in range(start, min(end, start + _LONGEST_NAME)):
        spaces += byte_at(data, at) == _SPACE
        if not (is_letter(data[np.uint64(at)]) or byte_at(data, at) == _SPACE or byte_at(data, at) >= 0x80):
            return False
    return spaces <= 1 and is_name(data, start, end)
