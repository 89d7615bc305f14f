"""This package and its libraries as one archive for `spark-submit --archives`."""

import gzip
import io
import os
import shlex
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.storage.outputs import OutputExistsError

_PACKAGE = Path(__file__).resolve().parents[2]
# Every other extra is packed if it is installed.
_NEVER_PACKED = ("benchmarks", "demo", "dev", "test")
_DRIVER_EXTRAS = ("delta", "iceberg", "tune")
_NOT_FOR_EXECUTORS = ("fastapi", "networkx", "plotly", "pygraphviz", "scikit-learn", "uvicorn", "xlsxwriter")
_REPORT_SCRIPT = "plotly/package_data/plotly.min.js"  # In cluster deploy mode, the driver runs from the archive too.
_FROM_SPARK = ("pyspark", "py4j")  # Spark puts its own on every worker's path, and they must match its JVM.
_LAUNCHER = """#!/bin/sh
# The node's Python, with the packed libraries in place of its own.
PYTHONPATH="$(cd "$(dirname "$0")/../lib" && pwd)${{PYTHONPATH:+:$PYTHONPATH}}"
export PYTHONPATH
exec {python} -S "$@"
"""
_DISTUTILS = """# PySpark 3.5 imports distutils, which Python 3.12 dropped. setuptools brings it back by a .pth file,
# but the launcher's Python reads none.
import sys
import _distutils_hack

_distutils_hack.add_shim()
del sys.modules["distutils"]
import distutils
"""


def pack(out: Path, python: str | None, overwrite: bool, everything: bool = False) -> list[str]:
    """Write `bin/python` and `lib/`, and return the distributions packed. The interpreter is the nodes' own.

    `everything` adds the libraries that only a driver uses.
    """
    if not out.name.endswith((".tar.gz", ".tgz")):
        raise InputError(Message(Option("out", str(out)), " must end in .tar.gz, which tells Spark how to unpack it"))
    if out.exists() and not overwrite:
        raise OutputExistsError.of(out)
    launcher = _LAUNCHER.format(python=shlex.quote(python or "python{}.{}".format(*sys.version_info)))
    distributions = _needed(everything)
    files = {name: file for distribution in distributions for name, file in _files(distribution)}
    files[_REPORT_SCRIPT] = Path(str(metadata.distribution("plotly").locate_file(_REPORT_SCRIPT)))
    files |= {f"hartm_spark/{file.relative_to(_PACKAGE)}": file for file in _PACKAGE.rglob("*") if file.is_file()}
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        partial = Path(scratch, out.name)
        with gzip.open(partial, "wb", 1) as stream, tarfile.open(fileobj=stream, mode="w", dereference=True) as archive:
            _add_script(archive, "bin/python", launcher)
            if sys.version_info >= (3, 12):
                _add_script(archive, "lib/distutils.py", _DISTUTILS)
            for name, file in sorted(files.items()):
                archive.add(file, f"lib/{name}", filter=_for_anyone)
        os.replace(partial, out)
    return sorted(f"{distribution.name} {distribution.version}" for distribution in distributions)


def _needed(everything: bool) -> list[metadata.Distribution]:
    """This package, and all that it and its installed extras require."""
    ours = _installed("hartm-spark")
    left_out = _NEVER_PACKED if everything else _NEVER_PACKED + _DRIVER_EXTRAS
    extras = {"", *ours.metadata.get_all("Provides-Extra", [])}.difference(left_out)
    waiting = [one for extra in extras for one in _requirements(ours, extra)]
    # Only our own needs are known well enough to leave any out.
    waiting = [one for one in waiting if everything or canonicalize_name(one.name) not in _NOT_FOR_EXECUTORS]
    found = {"hartm-spark": ours}
    followed = set()
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if name not in _FROM_SPARK and (name, extra) not in followed:
                followed.add((name, extra))
                found[name] = _installed(name)
                waiting += _requirements(found[name], extra)
    return list(found.values())


def _installed(name: str) -> metadata.Distribution:
    try:
        return metadata.distribution(name)
    except metadata.PackageNotFoundError:
        raise InputError(f"{name} is not installed here, so it cannot be packed") from None


def _requirements(distribution: metadata.Distribution, extra: str) -> list[Requirement]:
    """With one of its extras, or with none. One with a condition counts if that holds and it is installed."""
    return [
        one
        for one in map(Requirement, distribution.requires or ())
        if not one.marker or (one.marker.evaluate({"extra": extra}) and any(metadata.distributions(name=one.name)))
    ]


def _files(distribution: metadata.Distribution) -> Iterator[tuple[str, Path]]:
    """Each file's name in the archive, and its path here. Only scripts and start-up hooks are left out.

    A library may import any of its files: NumPy 2.2 imports from its own tests.
    """
    if distribution.files is None:
        raise InputError(f"{distribution.name} was installed without a list of its files", cure="install it with pip")
    for name in distribution.files:
        file = Path(str(name.locate()))
        is_hook = len(name.parts) == 1 and name.suffix == ".pth"  # Deeper down, it may be PyTorch's weights.
        if name.parts[0] != ".." and not is_hook and file.is_file():
            yield name.as_posix(), file


def _add_script(archive: tarfile.TarFile, name: str, text: str) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(text.encode())
    entry.mode = 0o755
    archive.addfile(entry, io.BytesIO(text.encode()))


def _for_anyone(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Without an owner, and readable by whichever user runs the executors."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    entry.mode |= 0o644
    return entry
