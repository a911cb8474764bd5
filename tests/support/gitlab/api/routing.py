"""From a request to its endpoint: routes, tokens, scopes and rate limits."""

import re
from urllib.parse import unquote

from tests.support.gitlab.api.call import Call
from tests.support.gitlab.api.parameters import parse_body
from tests.support.gitlab.errors import Refused
from tests.support.gitlab.exchange import Reply, as_json, as_text

ROUTES = []
_READS = ("GET", "HEAD")


def route(method, template, scopes=()):
    """`:name` is one path segment. `scopes` suffice here besides `api` and, to read, `read_api`."""
    pattern = re.compile(re.sub(r":(\w+)", r"(?P<\1>[^/]+)", template) + "/?")

    def register(endpoint):
        ROUTES.append((method, template, pattern, scopes, endpoint))
        return endpoint

    return register


def serve(gitlab, record, content):
    headers = {}
    try:
        record.body = parse_body(record.headers.get("Content-Type", ""), content)
        endpoint, segments, scopes = _find(gitlab, record)
        call = Call(gitlab, record, segments, _authenticate(gitlab, record, scopes))
        headers = _rate_headers(gitlab, record)
        if headers.get("Retry-After"):
            return as_text(429, "Retry later\n", headers)
        reply = _run(call, endpoint)
    except Refused as refusal:
        reply = as_json(refusal.status, refusal.body, refusal.headers)
    reply.headers |= headers
    return reply


def _run(call, endpoint):
    gitlab, record = call.gitlab, call.record
    merging = record.method == "PUT" and record.path.endswith("/merge")
    # Outside the lock, so that the hook may itself use git or the API.
    if merging and (hook := gitlab.faults.take("before_merge")):
        hook(call.merge_request)
    with gitlab.clock.turn():
        gitlab.clock.requests += 1
        if _has_nul(call.params):
            raise Refused(400)
        reply = endpoint(call)
        if not isinstance(reply, Reply):
            reply = as_json(201 if record.method == "POST" else 200, reply)
    if record.method not in _READS:
        reply.write = (record.method, record.path, repr(sorted(call.params.items())))
    return reply


def _has_nul(parameters):
    return any(isinstance(value, str) and "\0" in value for value in parameters.values())


def _find(gitlab, record):
    path = record.target.partition("?")[0].removeprefix(f"{gitlab.root}/api/v4")
    wanted = "GET" if record.method in _READS else record.method
    for method, _, pattern, scopes, endpoint in ROUTES:
        if method == wanted and (match := pattern.fullmatch(path)):
            return endpoint, {name: unquote(value) for name, value in match.groupdict().items()}, scopes
    raise Refused(404, body={"error": "404 Not Found"})


def _authenticate(gitlab, record, scopes):
    bearer = record.headers.get("Authorization", "").partition("Bearer ")[2]
    secret = record.headers.get("PRIVATE-TOKEN") or bearer or record.query.get("private_token")
    if not secret and record.method in _READS and record.path.startswith(("/projects/", "/groups/")):
        return None
    if (token := gitlab.authenticate(secret)) is None:
        raise Refused(401)
    record.user = token.user.username
    if token.user.state != "active":
        raise Refused(403, "403 Forbidden - Your account has been blocked.")
    enough = [*scopes, "api", *(["read_api"] if record.method in _READS else [])]
    if not set(enough) & set(token.scopes):
        why = "The request requires higher privileges than provided by the access token."
        raise Refused(
            403, body={"error": "insufficient_scope", "error_description": why, "scope": " ".join(enough)}
        )
    return token


def _rate_headers(gitlab, record):
    if (limit := gitlab.faults.requests_per_minute) is None:
        return {}
    recent = [it.time for it in gitlab.requests if it.user == record.user and it.time > record.time - 60]
    reset = int(min(recent, default=record.time)) + 61
    headers = {
        "RateLimit-Limit": limit,
        "RateLimit-Name": "throttle_authenticated_api",
        "RateLimit-Observed": len(recent),
        "RateLimit-Remaining": max(0, limit - len(recent)),
        "RateLimit-Reset": reset,
    }
    return headers | ({"Retry-After": reset - int(record.time)} if len(recent) > limit else {})
