"""Get a public file: from the folder, else from the mirror, else from its pinned address."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from cdlearn._utils.files import atomic, sha256
from cdlearn.datasets.public.pins import RAW, is_as_pinned, pin_of, pinned_files, pinned_name
from cdlearn.errors import InputError

# Ask a server politely, and say truly why it failed.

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


# Get a public file: from the folder if it is there, else from the mirror, else from its pinned
# address.

SUPPLY_ADVICE = (
    f"To supply the files, put them in {RAW}, or set CDLEARN_MIRROR to a folder that has them.\n"
    "Their addresses are in datasets/downloads/sources.csv, inside the cdlearn package."
)
_HEAD_NOT_OFFERED = (405, 501)


def obtain(target: Path) -> Path:
    """Make sure that `target` is a checked copy of the pinned file, or folder, of that name."""
    for file in pinned_files(target):
        if (copy := _local_copy(file)) != file:
            with atomic(file) as scratch:
                if copy:
                    shutil.copyfile(copy, scratch)
                else:
                    _download(file, scratch)
    return target


def _download(target: Path, scratch: Path) -> None:

    try:
        with request("GET", pin_of(target).url) as response, scratch.open("wb") as stream:
            stream.writelines(response.iter_content(2**16))
    except RequestError as error:
        raise InputError(_absent(target, str(error))) from error
    if sha256(scratch) != pin_of(target).sha256:
        raise InputError(_absent(target, "what its server sent does not have the pinned SHA-256"))


def unavailable(targets: Iterable[Path]) -> dict[str, str]:
    """The names of those that `obtain` could not get, with the reasons.

    Nothing is downloaded or written.
    """
    reasons: dict[str, str] = {}
    failing_hosts: dict[str, str] = {}
    for target in targets:
        try:
            absent = [file for file in pinned_files(target) if not _local_copy(file)]
            # Asking for one file of a folder is enough.
            if absent and (cause := _ask(pin_of(absent[0]).url, failing_hosts)):
                reasons[target.name] = _absent(absent[0], cause)
        except InputError as error:
            reasons[target.name] = str(error)
    return reasons


def _ask(url: str, failing_hosts: dict[str, str]) -> str | None:
    """Why this address cannot be had, if so.

    A host that is down or busy is noted, and not asked again.
    """

    host = urlsplit(url).netloc
    if host in failing_hosts:
        return failing_hosts[host]
    try:
        with request("HEAD", url):
            return None
    except RequestError as error:
        if error.status is None or error.status in BUSY:
            failing_hosts[host] = str(error)
        return None if error.status in _HEAD_NOT_OFFERED else str(error)


def _in_mirror(target: Path) -> Path | None:
    mirror = os.environ.get("CDLEARN_MIRROR")
    return Path(mirror).expanduser() / pinned_name(target) if mirror else None


def _local_copy(target: Path) -> Path | None:
    if target.exists():
        if not is_as_pinned(target):  # it may be somebody's edit, so it is not replaced
            raise InputError(
                f"{target} does not have its pinned SHA-256; move it away to get a fresh copy"
            )
        return target
    copy = _in_mirror(target)
    return copy if copy and copy.is_file() and is_as_pinned(copy) else None


def _absent(target: Path, cause: str) -> str:
    where = f"{target.name} is not in {target.parent}"
    if copy := _in_mirror(target):
        where += (
            f", {copy} does not have the pinned SHA-256"
            if copy.is_file()
            else f" or in the mirror {copy.parent}"
        )
    return f"{where}, and {cause}"
