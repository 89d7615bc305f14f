"""A file of edits: as a user writes it, as the page's Edits view gives it, or as a model.json records them."""

from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from hartm_spark.errors import InputError
from hartm_spark.model.edits import Edit
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.settings import parse_yaml
from hartm_spark.training.editing.renaming import Renaming


def parse_edits(data: bytes, origin: str, model: Hierarchy, is_record: bool) -> list[Edit | Renaming]:
    """The steps for this model, in order. `is_record` says that the file is a model.json."""
    found = parse_yaml(data, origin)
    as_typed = yaml.load(data, yaml.BaseLoader)  # There "null" and "~" are still text, as a name may be.
    if isinstance(found, Mapping) and ("edits" in found or is_record):
        _check_origin(found, model, origin, is_record or "earlier_versions" in found)
        if not found.get("edits"):
            raise InputError("it records no edits", place=origin)
        found = found["edits"]
        as_typed = as_typed["edits"]
    if not isinstance(found, list):
        return list(_parts(found or {}, as_typed, origin))
    steps = enumerate(zip(found, as_typed, strict=True), 1)
    return [part for number, (step, typed) in steps for part in _parts(step, typed, f"{origin}, step {number}")]


def _parts(step: Any, as_typed: Any, origin: str) -> Iterator[Edit | Renaming]:
    """A step's names come after its other edits, so they may be those of the parts of a split."""
    if not isinstance(step, Mapping):
        raise InputError(f"expected the keys merge, move, hide, split or rename, not {step!r}", place=origin)
    if unknown := [key for key in step if key not in (*Edit.model_fields, "rename")]:
        raise InputError(f"unknown edit {unknown[0]!r}; there are merge, move, hide, split and rename", place=origin)
    yield Edit.parse({key: value for key, value in step.items() if key != "rename"}, origin)
    if step.get("rename"):
        if not isinstance(step["rename"], Mapping):
            raise InputError('rename takes topics with their names, as in {L2T17: "Gun control"}', place=origin)
        yield Renaming(as_typed["rename"])


def _check_origin(found: Mapping[str, Any], model: Hierarchy, origin: str, is_record: bool) -> None:
    """Refuse edits whose ids may mean other topics in this model."""
    earlier = model.record.earlier_versions
    if is_record:
        theirs = found.get("earlier_versions")
        if theirs and {model.version, *earlier}.isdisjoint(theirs):
            raise InputError(
                "the edits come from another training, in which the same ids mean other topics", place=origin
            )
        return
    if unknown := [key for key in found if key not in ("model", "edits")]:
        raise InputError(f"unknown key {unknown[0]!r} beside edits; there is only model", place=origin)
    made_for = found.get("model") or model.version
    if made_for == model.version:
        return
    if made_for in earlier:
        raise InputError(
            f"the edits were made for {made_for}, an earlier version of this model, whose topics have changed since",
            place=origin,
            cure="edit that version, or check the ids against this one and delete the file's model line",
        )
    raise InputError(
        f"the edits were made for the model {made_for}, and the same ids may mean other topics in {model.version}",
        place=origin,
        cure="give the model in whose page they were made",
    )
