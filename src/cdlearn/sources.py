"""The known data sets, and how their files are found, fetched and checked.

The Snakefile reads this at every start, so it stands apart from `datasets` and imports no NumPy.
"""

import csv
import os
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cdlearn._files import atomic, sha256
from cdlearn.errors import InputError

RAW_FOLDER = Path("data/raw")
_TIMEOUT_SECONDS = (4, 30)  # to connect, and between bytes


class Entry(NamedTuple):
    title: str
    builder: str  # a function of datasets.public, or of datasets.builtin where there are no files
    files: tuple[str, ...] = ()


class Source(NamedTuple):
    url: str
    sha256: str


class UnavailableError(InputError):
    """A public file could not be had."""


KNOWN_DATASETS = {
    **{
        f"yeast_{name}": Entry(f"Yeast {name}", "plain", (f"Yeast_{name}.mat",))
        for name in ("alpha", "cdc", "cold", "diau", "dtt", "elu", "heat", "spo")
    },
    "sjaffe": Entry("SJAFFE", "sjaffe", ("SJAFFE.mat",)),
    "sbu_3dfe": Entry("SBU_3DFE", "sbu_3dfe", ("SBU_3DFE.mat",)),
    "natural_scene": Entry("Natural Scene", "plain", ("ns.mat",)),
    "movie": Entry("Movie", "plain", ("Movie.mat",)),
    "sja_c": Entry("SJA_c", "sja_c", ("jaffe.mat",)),
    "sbu_c": Entry("SBU_c", "sbu_c", ("SBU_3DFE.mat",)),
    "worry_c": Entry("Worry_c", "worry_c", ("rwwd_meta.csv", "liwc_data_long_texts.csv")),
    "sja_c_released": Entry("SJA_c, authors' split", "released_split", ("SJA_c_split_binary.mat",)),
    "yeast_alpha_released": Entry("Yeast alpha, authors' split", "released_split", ("Yeast_alpha_split_binary.mat",)),
    "synthetic_faces": Entry("Synthetic faces", "synthetic_faces"),
    "synthetic_survey": Entry("Synthetic survey", "synthetic_survey"),
    "synthetic_odours": Entry("Synthetic odours", "synthetic_odours"),
    "digits": Entry("Digits", "digits"),
}


@cache
def pinned_sources() -> dict[str, Source]:
    with Path(__file__).with_name("sources.csv").open(encoding="utf-8", newline="") as stream:
        return {row["file"]: Source(row["url"], row["sha256"]) for row in csv.DictReader(stream)}


def obtain(file: str, folder: Path = RAW_FOLDER, *, download: bool = True) -> Path:
    """The path of a checked copy of `file` in `folder`, taken from the mirror or downloaded if need be."""
    source, target = pinned_sources()[file], folder / file
    if target.exists():
        if sha256(target) != source.sha256:  # it may be somebody's edit, so it is not replaced
            raise UnavailableError(f"{target} does not have its pinned SHA-256; move it away to get a fresh copy")
        return target
    mirror = os.environ.get("CDLEARN_MIRROR")
    reason = f"{file} is not in {folder}"
    if mirror and (copy := Path(mirror).expanduser() / file).is_file():
        if sha256(copy) == source.sha256:
            with atomic(target) as scratch:
                shutil.copyfile(copy, scratch)
            return target
        reason += f", {copy} does not have the pinned SHA-256"
    elif mirror:
        reason += f" or in the mirror {mirror}"
    if not download:
        raise UnavailableError(reason)
    try:
        _download(source, target)
    except OSError as error:
        raise UnavailableError(f"{reason}, and {_failure(error)}") from error
    return target


def _download(source: Source, target: Path) -> None:
    from pooch import HTTPDownloader

    with atomic(target) as scratch:
        HTTPDownloader(timeout=_TIMEOUT_SECONDS)(source.url, str(scratch), None)
        if sha256(scratch) != source.sha256:
            raise OSError("it does not have the pinned SHA-256")


def _failure(error: OSError) -> str:
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"its server answered {error.response.status_code}"
    if isinstance(error, exceptions.ChunkedEncodingError):
        return "its download was cut short"
    if isinstance(error, exceptions.ConnectionError | exceptions.Timeout):
        return "its server cannot be reached"
    return f"its download failed: {error}"
