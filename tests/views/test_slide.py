import struct
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Topic
from hartm_spark.tree.edges import Edge
from hartm_spark.views.graph import Graph
from hartm_spark.views.slide import layout, png, svg
from tests.views import handmade

SVG = "{http://www.w3.org/2000/svg}"
NAMES = ["tax", "Great Britain, British, boundary", "経済、金融政策、中央銀行と為替相場の動向", "W" * 70, "word " * 300]
NAMES += [handmade.MARKUP_NAME, "Железные дороги, поезда", "a\x00\nb"]


def graph_of(sizes, names=NAMES[:2], seed=0):
    """A random tree, in which every fourth topic has a second parent and every third is unstable."""
    random = np.random.default_rng(seed)
    topics, edges = {}, []
    for level, size in enumerate(sizes, 1):
        for number, share in enumerate(random.dirichlet(np.ones(size))):
            key, name = f"L{level}T{number + 1}", names[random.integers(len(names))]
            topics[key] = Topic(key, level, "subject", name, share, {"text": []}, stability=0.9 if number % 3 else 0.2)
            above = sizes[level - 2] if level > 1 else 0
            for step, strength in enumerate([0.7, 0.3][: min(above, 1 + (number % 4 == 0))]):
                edges.append(Edge(f"L{level - 1}T{(number + step) % above + 1}", key, 0.1, strength))
    return Graph(topics, edges, ["text"], "m")


def labels_of(slide):
    return [shape for shape in slide.shapes if isinstance(shape, layout.Label)]


def bounds(label):
    width = sum(map(layout.arial_width, label.text)) * label.size * (1.1 if label.bold else 1)
    left = label.x - width * label.to_the_left
    return left, label.y - 0.55 * label.size, left + width, label.y + 0.55 * label.size


@pytest.mark.parametrize("names", [NAMES[:2], NAMES], ids=["plain", "awkward"])
@pytest.mark.parametrize("sizes", [[1], [5, 20], [1, 70], [6, 20, 60], [20, 400, 3000], [1, 2, 3, 4, 5, 6, 7]], ids=str)
def test_any_tree_can_be_read_and_what_is_left_out_is_said(sizes, names):
    graph = graph_of(sizes, names)
    slide = layout.slide(graph)
    labels = labels_of(slide)
    assert min(label.size for label in labels) >= 11
    boxes = list(map(bounds, labels))
    assert all(left > 0 and top > 0 and right < 960 and bottom < 540 for left, top, right, bottom in boxes)
    for one, other in combinations(boxes, 2):
        assert one[2] <= other[0] or other[2] <= one[0] or one[3] <= other[1] or other[3] <= one[1]

    shown = {label.topic for label in labels} - {""}
    assert bool(slide.left_out) == (shown != set(graph.topics))
    assert slide.left_out in " ".join(label.text for label in labels)
    for topic in map(graph.topics.get, shown):
        texts = "".join(label.text for label in labels if label.topic == topic.id)
        assert all(edge.parent in shown for edge in graph.parents[topic.id][:1])
        assert ("†" in texts) == (topic.stability < 0.5)
        if topic.name.isprintable() and len(topic.name) <= 200:
            assert topic.name.replace(" ", "") in texts.replace(" ", "")


def test_a_crowded_level_keeps_its_largest_topics():
    graph = graph_of([300])
    slide = layout.slide(graph)
    shown = {label.topic for label in labels_of(slide)} - {""}
    assert shown == set(sorted(graph.topics, key=lambda key: -graph.topics[key].share)[: len(shown)])
    assert len(shown) > 50
    assert f"No room for {300 - len(shown)} of the topics of level 1." in slide.left_out


def test_the_default_picture_is_plain_svg_for_a_slide(hartm, hierarchy, tmp_path):
    folder = handmade.write(tmp_path / "model", handmade.with_topics(hierarchy, handmade.STABILITY))
    assert "No room" not in hartm("export", folder, "--out", tmp_path / "tree.svg").err
    root = ElementTree.parse(tmp_path / "tree.svg").getroot()
    assert (root.get("width"), root.get("height")) == ("960pt", "540pt")
    assert {one.tag.removeprefix(SVG) for one in root.iter()} == {"svg", "rect", "g", "title", "text", "path"}
    nodes = {
        one.findtext(f"{SVG}title"): [text.text for text in one.iter(f"{SVG}text")] for one in root.iter(f"{SVG}g")
    }
    assert nodes["L2T2"] == ["coffee", "15.0%", "†", "L2T2"]
    assert " ".join(nodes["L2T1"][:-2]) == handmade.MARKUP_NAME
    assert [text.text for text in root.iter(f"{SVG}text")].count("buffet car") == 2
    assert sum("stroke-dasharray" in path.attrib for path in root.iter(f"{SVG}path")) == 1


def test_in_a_branch_a_topic_with_a_likelier_parent_says_so(hartm, folder):
    picture = hartm("export", folder, "--format", "svg", "--branch", "L1T2").out
    assert "buffet car (also under L1T1)" in picture
    assert picture.count("stroke-dasharray") == 1


def test_the_terminal_says_what_had_no_room(hartm, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("hartm_spark.views.slide.rows.MOST_ROWS", 3)
    said = hartm("export", folder, "--out", tmp_path / "tree.svg").err
    assert all(words in said for words in ("No room for level 2 (5 topics)", "--branch", "--depth", "dot"))


def test_awkward_names_leave_the_picture_well_formed():
    root = ElementTree.fromstring(svg.as_svg(layout.slide(graph_of([1], ["a\x00<b>\u200cc\ud83d"]))))
    assert root.findtext(f".//{SVG}text") == "a\\x00<b>\u200cc\\ud83d"


def test_a_png_is_a_slide_too_and_never_shows_boxes_for_letters(hartm, folder, tmp_path):
    with pytest.raises(InputError, match="no font for"):
        png.as_png(layout.slide(graph_of([1], ["\U00016a40"])))  # The Mro script, which no usual font has.
    if png._lacks_a_glyph("a†я"):
        pytest.skip("this machine has no fonts")
    hartm("export", folder, "--out", tmp_path / "tree.png")
    assert struct.unpack(">4s12xII", (tmp_path / "tree.png").read_bytes()[:24]) == (b"\x89PNG", 2560, 1440)
