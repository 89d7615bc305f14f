"""The workflow that makes a model a root's current one: for cron, for the DAG, and to roll back.

Judging and copying take long, so they hold no lock. If the pointer has moved meanwhile, the model is judged again.
"""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from hartm_spark.engines.tables import LocalTable
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.paths import Location
from hartm_spark.storage.documents import table_manifest, table_parts
from hartm_spark.storage.model_copy import copy_model, fingerprint
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, PASSAGES, read_model, read_topics
from hartm_spark.storage.outputs import starts_as
from hartm_spark.storage.pruning import prune
from hartm_spark.storage.receipts import replacing_own
from hartm_spark.storage.root import MODEL, POINTER, RECEIPT, VERDICT, Pointer, Root, new_version, replace_json
from hartm_spark.storage.scratch import exclusively, partial_folder, sweep
from hartm_spark.views.report import REPORT
from hartm_spark.workflows.deployment.gate import Gate, assess, without_stop_words
from hartm_spark.workflows.deployment.lineage import Relation, chosen_names, relation, versions, with_later_names
from hartm_spark.workflows.models import REPORT_START, OpenModel, in_folder
from hartm_spark.workflows.names import store_names
from hartm_spark.workflows.request import Request

log = logging.getLogger(__name__)

_PATIENCE = 120  # seconds to wait for another publisher, where the file system has no locks
_ANYWAY = Message("add ", Option("force", True), " to publish the model all the same")


class RefusedError(InputError):
    """A whole model that is not fit to be published."""


@dataclass(frozen=True)
class Policy:
    gate: Gate = field(default_factory=Gate)
    keep: int | None = None  # how many versions stay; None for all
    force: bool = False  # publish a whole model whatever speaks against it
    only_later: bool = False  # take no earlier or unrelated model in the current one's place


@dataclass(frozen=True)
class _Published:
    """What a root holds, at one moment."""

    root: Root
    pointer: Pointer | None
    current: OpenModel | None  # None too if it cannot be read

    def has(self, version: str | None) -> bool:
        return bool(self.pointer and version in self.pointer.published)

    @property
    def unknown_shares(self) -> dict[str, float | None]:
        return self.pointer.published if self.pointer else {}

    def comparable_shares(self, scores: dict[str, Any]) -> list[float]:
        """Those of the published updates, all by today's measure. `scores` are those of `assess`."""
        old = set(self.pointer.old_shares if self.pointer else ())
        shares = {version: share for version, share in self.unknown_shares.items() if share is not None}
        return [without_stop_words(share, scores) if version in old else share for version, share in shares.items()]


@dataclass(frozen=True)
class _Verdict:
    relation: Relation | None  # to the current model, if there is one
    objections: list[str]
    scores: dict[str, Any]

    def write(self, run: Location) -> None:
        replace_json(run / VERDICT, {"objections": self.objections, **self.scores})


def publish(candidate: OpenModel, folder: Location, reference: Request, policy: Policy) -> Pointer:
    """With no inputs in `reference` there is no gate. To publish an earlier version again is to roll back."""
    root = _root_for(candidate, folder.resolved())
    while True:
        pointer = root.pointer()
        try:
            published = _Published(root, pointer, _current(root, pointer, candidate, policy))
            if switched := _attempt(candidate, published, reference, policy):
                return switched
        except (InputError, OSError):
            if root.pointer() == pointer:  # Otherwise the model to compare with may have been pruned.
                raise
        log.info("The current version has just changed, so the model is judged again")


def tidy(root: Root, keep: int | None) -> Pointer:
    """Do again what follows a switch, in case its publisher was killed: the report, and pruning."""
    with exclusively(root.folder / POINTER, _PATIENCE):
        return _tidy(root, keep)


