"""Replacing a small file in one step."""

from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """A reader sees the old text or the new, even if the writer is killed. For one writer at a time."""
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)
