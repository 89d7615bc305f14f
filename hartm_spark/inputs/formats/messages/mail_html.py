"""An HTML mail as the plain text that a mail program would send beside it."""

import html
import re
from collections import Counter

# Not html.parser, which takes quadratic time on tags that are never closed.
_MARKUP = re.compile(r"<!--.*?(?:-->|\Z)|<(/?)([a-zA-Z][\w:-]*+)[^<>]*+>|<[!?][^<>]*+>", re.DOTALL)
_UNSEEN = ("style", "script", "title", "xml")
_BLOCKS = {"p", "div", "br", "hr", "tr", "li", "pre", "table", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6"}
_CELLS = {"td", "th", "dt", "dd"}
_DEEPEST_QUOTE = 10  # marks before a line


def html_as_text(page: str) -> str:
    """The lines of a blockquote start with ">"."""
    lines = _Lines()
    done = 0
    for markup in _MARKUP.finditer(page):
        lines.add_text(page[done : markup.start()])
        done = markup.end()
        if markup[2] and not (markup[2].lower() in _UNSEEN and markup[0].endswith("/>")):
            lines.add_tag(markup[2].lower(), closes=bool(markup[1]))
    lines.add_text(page[done:])
    lines.end_line()
    return "\n".join(lines.ended)


class _Lines:
    def __init__(self) -> None:
        self.ended: list[str] = []
        self._pieces: list[str] = []  # of the current line
        self._open: Counter[str] = Counter()  # by tag

    def add_tag(self, tag: str, closes: bool) -> None:
        if tag in _BLOCKS:
            self.end_line(even_blank=tag == "br")
        elif tag in _CELLS:
            self._pieces.append(" ")
        self._open[tag] = max(0, self._open[tag] + (-1 if closes else 1))

    def add_text(self, text: str) -> None:
        if not text or any(self._open[tag] for tag in _UNSEEN):
            return
        *whole, rest = text.split("\n") if self._open["pre"] else [text]
        for line in whole:
            self._pieces.append(line)
            self.end_line(even_blank=True)
        self._pieces.append(rest)

    def end_line(self, even_blank: bool = False) -> None:
        line = " ".join(html.unescape("".join(self._pieces)).split())
        self._pieces.clear()
        if line or even_blank:
            marks = "> " * min(self._open["blockquote"], _DEEPEST_QUOTE)
            self.ended.append(marks + ("-- " if line == "--" else line))  # A signature's mark ends in a space.
