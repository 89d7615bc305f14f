"""Leave out what a message quotes, and what stands under it. In doubt a line is kept.

The rules change the `kinds` of a text's lines, in place. Line i is ``data[starts[i]:ends[i]]``.
"""

import numpy as np
import pyarrow as pa

from hartm_spark.runtime import inlined, jit
from hartm_spark.text import reply_lines as line
from hartm_spark.text.prefixes import prefix_at, prefix_table
from hartm_spark.text.raw_bytes import byte_at, finder
from hartm_spark.text.tokens import string_buffers

Lines = tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, ends, kinds

_SPACE, _COLON, _COMMA, _DOT, _DASH = b" :,.-"
_LIST_NAME = prefix_table({1: " mailing list"})
_HEADER_LINES = 8
_LONGEST_CHAIN = 30_000  # bytes. More than this under a header is a report or a book that cites a message.
_LEAST_COMMENT = 20  # bytes. With fewer, such as "FYI", a forwarded message is the document.
_SIGNATURE_LINES, _SIGNATURE_BYTES = 12, 1000  # the most under "-- "
_BARE_LINES, _BARE_BYTES = 6, 400  # the most under "--", which may be a rule
_CLOSING_LINES = 6
_PROSE_WORDS = 8  # in lower case, on one line
_WRITES = prefix_table({1: "writes:"})
_line_end = finder(b"\n")


def without_quotes(texts: pa.Array, chosen: np.ndarray) -> pa.Array:
    """Only the texts in a mask are looked at."""
    if not chosen.any():
        return texts
    data, bounds = string_buffers(texts)
    most = np.diff(bounds).max() + 1
    lines = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    kept = np.empty(bounds[-1] - bounds[0], np.uint8)
    kept_bounds = np.zeros_like(bounds)
    if not _copy_own_lines(data, bounds, chosen, lines, kept, kept_bounds):
        return texts
    buffers = pa.py_buffer(kept_bounds), pa.py_buffer(kept[: kept_bounds[-1]])
    return pa.LargeStringArray.from_buffers(len(texts), *buffers)


@jit
def _copy_own_lines(
    data: np.ndarray, bounds: np.ndarray, chosen: np.ndarray, lines: Lines, kept: np.ndarray, kept_bounds: np.ndarray
) -> bool:
    """Whether any line is left out. If none is, nothing is copied."""
    starts, ends, kinds = lines
    size = 0
    done = bounds[0]
    for d in range(len(chosen)):
        count = _split(data, bounds[d], bounds[d + 1], lines) if chosen[d] else 0
        if count:
            _drop_armour(kinds, count)
            _find_quotes(data, lines, count)
            _drop_all_but_one_message(data, lines, count)
            _drop_greeting(data, lines, count)
        for i in range(count):
            if kinds[i] >= line.QUOTE:
                size = _copy(data, done, starts[i], kept, size) if done < starts[i] else size
                done = ends[i]
                if i + 1 < count and (kinds[i + 1] >= line.QUOTE or kinds[i + 1] == line.BLANK):
                    kinds[i + 1] = line.DROPPED
                    done = starts[i + 1]
        kept_bounds[d + 1] = size + bounds[d + 1] - done
    if done == bounds[0]:
        return False
    _copy(data, done, bounds[-1], kept, size)
    return True


@inlined
def _copy(data: np.ndarray, start: int, end: int, kept: np.ndarray, size: int) -> int:
    for i in range(end - start):
        kept[np.uint64(size + i)] = data[np.uint64(start + i)]
    return size + end - start


@inlined
def _split(data: np.ndarray, at: int, end: int, lines: Lines) -> int:
    """Fill in the lines of one text. Returns their number, or 0 if no rule could apply."""
    starts, ends, kinds = lines
    count = highest = 0
    while at < end:
        stop = last = _line_end(data, at, end)
        while at < last and byte_at(data, at) <= _SPACE:
            at += 1
        while at < last and byte_at(data, last - 1) <= _SPACE:
            last -= 1
        kind = line.kind_of(data, at, last, last < stop and byte_at(data, last) == _SPACE)
        if count and kinds[count - 1] == line.RULE and _names_a_list(data, at, last):
            kind = line.FOOTER
        starts[count], ends[count], kinds[count] = at, last, kind
        highest = max(highest, kind)
        count += 1
        at = stop + 1
    return count if highest >= line.OPENING else 0


