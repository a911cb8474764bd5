"""The operator's private registries: which addresses a login is for."""

import re
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import SplitResult, unquote, urlsplit

from darkfactory.adapters.addresses import Origin, require_origin

_TOKEN = re.compile(r"[!-~]*")
# Servers differ in what they take for a step upwards, so anything that one of them might is one here.
_UPWARDS = re.compile(r"[/\\]\.\.(?:$|[/\\;\0-\x20])")


def canonical(host: str) -> str:
    return host.lower().removesuffix(".")


def canonical_origin(url: SplitResult) -> Origin:
    origin = require_origin(url)
    return origin._replace(host=canonical(origin.host))


def basic(login: str) -> str:
    return b64encode(login.encode()).decode()


@dataclass(frozen=True)
class Registry:
    origin: Origin
    folder: str
    """Decoded, and ending in a slash."""
    authorization: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    """The password or token, in each form in which it is written or sent."""

    def covers(self, url: SplitResult) -> bool:
        path = _decoded(url.path)
        return (
            canonical_origin(url) == self.origin
            and f"{path}/".startswith(self.folder)
            and not _UPWARDS.search(path)
        )


def registry_for(url: SplitResult, registries: Iterable[Registry]) -> Registry | None:
    covering = [registry for registry in registries if registry.covers(url)]
    return max(covering, key=lambda registry: len(registry.folder), default=None)


def parse_registries(text: str) -> tuple[Registry, ...]:
    """Raises a `ValueError` that quotes nothing of the text."""
    return tuple(_parse(word, number) for number, word in enumerate(text.split(), 1))


def _parse(word: str, number: int) -> Registry:
    try:
        url = urlsplit(word)
        origin = canonical_origin(url)
        user, password = unquote(url.username or ""), unquote(url.password or "")
        # A raw slash in a password would make the user's name the host, and the rest a path.
        ambiguous = url.query or url.fragment or re.search(r"[^/]@", url.path)
        whole = bool(password) == ("@" in url.netloc)
        usable = bool(whole and not ambiguous and (user or _TOKEN.fullmatch(password)))
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(
            f"address {number} is not https://USER:PASSWORD@HOST/PATH or https://:TOKEN@HOST/PATH. Put spaces"
            " between addresses, and percent-encode / ? # @ % and spaces in a password"
        )
    folder = f"{_decoded(url.path).rstrip('/')}/"
    if not password:
        return Registry(origin, folder, "", ())
    sent = basic(f"{user}:{password}") if user else password
    secrets = tuple(dict.fromkeys([password, url.password or "", sent]))
    return Registry(origin, folder, f"{'Basic' if user else 'Bearer'} {sent}", secrets)


def _decoded(path: str) -> str:
    while (plainer := unquote(path)) != path:
        path = plainer
    return path
