"""Copy a model folder file by file, and tell a copy from another model."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from hartm_spark.paths import Location
from hartm_spark.storage.documents import TABLE_MANIFEST
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, MODEL_FOLDER, TOPICS


def fingerprint(folder: Location) -> str:
    """The same for a folder and its copy. Unlike a model's version, it covers the names and the table too."""
    files = [folder / name for name in (MANIFEST, TOPICS, f"{DOCUMENTS}/{TABLE_MANIFEST}")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.exists())).hexdigest()


def copy_model(source: Location, target: Location) -> None:
    """Copy hartm's own files, so that nothing that happens to the source can reach the target."""
    for name in MODEL_FOLDER.own(source):
        (target / name).parent.make_folder()
        with tempfile.TemporaryDirectory(dir=target.path if target.is_local else None) as scratch:
            source.fs.get_file((source / name).path, os.path.join(scratch, "file"))
            (target / name).move_here(Path(scratch, "file"))


def linked(source: str, target: str) -> bool:
    """Make a hard link, if the file system has them and both paths are on it."""
    with suppress(OSError):
        os.link(source, target)
        return True
    return False
