"""python-gitlab, held to one origin and one request budget, with its errors as the factory's own."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import gitlab
import requests
from pydantic import SecretStr

from darkfactory.adapters.addresses import origin_of
from darkfactory.adapters.backoff import Backoff
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.pace import Pace, pause
from darkfactory.adapters.minder import minder
from darkfactory.core.errors import Cause, Failure

LAG_POLLS = 4
"""How many poll intervals GitLab gets to catch up with itself, before the step backs off and starts again."""
HOW_TO_CONNECT = "Set GITLAB_URL and GITLAB_TOKEN, or save a Dark Factory GitLab block."
Found = TypeVar("Found")


class Refusal(Failure):
    def __init__(self, status: int, what: str, said: object, retry_after: float = 0) -> None:
        self.status, self.said = status, str(said)[:500]
        contended = status == 409 and bool(re.search("resource lock|in progress", self.said, re.IGNORECASE))
        busy = status in (408, 429) or status >= 500 or contended
        cause: Cause = "transient" if busy else "configuration"
        fix = {
            401: " Check that the token is current, and may do this.",
            403: " The token needs the api scope and at least the Developer role.",
            404: " It does not exist, or the token may not see it.",
        }.get(status, "")
        super().__init__(
            cause, f"GitLab answered {status} to {what}: {self.said}.{fix}", retry_after=retry_after
        )


class _OneOrigin(requests.Session):
    """Redirects and links to further pages would otherwise take the token wherever they lead."""

    def __init__(self, url: str, pace: Pace | None) -> None:
        super().__init__()
        self._url, self._pace = url, pace
        self.retry_after = 0.0

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        if origin_of(request.url or "") != origin_of(self._url):
            raise Failure(
                "configuration", f"{self._url} points to another server. Use GitLab's present address."
            )
        if self._pace:
            self._pace.take()
        if request.method not in ("GET", "HEAD"):
            minder().before_write()
        response = super().send(request, **options)
        wait = response.headers.get("Retry-After", "")
        self.retry_after = float(wait) if wait.isdigit() else 60.0 * (response.status_code == 429)
        return response


class Client(gitlab.Gitlab):
    """Never repeats a request by itself: a write may have taken effect, so its caller must look first."""

    def __init__(self, access: GitLabAccess, token: SecretStr | None, pace: Pace | None = None) -> None:
        if access.url is None:
            raise Failure("configuration", f"There is no GitLab to ask. {HOW_TO_CONNECT}")
        self._one_origin = _OneOrigin(access.url, pace)
        super().__init__(
            access.url,
            private_token=token.get_secret_value() if token else None,
            ssl_verify=access.ca_file or True,
            timeout=access.timeout_seconds,
            per_page=100,
            keep_base_url=True,
            session=self._one_origin,
        )

    def http_request(self, verb: str, path: str, *args: Any, **options: Any) -> requests.Response:
        what = f"{verb.upper()} {path.removeprefix(self.api_url).partition('?')[0]}"
        options["obey_rate_limit"] = False
        try:
            return super().http_request(verb, path, *args, **options)
        except gitlab.GitlabError as error:
            raise Refusal(
                error.response_code or 0, what, error.error_message, self._one_origin.retry_after
            ) from None
        except gitlab.RedirectError:
            raise Failure("configuration", f"{self.url} redirects. Use GitLab's present address.") from None
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                fix = "Give its certificate authority as ca_file."
                raise Failure(
                    "configuration", f"The certificate of {self.url} is not trusted. {fix}"
                ) from None
            raise Failure("transient", f"The connection to {self.url} broke during {what}.") from None
        except requests.RequestException as error:
            raise Failure(
                "transient", f"{self.url} did not answer {what} ({type(error).__name__})."
            ) from None
        except OSError as error:
            raise Failure("configuration", f"GitLab's ca_file cannot be read: {error}") from None


class Lagging(Failure):
    def __init__(self, what: str) -> None:
        super().__init__("transient", f"GitLab is not ready yet: {what}.")


def unless_missing(read: Callable[[], Found]) -> Found | None:
    try:
        return read()
    except Refusal as refusal:
        if refusal.status != 404:
            raise
        return None


def unless_deleted(read: Callable[[], Found]) -> Found | None:
    """Stricter: a project that the token no longer sees, or a proxy's 404, says nothing of what is in it."""
    try:
        return read()
    except Refusal as refusal:
        if not re.fullmatch(r"404 (?:Not found|(?:Issue|Merge ?Request) Not Found)", refusal.said):
            raise
        return None


def caught_up(look: Callable[[], Found | None], poll_seconds: float, what: str) -> Found:
    """GitLab does much of its work after it has answered."""
    backoff = Backoff(pause, poll_seconds / 30, poll_seconds)
    while (found := look()) is None:
        if backoff.waited > LAG_POLLS * poll_seconds:
            raise Lagging(what)
        backoff.pause()
    return found