@inlined
def _names_a_list(data: np.ndarray, at: int, end: int) -> bool:
    """Mailman's footer starts with "NAME mailing list", under a rule."""
    while at < end and byte_at(data, at) != _SPACE:
        at += 1
    return prefix_at(_LIST_NAME, data, at, end)[0] > 0


@inlined
def _drop_armour(kinds: np.ndarray, count: int) -> None:
    opened = -1
    for i in range(count):
        if kinds[i] == line.SIGNED:
            kinds[i] = line.DROPPED
            if i + 1 < count and kinds[i + 1] == line.FIELD:  # Hash: SHA256
                kinds[i + 1] = line.DROPPED
        elif kinds[i] == line.ARMOUR:
            opened = i
        elif kinds[i] == line.ARMOUR_END and opened >= 0:
            _drop(kinds, opened, i + 1)
            opened = -1


@inlined
def _drop(kinds: np.ndarray, first: int, stop: int) -> None:
    """Quotes stay what they are, since they may yet be all that the text has."""
    for i in range(first, stop):
        if kinds[i] != line.QUOTE:
            kinds[i] = line.DROPPED


@inlined
def _find_quotes(data: np.ndarray, lines: Lines, count: int) -> None:
    """Turn each block of marked lines that is a quote into QUOTE, and drop its attribution."""
    starts, _, kinds = lines
    is_reply = False
    own_mark = -1  # another mark than ">", once an attribution has shown that it quotes
    first = unmarked = 0
    while first < count:
        kind = kinds[first]
        stop = first + 1
        if kind in (line.QUOTED, line.MARKED):
            while stop < count and kinds[stop] == kind:
                stop += 1
            is_quote = _drop_attributions(data, lines, first)
            if kind == line.MARKED:
                own_mark = byte_at(data, starts[first]) if is_quote else own_mark
                is_quote = byte_at(data, starts[first]) == own_mark
            elif not is_quote:
                is_quote = _reads_as_a_quote(data, lines, first, stop, count, is_reply)
            for i in range(first, stop):
                kinds[i] = line.QUOTE if is_quote else line.PLAIN
            is_reply |= is_quote
            unmarked = stop if is_quote else unmarked
        first = stop
    _find_unmarked_quotes(data, lines, unmarked, count)


@inlined
def _drop_attributions(data: np.ndarray, lines: Lines, below: int) -> bool:
    """Those above a line. Returns whether there is any."""
    starts, ends, kinds = lines
    found = False
    last = below - 1
    while last >= 0 and kinds[last] < line.QUOTED:
        if kinds[last] != line.BLANK:
            first = _opening_of(data, lines, last)
            while first <= last and not line.is_attribution(data, starts[first], ends[last], kinds[first]):
                first = max(first + 1, last)
            if first > last:
                break
            _drop(kinds, first, last + 1)
            found = True
            last = first
        last -= 1
    return found


@inlined
def _opening_of(data: np.ndarray, lines: Lines, last: int) -> int:
    """The line at which an attribution would start, if it is wrapped."""
    _, ends, kinds = lines
    for i in range(last, max(last - 3, -1), -1):
        if not line.BLANK < kinds[i] < line.QUOTED or (i < last and byte_at(data, ends[i] - 1) == _DOT):
            break
        if kinds[i] >= line.OPENING:
            return i
    return last


@inlined
def _reads_as_a_quote(data: np.ndarray, lines: Lines, first: int, stop: int, count: int, is_reply: bool) -> bool:
    """For a block with no attribution. `is_reply` says that the text has had a quote."""
    starts, ends, kinds = lines
    if stop - first == 1 and not is_reply:
        # On a forum, one line is a passage that the writer picked to talk about. In a paragraph, it is a wrapped ">".
        is_inside = first > 0 and stop < count and kinds[first - 1] == kinds[stop] == line.PLAIN
        if is_inside or line.is_escaped(data, starts[first]):
            return False
    is_quote = is_reply
    for i in range(first, stop):
        evidence = line.evidence_of(data, starts[i], ends[i])
        if evidence == line.NOTE and i == first:
            return False
        if evidence == line.PROSE:
            return True
        is_quote &= evidence == line.NEUTRAL
    return is_quote


