"""Named objects, in a folder or under s3://bucket/prefix."""

import errno
import io
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import IO, Any

from darkfactory.adapters.aws import open_client, translated
from darkfactory.core.errors import Cause, Failure, InputError

_S3 = re.compile(r"s3://(?P<bucket>[a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(/(?P<prefix>[^\s?#]*))?")


class Objects(ABC):
    """A name is a relative path. An object appears whole or not at all. All trouble is a `Failure`."""

    location: str

    @abstractmethod
    def put(self, name: str, content: bytes | IO[bytes]) -> None:
        """Replaces any object of that name."""

    @abstractmethod
    def download(self, name: str, target: IO[bytes]) -> bool:
        """Whether there is such an object."""

    @abstractmethod
    def exists(self, name: str) -> bool: ...

    @abstractmethod
    def prune(self, folder: str, keep: Collection[str]) -> None:
        """Remove the objects directly in `folder`, except those whose last part is in `keep`."""

    def get(self, name: str) -> bytes | None:
        content = io.BytesIO()
        return content.getvalue() if self.download(name, content) else None

    def under(self, folder: str) -> "Objects":
        return open_objects(f"{self.location}/{_checked(folder)}")


def open_objects(location: str | Path) -> Objects:
    """Touches nothing until it is used."""
    if match := _S3.fullmatch(str(location)):
        return _Bucket(match["bucket"], (match["prefix"] or "").strip("/"))
    if isinstance(location, str) and not location.startswith(("/", "~/")):
        raise InputError(f"{location!r} is neither s3://bucket/prefix nor the absolute path of a folder.")
    return _Folder(Path(location).expanduser())


def rewound(content: bytes | IO[bytes]) -> IO[bytes]:
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    source.seek(0)
    return source


def _checked(name: str) -> str:
    if "\0" in name or {"", ".", ".."} & set(name.split("/")):
        raise InputError(f"{name!r} cannot name an object. Use a relative path without dots for parts.")
    return name


class _Folder(Objects):
    def __init__(self, path: Path) -> None:
        self._path, self.location = path, str(path)

    def put(self, name: str, content: bytes | IO[bytes]) -> None:
        path = self._path / _checked(name)
        with self._trying():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
                with Path(scratch, "draft").open("wb") as draft:
                    shutil.copyfileobj(rewound(content), draft)
                    draft.flush()
                    os.fsync(draft.fileno())
                Path(draft.name).replace(path)

    def download(self, name: str, target: IO[bytes]) -> bool:
        if found := self.exists(name):
            with self._trying(), (self._path / name).open("rb") as stored:
                shutil.copyfileobj(stored, target)
        return found

    def exists(self, name: str) -> bool:
        with self._trying():
            return (self._path / _checked(name)).is_file()

    def prune(self, folder: str, keep: Collection[str]) -> None:
        with self._trying():
            for path in list((self._path / _checked(folder)).glob("*")):
                if path.is_file() and path.name not in keep:
                    path.unlink(missing_ok=True)

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause: Cause = "transient" if error.errno in (errno.EIO, errno.ESTALE) else "configuration"
            fix = "Check that it is a folder, that this user may write to it, and that its disk has room."
            raise Failure(cause, f"{self.location} cannot be used: {error.strerror}. {fix}") from None


class _Bucket(Objects):
    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, prefix
        self.location = f"s3://{bucket}/{prefix}".rstrip("/")
        self._clients: dict[int, Any] = {}

    def put(self, name: str, content: bytes | IO[bytes]) -> None:
        with self._trying():
            self._client.put_object(Bucket=self._bucket, Key=self._key(name), Body=rewound(content))

    def download(self, name: str, target: IO[bytes]) -> bool:
        with self._trying():
            client = self._client
            try:
                found = client.get_object(Bucket=self._bucket, Key=self._key(name))
            except client.exceptions.NoSuchKey:
                return False
            with closing(found["Body"]) as body:
                shutil.copyfileobj(body, target)
        return True

    def exists(self, name: str) -> bool:
        # A HEAD request cannot tell a missing object from a missing bucket.
        with self._trying():
            found = self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._key(name), MaxKeys=1)
        return any(each["Key"] == self._key(name) for each in found.get("Contents", ()))

    def prune(self, folder: str, keep: Collection[str]) -> None:
        prefix = f"{self._key(folder)}/"
        with self._trying("s3:ListBucket and s3:DeleteObject"):
            listing = self._client.get_paginator("list_objects_v2")
            for page in listing.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/"):
                for each in page.get("Contents", ()):
                    if each["Key"].removeprefix(prefix) not in keep:
                        self._client.delete_object(Bucket=self._bucket, Key=each["Key"])

    def _key(self, name: str) -> str:
        return f"{self._prefix}/{_checked(name)}".lstrip("/")

    @property
    def _client(self) -> Any:
        """One for each process, since a fork must not share its parent's connections."""
        if os.getpid() not in self._clients:
            self._clients = {os.getpid(): open_client("s3")}
        return self._clients[os.getpid()]

    def _trying(
        self, rights: str = "s3:GetObject, s3:PutObject and s3:ListBucket"
    ) -> AbstractContextManager[None]:
        fix = f"Check that the bucket exists, and that this machine's AWS credentials allow {rights}."
        return translated(f"{self.location} cannot be used", fix)
