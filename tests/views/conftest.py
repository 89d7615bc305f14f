import pytest

from tests.views import handmade


@pytest.fixture(scope="session")
def hierarchy():
    return handmade.hierarchy()


@pytest.fixture
def folder(tmp_path):
    """The handmade model, with a documents table."""
    return handmade.write(tmp_path / "model")
