"""Write a reply in HTML as the plain text that a mail program would send beside it, with ">" before what it quotes."""

import re

from hartm_spark.text.markup import without_blocks, without_entities

IS_REPLY = (
    r"""<(?i:blockquote[^<>]*type=["']?cite|div[^<>]*(?:gmail_quote|gmail_signature|yahoo_quoted|divRplyFwdMsg))"""
    r"|<blockquote[^<>]*gmail_quote|<(?i:br) ?/?>\s*(?:&gt;|-----Original Message)"
    r"|<b>(?:<span[^<>]*>)?From:"
)
_TAG = re.compile(r"<(/?)([a-zA-Z][\w:]*+|!)(?![@.])([^<>]*+)>")
_LINE_TAGS = frozenset({"br", "p", "div", "blockquote", "li", "tr", "td", "hr", "pre", "h1", "h2", "h3", "title"})
_QUOTE = re.compile(r"""gmail_quote|yahoo_quoted|type=["']?cite""", re.I)
_SIGNATURE = re.compile(r"""class=["']?(?:gmail_signature|moz-signature)""")


def as_plain_reply(html: str) -> str:
    lines: list[list[str]] = [[]]
    opened: list[bool] = []  # for each open blockquote, whether it is a reply's or lies inside one
    parts = _TAG.split(without_blocks(html))  # text, slash, name, attributes, text, and so on
    for at in range(0, len(parts), 4):
        lines[-1].append(parts[at])
        slash, name, attributes = parts[at + 1 : at + 4] or ("", "", "")
        if name.lower() == "blockquote":
            inside = bool(opened) and opened[-1]
            if not slash:
                opened.append(inside or bool(_QUOTE.search(attributes)))
            elif opened:
                opened.pop()
        if name.lower() in _LINE_TAGS:
            mark = "> > " if opened and opened[-1] else ""  # One mark alone might be taken for a prompt.
            if not mark and _SIGNATURE.search(attributes):
                lines.append(["--"])
            lines.append([mark])
    plain = (" ".join(without_entities("".join(line)).split()) for line in lines)
    return "\n".join("-- " if line == "--" else line for line in plain if line)
