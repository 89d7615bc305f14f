"""An HTML mail as the plain text that a mail program would send beside it."""

from html.parser import HTMLParser

from hartm_spark.inputs.records import BadRecord

_UNSEEN = {"style", "script", "title", "xml"}
_BLOCKS = {"p", "div", "br", "hr", "tr", "li", "pre", "table", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6"}
_CELLS = {"td", "th", "dt", "dd"}
_DEEPEST_QUOTE = 10  # marks before a line


def html_as_text(html: str) -> str:
    """The lines of a blockquote start with ">"."""
    parser = _Lines()
    try:
        parser.feed(html)
        parser.close()
    except AssertionError as error:  # how the parser refuses a broken declaration
        raise BadRecord(f"its HTML is damaged: {error}") from None
    parser.end_line()
    return "\n".join(parser.lines)


class _Lines(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._pieces: list[str] = []  # of the current line
        self._open = dict.fromkeys(("blockquote", "pre", *_UNSEEN), 0)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._pass(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        if tag != "br":
            self._pass(tag, -1)

    def handle_data(self, data: str) -> None:
        if any(self._open[tag] for tag in _UNSEEN):
            return
        *ended, rest = data.split("\n") if self._open["pre"] else [data]
        for line in ended:
            self._pieces.append(line)
            self.end_line(even_blank=True)
        self._pieces.append(rest)

    def end_line(self, even_blank: bool = False) -> None:
        line = " ".join("".join(self._pieces).split())
        self._pieces.clear()
        if line or even_blank:
            marks = "> " * min(self._open["blockquote"], _DEEPEST_QUOTE)
            self.lines.append(marks + ("-- " if line == "--" else line))  # A signature's mark ends in a space.

    def _pass(self, tag: str, step: int) -> None:
        if tag in _BLOCKS:
            self.end_line(even_blank=tag == "br")
        elif tag in _CELLS:
            self._pieces.append(" ")
        if tag in self._open:
            self._open[tag] = max(0, self._open[tag] + step)
