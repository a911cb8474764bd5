"""Replacing a small file in one step."""

from pathlib import Path


def write_whole(path: Path, text: str, *, private: bool = False) -> None:
    """A reader sees the old text or the new, even if the writer is killed. For one writer at a time."""
    draft = path.with_suffix(".draft")
    if private:
        draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
