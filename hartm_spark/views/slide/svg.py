"""A slide as SVG. It has only shapes, text and attributes, since office programs ignore style sheets."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hartm_spark.views.slide.layout import HEIGHT, WIDTH, Box, Elbow, Label, Slide

_BASELINE = 0.35  # ems below the middle of a line


def as_svg(slide: Slide) -> bytes:
    size = {"width": f"{WIDTH}pt", "height": f"{HEIGHT}pt", "viewBox": f"0 0 {WIDTH} {HEIGHT}"}
    root = Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    root.set("font-family", "Arial, Helvetica, 'Liberation Sans', sans-serif")
    _add(root, Box(0, 0, WIDTH, HEIGHT, "#ffffff"))
    for topic, shapes in groupby(slide.shapes, lambda shape: isinstance(shape, Label) and shape.topic):
        group = root
        if topic:
            group = SubElement(root, "g", {"class": "node"})
            SubElement(group, "title").text = str(topic)
        for shape in shapes:
            _add(group, shape)
    indent(root, "")
    return tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _add(parent: Element, shape: Box | Elbow | Label) -> None:
    match shape:
        case Box(x, y, width, height, colour):
            SubElement(parent, "rect", _lengths(x=x, y=y, width=width, height=height), fill=colour)
        case Elbow(x, top, right, y, colour, dashed):
            path = SubElement(parent, "path", d=f"M{x:.1f} {top:.1f}V{y:.1f}H{right:.1f}", fill="none", stroke=colour)
            path.attrib |= {"stroke-dasharray": "2 2"} if dashed else {}
        case Label():
            text = SubElement(
                parent, "text", _lengths(x=shape.x, y=shape.y + _BASELINE * shape.size), fill=shape.colour
            )
            text.set("font-size", str(shape.size))
            text.attrib |= {"font-weight": "bold"} if shape.bold else {}
            text.attrib |= {"text-anchor": "end"} if shape.to_the_left else {}
            text.text = shape.text


def _lengths(**lengths: float) -> dict[str, str]:
    return {name: f"{length:.1f}" for name, length in lengths.items()}
