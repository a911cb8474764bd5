"""The addresses that a script may reach: the application's, and those that the operator allows."""

import re
from collections.abc import Collection
from urllib.parse import urlsplit

from darkfactory.adapters.addresses import origin_of
from darkfactory.core.errors import Failure

# A comma or a bare * would add rules to Chromium's list of hosts.
_HOST = re.compile(r"(?:(?:\*\.)?[\w.-]+|\[[0-9a-f:.]+\]):\d+")


class Reach:
    def __init__(self, base_url: str | None, origins: Collection[str] = ()) -> None:
        self.base_url = (base_url or "").rstrip("/")
        self.hosts = [host_of(origin) for origin in (*filter(None, [base_url]), *origins)]
        if not all(map(_HOST.fullmatch, self.hosts)):
            wrong = next(each for each in (*origins, self.base_url) if not _HOST.fullmatch(host_of(each)))
            raise Failure("configuration", f"{wrong} is not an origin. Write it as https://example.com:8443.")

    def allows(self, url: str) -> bool:
        host = host_of(url)
        return any(host.endswith(each[1:]) if each[0] == "*" else host == each for each in self.hosts)

    def shown(self, url: str) -> str:
        """Without the application's address, which differs from one deployment to the next."""
        if not self.base_url or host_of(url) != self.hosts[0]:
            return url
        address, prefix = urlsplit(url), urlsplit(self.base_url).path
        path = (
            address.path.removeprefix(prefix) if f"{address.path}/".startswith(f"{prefix}/") else address.path
        )
        return address._replace(scheme="", netloc="", path=path or "/").geturl()


def host_of(url: str) -> str:
    """With its port. Empty if `url` is no web address."""
    origin = origin_of(re.sub(r"(?i)\Aws(s?):", r"http\1:", url))
    # A browser ends the host at a backslash, and Python does not.
    return origin.netloc if origin and "\\" not in urlsplit(url).netloc else ""
