"""Pickled items on their way between processes: as bytes if they are small, and else in a scratch file."""

import io
import pickle
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

from pyspark import cloudpickle

from hartm_spark.engines.spark.workers import use_assigned_card
from hartm_spark.stores import open_file

Parcel = bytes | str  # the pickles, or the path of their file
_END = StopIteration  # the last pickle, so that a file that is cut short cannot pass for a whole one
_loading = threading.Lock()


def packed(items: Iterable[Any], folder: str | None, most_bytes: float) -> Parcel:
    """Items of more than `most_bytes` go into `folder`, if there is one.

    Each file has a new name, since Spark may run two attempts of a task at once. It returns the parcel of only one.
    """
    with _Spilling(folder, most_bytes) as stream:
        for item in items:
            cloudpickle.dump(item, stream, 5)
            del item  # It may be a task's whole matrix.
        cloudpickle.dump(_END, stream)
        return stream.parcel()


def unpacked(parcel: Parcel) -> Iterator[Any]:
    with io.BytesIO(parcel) if isinstance(parcel, bytes) else open_file(parcel) as stream:
        while (item := pickle.load(stream)) is not _END:
            yield item
            del item


class SentParcel:
    """One value. A task reads it when it first needs it, and holds it no longer than it runs."""

    def __init__(self, parcel: Parcel) -> None:
        self._parcel = parcel
        self._loaded: list[Any] = []

    @property
    def value(self) -> Any:
        use_assigned_card()  # Every task that runs a kernel gets its model here.
        with _loading:
            self._loaded = self._loaded or list(unpacked(self._parcel))
            return self._loaded[0]

    def release(self) -> None:
        self._loaded = []


class _Spilling(ExitStack):
    """Like tempfile's spooled file, but the file stays, and may be in an object store."""

    def __init__(self, folder: str | None, most_bytes: float) -> None:
        super().__init__()
        self._folder = folder
        self._most_bytes = most_bytes
        self._held = io.BytesIO()
        self._path = ""
        self._stream: BinaryIO = self._held

    def write(self, data: Any) -> int:
        data = pickle.PickleBuffer(data).raw()
        if self._folder and not self._path and self._held.tell() + len(data) > self._most_bytes:
            self._path = f"{self._folder}/{uuid.uuid4().hex}"
            self._stream = self.enter_context(open_file(self._path, "wb"))
            self._stream.write(self._held.getvalue())
        return self._stream.write(data)

    def parcel(self) -> Parcel:
        return self._path or self._held.getvalue()
