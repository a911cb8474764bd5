"""Asking a deployed application whether it is up."""

from itertools import islice

import requests

from darkfactory.core.errors import Failure

_CHUNKS = 64


def probe(url: str, naming: str = "") -> str | None:
    """What is wrong, unless `url` answers below 400 with a text that holds `naming`."""
    try:
        with requests.get(url, timeout=10, allow_redirects=False, stream=True) as response:
            if not response.ok:
                return f"GET {url} answered {response.status_code}"
            if naming and naming.encode() not in b"".join(islice(response.iter_content(4096), _CHUNKS)):
                return f"GET {url} does not name {naming}"
            return None
    except requests.RequestException as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            fix = "Renew it, or name its certificate authority in REQUESTS_CA_BUNDLE."
            raise Failure("configuration", f"The certificate of {url} is not trusted. {fix}") from None
        return f"GET {url} got no answer ({type(error).__name__})"
