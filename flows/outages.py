"""Errors from Prefect's API that will pass."""

import re

import httpx


def is_outage(error: Exception) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error
    return isinstance(error, httpx.TransportError)


def plainly(error: Exception) -> str:
    """Without the address's password, or its query, which would make one outage look like many."""
    return re.sub(r"(?<=//)[^\s/]*@|\?[^\s']*", "", str(error)).partition(" - ")[0] or type(error).__name__
