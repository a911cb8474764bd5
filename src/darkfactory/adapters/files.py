"""Replacing a small file in one step."""

import os
from pathlib import Path


def write_whole(path: Path, text: str, *, private: bool = False, durable: bool = False) -> None:
    """A reader sees the old text or the new, even if the writer is killed. For one writer at a time.

    With `durable`, that also holds after a power cut.
    """
    draft = path.with_suffix(".draft")
    if private:
        draft.touch(mode=0o600)
    with draft.open("w") as file:
        file.write(text)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
