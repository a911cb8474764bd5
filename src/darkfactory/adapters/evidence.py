"""Screenshots and long outputs, stored by the SHA-256 of their content."""

import hashlib
import re
import tempfile
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

from darkfactory.adapters.objects import Objects, open_objects, rewound
from darkfactory.core.errors import Failure

_DIGEST = re.compile(r"[0-9a-f]{64}")


class Evidence:
    def __init__(self, folder: Path, shared: Objects | None = None) -> None:
        """With `shared`, the folder holds this machine's copies."""
        self._folder, self._local, self._shared = folder, open_objects(folder), shared

    def put(self, content: bytes | IO[bytes]) -> str:
        name = _digest(content)
        self._local.put(name, content)
        if self._shared:
            self._shared.put(name, content)
        return name

    def path(self, name: str) -> Path:
        """Where it is on this machine, fetched if need be. There is no such file if nobody has it."""
        if self._shared and _DIGEST.fullmatch(name) and not self._local.exists(name):
            self._fetch(self._shared, name)
        return self._folder / name

    def _fetch(self, shared: Objects, name: str) -> None:
        with tempfile.TemporaryFile() as fetched:
            if not shared.download(name, fetched):
                return
            if _digest(fetched) != name:
                problem = f"{shared.location}/{name} has been altered: its content does not match its name."
                raise Failure("configuration", f"{problem} Restore it or delete it.")
            self._local.put(name, fetched)


def _digest(content: bytes | IO[bytes]) -> str:
    return hashlib.file_digest(cast(BufferedIOBase, rewound(content)), "sha256").hexdigest()
