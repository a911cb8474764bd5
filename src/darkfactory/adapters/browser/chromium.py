"""The Chromium process, and the one thread that may talk to it."""

import os
import re
import shutil
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import psutil

from darkfactory.adapters.browser.reach import Reach
from darkfactory.adapters.scratch import Scratch
from darkfactory.adapters.stop import Stop
from darkfactory.core.errors import Failure

if TYPE_CHECKING:
    from playwright.sync_api import APIRequest, Browser, BrowserContext, Playwright

Result = TypeVar("Result")

_COMMANDS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_DOWNLOADS = ("chrome-linux*/chrome", "chrome-mac*/*.app/Contents/MacOS/*", "*/chrome-headless-shell")
_INSTALL = (
    "Install Chromium with your package manager, or run: python -m playwright install --with-deps chromium"
)
# WebRTC would otherwise send UDP past the proxy.
_FLAGS = (
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_PROFILE = re.compile(r"--user-data-dir=(/\S*/playwright_\w+profile-\w+)(?!\S)")
HOUSEKEEPING_SECONDS = 60
_LAUNCH_SECONDS = 90
_GRACE_SECONDS = 15


def find_chromium() -> str | None:
    if on_path := next(filter(None, map(shutil.which, _COMMANDS)), None):
        return on_path
    cache = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or f"{cache}/ms-playwright").expanduser()
    for pattern in _DOWNLOADS:
        if found := list(folder.glob(f"chromium*-*/{pattern}")):
            return str(max(found, key=lambda path: path.stat().st_mtime))
    return None


class Chromium:
    """Playwright's sync API runs an event loop in its thread, so every use of it goes through `call`."""

    _browser: "Browser"

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="browser")
        self._resources = ExitStack()
        self._home = Scratch()
        self.scratch = self._home.path
        self.downloads = self.scratch / "downloads"
        # Playwright does not tell the process id, so the process is found by this argument.
        self._tag = self._home.tag
        # Request interception misses redirects and sockets. A proxy sees them all, and this one, a port
        # that we hold and never listen on, refuses them all. Only the application bypasses it.
        self._dead_end = socket.socket()
        self._dead_end.bind(("127.0.0.1", 0))
        self._proxy = f"http://127.0.0.1:{self._dead_end.getsockname()[1]}"

    @cached_property
    def _playwright(self) -> "Playwright":
        from playwright.sync_api import sync_playwright

        # The driver closes Chromium when its pipe to us closes, so nothing outlives even a SIGKILL.
        return self._resources.enter_context(sync_playwright())

    def http(self) -> "APIRequest":
        """Playwright's HTTP client, which needs no Chromium. Use the result inside `call`."""
        return self.call(lambda: self._playwright.request, _LAUNCH_SECONDS)

    def launch(self) -> None:
        """Does nothing the second time."""
        if hasattr(self, "_browser"):
            return
        executable = find_chromium()
        if executable is None:
            raise Failure("configuration", f"No Chromium was found. {_INSTALL}")
        self.call(lambda: self._launch(executable), _LAUNCH_SECONDS)

    def _launch(self, executable: str) -> None:
        from playwright.sync_api import Error

        own = dict.fromkeys(("HOME", "TMPDIR"), str(self.scratch))
        # Chromium's own sandbox cannot start as root, nor in many containers.
        for sandboxed in (True, False) if os.geteuid() else (False,):
            self._stop.check()
            try:
                self._browser = self._playwright.chromium.launch(
                    executable_path=executable,
                    args=[*_FLAGS, self._tag],
                    env={**own, "PATH": os.defpath, "LANG": "C.UTF-8"},
                    proxy={"server": self._proxy},
                    downloads_path=self.downloads,
                    artifacts_dir=self.scratch / "artifacts",
                    traces_dir=self.scratch / "traces",
                    chromium_sandbox=sandboxed,
                    handle_sigint=False,
                    timeout=_LAUNCH_SECONDS * 1000 / 2,
                )
            except Error as error:
                reason = error.message
            else:
                self._adopt_profile()
                return
        said = [line.partition("[err]")[2].strip() for line in reason.splitlines() if "[err]" in line]
        detail = " ".join(dict.fromkeys(said))[-400:] or reason.partition("\n")[0]
        raise Failure("configuration", f"{executable} did not start ({detail}). {_INSTALL}")

    def _adopt_profile(self) -> None:
        """Playwright chooses its place, and cannot remove it if it is killed too."""
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if self._tag in (command := _command(process)) and (profile := _PROFILE.search(command)):
                    self._home.adopt(Path(profile[1]))

    def new_context(self, reach: Reach) -> "BrowserContext":
        """A fresh profile that can connect only to what is in `reach`. Use inside `call`."""
        return self._browser.new_context(
            # Later rules win: the first takes away loopback's exemption from proxies.
            proxy={"server": self._proxy, "bypass": ",".join(["<-loopback>", *reach.hosts])},
            service_workers="block",
            locale="en-US",
            timezone_id="UTC",
            reduced_motion="reduce",
        )

    def call(self, work: Callable[[], Result], seconds: float) -> Result:
        """Run `work` in the browser's thread. Past `seconds`, the frozen page is ended so it fails."""
        self._stop.check()
        future = self._thread.submit(self._checked, work)
        for patience in (seconds, _GRACE_SECONDS):
            deadline = time.monotonic() + patience
            while time.monotonic() < deadline:
                done = wait([future], timeout=0.1).done
                self._stop.check()
                if done:
                    return future.result()
            self._kill(only="--type=renderer")
        self._kill()
        raise Failure("transient", "Chromium stopped responding.")

    def _checked(self, work: Callable[[], Result]) -> Result:
        """A browser that died says nothing about the application, whatever `work` made of it."""
        try:
            return work()
        finally:
            if hasattr(self, "_browser") and not self._browser.is_connected():
                raise Failure("transient", "Chromium exited unexpectedly.")

    def close(self) -> None:
        closed = self._thread.submit(self._resources.close)
        deadline = time.monotonic() + _GRACE_SECONDS
        # Repeated, because a launch that is under way has no process to kill yet.
        while not closed.done() and time.monotonic() < deadline:
            self._kill()
            wait([closed], timeout=0.2)
        self._thread.shutdown(wait=False)
        self._dead_end.close()
        self._home.close()

    def _kill(self, only: str = "") -> None:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if self._tag in _command(process):
                    for member in (process, *process.children(recursive=True)):
                        with suppress(psutil.Error):
                            if only in _command(member):
                                member.kill()


def _command(process: psutil.Process) -> str:
    return " ".join(process.cmdline())