@inlined
def _find_unmarked_quotes(data: np.ndarray, lines: Lines, first: int, count: int) -> None:
    """Text that was made from HTML has no marks under a mail program's attribution, which then starts the original."""
    starts, ends, kinds = lines
    for i in range(first, count):
        if not line.OPENING <= kinds[i] <= line.CITING:
            continue
        last = i if byte_at(data, ends[i] - 1) == _COLON or i + 1 == count else i + 1
        if kinds[last] == line.BLANK or byte_at(data, ends[last] - 1) != _COLON:
            continue
        is_mail = kinds[i] == line.DATED or line.has_time_or_address(data, starts[i], ends[last])
        is_news = kinds[i] == line.CITING and _ends_with_writes(data, starts[i], ends[last])
        if (is_mail or is_news) and line.is_attribution(data, starts[i], ends[last], kinds[i]):
            kind = line.DROPPED if kinds[i] == line.CITING else line.ORIGINAL  # On Usenet the answer stands below.
            _drop(kinds, i, last + 1)
            kinds[i] = kind


@inlined
def _ends_with_writes(data: np.ndarray, start: int, end: int) -> bool:
    return prefix_at(_WRITES, data, max(end - len("writes:"), start), end)[0] > 0


@inlined
def _drop_all_but_one_message(data: np.ndarray, lines: Lines, count: int) -> None:
    """A text may be a chain of messages, the newest first. All go below the first that has words of its own."""
    starts, ends, kinds = lines
    first = 0
    while first < count:
        stop = first
        while stop < count and not _starts_a_message(data, lines, stop, count):
            stop += 1
        _drop_endings(data, lines, first, stop)
        own = _own_bytes(data, lines, first, stop)
        for i in range(first, stop if not own else first):
            kinds[i] = line.PLAIN if kinds[i] == line.QUOTE else kinds[i]
        if stop < count and own >= (_LEAST_COMMENT if kinds[stop] == line.FORWARD else 1):
            if ends[count - 1] - starts[stop] > _LONGEST_CHAIN:
                return
            for i in range(stop, count):
                kinds[i] = line.DROPPED
            return
        first = _drop_header(kinds, stop, count)


@inlined
def _starts_a_message(data: np.ndarray, lines: Lines, at: int, count: int) -> bool:
    starts, ends, kinds = lines
    if kinds[at] != line.FROM:
        return kinds[at] in (line.ORIGINAL, line.FORWARD)
    # A memo has these fields too, but no "Sent" and no address. A whole message's own header has others before them.
    if at and (_is_header(kinds[at - 1]) or line.is_field(data, starts[at - 1], ends[at - 1])):
        return False
    has_address = line.has_time_or_address(data, starts[at], ends[at])
    is_dated = has_subject = False
    for i in range(at + 1, min(at + _HEADER_LINES, count)):
        has_subject |= kinds[i] == line.SUBJECT
        is_dated |= kinds[i] == line.SENT or (has_address and kinds[i] == line.DATE)
    return is_dated and has_subject


@inlined
def _is_header(kind: int) -> bool:
    return line.SUBJECT <= kind <= line.SENT


@inlined
def _drop_header(kinds: np.ndarray, first: int, count: int) -> int:
    """Of a message that is kept. Its subject stays. Returns the line after it."""
    at = first
    while at < count and (
        at == first or kinds[at] in (line.BLANK, line.FROM) or line.SUBJECT <= kinds[at] <= line.SENT
    ):
        kinds[at] = kinds[at] if kinds[at] in (line.BLANK, line.SUBJECT) else line.DROPPED
        at += 1
    return at