def _attempt(candidate: OpenModel, published: _Published, reference: Request, policy: Policy) -> Pointer | None:
    """The new pointer, or None if another publisher came first."""
    root, current = published.root, published.current
    _check_tables(candidate)
    version = root.version_at(candidate.source()) or _kept_copy(candidate, published)
    is_again = published.has(version)
    if is_again and (policy.only_later or (current and root.version_at(current.source()) == version)):
        log.info("The model has been published already, as %s", version)
        return tidy(root, policy.keep)

    verdict = _judge(candidate, published, is_again, reference, policy)
    if verdict.objections and not policy.force:
        if version and not is_again:
            verdict.write(root.runs / version)
        raise RefusedError(f"{candidate.folder} is not published: {'; '.join(verdict.objections)}", cure=_ANYWAY)

    with nullcontext(root.runs) if version else partial_folder(root.staging) as parent:
        run = parent / (version or new_version())
        stored = candidate if version else _copied(candidate, run / MODEL)
        with exclusively(root.folder / POINTER, _PATIENCE):
            if root.pointer() != published.pointer:
                return None
            if version and not root.is_whole(version):
                raise InputError(f"{run} has just been pruned")
            if not is_again:
                stored.source()  # Until now, another run could overwrite a model that is published where it lies.
                named = _carry_names(stored, published) if verdict.relation is Relation.LATER else stored.model
                names = {"names": chosen_names(stored.model), "published_names": chosen_names(named)}
                replace_json(run / RECEIPT, {"source": str(candidate.folder), **names})
                verdict.write(run)
            if not version:
                run.rename(root.runs / run.name)
            _switch(published, run.name, verdict)
            return _tidy(root, policy.keep)


def _root_for(candidate: OpenModel, folder: Location) -> Root:
    if (folder / MANIFEST).exists() or candidate.source().holds(folder):
        cause = Message(Option("root", str(folder)), " is a model, or lies inside one")
        raise InputError(cause, cure="choose a folder of its own")
    if folder.exists() and folder.children() is None:
        raise InputError(Message(Option("root", str(folder)), " is a file"))
    return Root(folder)


def _current(root: Root, pointer: Pointer | None, candidate: OpenModel, policy: Policy) -> OpenModel | None:
    """A damaged one must not stand in the way of rolling back."""
    if not pointer:
        return None
    folder = root.current_model(pointer)
    try:
        return in_folder(read_model(folder), folder, candidate.request)
    except InputError as error:
        if not (policy.force or root.version_at(candidate.source()) in pointer.published):
            raise InputError(f"the current model cannot be read: {error}", cure=_ANYWAY) from None
        log.warning("The current model cannot be read: %s", error)
        return None


def _check_tables(opened: OpenModel) -> None:
    """Opening a model checks all but its tables. A local one is read through."""
    for name, table in {DOCUMENTS: opened.documents(), PASSAGES: opened.passages()}.items():
        folder = opened.source() / name
        if table and folder.is_local:
            rows = LocalTable(list(table_parts(folder)))
            deque(rows.batches(rows.columns), maxlen=0)


def _kept_copy(candidate: OpenModel, published: _Published) -> str | None:
    """The published version that is a whole copy of this very folder."""
    model, current = candidate.model, published.current
    if current and model.version != current.model.version and relation(model, current.model) is Relation.LATER:
        return None  # The usual case is spared a look at every version.
    wanted = fingerprint(candidate.source())
    present = set(published.root.runs.children() or ())
    for version in reversed(published.unknown_shares):
        with suppress(InputError, OSError):
            if version in present and fingerprint(folder := published.root.model(version)) == wanted:
                _check_tables(in_folder(read_model(folder), folder, candidate.request))
                return version
    return None


def _judge(candidate: OpenModel, published: _Published, is_again: bool, reference: Request, policy: Policy) -> _Verdict:
    model = candidate.model
    old = published.current.model if published.current else None
    related = relation(model, old) if old else None
    objections = [*_losses(candidate, published, related, is_again, policy)]
    scores: dict[str, Any] = {}
    update = model.record.update
    if related is Relation.LATER and update and update.unknown_share is not None:
        scores["interval"] = {"unknown_share": update.unknown_share, "with_stop_words": update.with_stop_words}
    if reference.inputs and not objections:
        scores |= assess(model.with_topics("the gate"), old.with_topics("the gate") if old else None, reference)
        earlier = published.comparable_shares(scores)
        objections += policy.gate.objections(scores, earlier, same_ids=related is not Relation.UNRELATED)
    return _Verdict(related, objections, scores)


