"""The steps that need no browser."""

import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import (
    APIRequestContext,
)

from darkfactory.adapters.browser import answers, targets
from darkfactory.core.script_quoting import authorization

Result = TypeVar("Result")
Wanted = str | re.Pattern[str]

COMMAND_SECONDS = 120


@dataclass
class Answer:
    """A page's response, or what a request, a command or a download gave."""

    url: str
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""
    failed: bool = False
    """It is an error that the test has not said it expects."""


class Client:
    """Someone who sends requests and runs commands. What a pattern captures goes into `values`."""

    def __init__(
        self, base_url: str | None, values: dict[str, str], http: Callable[[], APIRequestContext]
    ) -> None:
        self._base_url, self._values, self._open_http = base_url, values, http
        self.reply: Answer | None = None

    @cached_property
    def http(self) -> APIRequestContext:
        return self._open_http()

    @property
    def base_url(self) -> str:
        return (self._base_url or pytest.fail("Say where the application runs, with --base-url.")).rstrip("/")

    @property
    def answer(self) -> Answer:
        assert self.reply, "Nothing has answered yet."
        return self.reply

    def request(
        self, path: str, method: str = "GET", headers: dict[str, str] | None = None, body: str | None = None
    ) -> None:
        url, sent = self.base_url + path, {name.lower(): value for name, value in (headers or {}).items()}
        if "authorization" in sent:
            sent["authorization"] = authorization(sent["authorization"])
        for _ in range(answers.MOST_REDIRECTS + 1):
            data, kind = (None, {}) if body is None else (body.encode(), {"content-type": "application/json"})
            got = self.http.fetch(url, method=method, headers=kind | sent, data=data, max_redirects=0)
            onward = answers.redirect(url, got.status, got.headers.get("location"))
            if not onward or urlsplit(onward)[:2] != urlsplit(url)[:2]:
                break
            url = onward
            if got.status < 307 and method != "HEAD":
                method, body = "GET", None
        self.reply = Answer(url, got.status, got.headers, answers.readable(got.body()), got.status >= 400)

    def run(self, command: str) -> None:
        done = shell(command)
        self.reply = Answer("", done.returncode, body=done.stdout, failed=done.returncode != 0)

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)

    def clear_cookies(self) -> None:
        vars(self).pop("http", None)

    def expect_status(self, status: int) -> None:
        self._eventually(lambda: self._holds(str(status), str(self.answer.status), str.__eq__))
        self.answer.failed = False

    def expect_header(self, name: str, wanted: Wanted) -> None:
        self._eventually(lambda: self._holds(wanted, self.answer.headers.get(name.lower(), "")))

    def expect_url(self, wanted: Wanted) -> None:
        def fits(seen: str, path: str) -> bool:
            return answers.same_address(path, seen)

        self._eventually(lambda: self._holds(wanted, self._url().removeprefix(self.base_url), fits))

    def expect_text(self, wanted: Wanted, **target: str) -> None:
        self._eventually(lambda: self._holds(wanted, *self._read(target)))

    def expect_no_text(self, unwanted: Wanted, **target: str) -> None:
        def is_absent() -> None:
            assert self._found(unwanted, *self._read(target)) is None, f"{unwanted!r} is there."

        self._before_absence()
        self._eventually(is_absent)

    def expect_order(self, texts: list[str], **target: str) -> None:
        def is_in_order() -> None:
            seen = self._read(target)[0]
            assert not (late := targets.out_of_order(seen, texts)), f"{late!r} does not follow in {seen!r}"

        self._eventually(is_in_order)

    def _url(self) -> str:
        return self.answer.url

    def _read(self, target: dict[str, str]) -> tuple[str, Callable[[str, str], bool]]:
        return self.answer.body, answers.contains

    def _before_absence(self) -> None:
        assert not self.answer.failed, f"Absence proves nothing after status {self.answer.status}."

    def _found(self, wanted: Wanted, seen: str, fits: Callable[[str, str], bool]) -> dict[str, str] | None:
        if isinstance(wanted, str):
            return {} if fits(seen, wanted) else None
        found = wanted.search(seen) or wanted.search(" ".join(seen.split()))
        return found.groupdict("") if found else None

    def _holds(self, wanted: Wanted, seen: str, fits: Callable[[str, str], bool] = answers.contains) -> None:
        captured = self._found(wanted, seen, fits)
        assert captured is not None and all(captured.values()), f"Expected {wanted!r}, and saw {seen[:500]!r}"
        self._values.update(captured)

    def _eventually(self, look: Callable[[], Result]) -> Result:
        return look()


def shell(command: str) -> "subprocess.CompletedProcess[str]":
    streams: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    return subprocess.run(command, shell=True, errors="replace", timeout=COMMAND_SECONDS, **streams)
