"""Copy a folder to or from the tests' MinIO. Only its network can reach it, so this runs as a program there."""

import sys

from pyarrow import fs

ENDPOINT = "http://master:9000"
USER = "tester"
SECRET = "only-for-the-tests"

if __name__ == "__main__":
    direction, source, target = sys.argv[1:]
    login = {"access_key": USER, "secret_key": SECRET, "region": "us-east-1"}
    store = fs.S3FileSystem(endpoint_override=ENDPOINT, allow_bucket_creation=True, **login)
    ends = (fs.LocalFileSystem(), store) if direction == "put" else (store, fs.LocalFileSystem())
    ends[1].create_dir(target)
    fs.copy_files(source, target, *ends, use_threads=False)
