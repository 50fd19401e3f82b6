"""Get a public file: from the folder if it is there, else from the mirror, else from its pinned address."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from cdlearn._files import atomic, sha256
from cdlearn.datasets.pins import is_as_pinned, pins
from cdlearn.errors import InputError
from cdlearn.layout import RAW

SUPPLY_ADVICE = (
    f"To supply the files, put them in {RAW}, or set CDLEARN_MIRROR to a folder that has them.\n"
    "Their addresses are in datasets/sources.csv, inside the cdlearn package."
)
_TIMEOUT_SECONDS = (4, 30)  # to connect, and between bytes
_LONGEST_WAIT_SECONDS = 60
_BUSY = (429, 502, 503, 504)
_HEAD_NOT_OFFERED = (405, 501)


def obtain(target: Path) -> Path:
    """Make sure that `target` is a checked copy of the pinned file of that name."""
    copy = _local_copy(target)
    if copy == target:
        return target
    try:
        with atomic(target) as scratch:
            if copy:
                shutil.copyfile(copy, scratch)
            else:
                with _request("GET", pins()[target.name].url) as response, scratch.open("wb") as stream:
                    stream.writelines(response.iter_content(2**16))
            if sha256(scratch) != pins()[target.name].sha256:
                raise InputError(_absent(target, "what its server sent does not have the pinned SHA-256"))
    except requests.RequestException as error:
        raise InputError(_absent(target, _cause(error))) from error
    return target


def unavailable(targets: Iterable[Path]) -> dict[str, str]:
    """The names of those that `obtain` could not get, with the reasons. Nothing is downloaded or written."""
    reasons: dict[str, str] = {}
    failing_hosts: dict[str, str] = {}  # these are not asked again
    for target in targets:
        try:
            if _local_copy(target):
                continue
        except InputError as error:
            reasons[target.name] = str(error)
            continue
        url = pins()[target.name].url
        host = urlsplit(url).netloc
        try:
            if host in failing_hosts:
                reasons[target.name] = _absent(target, failing_hosts[host])
            else:
                _request("HEAD", url).close()
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            if status not in _HEAD_NOT_OFFERED:
                reasons[target.name] = _absent(target, _cause(error))
            if status is None or status in _BUSY:
                failing_hosts[host] = _cause(error)
    return reasons


def _in_mirror(target: Path) -> Path | None:
    mirror = os.environ.get("CDLEARN_MIRROR")
    return Path(mirror).expanduser() / target.name if mirror else None


def _local_copy(target: Path) -> Path | None:
    if target.exists():
        if not is_as_pinned(target):  # it may be somebody's edit, so it is not replaced
            raise InputError(f"{target} does not have its pinned SHA-256; move it away to get a fresh copy")
        return target
    copy = _in_mirror(target)
    return copy if copy and copy.is_file() and is_as_pinned(copy) else None


def _absent(target: Path, cause: str) -> str:
    where = f"{target.name} is not in {target.parent}"
    if copy := _in_mirror(target):
        where += f", {copy} does not have the pinned SHA-256" if copy.is_file() else f" or in the mirror {copy.parent}"
    return f"{where}, and {cause}"


def _request(verb: str, url: str) -> requests.Response:
    """A busy server is asked again a few times, as late as it wishes."""
    retry = Retry(
        total=3,
        connect=0,
        read=0,
        other=0,
        status_forcelist=_BUSY,
        backoff_factor=1,
        retry_after_max=_LONGEST_WAIT_SECONDS,
        raise_on_status=False,
    )
    session = requests.Session()
    session.mount(f"{urlsplit(url).scheme}://", HTTPAdapter(max_retries=retry))
    response = session.request(verb, url, stream=True, timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    return response


def _cause(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if refusal := re.search(r"Tunnel connection failed: ([\w ]+)", str(error)):
        return f"the proxy answered {refusal[1]}"
    causes = {
        requests.exceptions.SSLError: "its server's certificate or encryption could not be verified",
        requests.exceptions.ProxyError: "the proxy cannot be reached",
        requests.exceptions.ChunkedEncodingError: "its download was cut short",
        requests.ConnectionError: "its server cannot be reached",
        requests.Timeout: "its server does not answer",
    }
    return next((cause for kind, cause in causes.items() if isinstance(error, kind)), f"its download failed: {error}")
