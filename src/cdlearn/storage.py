"""Saved models: one safetensors file of arrays, described by JSON. Loading runs no stored code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from sklearn.utils.validation import check_is_fitted

import cdlearn
from cdlearn._files import atomic
from cdlearn._types import Array
from cdlearn.errors import InputError
from cdlearn.methods import references

FORMAT_VERSION = 1

# Stored names are part of the format: never remove one.
_PUBLIC = (
    "AAKNN",
    "AnchoredCDL",
    "CDLLD",
    "DLDL",
    "LDLF",
    "LDLLC",
    "LDLLCLR",
    "LDLLDM",
    "LDLLRR",
    "SABFGS",
    "SAIIS",
)
_REFERENCES = ("TrainMean", "Uniform", "Untrained")


def save_model(model: Any, path: str | Path) -> None:
    """Write a fitted cdlearn estimator, with its settings, scaling, and feature and label names."""
    check_storable(type(model))
    check_is_fitted(model)
    arrays: dict[str, Array] = {}
    learned = {name: value for name, value in vars(model).items() if _is_learned(name)}
    description = json.dumps(
        {
            "class": type(model).__name__,
            "settings": {name: _encode(value, arrays) for name, value in model.get_params().items()},
            "learned": {name: _encode(value, arrays) for name, value in learned.items()},
        }
    )
    metadata = {
        "format": "cdlearn-model",
        "format_version": str(FORMAT_VERSION),
        "written_by": cdlearn.__version__,
        "model": description,
        "sha256": _checksum(description, arrays),
    }
    with atomic(Path(path)) as scratch:
        scratch.write_bytes(save(arrays, metadata))


def load_model(path: str | Path) -> Any:
    """Read a model written by `save_model` or `cdlearn fit`."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != "cdlearn-model":
                raise InputError(f"{path}: this is not a cdlearn model.")
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path}: the model has format version {metadata['format_version']}, which is newer than "
                    f"this cdlearn reads ({FORMAT_VERSION}). Upgrade cdlearn."
                )
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        if _checksum(metadata["model"], arrays) != metadata["sha256"]:
            raise ValueError("its checksum does not match")
        stored = json.loads(metadata["model"])
        model = _class(stored["class"])(**{name: _decode(value, arrays) for name, value in stored["settings"].items()})
        vars(model).update(
            {name: _decode(value, arrays) for name, value in stored["learned"].items() if _is_learned(name)}
        )
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the file is damaged, or is not a cdlearn model ({error}).") from error
    return model


def check_storable(kind: type) -> None:
    if kind.__name__ not in (*_PUBLIC, *_REFERENCES) or kind is not _class(kind.__name__):
        raise InputError(f"Only cdlearn's own methods can be saved without pickle, and {kind.__name__} is not one.")


def _class(name: str) -> Any:
    if name not in (*_PUBLIC, *_REFERENCES):
        raise ValueError(f"unknown method '{name}'")
    return getattr(cdlearn if name in _PUBLIC else references, name)


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OU":
            return {"strings": value.tolist()}
        key = str(len(arrays))
        arrays[key] = np.ascontiguousarray(value)
        return {"array": key}
    if isinstance(value, list | tuple):
        return {"tuple" if isinstance(value, tuple) else "list": [_encode(item, arrays) for item in value]}
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "strings":
        return np.array(content, dtype=object)
    return (tuple if kind == "tuple" else list)(_decode(item, arrays) for item in content)


def _checksum(description: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
