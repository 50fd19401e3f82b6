"""Encode a column's texts or pictures, each only once."""

import hashlib
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tqdm import tqdm

from cdlearn._utils.files import sha256
from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, counted
from cdlearn.features.embeddings.cache import CachedVector, open_cache
from cdlearn.features.embeddings.hub import EncoderFiles, find_files
from cdlearn.features.raw_columns import NOUNS, RawColumn

if TYPE_CHECKING:
    from cdlearn.features.embeddings.pretrained import Pretrained

_MOST_ITEMS = 100_000  # at 768 numbers each, that is near the limit on a file's cells
_STORED_AT_ONCE = 32


class Embedded(NamedTuple):
    """The embeddings of a column, and the column with its encoder's identity filled in."""

    X: Array
    column: RawColumn
    notes: list[str]


def files_of(column: RawColumn) -> EncoderFiles:
    """A column that was encoded before must get the very same encoder."""
    is_gone = column.digest and not column.revision and Path(column.encoder).is_absolute()
    if is_gone and not Path(column.encoder).is_dir():
        raise InputError(
            f"The model's encoder was in {column.encoder}. Say where it is now with "
            f"{option('encoder')}."
        )
    files = find_files(column.encoder, column.revision)
    # The same commit is the same encoder, whichever of its files this computer has cached.
    is_same_commit = column.revision is not None and column.revision == files.revision
    if not is_same_commit and column.digest not in (None, files.digest):
        raise InputError(
            f"The files of {files.name} differ from those of the encoder that the model was "
            "fitted with, so its features would mean something else. Give that encoder, or fit "
            "again."
        )
    return files


def check_count(column: RawColumn, count: int) -> None:
    """Refuse to encode no items, or too many at once."""
    if not 0 < count <= _MOST_ITEMS:
        raise InputError(
            f"There are {counted(count, NOUNS[column.kind])}; 1 to {_MOST_ITEMS:,} can be encoded "
            "at once."
        )


def embed(column: RawColumn, items: Sequence[str], accelerator: str = "cpu") -> Embedded:
    """Vectors of length 1. `items` are texts, or the paths of pictures."""
    noun = NOUNS[column.kind]
    check_count(column, len(items))
    if accelerator not in ("cpu", "gpu", "cuda", "auto"):
        raise InputError(f"The accelerator must be cpu, gpu or auto; got '{accelerator}'.")
    files = files_of(column)
    keys = [sha256(Path(item)) if column.kind == "image" else _text_key(item) for item in items]
    with open_cache(column.kind, files.digest) as cache:
        new = {key: item for key, item in zip(keys, items, strict=True) if cache.get(key) is None}
        # Texts of like length need least padding. The longest come first, so the bar's estimate is
        # never too short.
        waiting = sorted(new, key=lambda key: -len(new[key]))
        pause = 0.2 if sys.stderr.isatty() else 30
        with tqdm(
            total=len(new), desc=f"Encoding {noun}s", unit=f" {noun}s", delay=2, mininterval=pause
        ) as bar:
            for start in range(0, len(waiting), _STORED_AT_ONCE):
                batch = waiting[start : start + _STORED_AT_ONCE]
                network = _network(files, column.kind, accelerator)
                cache.add(zip(batch, _entries(network, [new[key] for key in batch]), strict=True))
                bar.update(len(batch))
        vectors, cuts = zip(*filter(None, map(cache.get, keys)), strict=True)
    X = np.array(vectors, dtype=float)
    done = column._replace(
        encoder=files.name, revision=files.revision, digest=files.digest, width=X.shape[1]
    )
    return Embedded(X, done, [cut_note(sum(cuts), len(X))] if any(cuts) else [])


def cut_note(n_cut: int, n_texts: int) -> str:
    """Say how many texts were longer than the encoder reads."""
    return (
        f"Cut to the encoder's length, so that only the start counts: {counted(n_cut, 'text')} of "
        f"{n_texts:,}."
    )


def _text_key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


@lru_cache(maxsize=2)
def _network(files: EncoderFiles, kind: str, accelerator: str) -> "Pretrained":
    from cdlearn._utils.devices import device_for
    from cdlearn.features.embeddings.pretrained import Pretrained

    return Pretrained(files, kind).to(device_for(accelerator)).eval().requires_grad_(False)


def _entries(network: "Pretrained", items: Sequence[str]) -> list[CachedVector]:
    vectors = network(items).cpu().numpy()
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return list(map(CachedVector, vectors, network.are_cut(items)))
