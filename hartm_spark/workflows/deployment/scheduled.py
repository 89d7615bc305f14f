"""The two steps of the DAG that differ from a command: an interval may be empty, and a refusal is not retried."""

import logging
from dataclasses import replace
from typing import Any

from hartm_spark.errors import NoDocumentsError
from hartm_spark.settings import STORED_KEYS, parse_settings
from hartm_spark.storage.prepared import CORPUS_FOLDER
from hartm_spark.storage.root import MODEL, RUNS, Root
from hartm_spark.workflows.deployment.publish import Policy, RefusedError, publish, tidy
from hartm_spark.workflows.documents import prepare
from hartm_spark.workflows.embeddings import with_encoder
from hartm_spark.workflows.models import open_model
from hartm_spark.workflows.request import Request

log = logging.getLogger(__name__)


def prepare_interval(request: Request, out: str, published: str | None) -> None:
    """Prepare a corpus. If the interval has no documents leave none, not even one of an earlier try."""
    if published:
        request = _for_model(request, open_model(published, request).model.reading)
    try:
        prepare(request, out, overwrite=True)
    except NoDocumentsError as error:
        log.warning("The interval has no documents: %s", error)
        request.output(out, CORPUS_FOLDER, overwrite=True).remove()


def _for_model(request: Request, model_reading: dict[str, Any]) -> Request:
    """A private model's corpus is private, whatever the settings say now. Its tokeniser and encoder are the model's."""
    request = replace(request, defaults={key: model_reading[key] for key in STORED_KEYS if key in model_reading})
    if not model_reading.get("keep_text", True):
        request = request.plus({"keep_text": False})
    settings = parse_settings({"embedding_model": model_reading.get("embedding_model")}, *request.layers)
    encoder = with_encoder(settings, [model_reading]).embedding_model
    return request.plus({"embedding_model": encoder}) if encoder else request


def publish_interval(reference: Request, root: str, version: str, policy: Policy) -> None:
    """Publish a run's model, once. A refusal is no error here: the DAG finds it in the run's verdict."""
    found = Root(reference.locate(root).resolved())
    if (pointer := found.pointer()) and version in pointer.published:
        tidy(found, policy.keep)
        return
    candidate = open_model(f"{root}/{RUNS}/{version}/{MODEL}", reference)
    try:
        publish(candidate, found.folder, reference, replace(policy, only_later=True))
    except RefusedError as error:
        log.warning("%s", error.cause)
