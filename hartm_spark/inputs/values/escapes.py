r"""The \n and \t that stand for line breaks and tabs in a database's dump, as against the backslash in C:\new."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

_ESCAPE = re.compile(r"\\([\\nrtbfv0])")
_MEANINGS = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0"}
_BACKSLASH = re.compile(
    r"""(?P<literal> (?:\b[A-Za-z]:|(?<![^\s"'(])\.\.?|[%$])\\[a-z]{2}[^\s\\]*+(?:\\[^\s\\]++)*+  # a path, or TeX
            | (?<![^\s"'(])\\\\[a-z][\w.-]*+(?:\\[^\s\\]++)++  # a share on a server
            | \\(?:nu|nabla|neq|rho|rm|right|tau|theta|times|tt|to)(?![a-z]) | \\[a-z]{3,20}\{ )
    | \\[\\"'0N] | \\u[0-9a-fA-F]{4}  # what dumps have too
    | (?<=[A-Z]{3})\\[nrt](?=[a-z]{2})  # CORP\nancy, or a line that ends in capitals
    | (?P<inside> (?<=\w)\\[nrt](?=[a-z]) )  # may also be docs\notes
    | (?P<break> \\[nrt](?=\w|\\[nrt]) )
    | \\[nrt]
    | (?P<other> \\ )""",
    re.VERBOSE,
)
_NULL = re.compile(r"(?:^|[,;|])\\N(?:$|[,;|])")
_ENOUGH = 10_000  # backslashes, after which more would not change the answer
_ROUNDING = 1e-6  # of counts that are added in another order


@dataclass
class Backslashes:
    """Counts how one file uses them."""

    is_likely: bool = False  # Less evidence will do in a file that has a dump's tabs or its \N.
    breaks: float = 0
    others: int = 0

    def count(self, text: str) -> None:
        if self.are_enough:
            return
        self.others += "\n" in text  # A file that can hold a real line break has no need to escape one.
        if "\\" not in text:
            return
        self.is_likely |= bool(_NULL.search(text))
        for found in _BACKSLASH.finditer(text):
            if found.lastgroup in ("literal", "other"):
                self.others += 1
            elif found.lastgroup:
                self.breaks += 1 if found.lastgroup == "break" or self.is_likely else 0.4

    @property
    def are_escapes(self) -> bool:
        return self.breaks >= max(1, 4 * self.others)

    @property
    def are_enough(self) -> bool:
        return self.breaks + self.others > _ENOUGH

    @property
    def lead(self) -> float:
        """Below 0, they are not escapes."""
        return self.breaks - 4 * self.others

    def hold_for(self, below: Sequence["Drift"]) -> bool:
        """Whether `are_escapes` would be the same after each row below, or would change none of them."""
        if not any(drift.has_escapes for drift in below):
            return True
        gained = 0.0  # by the lead, in the pieces above
        for drift in below:
            stays = drift.lowest + gained > _ROUNDING if self.are_escapes else drift.highest + gained < -_ROUNDING
            if not stays or (drift.counted.is_likely != self.is_likely and not self.are_escapes):
                return False
            if drift.counted.are_enough:
                break
            gained += drift.counted.lead - self.lead
        return True


class Drift:
    """How the rows of one piece of a file would move the counts of its first rows."""

    def __init__(self, first: Backslashes) -> None:
        self.counted = replace(first)
        self.lowest, self.highest = math.inf, -math.inf  # of the lead, after each row that counts
        self.has_escapes = False

    def note(self, text: str) -> None:
        if "\\" not in text and "\n" not in text:
            return
        self.has_escapes = self.has_escapes or bool(_ESCAPE.search(text))
        counted = self.counted
        before = counted.breaks, counted.others
        counted.count(text)
        if (counted.breaks, counted.others) != before:
            self.lowest, self.highest = min(self.lowest, counted.lead), max(self.highest, counted.lead)


def decoded(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _MEANINGS[escape[1]], text) if "\\" in text else text


def decoded_line(line: str) -> str:
    """A line that must be judged alone, since its file may be cut anywhere."""
    if "\\" not in line:
        return line
    backslashes = Backslashes()
    backslashes.count(line)
    return decoded(line) if backslashes.are_escapes else line
