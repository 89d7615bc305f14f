import shutil
import time

import pytest

from hartm_spark import InputError
from hartm_spark.serve import following
from tests.publishing.helpers import publish
from tests.serve.conftest import Client
from tests.serve.helpers import open_site, running


def test_a_site_outlasts_its_version_and_any_that_cannot_be_opened(hartm, made, root, tmp_path):
    publish(made / "first", root)
    site = open_site(str(root), None, tmp_path / "index")
    assert site.successor() is None
    expected = open_site(str(made / "first"), None, tmp_path / "other").explorer.compare("date", None, None)
    shutil.rmtree(publish(made / "second", root, keep=1) / "parameters")
    with pytest.raises(InputError, match="is missing"):
        site.successor()
    assert site.explorer.compare("date", None, None).as_json() == expected.as_json()

    publish(made / "fresh", root, force=True)
    site = site.successor()
    assert site.explorer.collection["documents"] == 160
    assert len(list((tmp_path / "index").iterdir())) == 1
    hartm("rename", root, "L1T1", "A new name")
    assert b"A new name" in site.successor().page


def test_a_server_follows_the_pointer_with_no_failed_request(made, root, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "_LOOK_EVERY", 0.01)
    publish(made / "first", root)
    with running(root, index_folder=tmp_path / "index") as url:
        api = Client(url)
        assert api.get("collection")["documents"] == 150
        publish(made / "fresh", root, keep=1)
        deadline = time.monotonic() + 120  # It only keeps a broken run from hanging.
        while api.get("collection")["documents"] != 160:
            assert api.get("compare")
            assert api.get("document", key=0)["similar"]
            assert time.monotonic() < deadline
