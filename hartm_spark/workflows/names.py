"""The workflows that rename topics. Two people may do so at once, or from a sheet that is out of date."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import replace

from hartm_spark.errors import InputError, Option
from hartm_spark.inputs.names import NameRow, plain_name, read_names
from hartm_spark.model.edits import NamedBy
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import Location
from hartm_spark.storage import model_folder, receipts
from hartm_spark.storage.model_folder import TOPICS
from hartm_spark.storage.outputs import replacing
from hartm_spark.storage.scratch import exclusively
from hartm_spark.training.editing.renaming import with_given_names
from hartm_spark.views import exports
from hartm_spark.views.graph import Graph
from hartm_spark.views.report import REPORT
from hartm_spark.workflows.edit import contents_of
from hartm_spark.workflows.models import OpenModel, report_again, with_stored_names

log = logging.getLogger(__name__)


def renamed(opened: OpenModel, names: Mapping[str, str], named_by: NamedBy = "user") -> OpenModel:
    """The model with these names, by topic id. Nothing is written."""
    return replace(opened, model=with_given_names(opened.model.with_topics("rename"), names, named_by))


def store_names(opened: OpenModel, sheet: Location | None = None) -> None:
    """Write the new names, which may have come from a `sheet`, into the model's own folder and its report."""
    assert opened.folder
    with exclusively(opened.folder):
        folder = opened.source()
        stored, sheets = model_folder.read_topics(folder)
        model = with_stored_names(opened, stored)
        changed = [one.id for one in model.topics if one.name != stored[one.id].name]
        sheets = {topic: path for topic, path in sheets.items() if topic not in changed}
        sheets |= dict.fromkeys(changed, _digest(sheet)) if sheet else {}
        page = report_again(replace(opened, model=model), folder, folder.name)
        with replacing(folder / TOPICS) as file:
            model_folder.write_topics(model, file, sheets)
        if page:
            with replacing(folder / REPORT) as file:
                file.write_bytes(page)
        elif (folder / REPORT).exists():
            log.warning("%s is not as hartm wrote it, so it keeps the old names", folder / REPORT)


def rename_from_sheet(opened: OpenModel, file: Location, encoding: str) -> dict[str, str]:
    """Store the names that someone has written into a spreadsheet, and return them by topic id."""
    model = opened.model.with_topics("rename")
    data = contents_of(file, Option("file"))
    rows = read_names(str(file), data, encoding)
    _check_origin(model, rows, file)
    sheets = model_folder.read_topics(opened.source())[1]
    names = {}
    for topic_id, row in rows.items():
        if row.name == row.exported_name:  # Nobody wrote it, and the model may have a newer one.
            continue
        now = plain_name(model.topic(topic_id).name)
        if row.name == now:
            continue
        if row.exported_name not in (None, now) and sheets.get(topic_id) != _digest(file):
            raise InputError(
                f"{topic_id} has been renamed to {now!r} since {file} was exported, so nothing is renamed",
                cure="empty its name in the sheet to keep that, or its exported_name to replace it",
            )
        names[topic_id] = row.name
    if names:
        store_names(renamed(opened, names), file)
    if exports.differs_in_names_alone(data, encoding, Graph.of(model)):
        receipts.allow_replacing(file.resolved(), data)
    return names


def _check_origin(model: Hierarchy, rows: Mapping[str, NameRow], file: Location) -> None:
    """Topics keep their ids in later versions of a model. In any other model the same ids mean other topics."""
    main = model.pipeline.main.name
    words = {one.id: plain_name(", ".join(one.top[main])) for one in model.topics}
    for topic_id, row in rows.items():
        if row.model:
            is_own = row.model in (model.version, *model.record.earlier_versions)
        else:
            is_own = row.top_words in (None, words.get(topic_id))
        if not is_own:
            raise InputError(
                f"{file} was exported from another model, whose {topic_id} is not this one's", cure="export again"
            )


def _digest(sheet: Location) -> str:
    return hashlib.sha256(sheet.resolved().path.encode(errors="replace")).hexdigest()[:16]
