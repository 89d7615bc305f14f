"""The served page: a first one from the model alone, and the whole one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import LOCAL, Location
from hartm_spark.serve.indexing import digest
from hartm_spark.storage.model_folder import MANIFEST
from hartm_spark.storage.outputs import replacing
from hartm_spark.views.report import served_page

_CODE = (".py", ".js", ".css", ".html")
_DATA = b'<script id="data" type="application/json">'


@dataclass(frozen=True)
class Pages:
    model: Hierarchy
    title: str | None
    name: str  # of the model's folder
    manifest: bytes

    @classmethod
    def of(cls, model: Hierarchy, title: str | None, source: Location) -> Self:
        """The folder is read now, since it may be pruned while the index is built."""
        return cls(model, title, source.name, (source / MANIFEST).read_bytes())

    def first(self) -> bytes:
        return served_page(self.model, None, self.title, self.name)

    def whole(self, table: DocumentTable, index: Path) -> bytes:
        """It takes several passes over the table, so it is kept in the index until the names or this package change."""
        package = Path(__file__).parents[1]
        code = sorted((str(file), file.stat().st_mtime_ns) for file in package.rglob("*") if file.suffix in _CODE)
        topics = [level.topics for level in self.model.levels]
        file = index / f"page-{digest(self.title, self.name, topics, self.manifest, code)}.html"
        if file.exists():
            return file.read_bytes()
        page = served_page(self.model, table, self.title, self.name)
        for outdated in index.glob("page-*.html"):
            outdated.unlink(missing_ok=True)
        with replacing(Location(LOCAL, str(file))) as local:
            local.write_bytes(page)
        return page


def data_of(page: bytes) -> bytes:
    """The JSON that a page embeds. It has no "<"."""
    start = page.index(_DATA) + len(_DATA)
    return page[start : page.index(b"<", start)]
