"""The current files of an Iceberg table, found from its folder alone, without its catalog."""

import gzip
import importlib
import io
import posixpath
import re
from collections import ChainMap
from types import SimpleNamespace
from typing import Any

import pyarrow as pa

from hartm_spark.inputs.finding.snapshot import NeedsConnector, Snapshot
from hartm_spark.paths import Location

METADATA_FILE = r"v?(\d+)(?:-[^/]*)?(?:\.gz)?\.metadata\.json(?:\.gz)?"


def current_snapshot(root: Location) -> Snapshot:
    metadata = _current_metadata(root / "metadata")
    if (snapshot := metadata.current_snapshot()) is None:
        return Snapshot({}, {})

    def inside(written: str) -> Location:
        """The log has whole URLs, and the table may have been copied since."""
        start = _without_scheme(metadata.location).rstrip("/") + "/"
        path = _without_scheme(written)
        if not path.startswith(start) or ".." in path.split("/"):
            raise NeedsConnector("has files outside its folder")
        return root / path.removeprefix(start)

    def new_input(written: str) -> Any:
        return SimpleNamespace(location=written, open=lambda **_: io.BytesIO(inside(written).read_bytes()))

    # Iceberg knows a column by its number, and we read it by its name.
    columns = {(number, schema.find_column_name(number)) for schema in metadata.schemas for number in schema.field_ids}
    if not len(columns) == len({number for number, _ in columns}) == len({name for _, name in columns}):
        raise NeedsConnector("has renamed or replaced columns")
    schema = metadata.schema()
    defaults = {field.name: field.initial_default for field in schema.fields}
    files = SimpleNamespace(new_input=new_input)  # as much of pyiceberg's FileIO as reading a manifest takes
    current: dict[str, Any] = {}
    for manifest in snapshot.manifests(files):
        identities = _identity_fields(metadata.specs()[manifest.partition_spec_id], schema)
        for file in (entry.data_file for entry in manifest.fetch_manifest_entry(files)):
            if file.content != 0:
                raise NeedsConnector("has delete files")
            if file.file_format.name != "PARQUET":
                raise NeedsConnector("has files that are not Parquet")
            # A file that was taken over from Hive lacks these columns. The log has dates and times as numbers.
            cells = {name: pa.scalar(file.partition[place], kind).as_py() for place, name, kind in identities}
            current[inside(file.file_path).path] = ChainMap(cells, defaults)
    return Snapshot(current, {number: schema.find_field(number).name for number in schema.field_ids})


def _identity_fields(spec: Any, schema: Any) -> list[tuple[int, str, pa.DataType | None]]:
    """Each partition field that holds a column's own value: its place, the column, and the type of a date or time."""
    arrow = importlib.import_module("pyiceberg.io.pyarrow")
    found = []
    for place, field in enumerate(spec.fields):
        if str(field.transform) == "identity" and field.source_id in schema.field_ids:
            kind = arrow.schema_to_pyarrow(schema.find_type(field.source_id))
            found.append(
                (place, schema.find_column_name(field.source_id), kind if pa.types.is_temporal(kind) else None)
            )
    return found


def _current_metadata(folder: Location) -> Any:
    """The newest version of the table that was written last.

    A table that is dropped leaves its files, and the next one in its folder numbers its versions from 0 again.
    """
    *others, latest = sorted(_tables(folder), key=lambda table: table.newest[0].last_updated_ms)
    # A failed attempt to create the table again leaves a version with no rows, as does an empty new table.
    others_ended = [table.newest[0].last_updated_ms for table in others if table.newest[0].snapshots]
    if others_ended and (not latest.newest[0].snapshots or max(others_ended) >= latest.began):
        raise NeedsConnector("shares its folder with another table, and only its catalog knows which one counts")
    if len(latest.newest) > 1:
        raise NeedsConnector("has two newest versions, and only its catalog knows which one counts")
    return latest.newest[0]


def _tables(folder: Location) -> list[SimpleNamespace]:
    """For each table that has versions here: the `newest` of them, and the time when it `began` to hold rows."""
    parse = importlib.import_module("pyiceberg.table.metadata").TableMetadataUtil.parse_raw
    numbers = {name: int(found[1]) for name in folder.children() or () if (found := re.fullmatch(METADATA_FILE, name))}
    tables: dict[Any, SimpleNamespace] = {}
    superseded: set[str] = set()  # Each version lists those before it, so few need reading.
    # version-hint.text may lag behind the highest number, and Iceberg too looks further.
    for name in sorted(numbers, key=numbers.__getitem__, reverse=True):
        if name in superseded:
            continue
        data = (folder / name).read_bytes()
        data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
        metadata = parse(data)
        superseded.update(posixpath.basename(entry.metadata_file) for entry in metadata.metadata_log)
        uuid = metadata.table_uuid if b'"table-uuid"' in data else None  # The library makes up a missing one.
        table = tables.setdefault(uuid, SimpleNamespace(number=numbers[name], newest=[], began=float("inf")))
        table.began = min([table.began, *(snapshot.timestamp_ms for snapshot in metadata.snapshots)])
        if numbers[name] == table.number:
            table.newest.append(metadata)
    return list(tables.values())


def _without_scheme(url: str) -> str:
    return re.sub(r"^(\w+:)?/*", "", url)
