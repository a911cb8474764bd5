"""The `request` step: plain HTTP to the application, with the visitor's cookies."""

import json
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urljoin

from playwright.sync_api import APIRequest, APIRequestContext

from darkfactory.adapters.browser.visit import Answer, Mismatch, Visit
from darkfactory.core.script import Step

_MAX_REDIRECTS = 10


def send(http: APIRequest, visit: Visit, step: Step, seconds: float) -> Answer:
    # The browser context's own client cannot bypass the proxy for a single port, so cookies are lent.
    cookies = cast(Any, visit.context.cookies())
    client = http.new_context(storage_state={"cookies": cookies, "origins": []}, timeout=seconds * 1000)
    try:
        answer = _following_redirects(client, visit, step)
        visit.context.clear_cookies()
        visit.context.add_cookies(cast(Any, client.storage_state()["cookies"]))
        return answer
    finally:
        client.dispose()


def _following_redirects(client: APIRequestContext, visit: Visit, step: Step) -> Answer:
    """A redirect that leaves the application is not followed: it is the answer."""
    url, method = visit.base_url + (step.path or ""), step.method or "GET"
    body = None if step.body is None else step.body.encode()
    headers = {name.lower(): value for name, value in (step.headers or {}).items()}
    for _ in range(_MAX_REDIRECTS + 1):
        defaults = {} if body is None else {"content-type": "application/json"}
        response = client.fetch(url, method=method, headers=defaults | headers, data=body, max_redirects=0)
        onward = _redirect(url, response.status, response.headers.get("location"))
        if not (onward and visit.is_ours(onward)):
            return Answer(url, response.status, response.headers, _readable(response.body()))
        url = onward
        if response.status < 307 and method != "HEAD":
            method, body = "GET", None
    raise Mismatch(f"the application redirected more than {_MAX_REDIRECTS} times.")


def _redirect(url: str, status: int, location: str | None) -> str | None:
    with suppress(ValueError):
        return urljoin(url, location) if location and status in (301, 302, 303, 307, 308) else None
    return None


def _readable(body: bytes) -> str:
    """JSON is written again, so that text in it is not hidden behind escapes."""
    text = body.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        if "\\" in text:
            return json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace").decode()
    return text
