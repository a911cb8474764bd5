"""Clients for AWS, and its errors in the terms that the control plane acts on.

boto3 is slow to import and most installations never use it, so each function imports its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from darkfactory.core.errors import Cause, Failure

_BUSY = ("Throttl", "SlowDown", "RequestTimeout", "RequestLimitExceeded", "TooManyRequests")


def open_client(service: str, **session: str | None) -> Any:
    """`session` is for `boto3.Session`. What it leaves out comes from AWS's usual variables and files."""
    import boto3  # type: ignore[import-untyped,unused-ignore]
    from botocore.config import Config  # type: ignore[import-untyped,unused-ignore]

    # Few retries here: the run backs off in the open, where it can be seen and cancelled.
    patience = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard", "max_attempts": 1})
    return boto3.Session(**session).client(service, config=patience)


@contextmanager
def translated(problem: str, fix: str) -> Iterator[None]:
    """Raise AWS's errors as `Failure`. The `fix` is given only if waiting will not help."""
    from botocore import exceptions as aws  # type: ignore[import-untyped,unused-ignore]

    cause: Cause
    try:
        yield
    except (aws.ClientError, aws.BotoCoreError) as error:
        if isinstance(error, aws.ClientError):
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            code = str(error.response.get("Error", {}).get("Code"))
            passing = status >= 500 or status == 429 or code.startswith(_BUSY)
        else:
            cut_off = aws.ConnectionError | aws.HTTPClientError | aws.IncompleteReadError
            passing = isinstance(error, cut_off) and not isinstance(error, aws.SSLError)
        cause, advice = ("transient", "") if passing else ("configuration", f" {fix}")
        raise Failure(cause, f"{problem}: {str(error).rstrip('.')}.{advice}") from None
