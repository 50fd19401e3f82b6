"""Ask a server politely, and say truly why it failed.

It is slow to import, so do that only for a lacking file.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

BUSY = (429, 502, 503, 504)
_TIMEOUT_SECONDS = (4, 30)  # to connect, and between bytes
# A busy server is asked again a few times, as late as it wishes up to a minute. Nothing else is
# tried again.
_RETRY = Retry(
    total=3,
    connect=0,
    read=0,
    other=0,
    status_forcelist=BUSY,
    backoff_factor=1,
    retry_after_max=60,
    raise_on_status=False,
)


class RequestError(Exception):
    """A failed request, with its cause in plain words and any HTTP status."""

    def __init__(self, error: requests.RequestException) -> None:
        super().__init__(_cause(error))
        self.status = None if error.response is None else error.response.status_code


@contextmanager
def request(verb: str, url: str) -> Iterator[requests.Response]:
    """Yield the streamed response, or raise a `RequestError`."""
    try:
        with requests.Session() as session:
            session.mount(f"{urlsplit(url).scheme}://", HTTPAdapter(max_retries=_RETRY))
            with session.request(verb, url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                response.raise_for_status()
                yield response
    except requests.RequestException as error:
        raise RequestError(error) from error


def _cause(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if refusal := re.search(r"Tunnel connection failed: ([\w ]+)", str(error)):
        return f"the proxy answered {refusal[1]}"
    causes = {
        requests.exceptions.SSLError: (
            "its server's certificate or encryption could not be verified"
        ),
        requests.exceptions.ProxyError: "the proxy cannot be reached",
        requests.exceptions.ChunkedEncodingError: "its download was cut short",
        requests.ConnectionError: "its server cannot be reached",
        requests.Timeout: "its server does not answer",
    }
    return next(
        (cause for kind, cause in causes.items() if isinstance(error, kind)),
        f"its download failed: {error}",
    )
