"""What a test is given.

--base-url           where the application runs
UAT_RESET            a shell command that gives it fresh data, run before each test
UAT_PASSWORD_<NAME>  the password of each account
"""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import pytest
from playwright.sync_api import (
    APIRequestContext,
    BrowserContext,
)

from darkfactory.adapters.browser.exported.actors import Actor
from darkfactory.adapters.browser.exported.clients import Client, shell


def password(account: str) -> str:
    variable = f"UAT_PASSWORD_{account.upper().replace('-', '_')}"
    return os.environ.get(variable) or pytest.fail(f"Set {variable} to the password of {account}.")


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.MULTILINE)


@pytest.fixture
def values() -> dict[str, str]:
    """Every script was proven on fresh data, so this also resets the application."""
    if command := os.environ.get("UAT_RESET"):
        done = shell(command)
        assert done.returncode == 0, f"UAT_RESET failed: {done.stdout}"
    return {"unique": f"u{secrets.token_hex(4)}"}


@pytest.fixture
def client(
    request: pytest.FixtureRequest, base_url: str | None, values: dict[str, str]
) -> Iterator[Callable[[], Client]]:
    opened: list[APIRequestContext] = []

    def http() -> APIRequestContext:
        opened.append(request.getfixturevalue("playwright").request.new_context())
        return opened[-1]

    yield lambda: Client(base_url, values, http)
    for each in opened:
        each.dispose()


@pytest.fixture
def actor(
    new_context: Callable[..., BrowserContext],
    browser_context_args: dict[str, Any],
    base_url: str | None,
    values: dict[str, str],
) -> Callable[[], Actor]:
    usual = {"locale": "en-US", "timezone_id": "UTC", "reduced_motion": "reduce"}
    options = {name: value for name, value in usual.items() if name not in browser_context_args}
    return lambda: Actor(base_url, values, new_context(**options))