@inlined
def _own_bytes(data: np.ndarray, lines: Lines, first: int, stop: int) -> int:
    """Up to `_LEAST_COMMENT`. A subject and a greeting say nothing yet."""
    starts, ends, _ = lines
    total = 0
    for i in range(first, stop):
        if total < _LEAST_COMMENT and _is_own(data, lines, i):
            is_greeting = byte_at(data, ends[i] - 1) == _COMMA and not line.lower_case_words(data, starts[i], ends[i])
            total += 0 if is_greeting else ends[i] - starts[i]
    return total


@inlined
def _is_own(data: np.ndarray, lines: Lines, at: int) -> bool:
    starts, ends, kinds = lines
    return kinds[at] < line.QUOTE and kinds[at] != line.SUBJECT and line.has_letters(data, starts[at], ends[at])


@inlined
def _drop_endings(data: np.ndarray, lines: Lines, first: int, stop: int) -> None:
    """Drop one message's footers, signature and closing, from the bottom up. Each reaches to a quote or the end."""
    starts, ends, kinds = lines
    top = first
    while top < stop and kinds[top] != line.QUOTE and not _is_own(data, lines, top):
        top += 1
    below = size = 0  # the lines between here and `stop` that are left, and their bytes
    for i in range(stop - 1, first - 1, -1):
        kind = kinds[i]
        if kind == line.QUOTE:
            stop, below, size = i, 0, 0
        if kind in (line.BLANK, line.RULE) or kind >= line.QUOTE:
            continue
        if kind == line.DEVICE:
            ends_here = not below
        elif i <= top:
            ends_here = False
        elif kind in (line.SIGNATURE, line.FOOTER):
            ends_here = below <= _SIGNATURE_LINES and size <= _SIGNATURE_BYTES
        elif kind == line.SIGN_OFF:
            ends_here = not below and not _is_in_a_list(data, lines, first, i)
        elif kind == line.DASHES:
            ends_here = below <= _BARE_LINES and size <= _BARE_BYTES and not _has_prose(data, lines, i, stop)
        else:
            ends_here = kind == line.CLOSING and below <= _CLOSING_LINES and _is_signed(data, lines, i, stop)
        if ends_here:
            _drop(kinds, i, stop)
            stop = i
        if ends_here and kind != line.DASHES:  # Else a list whose items are parted by "--" would go, item by item.
            below = size = 0
        else:
            below += 1
            size += ends[i] - starts[i]


@inlined
def _is_in_a_list(data: np.ndarray, lines: Lines, first: int, at: int) -> bool:
    """Whether a line such as "- Ann" follows another item, or a line that announces a list."""
    starts, ends, kinds = lines
    for i in range(at - 1, first - 1, -1):
        if kinds[i] != line.BLANK:
            return bool(byte_at(data, starts[i]) == _DASH or byte_at(data, ends[i] - 1) == _COLON)
    return True


@inlined
def _drop_greeting(data: np.ndarray, lines: Lines, count: int) -> None:
    """The first line of the writer's own, if more follow."""
    greeting = -1
    for i in range(count):
        if _is_own(data, lines, i):
            if greeting >= 0:
                lines[2][greeting] = line.DROPPED
            if greeting >= 0 or lines[2][i] != line.GREETING:
                return
            greeting = i


@inlined
def _has_prose(data: np.ndarray, lines: Lines, first: int, stop: int) -> bool:
    """Whether the lines under "--" start with a sentence, as a signature seldom does."""
    starts, ends, kinds = lines
    at = first + 1
    while at < stop and kinds[at] == line.BLANK:
        at += 1
    if at == stop:
        return False
    words = line.lower_case_words(data, starts[at], ends[at])
    return words >= _PROSE_WORDS or (words >= 2 and byte_at(data, ends[at] - 1) == _DOT)


@inlined
def _is_signed(data: np.ndarray, lines: Lines, closing: int, stop: int) -> bool:
    """Whether only a name and an address stand under a closing."""
    starts, ends, kinds = lines
    has_name = False
    for i in range(closing + 1, stop):
        if line.RULE != kinds[i] != line.BLANK and kinds[i] < line.QUOTE:
            if not (has_name or line.is_name(data, starts[i], ends[i])):
                return False
            if has_name and line.lower_case_words(data, starts[i], ends[i]) > 2:
                return False
            has_name = True
    return True
