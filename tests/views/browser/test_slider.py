"""At every position of the edge sliders, all views show the edges and the figures of tree/thresholds.py."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from hartm_spark.tree.thresholds import Ties
from hartm_spark.views.graph import Graph
from tests.tree import tangled
from tests.views.browser.reader import PHONE, write_report
from tests.views.browser.scripts import in_page

# Moves one slider through all its positions. The tree and the tiles are read at each. So is one topic's page and its
# search result, and every topic's wherever the tree has changed.
_SLIDE = """
    const text = (selector, inside) => inside.querySelector(selector).textContent;
    const ids = (selector) => all(`${selector} .id`).map((id) => id.textContent);
    const rows = (card) => all(`${card} li.row`).map((row) => [text(".id", row), text(":scope > .figure", row)]);
    const slider = all("[type=range]")[level - 2];
    const seen = [];
    for (let position = 0; position <= slider.max; position += 1) {
        slider.value = position;
        slider.dispatchEvent(new Event("input"));
        const edges = `?edges=${new URLSearchParams(location.hash.split("?")[1]).get("edges") ?? ""}`;
        const now = {tiles: [], pages: {}};
        for (const shown of [2, 3]) {
            await visit(`${edges}&level=${shown}`);
            for (const frame of all(".frame")) for (const tile of all(".tile", frame)) {
                const id = tile.querySelector(".id")?.textContent ?? `rest ${shown}`;
                now.tiles.push([frame.querySelector(".heading").title.split(" ")[0], id, text(".share", tile)]);
            }
        }
        unfold();
        now.tree = all("[role=treeitem]").map((item) => [item.dataset.path, text(".figure", item)]);
        const topics = [...new Set(all("[role=treeitem]").map((item) => item.dataset.topic))];
        const edgesOf = (one) => String(one?.tree.map(([path]) => path).sort());
        for (const id of edgesOf(now) === edgesOf(seen.at(-1)) ? [topics[position % topics.length]] : topics) {
            await visit(id + edges);
            now.pages[id] = {parents: rows(".parents"), children: rows(".children"), crumbs: ids(".crumbs")};
            await visit(`search=${id}${edges}`);
            now.pages[id].under = ids(".results .row:first-child .also");
        }
        seen.push(now);
    }
    return seen;
"""


def edges_by_position(level, above):
    """For each threshold: (parent, child) -> (how much of the parent, how much of the child)."""
    ties = Ties.of(level, above)
    return {
        threshold: {
            (above.topics[ties.parents[at]].id, level.topics[at[0]].id): (cut.of_parent[at], cut.of_child[at])
            for at in map(tuple, np.argwhere(cut.edges))
        }
        for threshold, cut in zip(ties.thresholds, ties.cuts(), strict=True)
    }


def assert_printed(shown, shares, whole_percent=False):
    """Each figure is its share, to the digits that it has."""
    assert sorted(key for key, _ in shown) == sorted(shares)
    for key, figure in shown:
        digits = figure.split("%")[0].lstrip("<")
        step = 10.0 ** -len(digits.partition(".")[2])
        slack = step if whole_percent or figure.startswith("<") else step / 2
        assert float(digits) == pytest.approx(100 * shares[key], abs=slack + 0.002), key


def assert_views_show(seen, edges, graph):
    paths = {(root.id,): 1.0 for root in graph.roots}
    for (parent, child), (_, part) in edges.items():
        paths |= {(*path, child): above * part for path, above in paths.items() if path[-1] == parent}
    shares = {path: part * graph.topics[path[-1]].share for path, part in paths.items()}
    assert_printed(seen["tree"], {"/" + "/".join(path): share for path, share in shares.items()})

    tiles = Counter({(root.id, f"rest {level}"): root.share for root in graph.roots for level in (2, 3)})
    for path, share in shares.items():
        if len(path) > 1:
            tiles[path[0], path[-1]] += share
            tiles[path[0], f"rest {len(path)}"] -= share
    expected = {key: share for key, share in tiles.items() if share > 0.0005 or not key[1].startswith("rest")}
    assert_printed([((root, topic), figure) for root, topic, figure in seen["tiles"]], expected)

    for topic, page in seen["pages"].items():
        assert_printed(page["parents"], {a: both[1] for (a, t), both in edges.items() if t == topic}, True)
        assert_printed(page["children"], {t: both[0] for (a, t), both in edges.items() if a == topic}, True)
        lineage = [topic]
        while above := graph.parents[lineage[0]]:
            lineage.insert(0, above[0].parent)
        assert page["crumbs"] == lineage[:-1]
        parents = [parent for parent, _ in page["parents"]]
        assert (parents[:1], parents[:3]) == (lineage[-2:-1], page["under"])


@pytest.mark.parametrize("level", [2, 3])
def test_all_views_agree_at_every_position_and_every_topic_has_its_main_parent(read, tmp_path, level):
    model = tangled.model()._hierarchy
    cuts = {below.topics[0].level: edges_by_position(below, above) for above, below in pairwise(model.levels)}
    own = {number: cuts[number][model.levels[number - 1].edge_threshold] for number in cuts}
    assert len(cuts[level][1.0]) < len(own[level])
    seen = read(write_report(tmp_path, model)).page.evaluate(in_page("level", _SLIDE), level)
    for views, edges in zip(seen, cuts[level].values(), strict=True):
        chosen = own | {level: edges}
        assert_views_show(views, chosen[2] | chosen[3], Graph.of(model))


def test_on_a_phone_the_keys_cut_an_edge_and_its_part_is_still_accounted_for(read, report_url):
    reader = read(report_url, "?level=2")
    reader.page.set_viewport_size(PHONE)
    reader.page.get_by_role("slider").press("End")
    assert reader.settle().texts(".tile:has-text('buffet') .share") == ["10% of its 15%"]
    assert reader.texts(".tile.remainder .share") == ["6.0%"]
    for key in ("t", "ArrowRight"):
        reader.page.keyboard.press(key)
    assert reader.texts("[data-topic=L2T3] .portion") == ["10% of 15%"]
    assert reader.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
