"""The map: regions that fill their parents', documents inside their leaves', and both staying put."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import hartm_spark
from hartm_spark.analysis.map.layout import WHOLE, layout_of
from hartm_spark.analysis.map.places import Places
from hartm_spark.analysis.map.polygons import centre_and_spread, halves, shortest_cut
from hartm_spark.analysis.queries import all_rows
from tests.views import handmade
from tests.workflows.helpers import planted_rows

ROWS = planted_rows()
KNOWN = [row for row in ROWS[:900] if row["label"] != "leaf 8"]


def area(polygon):
    return ConvexHull(polygon).volume


def holds(polygon, points, slack=1):
    sides = ConvexHull(polygon).equations
    return (np.atleast_2d(points) @ sides[:, :2].T + sides[:, 2] <= slack).all(1)


def regions(model):
    return layout_of(model._hierarchy).regions


def placed(model):
    """By id: each document's leaf and its point."""
    rows = all_rows(model._opened.documents())
    points = Places.of(model._hierarchy).of_rows(rows)[:, :2].astype(float)
    found = zip(rows["id"].to_pylist(), rows["path"].to_pylist(), points, strict=True)
    return {name: (path[-1], point) for name, path, point in found if path}


def changed(before, after):
    return {topic for topic in before.keys() & after.keys() if not np.array_equal(before[topic], after[topic])}


def assert_whole(model):
    layout = layout_of(model._hierarchy)
    for parent in layout.divisions.keys() - {WHOLE}:
        children = [layout.regions[topic] for topic, own in layout.parents.items() if own == parent]
        assert sum(map(area, children)) == pytest.approx(area(layout.regions[parent]))
        assert all(holds(layout.regions[parent], child).all() for child in children)
    assert all(holds(layout.regions[leaf], point) for leaf, point in placed(model).values())


@pytest.fixture(scope="module")
def model():
    return hartm_spark.fit(KNOWN, [3, 8])


@pytest.mark.parametrize("seed", range(20))
def test_a_cut_parts_off_its_fraction(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(random.integers(3, 30), 2)) * random.uniform(1, 100, 2)
    polygon = points[ConvexHull(points).vertices]
    fraction = random.uniform(0.01, 0.99)
    first, second = halves(polygon, *shortest_cut(polygon, fraction))
    assert area(first) + area(second) == pytest.approx(area(polygon))
    assert area(first) / area(polygon) == pytest.approx(fraction, abs=0.005)


def test_a_long_rectangle_is_cut_across():
    rectangle = np.array([[0, 0], [6, 0], [6, 2], [0, 2]], float)
    assert shortest_cut(rectangle, 0.25) == pytest.approx((0, 0.25))
    centre, spread = centre_and_spread(rectangle)
    assert centre == pytest.approx([3, 1])
    assert spread == pytest.approx(np.diag([6**2 / 12, 2**2 / 12]))


def test_areas_are_shares_and_documents_lie_in_their_leaves(model):
    assert_whole(model)
    leaves = model._hierarchy.levels[-1].subjects
    areas = np.array([area(regions(model)[leaf.id]) for leaf in leaves])
    assert areas / areas.sum() == pytest.approx([leaf.share for leaf in leaves], abs=0.003)


def test_like_topics_lie_together():
    """With no level above them, only their words can tell which leaves are of one family."""
    flat = hartm_spark.fit(ROWS, [9])
    leaves = placed(flat)
    families = [{leaves[row["id"]][0] for row in ROWS[:300] if int(row["label"][-1]) // 3 == at} for at in range(3)]

    def sides(division):
        """The topics within each region that the cuts make, the whole first."""
        if isinstance(division, str):
            return [{division}]
        first, second = map(sides, division.sides)
        return [first[0] | second[0], *first, *second]

    assert all(family in sides(layout_of(flat._hierarchy).divisions[WHOLE]) for family in families)


def test_a_mixed_document_leans_towards_its_other_topic():
    hierarchy = handmade.hierarchy()
    places = Places.of(hierarchy)
    texts = ("tea leaves kettle " * 3, "tea leaves kettle " * 3 + "bus route driver " * 2)
    tables = [handmade.labelled(hierarchy, [{"id": str(n), "text": text} for n in range(200)]) for text in texts]
    assert {path[-1] for table in tables for path in table["path"].to_pylist()} == {"L2T1"}
    pure, mixed = (places.of_rows(table)[:, :2].mean(0) for table in tables)
    way = places.centres[3] - places.centres[0]
    assert (mixed - pure) @ way > 0.8 * np.hypot(*(mixed - pure)) * np.hypot(*way) > 0


def test_a_place_does_not_depend_on_the_other_rows(model):
    rows = all_rows(model._opened.documents())
    places = Places.of(model._hierarchy)
    assert np.array_equal(places.of_rows(rows.take([7, 3])), places.of_rows(rows)[[7, 3]])


def test_an_update_that_changes_the_shares_moves_nothing(model, tmp_path):
    model.update([row for row in ROWS[900:] if row["label"] in ("leaf 0", "leaf 1")]).save(tmp_path / "new")
    new = hartm_spark.load(tmp_path / "new")
    assert not changed(regions(model), regions(new))
    after = placed(new)
    assert all(np.array_equal(point, after[name][1]) for name, (_, point) in placed(model).items())
    forgetful = replace(new._hierarchy, record=new._hierarchy.record.changed(map={}))
    assert changed(regions(model), layout_of(forgetful).regions)


def test_a_new_topic_takes_its_room_from_one_sibling(model):
    new = model.update([row for row in ROWS if row["label"] == "leaf 8"] + ROWS[900:1000])
    before, after = regions(model), regions(new)
    (born,) = after.keys() - before.keys()
    (host,) = changed(before, after)
    assert area(after[born]) + area(after[host]) == pytest.approx(area(before[host]))
    assert not changed(after, regions(new.update(ROWS[1000:])))
    assert_whole(new)


def test_the_parts_of_a_split_topic_share_its_region(model):
    new = model.edit(KNOWN, split={"L2T1": 3})
    before, after = regions(model), regions(new)
    assert not changed(before, after)
    assert sum(area(after[part]) for part in after.keys() - before.keys()) == pytest.approx(area(before["L2T1"]))


@pytest.mark.parametrize(
    "edit",
    [{"hide": ["L2T2"]}, {"merge": [["L2T1", "L2T8"]]}, {"merge": [["L1T1", "L1T2"]]}, {"move": {"L2T1": "L1T3"}}],
)
def test_an_edit_leaves_no_hole_and_no_document_astray(model, edit):
    assert_whole(model.edit(**edit))


def test_a_topic_that_holds_next_to_nothing_has_room():
    hierarchy = handmade.with_topics(handmade.hierarchy(), {"L2T5": {"share": 0.0}})
    assert area(layout_of(hierarchy).regions["L2T5"]) > 0.005 * area(layout_of(hierarchy).regions["L1T2"])
