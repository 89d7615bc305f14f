import pytest

from hartm_spark.serve import map as served_map


def keys(found):
    return sorted(dot[0] for dot in found["dots"])


@pytest.mark.parametrize(
    "selection", [{}, {"q": "kettle"}, {"topic": "L1T2"}, {"filter": "tags:city", "to": "2002-12-31"}]
)
def test_the_map_has_the_listed_documents_that_have_topics(api, selection):
    listed = api.get("documents", limit=200, **selection)
    wanted = [one for one in listed["documents"] if one["status"] == "ok"]
    found = api.get("map", **selection)
    assert keys(found) == sorted(one["key"] for one in wanted) != []
    assert (found["total"], found["mapped"]) == (listed["total"], len(wanted))
    assert found["topics"] == {topic: sum(topic in one["path"] for one in wanted) for topic in found["topics"]}


def test_a_smaller_box_adds_to_the_sample(api, monkeypatch):
    every = api.get("map")["dots"]
    monkeypatch.setattr(served_map, "MOST_DRAWN", 6)
    sample = api.get("map")
    assert (len(sample["dots"]), sample["in_box"]) == (6, len(every))
    left = api.get("map", box="-5,0,30000,99999")
    assert left["in_box"] == sum(x <= 30000 for _, x, _, _ in every) < len(every)
    assert {key for key, x, _, _ in sample["dots"] if x <= 30000} < set(keys(left))


def test_a_document_has_its_dots_place(api):
    key, x, y, leaf = api.get("map")["dots"][0]
    document = api.get("document", key=key)
    assert (document["place"], document["path"][-1]) == ([x, y], leaf)
    assert api.get("document", id="blank")["place"] is None


@pytest.mark.parametrize("box", ["1,2,3", "a,b,c,d", "1,2,3,4e99"])
def test_a_bad_box_is_refused(api, box):
    assert api.get("map", 400, box=box)["error"].startswith("box")
