"""An LSI model in the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from hartm_spark.views.tree import printable

_WORDS = 6


def component_lines(poles: list[dict[str, Any]]) -> Iterator[Text]:
    yield Text(f"LSI, {len(poles)} components: the singular value, and the words at each end", "bold")
    for pole in poles:
        line = Text.assemble((f"{pole['component']:>3}", "cyan"), (f" {pole['singular_value']:8.4g}", "dim"))
        for sign, words in (("+", pole["positive"]), ("-", pole["negative"])):
            line.append(printable(f"  {sign} {', '.join(words[:_WORDS])}") if words else "")
        yield line


def word_lines(words: list[dict[str, Any]]) -> Iterator[Text]:
    return (Text.assemble((f"{one['cosine']:.3f} ", "dim"), printable(one["word"])) for one in words)
