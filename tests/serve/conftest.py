import pytest
import requests

from tests.serve.helpers import running
from tests.views import handmade

LONG_TEXT = "The café's kettle was on. " + "And so it went on. " * 20 + "At last the Trains and the bus drivers came."
MORE_ROWS = [
    {"id": "long", "title": "A long wait", "text": LONG_TEXT, "tags": ["city", "@rail"], "shelf": "=1+1"},
    {"id": "twin", "title": "Поезд идёт", "text": "поезд rail 東京都の電車", "date": "1850-06-01"},
    {"id": "twin", "title": "Another twin", "text": "unheard of words"},
]


class Client:
    def __init__(self, url):
        self.url = url

    def get(self, route, code=200, **arguments):
        response = requests.get(f"{self.url}api/{route}", arguments)
        assert response.status_code == code, response.text
        return response.json()

    def ids(self, **arguments):
        return [document["id"] for document in self.get("documents", limit=200, **arguments)["documents"]]


@pytest.fixture(scope="session")
def served_model(tmp_path_factory):
    """The handmade model, with a few more documents, and whole texts."""
    folder = handmade.write(tmp_path_factory.mktemp("served") / "model")
    rows = handmade.labelled(handmade.hierarchy(), handmade.rows() + MORE_ROWS, keep_text="full")
    return folder, handmade.write_table(rows, folder.parent / "table", parts=3, model=handmade.hierarchy())


@pytest.fixture(scope="session")
def api(served_model, tmp_path_factory):
    with running(*served_model, index_folder=tmp_path_factory.mktemp("index")) as url:
        yield Client(url)
