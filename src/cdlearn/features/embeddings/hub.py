"""Find an encoder's files: in a folder, in Hugging Face's cache, or on its Hub."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from cdlearn._utils.files import sha256
from cdlearn.errors import InputError, MissingExtra

# No pickled weights and no code are ever fetched.
_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_READERS = (
    "tokenizer*.json",
    "vocab.*",
    "merges.txt",
    "*.model",
    "preprocessor_config.json",
    "processor_config.json",
)
_SETTINGS = (
    "config.json",
    "model.safetensors.index.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
_FILES = (*_WEIGHTS, *_READERS, *_SETTINGS)


class EncoderFiles(NamedTuple):
    """Where an encoder's files are, and what identifies them."""

    name: str  # on the Hub, or the folder's full path
    revision: str | None
    folder: Path
    digest: str


def require_extra() -> None:
    """Say how to install transformers, if it is missing."""
    if find_spec("transformers") is None:
        raise MissingExtra(
            "Texts and pictures need the optional library transformers. In cdlearn's checkout, run "
            '`pip install ".[encoders]"`, or `make encoders` for its own .venv.'
        )


def find_files(encoder: str, revision: str | None = None) -> EncoderFiles:
    """Find an encoder in its folder or in the cache, or download it."""
    require_extra()
    if (folder := Path(encoder).expanduser()).is_dir():
        name = str(folder.resolve())
        revision = None
    else:
        name, _, asked = encoder.partition("@")
        folder = _from_hub(name, revision or asked or None)
        revision = folder.name
    if not _has_weights(folder):
        raise InputError(
            f"The encoder {name} has no config.json with a model.safetensors. Weights in other "
            "formats can run code as they load, so they are refused. If you trust them, save a "
            "copy with transformers' save_pretrained."
        )
    return EncoderFiles(name, revision, folder, folder_digest(folder))


def folder_digest(folder: Path) -> str:
    """Return a SHA-256 of all the files that decide an encoder's output."""
    files = sorted({path for pattern in _FILES for path in folder.glob(pattern)})
    hashes = (
        f"{path.name} {_hash_once(path.resolve(), path.stat().st_ctime_ns)}" for path in files
    )
    return hashlib.sha256("\n".join(hashes).encode()).hexdigest()


@cache
def _hash_once(path: Path, changed: int) -> str:
    return sha256(path)


def _has_weights(folder: Path) -> bool:
    return (folder / "config.json").is_file() and _has_any(folder, _WEIGHTS)


def _has_any(folder: Path, patterns: tuple[str, ...]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _from_hub(name: str, revision: str | None) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

    def snapshot(offline: bool) -> Path:
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=list(_FILES), local_files_only=offline
            )
        )

    try:
        with suppress(LocalEntryNotFoundError):
            if _has_weights(folder := snapshot(offline=True)) and _has_any(folder, _READERS):
                return folder
        return snapshot(offline=False)
    except HFValidationError:
        raise InputError(
            f"The encoder '{name}' is neither a folder nor a name on the Hugging Face Hub."
        ) from None
    except Exception as error:  # its HTTP client's errors pass through
        cause = str(error).strip().splitlines()[0].split(". ")[0].rstrip(".")
        raise InputError(
            f"The encoder '{name}' is not on this computer, and cannot be downloaded ({cause}). "
            "Check its name and the connection. Without one, run `hf download "
            f"{name}{f' --revision {revision}' if revision else ''} --local-dir FOLDER` "
            "elsewhere, copy the folder here, and give it as the encoder."
        ) from error
