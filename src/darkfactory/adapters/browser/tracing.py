"""One Playwright trace for all the actors of a play, with no password in it."""

import hashlib
import json
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from playwright.sync_api import BrowserContext, Error

from darkfactory.adapters.browser.secrecy import Secrecy
from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.masking import map_texts

_LOGS = (".trace", ".network")


class Recorder:
    """Use in the browser's thread, except for `store`."""

    def __init__(self, scratch: Path, secrecy: Secrecy) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._secrecy = secrecy
        self._recording: list[BrowserContext] = []

    @contextmanager
    def step(self, context: BrowserContext, actor: str, title: str) -> Iterator[None]:
        if context not in self._recording:
            # No film strip: a password in a picture cannot be taken out again.
            context.tracing.start(title=actor or None, snapshots=True, screenshots=False)
            self._recording.append(context)
        context.tracing.group(title, location={"file": "script"})
        try:
            yield
        finally:
            with suppress(Error):
                context.tracing.group_end()

    def stop(self) -> None:
        for number, context in enumerate(self._recording):
            with suppress(Error):
                context.tracing.stop(path=self._folder / f"{number}.zip")
        self._recording.clear()

    def store(self, evidence: Evidence) -> str | None:
        if not (parts := sorted(self._folder.glob("*.zip"))):
            return None
        try:
            with tempfile.TemporaryFile(dir=self._folder) as merged:
                merge(parts, merged, self._secrecy)
                return evidence.put(merged)
        finally:
            for part in parts:
                part.unlink()


def merge(parts: list[Path], target: IO[bytes], secrecy: Secrecy) -> None:
    """The viewer shows every log in an archive on one timeline. Our own call stacks are left out."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as merged:
        for number, path in enumerate(parts):
            with zipfile.ZipFile(path) as part:
                renamed = _copy_resources(part, merged, secrecy)
                for name in part.namelist():
                    if "/" not in name and name.endswith(_LOGS):
                        log = part.read(name).decode(errors="replace")
                        for old, new in renamed.items():
                            log = log.replace(old, new)
                        lines = (_masked_line(line, secrecy) for line in log.split("\n"))
                        merged.writestr(f"{number}-{name}", "\n".join(lines))


def _copy_resources(part: zipfile.ZipFile, merged: zipfile.ZipFile, secrecy: Secrecy) -> dict[str, str]:
    """A resource is named by its digest, against which guesses of a password could be tried."""
    renamed, present = {}, set(merged.namelist())
    for name in (name for name in part.namelist() if "/" in name):
        data = part.read(name)
        masked = secrecy.mask(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if masked != data:
            old, new = Path(name).stem, hashlib.sha1(masked, usedforsecurity=False).hexdigest()
            renamed[old], name = new, name.replace(old, new)
        if name not in present:
            present.add(name)
            merged.writestr(name, masked)
    return renamed


def _masked_line(line: str, secrecy: Secrecy) -> str:
    if not secrecy.found_in(line):
        return line
    with suppress(ValueError, RecursionError):
        # Inside its texts, so that it stays JSON.
        line = json.dumps(map_texts(json.loads(line), secrecy.mask), separators=(",", ":"))
    return secrecy.mask(line)