def _losses(
    candidate: OpenModel, published: _Published, related: Relation | None, is_again: bool, policy: Policy
) -> Iterator[str]:
    """What publishing would undo, without anyone having asked for it."""
    model = candidate.model
    if model.record.read.documents and not is_again and not candidate.documents():
        yield "it has no documents table, so it may be half copied"
    if not (published.current and published.pointer):
        return
    old = published.current.model
    again = f"make it again from {published.root.folder}"
    if is_again or (related is Relation.EARLIER and not policy.only_later):
        if set(old.record.deleted) - set(model.record.deleted):
            yield "it is from before some documents were deleted, and may bring them back"
    elif related is Relation.LATER:
        between = set(versions(model)) - {*versions(old), model.version}
        for version in published.unknown_shares if between else ():
            if table_manifest(published.root.model(version) / DOCUMENTS).model in between:
                yield f"it was made from {version}, which has been rolled back; {again}"
    elif related is Relation.DIVERGED or policy.only_later:
        current = published.pointer.version
        yield f"it was not made from the current version, {current}, whose documents or edits would be lost; {again}"


def _copied(candidate: OpenModel, folder: Location) -> OpenModel:
    source = candidate.source()
    before = fingerprint(source)
    copy_model(source, folder)
    if not before == fingerprint(folder) == fingerprint(candidate.source()):
        raise InputError(f"{source} changed while it was being copied", cure="publish it again")
    copied = in_folder(read_model(folder), folder, candidate.request)
    _check_tables(copied)
    return copied


def _carry_names(stored: OpenModel, published: _Published) -> Hierarchy | Lsi:
    """Someone may have renamed the current model's topics while this one was being made from it."""
    if not (isinstance(stored.model, Hierarchy) and published.current):
        return stored.model
    folder = published.current.source()
    model = with_later_names(stored.model, read_topics(folder)[0], published.root.receipt(folder.parent.name))
    if chosen_names(model) != chosen_names(stored.model):
        store_names(replace(stored, model=model))
    return model


def _switch(published: _Published, version: str, verdict: _Verdict) -> None:
    """The one step that readers see."""
    root, old = published.root, published.pointer
    shares = dict(published.unknown_shares)
    interval = verdict.scores.get("interval", {})
    old_shares = old.old_shares if old else []
    if version not in shares and interval.get("with_stop_words"):
        old_shares = [*old_shares, version]
    shares[version] = shares.pop(version, interval.get("unknown_share"))
    pointer = Pointer(version=version, model=str(root.model(version)), published=shares, with_stop_words=old_shares)
    replace_json(root.folder / POINTER, pointer.model_dump())
    log.info("Published %s", version)
    for objection in verdict.objections:
        log.warning("It is published although %s", objection)
    if old and verdict.relation not in (None, Relation.LATER):
        how = "was trained afresh" if verdict.relation is Relation.UNRELATED else "is an earlier version"
        log.warning("It %s, so what %s had learnt is not carried on", how, old.version)


def _tidy(root: Root, keep: int | None) -> Pointer:
    pointer = root.pointer()
    assert pointer
    sweep(root.staging)
    _copy_report(root.current_model(pointer) / REPORT, root.folder / REPORT)
    if keep and (pruned := prune(root, pointer, keep)):
        log.info("Deleted %s", listing(pruned))
    earlier = (version for version in reversed(pointer.published) if version != pointer.version)
    if (previous := next(earlier, None)) and root.is_whole(previous):
        log.info("To roll back, publish %s", root.model(previous))
    return pointer


def _copy_report(page: Location, copy: Location) -> None:
    """The root never keeps another version's page."""
    try:
        if page.exists():
            with replacing_own(copy, REPORT_START) as local:
                local.write_bytes(page.read_bytes())
        elif copy.exists() and starts_as(copy, REPORT_START):
            copy.delete()
    except InputError as error:
        log.warning("%s", error.cause)
