"""How a password or a captured value is written into other text, so that it stays a value."""

import base64
import json
import re
import shlex
from urllib.parse import quote


def in_url(value: str) -> str:
    return quote(value, safe="")


def in_path(value: str) -> str:
    """What was captured may be a whole part of an address, and already encoded."""
    return quote(value, safe="/%?=&#")


def in_json(value: str) -> str:
    return json.dumps(value)[1:-1]


def in_pattern(value: str) -> str:
    return re.escape(value)


def in_shell(value: str) -> str:
    return shlex.quote(value)


def in_single_quotes(value: str) -> str:
    return value.replace("'", "'\\''")


def in_double_quotes(value: str) -> str:
    return re.sub(r'[$`"\\]', r"\\\g<0>", value)


def authorization(header: str) -> str:
    """Encodes "Basic name:password", which a script cannot do without knowing the password."""
    scheme, _, credentials = header.partition(" ")
    if scheme.lower() != "basic" or ":" not in credentials:
        return header
    return f"{scheme} {base64.b64encode(credentials.encode()).decode()}"
