"""A slide as PNG. Graphviz paints it, with this machine's fonts, at the places that the layout gives."""

from functools import cache
from typing import Any

from hartm_spark.errors import InputError, listing
from hartm_spark.views.graph import graphviz_literal
from hartm_spark.views.slide.layout import HEIGHT, WIDTH, Box, Elbow, Label, Slide

_DPI = 192  # 2560 by 1440 pixels
_INCH = 72  # points
_SCALE = 8  # It rounds each letter's width to a pixel of its own, so all is drawn large and painted small.
_FONT = "Arial"
_SAMPLE_SIZE, _SAMPLE_LENGTH = 200, 10  # of a measured text, in points and characters


def as_png(slide: Slide) -> bytes:
    _check_fonts("".join(shape.text for shape in slide.shapes if isinstance(shape, Label)))
    viewport = f"{WIDTH},{HEIGHT},{1 / _SCALE},{_SCALE * WIDTH / 2},{_SCALE * HEIGHT / 2}"
    drawing = _drawing(dpi=_DPI, viewport=viewport, notranslate=True)
    for name, shape in enumerate(slide.shapes):
        match shape:
            case Box(x, y, width, height, colour):
                place = _place(x, y + height / 2, width, height)
                drawing.add_node(name, label="", style="filled", fillcolor=colour, **place)
            case Elbow(x, top, right, y, colour, dashed):
                for part, box in enumerate([*_line(x, top, y, dashed, True), *_line(y, x, right, dashed, False)]):
                    drawing.add_node(f"{name} {part}", label="", style="filled", fillcolor=colour, **box)
            case Label():
                # A label keeps to one side of a box, which is as wide as the slide so that any text fits it.
                place = _place(shape.x - WIDTH * shape.to_the_left, shape.y, WIDTH, 2 * shape.size)
                label = graphviz_literal(shape.text) + ("\\r" if shape.to_the_left else "\\l")
                font = f"{_FONT} Bold" if shape.bold else _FONT
                drawing.add_node(
                    name, label=label, fontname=font, fontsize=_SCALE * shape.size, fontcolor=shape.colour, **place
                )
    return drawing.draw(format="png:cairo", prog="nop2")


@cache
def character_width(character: str) -> float:
    """In ems, in the font that this machine will paint it with."""
    drawing = _drawing()
    drawing.add_node("text", label=graphviz_literal(character * _SAMPLE_LENGTH), shape="plain", fontsize=_SAMPLE_SIZE)
    drawing.layout("dot")
    return float(drawing.get_node("text").attr["width"]) * _INCH / _SAMPLE_SIZE / _SAMPLE_LENGTH


def _drawing(**attributes: Any) -> Any:
    import pygraphviz

    drawing = pygraphviz.AGraph(pad=0, **attributes)
    drawing.node_attr.update(shape="box", penwidth=0, margin=0, fontname=_FONT)
    return drawing


def _place(left: float, middle: float, width: float, height: float) -> dict[str, Any]:
    """Graphviz counts from the bottom, and gives sizes in inches."""
    position = f"{_SCALE * (left + width / 2):.2f},{_SCALE * (HEIGHT - middle):.2f}"
    return {"pos": position, "width": _SCALE * width / _INCH, "height": _SCALE * height / _INCH, "fixedsize": True}


def _line(at: float, start: float, stop: float, dashed: bool, is_upright: bool) -> list[dict[str, Any]]:
    """A line as thin boxes: one, or one for each dash."""
    dashes = [(start + step, 2.0) for step in range(0, int(stop - start), 4)] if dashed else [(start, stop - start)]
    if is_upright:
        return [_place(at - 0.5, first + length / 2, 1, length) for first, length in dashes]
    return [_place(first, at, length, 1) for first, length in dashes]


def _check_fonts(text: str) -> None:
    characters = sorted(set(text))
    if _lacks_a_glyph(" ".join(characters)):
        lacking = [character for character in characters if _lacks_a_glyph(character)]
        cause = f"this machine has no font for {listing(lacking, 5)}, so a PNG would show boxes"
        raise InputError(cause, cure="install one, such as Noto, or export SVG, which takes its viewer's fonts")


def _lacks_a_glyph(text: str) -> bool:
    """Letters are filled shapes. Only the box that stands for a missing one is drawn with a stroke."""
    drawing = _drawing(bgcolor="transparent")
    drawing.add_node("text", label=graphviz_literal(text), shape="plain")
    return b"stroke-width" in drawing.draw(format="svg:cairo", prog="dot")
