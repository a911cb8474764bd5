"""Screenshots and long outputs, stored by the SHA-256 of their content."""

import hashlib
import io
import shutil
import tempfile
from pathlib import Path
from typing import IO


class Evidence:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, content: bytes | IO[bytes]) -> str:
        source = io.BytesIO(content) if isinstance(content, bytes) else content
        source.seek(0)
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:
            shutil.copyfileobj(source, draft)
        with Path(draft.name).open("rb") as stored:
            name = hashlib.file_digest(stored, "sha256").hexdigest()
        Path(draft.name).replace(self.path(name))
        return name

    def path(self, name: str) -> Path:
        return self._folder / name
