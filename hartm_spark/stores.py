"""URLs that Python opens itself, through fsspec. Spark Connect's client has no JVM, and so no Hadoop."""

import posixpath
from typing import Any, BinaryIO, cast

import fsspec
from fsspec import AbstractFileSystem

from hartm_spark.errors import InputError
from hartm_spark.paths import Location, on_local_disk

# Spark's name for each store, and fsspec's.
_PROTOCOLS = {"s3": "s3", "s3a": "s3", "gs": "gs", "abfs": "abfs", "abfss": "abfs"}
_LIBRARIES = {"s3": "s3fs", "gs": "gcsfs", "abfs": "adlfs"}


def without_hadoop(path: str) -> Location:
    """A path without a scheme is on the local disk."""
    return on_local_disk(path) or Location(ObjectStore(path), path.rstrip("/"))


def open_file(path: str, mode: str = "rb") -> BinaryIO:
    """An absolute path or a URL. No folder is made for it."""
    return cast(BinaryIO, open(path, mode, 2**16) if path.startswith("/") else ObjectStore(path).open(path, mode))


class ObjectStore(AbstractFileSystem):
    """The part of fsspec's interface that Location uses, for one bucket. Paths are whole URLs.

    A store has no folders: one exists while it holds a file.
    """

    cachable = False
    renames_atomically = False

    def __init__(self, url: str) -> None:
        super().__init__()
        scheme, _, rest = url.partition("://")
        if scheme not in _PROTOCOLS:
            cure = "use a mounted folder, s3://, gs:// or abfss://; a query can read any path that the server opens"
            raise InputError(f"cannot open {url} without Hadoop, which Spark Connect's client lacks", cure=cure)
        self._bucket = f"{scheme}://{rest.partition('/')[0]}"
        protocol = _PROTOCOLS[scheme]
        try:  # Other processes write here too, so no listing may be remembered.
            self._store, self._root = fsspec.url_to_fs(protocol + self._bucket[len(scheme) :], use_listings_cache=False)
        except ImportError:
            cure = f"pip install {_LIBRARIES[protocol]}, here and on the executors"
            raise InputError(f"cannot open {url}", cure=cure) from None

    def open(self, path: str, mode: str = "rb", **_: Any) -> Any:
        return self._call("open", self._key(path), mode)

    def exists(self, path: str, **_: Any) -> bool:
        return self._call("exists", self._key(path))

    def isdir(self, path: str) -> bool:
        return self._call("isdir", self._key(path))

    def ls(self, path: str, **_: Any) -> list[str]:
        found = (key.rstrip("/") for key in self._call("ls", self._key(path), detail=False))
        return [self._url(key) for key in found if key != self._key(path)]

    def find(self, path: str, **_: Any) -> dict[str, dict[str, Any]]:
        found = self._call("find", self._key(path), detail=True)
        return {self._url(key): about for key, about in found.items() if not key.endswith("/")}  # a folder's marker

    def glob(self, path: str, **_: Any) -> list[str]:
        return [self._url(key) for key in self._call("glob", self._key(path))]

    def cat_file(self, path: str, end: int | None = None, **_: Any) -> bytes:
        with self.open(path) as file:
            return file.read(-1 if end is None else end)

    def modified(self, path: str) -> Any:
        return self._call("modified", self._key(path))

    def makedirs(self, path: str, **_: Any) -> None:
        pass

    def put_file(self, local: str, path: str, **_: Any) -> None:
        for file in without_hadoop(local).files():
            self._call("put_file", file, self._key(path) + file.removeprefix(local))

    def get_file(self, path: str, local: str, **_: Any) -> None:
        for file in self.find(path):
            target = without_hadoop(local + file.removeprefix(path))
            target.parent.make_folder()
            self._call("get_file", self._key(file), target.path)

    def mv(self, source: str, target: str, **_: Any) -> None:
        if self.isdir(target):
            raise OSError(f"cannot rename {source} to {target}")
        for file in self.find(source):
            self._call("cp_file", self._key(file), self._key(target) + file.removeprefix(source))
        self.rm(source)

    def rm(self, path: str, **_: Any) -> None:
        for key in self._call("find", self._key(path)):  # The library's `rm` would take a name for a glob.
            self._call("rm_file", key)

    def _key(self, url: str) -> str:
        return posixpath.join(self._root, url.removeprefix(self._bucket).strip("/")).rstrip("/")

    def _url(self, key: str) -> str:
        return self._bucket + key.removeprefix(self._root)

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        try:
            return getattr(self._store, method)(*arguments, **options)
        except OSError:
            raise
        except Exception as error:  # Each library has its own errors for credentials and connections.
            raise OSError(f"{self._bucket}: {error}") from None
