r"""The \n and \t that stand for line breaks and tabs in a database's dump, as against the backslash in C:\new."""

import re
from dataclasses import dataclass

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


@dataclass
class Backslashes:
    """Counts how one file uses them."""

    is_likely: bool = False  # Less evidence will do in a file that has a dump's tabs or its \N.
    breaks: float = 0
    others: int = 0

    def count(self, text: str) -> None:
        if self.breaks + self.others > _ENOUGH:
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


def decoded(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _MEANINGS[escape[1]], text) if "\\" in text else text


def decoded_line(line: str) -> str:
    """A line that must be judged alone, since its file may be cut anywhere."""
    if "\\" not in line:
        return line
    backslashes = Backslashes()
    backslashes.count(line)
    return decoded(line) if backslashes.are_escapes else line
