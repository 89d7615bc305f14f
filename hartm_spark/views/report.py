"""The hierarchy browser as one HTML file: report.html, which needs no network, and the page of `hartm serve`."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from typing import Any

from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.views.page.contents import TYPICAL, contents

__all__ = ["REPORT", "TYPICAL", "contents", "report", "served_page", "title_of"]

REPORT = "report.html"
_IMPORT = re.compile(r'^import \{[^}]*\} from "[./]*([\w/]+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def report(model: Hierarchy, table: DocumentTable | None, title: str | None = None, name: str | None = None) -> bytes:
    """The heading is `title`, or else the model's `report_title` setting, or else the `name` of the model's folder."""
    return _html(contents(model, table, title, name))


def served_page(
    model: Hierarchy, table: DocumentTable | None, title: str | None = None, name: str | None = None
) -> bytes:
    """The same page, which reads the documents from the JSON API at `api/`."""
    return _html(contents(model, table, title, name, served=True))


def title_of(page: bytes) -> str | None:
    """The heading that a report was written with."""
    found = re.search(rb'<script id="data" type="application/json">.*?"title":("(?:[^"\\]|\\.)*"|null)', page)
    return json.loads(found[1]) if found else None


def _html(data: dict[str, Any]) -> bytes:
    script = _joined("app.js", set())
    library = files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8")
    encoded = json.dumps(data, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    parts = {
        "style": _styles(),
        "script": script,
        "library": library,
        "data": encoded.replace("<", "\\u003c"),  # Without "<", nothing in it can end its element or open a comment.
        "scripts": f"{_digest(script)} {_digest(library)}",
        "connections": "'self'" if data["served"] else "'none'",
    }
    # Joined as bytes: in a string, one emoji would make every character of the page take four bytes.
    page = _asset("page.html").encode()
    return re.sub(rb"\$(\w+)", lambda name: parts[name[1].decode()].encode(errors="replace"), page)


def _joined(module: str, seen: set[str]) -> str:
    """A JavaScript module after all that it imports, as one module: a page in one file cannot import others."""
    if module in seen:
        return ""
    seen.add(module)
    source = _asset(module)
    imported = "".join(_joined(name, seen) for name in _IMPORT.findall(source))
    return imported + _EXPORT.sub("", _IMPORT.sub("", source))


def _styles() -> str:
    """Every style sheet. Later rules win, so the common ones come first, and those for narrow screens last."""
    names = [file.name for file in files("hartm_spark.views.page").joinpath("assets/styles").iterdir()]
    in_order = sorted(names, key=lambda name: (name != "base.css", name == "narrow.css", name))
    return "".join(_asset(f"styles/{name}") for name in in_order)


def _asset(name: str) -> str:
    return files("hartm_spark.views.page").joinpath(f"assets/{name}").read_text("utf-8")


def _digest(script: str) -> str:
    """How the page's content security policy names a script that may run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
