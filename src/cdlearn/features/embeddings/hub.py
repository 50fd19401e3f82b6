"""An encoder's files: where they are, their digest, and the pooling that they define."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from cdlearn._utils.files import cache_folder, sha256, write_text
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, MissingExtra, counted

# How the authors of a sentence-transformers model turn its tokens into one vector.

# Older files have a flag for each mode. Their vectors are joined in this order.
_MODES_BY_FLAG = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid", "SiLU")


class DenseLayer(NamedTuple):
    """A linear layer that follows the pooling."""

    weights: Path
    activation: str  # a class of torch.nn


class OwnPooling(NamedTuple):
    """What an encoder's files ask for, if that is more than the mean of its tokens."""

    modes: tuple[str, ...] = ("mean",)
    dense_layers: tuple[DenseLayer, ...] = ()
    prompt: str = ""  # it is put before every text
    pools_prompt: bool = True

    def in_words(self) -> str:
        """Say what is done, as part of a sentence."""
        steps = [f"the prompt {self.prompt!r}"] if self.prompt else []
        steps.append(f"{' and '.join(self.modes)} pooling")
        if self.dense_layers:
            steps.append(counted(len(self.dense_layers), "dense layer"))
        return ", ".join(steps)


def read_pooling(folder: Path) -> OwnPooling | None:
    """Return an encoder's own pooling, or None if it has none or takes the plain mean."""
    if not (folder / "modules.json").is_file():
        return None
    try:
        pooling = OwnPooling(prompt=_default_prompt(folder))
        for module in _json(folder / "modules.json"):
            pooling = _with_module(
                pooling, module["type"].rpartition(".")[2], folder / module["path"]
            )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot pool tokens as the encoder in {folder} asks ({error}). "
            f"{option('layers', 'last')} takes the mean of its last layer instead."
        ) from error
    is_plain = pooling.modes == ("mean",) and not (pooling.dense_layers or pooling.prompt)
    return None if is_plain else pooling


def _with_module(pooling: OwnPooling, kind: str, folder: Path) -> OwnPooling:
    if kind in ("Transformer", "Normalize"):  # every vector is given length 1 in the end
        return pooling
    if kind not in ("Pooling", "Dense"):
        raise ValueError(f"its module {kind} is not supported")
    config = _json(folder / "config.json")
    if kind == "Pooling":
        return pooling._replace(
            modes=_modes(config), pools_prompt=config.get("include_prompt", True)
        )
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise ValueError("its dense layer is of a kind that is not supported")
    if not (folder / "model.safetensors").is_file():
        raise ValueError("its dense layer has no model.safetensors")
    layer = DenseLayer(folder / "model.safetensors", activation)
    return pooling._replace(dense_layers=(*pooling.dense_layers, layer))


def _modes(config: dict[str, Any]) -> tuple[str, ...]:
    named = config.get("pooling_mode") or [
        mode for flag, mode in _MODES_BY_FLAG.items() if config.get(flag)
    ]
    modes = (named,) if isinstance(named, str) else tuple(named)
    if not modes or not set(modes) <= set(_MODES_BY_FLAG.values()):
        raise ValueError(f"its pooling {named} is not supported")
    return modes


def _default_prompt(folder: Path) -> str:
    path = folder / "config_sentence_transformers.json"
    config = _json(path) if path.is_file() else {}
    name = config.get("default_prompt_name")
    return config["prompts"][name] if name else ""


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


# Find an encoder's files: in a folder, in Hugging Face's cache, or on its Hub.

UNTOLD = "…/"  # in a saved model, it stands for the way to an encoder's folder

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
# What sentence-transformers adds to say how tokens become a vector.
_POOLING_FILES = (
    "modules.json",
    "config_sentence_transformers.json",
    "*_Pooling/config.json",
    "*_Dense/config.json",
    "*_Dense/model.safetensors",
)


class EncoderFiles(NamedTuple):
    """Where an encoder's files are, and what identifies them."""

    name: str  # on the Hub, or the folder's full path
    revision: str | None
    folder: Path
    digest: str
    pooling: OwnPooling | None = None  # unless that is the plain mean of the tokens


def require_extra() -> None:
    """Say how to install transformers, if it is missing."""
    if find_spec("transformers") is None:
        raise MissingExtra(
            "Texts and pictures need the optional library transformers. In cdlearn's checkout, run "
            '`pip install ".[encoders]"`, or `make encoders` for its own .venv.'
        )


def find_files(
    encoder: str, revision: str | None = None, with_pooling: bool = True
) -> EncoderFiles:
    """Find an encoder in its folder or in the cache, or download it."""
    require_extra()
    if (folder := Path(encoder).expanduser()).is_dir():
        name = str(folder.resolve())
        revision = None
    else:
        name, _, asked = encoder.partition("@")
        folder = _from_hub(name, revision or asked or None)
        revision = folder.name
        if with_pooling:
            _fetch_pooling_files(name, folder)
    if not _has_weights(folder):
        raise InputError(
            f"The encoder {name} has no config.json with a model.safetensors. Weights in other "
            "formats can run code as they load, so they are refused. If you trust them, save a "
            "copy with transformers' save_pretrained."
        )
    pooling = read_pooling(folder) if with_pooling else None
    return EncoderFiles(name, revision, folder, folder_digest(folder, pooling is not None), pooling)


def is_language_model(files: EncoderFiles) -> bool:
    """Tell whether it predicts the next token, and its authors define no vector of a text."""
    try:
        architectures = _json(files.folder / "config.json").get("architectures") or ()
    except (ValueError, AttributeError):  # loading it says what is wrong
        return False
    is_causal = any(str(name).endswith(("ForCausalLM", "LMHeadModel")) for name in architectures)
    return is_causal and not (files.folder / "modules.json").is_file()


def untold(folder: str, digest: str) -> str:
    """Return a folder's name without its path, which only this computer's cache then knows."""
    with suppress(OSError):  # the user is then asked for the folder
        write_text(cache_folder() / "encoders" / digest, folder)
    return UNTOLD + Path(folder).name


def last_folder(digest: str) -> str | None:
    """Return where the encoder with this digest was when a model was last saved with it."""
    for record in (cache_folder() / "encoders").glob("*"):
        if record.name == digest:  # which comes from a file, and so is never made a path
            return record.read_text(encoding="utf-8")
    return None


def folder_digest(folder: Path, with_pooling: bool = True) -> str:
    """Return a SHA-256 of all the files that decide an encoder's output."""
    patterns = (*_FILES, *_POOLING_FILES) if with_pooling else _FILES
    files = sorted({path for pattern in patterns for path in folder.glob(pattern)})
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


def _fetch_pooling_files(name: str, folder: Path) -> None:
    """Ask until they are whole. Hugging Face's cache remembers if an encoder has none."""
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache

    revision = folder.name
    if try_to_load_from_cache(name, "modules.json", revision=revision) is not None:
        with suppress(InputError):  # a download was broken off
            read_pooling(folder)
            return
    # An encoder that is on this computer must work offline, and its HTTP client's errors are of
    # many kinds. A model records its pooling, so a difference does not go unnoticed.
    with suppress(Exception):
        hf_hub_download(name, "modules.json", revision=revision)
        snapshot_download(name, revision=revision, allow_patterns=list(_POOLING_FILES))
