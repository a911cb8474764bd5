"""This machine's package indexes and certificate authorities, without any of its credentials."""

import configparser
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from darkfactory.adapters.sandbox.logins import Registry, registry_for

_INDEX_VARIABLE = re.compile(
    r"(PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX|PIP_FIND_LINKS|npm_config_(@[\w.-]+:)?registry"
    r"|YARN_NPM_REGISTRY_SERVER|COREPACK_NPM_REGISTRY|GOPROXY|RUSTUP_DIST_SERVER"
)
_PLAIN_VARIABLES = ("PIP_TRUSTED_HOST", "PIP_TIMEOUT", "PIP_DEFAULT_TIMEOUT", "GOSUMDB", "GONOSUMDB")
# Each tool reads its own; several ignore the system's bundle unless told.
_AUTHORITY_VARIABLES = (
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
)
# No user, password, query or variable to expand: those are where credentials go.
_PUBLIC_URL = re.compile(r"https?://[^@?$\s]+|direct|off")


@dataclass(frozen=True)
class Indexes:
    env: dict[str, str]
    authorities: tuple[Path, ...]
    """The certificate files that `env` names."""


def trusting(bundle: Path) -> dict[str, str]:
    return dict.fromkeys((*_AUTHORITY_VARIABLES, "npm_config_cafile"), str(bundle))


def find_indexes(private: Sequence[Registry]) -> Indexes:
    import ssl

    environment = {
        name.lower() if name.lower().startswith("npm_config_") else name: value
        for name, value in os.environ.items()
    }
    configured = _pip_settings() | _npm_settings() | environment
    env = {name: configured[name] for name in _PLAIN_VARIABLES if name in configured}
    for name, value in configured.items():
        if _INDEX_VARIABLE.fullmatch(name):
            separator = "," if name == "GOPROXY" else " "
            given = [_without_login(url, private) for url in re.split(r"[\s,]+", value)]
            if urls := [url for url in given if _PUBLIC_URL.fullmatch(url)]:
                env[name] = separator.join(urls)

    named = dict.fromkeys(_AUTHORITY_VARIABLES, ssl.get_default_verify_paths().cafile or "")
    named |= {name: configured[name] for name in (*named, "npm_config_cafile") if name in configured}
    files = {name: Path(file).expanduser().resolve() for name, file in named.items()}
    files = {name: file for name, file in files.items() if os.access(file, os.R_OK) and file.is_file()}
    env |= {name: str(file) for name, file in files.items()}
    return Indexes(env, tuple(sorted(set(files.values()))))


def _without_login(url: str, private: Sequence[Registry]) -> str:
    """An index that needs a login is of use only if the proxy has one for it."""
    bare = re.sub(r"(?<=://)[^/]*@", "", url, count=1)
    with suppress(ValueError):
        if registry_for(urlsplit(bare), private):
            return bare
    return url


def _pip_settings() -> dict[str, str]:
    """pip's files, later ones winning, as the variables that mean the same."""
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    parser = configparser.RawConfigParser(strict=False)
    for file in (
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        "/Library/Application Support/pip/pip.conf",
        Path.home() / ".pip/pip.conf",
        user / "pip/pip.conf",
        Path.home() / "Library/Application Support/pip/pip.conf",
        os.environ.get("PIP_CONFIG_FILE", ""),
    ):
        with suppress(configparser.Error, UnicodeError):  # pip itself cannot use such a file.
            parser.read(file)
    return {
        "PIP_" + name.upper().replace("-", "_"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for name, value in parser.items(section)
    }


def _npm_settings() -> dict[str, str]:
    settings = {}
    for file in (
        *map(Path, ("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/opt/homebrew/etc/npmrc")),
        Path.home() / ".npmrc",
    ):
        with suppress(OSError):
            for line in file.read_text(errors="replace").splitlines():
                name, _, value = line.partition("=")
                settings[f"npm_config_{name.strip()}"] = value.strip().strip("\"'")
    return settings
