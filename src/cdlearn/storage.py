"""Saved models: one safetensors file of arrays, described by JSON. Loading runs no stored code."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from sklearn.utils.validation import check_is_fitted

import cdlearn
from cdlearn._concentration import with_background
from cdlearn._exports import exports
from cdlearn._files import atomic
from cdlearn._types import Array
from cdlearn.errors import InputError
from cdlearn.methods import references

FORMAT_VERSION = 1
_REFERENCES = ("TrainMean", "Uniform", "Untrained")  # stored names are part of the format: never remove one


@dataclass(frozen=True)
class SavedModel:
    """A fitted estimator, with all that applying it to a file needs."""

    estimator: Any
    feature_names: Sequence[str] = ()
    label_names: Sequence[str] = ()
    id_column: str | None = None
    mean_background: float | None = None  # given to every row if the estimator predicts no background

    @classmethod
    def read(cls, path: Path) -> Self:
        estimator = load_model(path)
        stored = vars(estimator)
        features, labels = list(stored.get("feature_names_in_", ())), stored["label_names_"] or ()
        return cls(estimator, features, labels, stored.get("id_column_"), stored.get("mean_background_"))

    def write(self, path: Path) -> None:
        """Format 1 lists the other fields among what the estimator learned."""
        fields = {
            "feature_names_in_": np.array(self.feature_names, dtype=object),
            "label_names_": list(self.label_names),
            "id_column_": self.id_column,
            "mean_background_": self.mean_background,
        }
        _write(self.estimator, fields, path)

    def concentration(self, X: Any) -> Array:
        if hasattr(self.estimator, "predict_concentration"):
            return self.estimator.predict_concentration(X)
        D = self.estimator.predict(X)
        return with_background(D, 1 / (D.shape[1] + 1) if self.mean_background is None else self.mean_background)


def save_model(model: Any, path: str | Path) -> None:
    """Write a fitted cdlearn estimator, with its settings, scaling, and feature and label names."""
    _write(model, {}, Path(path))


def _write(model: Any, fields: dict[str, Any], path: Path) -> None:
    check_storable(type(model))
    check_is_fitted(model)
    arrays: dict[str, Array] = {}
    learned = {name: value for name, value in vars(model).items() if _is_learned(name)} | fields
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
    with atomic(path) as scratch:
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
        if (kind := _method_class(stored["class"])) is None:
            raise ValueError(f"unknown method '{stored['class']}'")
        model = kind(**{name: _decode(value, arrays) for name, value in stored["settings"].items()})
        vars(model).update(
            {name: _decode(value, arrays) for name, value in stored["learned"].items() if _is_learned(name)}
        )
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the file is damaged, or is not a cdlearn model ({error}).") from error
    return model


def check_storable(kind: type) -> None:
    if kind is not _method_class(kind.__name__):
        raise InputError(f"Only cdlearn's own methods can be saved without pickle, and {kind.__name__} is not one.")


def _method_class(name: str) -> Any:
    if exports("cdlearn").get(name, "").startswith("cdlearn.methods."):
        return getattr(cdlearn, name)
    return getattr(references, name) if name in _REFERENCES else None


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
