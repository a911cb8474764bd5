"""The `request` step: plain HTTP to the application, with the actor's cookies."""

from typing import Any, cast

from playwright.sync_api import APIRequest, APIRequestContext

from darkfactory.adapters.browser.answers import MOST_REDIRECTS, readable, redirect
from darkfactory.adapters.browser.mismatch import Fault
from darkfactory.adapters.browser.reach import host_of
from darkfactory.adapters.browser.visit import Answer, Visit
from darkfactory.core.script import Step
from darkfactory.core.script_filling import content_type
from darkfactory.core.script_quoting import authorization


def send(http: APIRequest, visit: Visit, step: Step, seconds: float) -> Answer:
    # The browser context's own client cannot bypass the proxy for a single port, so cookies are lent.
    cookies = cast(Any, visit.context.cookies() if visit.context else visit.cookies)
    client = http.new_context(storage_state={"cookies": cookies, "origins": []}, timeout=seconds * 1000)
    try:
        answer = _following_redirects(client, visit, step)
        visit.cookies = client.storage_state()["cookies"]
        if visit.context:
            visit.context.clear_cookies()
            visit.context.add_cookies(cast(Any, visit.cookies))
    finally:
        client.dispose()
    if answer.is_error:
        visit.note(f"{step.method or 'GET'} {visit.reach.shown(answer.url)} answered {answer.status}")
    return answer


def _following_redirects(client: APIRequestContext, visit: Visit, step: Step) -> Answer:
    """A redirect that leads out of reach is not followed: it is the answer."""
    url, method = visit.reach.base_url + (step.path or ""), step.method or "GET"
    body = None if step.body is None else step.body.encode()
    headers = {name.lower(): value for name, value in (step.headers or {}).items()}
    if "authorization" in headers:
        headers["authorization"] = authorization(headers["authorization"])
    for _ in range(MOST_REDIRECTS + 1):
        defaults = {} if body is None else {"content-type": content_type(step)}
        response = client.fetch(url, method=method, headers=defaults | headers, data=body, max_redirects=0)
        onward = redirect(url, response.status, response.headers.get("location"))
        if not (onward and visit.reach.allows(onward)):
            return Answer(url, response.status, response.headers, readable(response.body()), "request")
        if host_of(onward) != host_of(url):
            headers = {}
        url = onward
        if response.status < 307 and method != "HEAD":
            method, body = "GET", None
    raise Fault(f"the application redirected more than {MOST_REDIRECTS} times.")
