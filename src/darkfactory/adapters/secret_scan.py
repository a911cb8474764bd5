"""Finds the credentials that a change adds.

The detectors of detect-secrets are called directly. Its scanner keeps settings in globals, may verify
a secret over the network, and obeys allow-list comments that the change itself could have written.
"""

import re
import string
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.filters import heuristic
from detect_secrets.plugins.base import BasePlugin, RegexBasedDetector
from detect_secrets.plugins.basic_auth import BasicAuthDetector
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString, HexHighEntropyString
from detect_secrets.plugins.ip_public import IPPublicDetector
from detect_secrets.plugins.jwt import JwtTokenDetector
from detect_secrets.plugins.keyword import KeywordDetector
from detect_secrets.plugins.private_key import PrivateKeyDetector

_NEWER_TOKENS = (
    ("Anthropic API Key", re.compile(r"sk-ant-[a-z]+\d\d-[\w-]{40,}")),
    ("GitHub Token", re.compile(r"github_pat_\w{60,}")),
    ("Google API Key", re.compile(r"AIza[\w-]{35}")),
)
_DUMMY = re.compile(
    r"example|sample|dummy|fake|test|change.?(?:me|this)|placeholder|your|redacted|insecure|not.?real"
    r"|x{5}|0{8}|abcdef|123456",
    re.IGNORECASE,
)
_MADE_UP = re.compile(
    r"p[a@4][s$5]{2}|[s$5][e3]cr[e3]t|hunter2|qwerty|admin|wrong|\s|[{<]|^\$|://", re.IGNORECASE
)
_TEST_FILE = re.compile(r"(?<![a-z])(?:conftest|tests?|specs?|fixtures?|testdata|e2e)(?![a-z])|Tests?\.")
_SETTINGS_FILE = re.compile(r"(?:^|/)(?:\.env[^/]*|Dockerfile)$|\.(?:env|ya?ml|ini|cfg|conf|properties|sh)$")
_BARE_VALUE = re.compile(r"""(?<=\w)(=| = |: )([^\s"']+)\s*$""")
_CREDENTIAL = re.compile(
    r"token|secret|credential|authoriz|(?:api|access|signing|encryption).?key", re.IGNORECASE
)
_NOT_SECRET = re.compile(r"hash|sha\d|digest|checksum|integrity|public", re.IGNORECASE)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{60,}")
_LONGEST_WRITTEN_LINE = 1000
_LONGEST_TOKEN = 300


class Secret(NamedTuple):
    line: int
    kind: str


def new_secrets(path: str, before: bytes, after: bytes) -> list[Secret]:
    """At most one finding a line, for values that `before` did not hold."""
    old = before.decode(errors="replace")
    old_lines = set(old.split("\n"))
    lines = after.decode(errors="replace").split("\n")
    secrets = []
    for index, line in enumerate(lines):
        found = list(_private_keys(lines, index))
        if line not in old_lines:
            found += [token for part in _overlapping_parts(line) for token in _issued_tokens(part)]
            found += _passwords(path, line)
        if kind := next((kind for kind, value in found if value not in old), None):
            secrets.append(Secret(index + 1, kind))
    return secrets


def _overlapping_parts(line: str) -> Iterator[str]:
    """Some detectors take quadratic time, which a minified file would turn into minutes."""
    size = _LONGEST_WRITTEN_LINE
    return (line[start : start + size + _LONGEST_TOKEN] for start in range(0, len(line), size))


@cache
def _token_patterns() -> list[tuple[str, re.Pattern[str]]]:
    handled_apart = (BasicAuthDetector, IPPublicDetector, JwtTokenDetector, PrivateKeyDetector)
    detectors: Mapping[str, type[BasePlugin]] = get_mapping_from_secret_type_to_class()
    patterns = list(_NEWER_TOKENS)
    for kind, detector in sorted(detectors.items()):
        if issubclass(detector, RegexBasedDetector) and detector not in handled_apart:
            patterns += [(kind, pattern) for pattern in detector().denylist]
    return patterns


def _issued_tokens(line: str) -> Iterator[tuple[str, str]]:
    """Tokens whose shape names their issuer. These count in every file, tests included."""
    for kind, pattern in _token_patterns():
        for match in pattern.finditer(line):
            token = match[0].strip("\"'=: \t\r")
            start = line.index(token, match.start())
            inside_a_hash = re.search(r"[A-Za-z0-9+]$", line[max(0, start - 1) : start])
            is_a_word = kind.startswith("Artifactory") and not _looks_random(token)
            if not (inside_a_hash or is_a_word or _DUMMY.search(token) or len(set(token[-16:])) < 5):
                yield kind, token


def _private_keys(lines: list[str], index: int) -> Iterator[tuple[str, str]]:
    """A header alone is only a mention of the format, so the value is the material after it."""
    if "BEGIN" not in lines[index] and "PuTTY" not in lines[index]:
        return
    if any(pattern.search(lines[index]) for pattern in PrivateKeyDetector.denylist):
        for material in _KEY_MATERIAL.findall("\n".join(lines[index : index + 6])):
            yield PrivateKeyDetector.secret_type, material


def _passwords(path: str, line: str) -> Iterator[tuple[str, str]]:
    """Values that only their place marks as secret. These must look generated, in tests all the more."""
    if len(line) > _LONGEST_WRITTEN_LINE:
        return
    in_test = _TEST_FILE.search(path)
    if _SETTINGS_FILE.search(path):
        line = _BARE_VALUE.sub(r'\1"\2"', line)
    found = [(BasicAuthDetector.secret_type, value) for value in BasicAuthDetector().analyze_string(line)]
    if not (heuristic.is_lock_file(path) or _NOT_SECRET.search(line)):
        found += [(KeywordDetector.secret_type, value) for value in KeywordDetector().analyze_string(line)]
        if not in_test and _CREDENTIAL.search(line):
            found += _high_entropy(line)
    for kind, value in found:
        made_up = _DUMMY.search(value) or _MADE_UP.search(value) or heuristic.is_potential_uuid(value)
        if len(value) >= (24 if in_test else 10) and not made_up and _looks_random(value):
            yield kind, value


def _high_entropy(line: str) -> Iterator[tuple[str, str]]:
    yield from ((JwtTokenDetector.secret_type, value) for value in JwtTokenDetector().analyze_string(line))
    for detector in (HexHighEntropyString(), Base64HighEntropyString(limit=4.2)):
        for value in detector.analyze_string(line.replace("Bearer ", "")):
            if len(value) >= 20 and detector.calculate_shannon_entropy(value) > detector.entropy_limit:
                yield detector.secret_type, value


def _looks_random(value: str) -> bool:
    """Generated text keeps switching between cases and digits; words and identifiers do not."""
    kinds = [
        next(kind for kind in (string.ascii_lowercase, string.ascii_uppercase, string.digits) if char in kind)
        for char in value
        if char.isascii() and char.isalnum()
    ]
    capitalised = (string.ascii_uppercase, string.ascii_lowercase)
    switches = sum(pair[0] != pair[1] and pair != capitalised for pair in pairwise(kinds))
    return switches >= max(3, len(kinds) / 4)
