"""The server compares as the command does, and a finding's evidence lists its documents."""

import json

import pytest

from tests.serve.conftest import Client
from tests.serve.helpers import running
from tests.views import handmade

TEXTS = {"L2T2": "coffee beans espresso", "L2T4": "bus route driver"}


@pytest.fixture(scope="module")
def served(served_model, tmp_path_factory):
    """Coffee is written about in 2001 and on the first shelf, and buses later and on the second."""
    rows = [
        {"id": f"d{at}", "text": TEXTS["L2T4" if at >= 100 else "L2T2"], "date": str(2001 + at // 100)}
        | {"shelf": f"shelf {(at + 10) // 100 % 2}", "tags": [f"tag {at % 23}"]}
        for at in range(200)
    ]
    folder = tmp_path_factory.mktemp("compared")
    table = handmade.write_table(
        handmade.labelled(handmade.hierarchy(), rows), folder / "table", model=handmade.hierarchy()
    )
    with running(served_model[0], table, index_folder=folder / "index") as url:
        yield Client(url), (served_model[0], "--table", table)


def test_controls_and_an_outcome_reach_the_comparison(served, hartm):
    api, arguments = served
    assert api.get("collection")["outcomes"] == ["shelf"]
    printed = hartm("compare", *arguments, "--by", "shelf", "--adjust", "date", "--cluster", "tags", "--json")
    found = api.get("compare", by="shelf", adjust=["date", ""], cluster="tags", outcome="")
    assert found == json.loads(printed.out)
    assert (found["adjust"], found["cluster"]) == (["date"], "tags")
    printed = hartm("compare", *arguments, "--outcome", "shelf", "--level", 1, "--json")
    assert api.get("compare", outcome="shelf", level=1) == json.loads(printed.out)


def test_a_findings_evidence_lists_its_documents(served):
    api, _ = served
    (rise,) = api.get("compare", level=1)["rising"]
    assert api.get("documents", **rise["evidence"])["total"] == 100
    distinctive = api.get("compare", by="shelf", level=1)["distinctive"]
    assert [api.get("documents", **one["evidence"])["total"] for one in distinctive] == [90, 90]
