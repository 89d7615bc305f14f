import csv
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import networkx
import numpy as np
import pygraphviz
import pytest

import hartm_spark
from hartm_spark.views import exports
from hartm_spark.views.graph import Graph
from tests.views.handmade import MARKUP_NAME

EDGES = {("L1T1", "L2T1"), ("L1T1", "L2T2"), ("L1T1", "L2T3"), ("L1T2", "L2T3"), ("L1T2", "L2T4"), ("L1T2", "L2T5")}
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def exported(hartm, folder, tmp_path):
    def export(name, *arguments):
        hartm("export", folder, "--out", tmp_path / name, *arguments)
        return tmp_path / name

    return export


def read_csv(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def svg_labels(data):
    nodes = (group for group in ElementTree.fromstring(data).iter(f"{SVG}g") if group.get("class") == "node")
    return {node.findtext(f"{SVG}title"): [text.text for text in node.iter(f"{SVG}text")] for node in nodes}


def test_every_format_has_the_same_ids_names_and_edges(exported, folder):
    levels = hartm_spark.load(folder).levels
    names = {key: name for level in levels for key, name in zip(level.topic_ids, level.names, strict=True)}

    found = json.loads(exported("graph.json").read_bytes())
    assert {topic["topic"]: topic["name"] for topic in found["topics"]} == names
    assert {(edge["parent"], edge["child"]) for edge in found["edges"]} == EDGES

    graph = networkx.read_graphml(exported("graph.graphml"))
    assert (dict(graph.nodes(data="name")), set(graph.edges)) == (names, EDGES)
    assert graph.edges["L1T2", "L2T3"] == pytest.approx({"child_given_parent": 0.1, "parent_given_child": 1 / 3})

    labels = svg_labels(exported("graph.svg", "--format", "graph-svg").read_bytes())
    assert {key: " ".join(lines[:-1]) for key, lines in labels.items()} == names
    assert labels["L2T1"][-1] == "L2T1 · 26.0% · <u>pot</u>"
    assert set(pygraphviz.AGraph(str(exported("graph.dot"))).edges()) == EDGES

    topics = read_csv(exported("topics.csv").read_bytes())
    assert {row["topic"]: row["name"] for row in topics} == names | {"L2T1": f"'{MARKUP_NAME}"}
    assert [row["top_tokens_tags"] for row in topics[2:]] == ["<u>pot</u>", "'=2+2", 'a"b', "city", "'@rail"]
    assert {(row["parent"], row["child"]) for row in read_csv(exported("edges.csv").read_bytes())} == EDGES


def test_a_branch_can_be_exported_alone(exported):
    assert set(svg_labels(exported("part.svg", "--branch", "L1T2").read_bytes())) == {"L1T2", "L2T3", "L2T4", "L2T5"}


def test_a_depth_cuts_every_format(exported, hartm, folder):
    top = {"L1T1", "L1T2"}
    found = json.loads(exported("graph.json", "--depth", 1).read_bytes())
    assert ({topic["topic"] for topic in found["topics"]}, found["edges"]) == (top, [])
    assert set(networkx.read_graphml(exported("graph.graphml", "--depth", 1))) == top
    assert set(pygraphviz.AGraph(str(exported("graph.dot", "--depth", 1)))) == top
    assert set(svg_labels(exported("graph.svg", "--depth", 1, "--format", "graph-svg").read_bytes())) == top
    slide = exported("slide.svg", "--depth", 1).read_bytes()
    assert set(svg_labels(slide)) == top
    assert b"Not shown: level 2 (5 topics)." in slide
    assert {row["topic"] for row in read_csv(exported("topics.csv", "--depth", 1).read_bytes())} == top
    assert read_csv(exported("edges.csv", "--depth", 1).read_bytes()) == []
    assert "Not shown: level 2 (5 topics)." in hartm("export", folder, "--format", "json", "--depth", 1).err


def renamed(hierarchy, name):
    graph = Graph.of(hierarchy)
    return replace(graph, topics=graph.topics | {"L1T1": replace(graph.topics["L1T1"], name=name)})


@pytest.mark.parametrize(
    ("name", "cell"),
    [("+1", "'+1"), ("-1", "'-1"), (" =A1", "' =A1"), ("a;=A1", "a;'=A1"), ("a\n@b", "a\n'@b"), ("e-mail", "e-mail")],
)
def test_no_cell_is_a_formula(hierarchy, name, cell):
    assert read_csv(exports.topics_csv(renamed(hierarchy, name)))[0]["name"] == cell


@pytest.mark.parametrize(
    ("name", "shown"), [("a\x00\x1bb", "a\\x00\\x1bb"), ("ends in \\", "ends in \\"), ('\\"', '\\"')]
)
def test_awkward_names_leave_the_files_well_formed(hierarchy, name, shown):
    graph = renamed(hierarchy, name)
    assert networkx.parse_graphml(exports.as_graphml(graph)).nodes["L1T1"]["name"] == shown
    drawn = pygraphviz.AGraph(string=exports.as_dot(graph).decode()).draw(format="svg", prog="dot")
    assert svg_labels(drawn)["L1T1"][0] == shown


def test_a_tag_shows_as_typed_in_the_pictures_tooltip(hierarchy):
    graph, tag = Graph.of(hierarchy), "\\N &x; \\"
    graph.topics["L1T1"] = replace(graph.topics["L1T1"], top={"text": ["tea"], "tags": [tag]})
    links = ElementTree.fromstring(exports.as_graph_svg(graph)).iter(f"{SVG}a")
    assert f"text: tea\ntags: {tag}" in [link.get("{http://www.w3.org/1999/xlink}title") for link in links]


def test_a_level_comes_as_the_arguments_of_pyldavis(hartm, folder):
    found, model = (
        json.loads(hartm("export", folder, "--format", "pyldavis", "--level", 1).out),
        hartm_spark.load(folder),
    )
    np.testing.assert_allclose(found["topic_term_dists"], model.levels[0].phi().T, rtol=1e-5)
    assert (found["vocab"], found["doc_topic_dists"], found["sort_topics"]) == (model.tokens(), [[0.5, 0.5]], False)
    assert found["doc_lengths"] == pytest.approx([sum(found["term_frequency"])])
