"""GitLab's refusals, raised alike to the API and to a test that acts as a person."""

from http import HTTPStatus


class Refused(Exception):
    def __init__(self, status, message=None, *, body=None, headers=None):
        self.status = status
        self.message = message or f"{status} {HTTPStatus(status).phrase}"
        self.body = body or {"message": self.message}
        self.headers = headers or {}
        super().__init__(status, self.body)


def found(thing, kind=None):
    if thing is None:
        raise Refused(404, f"404 {kind} Not Found" if kind else "404 Not found")
    return thing


def bad_parameter(complaint):
    """Parameters are checked before GitLab's own code runs, and use another key."""
    return Refused(400, body={"error": complaint})
