"""Delete a root's old versions. The caller holds the root's lock."""

import re
import time
from itertools import islice

from hartm_spark.paths import Location
from hartm_spark.storage.documents import TABLE_FOLDER
from hartm_spark.storage.model_folder import DOCUMENTS, MODEL_FOLDER
from hartm_spark.storage.outputs import FolderKind
from hartm_spark.storage.prepared import CORPUS_FOLDER
from hartm_spark.storage.root import COPY_VERSION, DAG_VERSION, MODEL, RECEIPT, Pointer, Root

# A run of the DAG holds no lock, so only silence shows that it is over. No one job is expected to take so long.
_ABANDONED_AFTER = 7 * 24 * 3600  # seconds
_FOLDERS = {
    MODEL: MODEL_FOLDER,
    "corpus": CORPUS_FOLDER,
    DOCUMENTS: TABLE_FOLDER,
    "assessment": FolderKind("verdict.json", ("objections",), r"\.verdict\.json\.partial-.*"),
}
_LEFT_BY_KILLS = rf"\.({'|'.join([*_FOLDERS, RECEIPT])})\.(partial-.*|checkpoints|previous)"


def prune(root: Root, pointer: Pointer, keep: int) -> list[str]:
    """Leave the current version, and those that were current last: `keep` in all. Returns the names of the others."""
    present = set(root.runs.children() or ())
    current = {pointer.version, root.current_model(pointer).parent.name}
    earlier = [version for version in reversed(pointer.published) if version in present - current]
    kept = {*current, *islice(filter(root.is_whole, earlier), keep - 1)}
    old = [name for name in sorted(present - kept) if name in pointer.published or _is_abandoned(root.runs / name)]
    return [name for name in old if _erase(root.runs / name, root.runs)]


def _is_abandoned(run: Location) -> bool:
    """Whether nobody will publish a run. One that a user named is for the user to give up."""
    if re.fullmatch(COPY_VERSION, run.name):  # It gets this name under the lock, so its publisher was killed.
        return True
    if not re.fullmatch(DAG_VERSION, run.name):
        return False
    try:
        paths = [*run.files(), *([run.path] if run.fs.renames_atomically else [])]  # An object store has no folders.
        return all(time.time() - run.fs.modified(path).timestamp() > _ABANDONED_AFTER for path in paths)
    except OSError:  # It is changing.
        return False


def _erase(run: Location, runs: Location) -> bool:
    """Delete what hartm wrote, and follow no link. Returns whether anything was there."""
    if run.resolved().path != (runs.resolved() / run.name).path:
        return False
    before = run.children()
    was_whole = MODEL_FOLDER.is_whole(run / MODEL)
    for name, kind in _FOLDERS.items():
        if run.holds(run / name):
            kind.erase(run / name)
    for name in run.children() or ():
        if name == RECEIPT or re.fullmatch(_LEFT_BY_KILLS, name):
            (run / name).delete()
    after = run.children()
    if after == []:
        run.delete()
    return was_whole or after != before
