"""Saved models: one safetensors file of arrays, described by JSON. Loading runs no stored code."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from sklearn.utils.validation import check_is_fitted

import cdlearn
from cdlearn._utils.exports import exports
from cdlearn._utils.files import atomic
from cdlearn._utils.importing import locate
from cdlearn._utils.simplex import as_ratings, with_background
from cdlearn._utils.types import Array, Scale
from cdlearn.datasets.dataset import Dataset, training_means
from cdlearn.errors import InputError
from cdlearn.features.raw_columns import RawColumn, stored_columns
from cdlearn.methods import references
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.neural.module_classes import lightning_package
from cdlearn.methods.neural.network import Network

FORMAT_VERSION = 2
_STORED_FIELDS = (
    "id_column",
    "mean_background",
    "scale",
    "whole",
    "categories",
    "feature_means",
    "fills_gaps",
    "has_background",
    "raw_columns",
)
_OWN_MODULES = ("cdlearn.methods.mlp.MLP",)
_REFERENCES = ("TrainMean", "Uniform", "Untrained", "Ridge")  # stored names are part of the format: never remove one
_OF_THE_PROCESS = (
    *("mean_", "histograms_", "centre_", "feature_weights_", "points_", "shape_", "noise_", "dual_"),
    *("landmarks_", "landmark_width_", "refinement_", "floor_"),
)


class _Stored(NamedTuple):
    """An estimator as a file describes it."""

    name: str
    settings: dict[str, Any]
    learned: dict[str, Any]


@dataclass(frozen=True)
class SavedModel:
    """A fitted estimator, with all that applying it to a file needs."""

    estimator: Any
    feature_names: Sequence[str] = ()
    label_names: Sequence[str] = ()
    id_column: str | None = None
    mean_background: float | None = None  # given to every row if the estimator predicts no background
    scale: Scale | None = None
    whole: float | None = None
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    feature_means: Array | None = None  # of the training rows, for gaps and for new categories
    fills_gaps: bool = False  # without being asked
    has_background: bool = True  # false under the standard protocol, where only the distribution is predicted
    raw_columns: Sequence[RawColumn] = ()

    @classmethod
    def of(cls, estimator: Any, data: Dataset, train: Array, mean_background: float) -> Self:
        """For an estimator that was fitted on these rows."""
        return cls(
            estimator,
            data.feature_names or (),
            data.label_names or (),
            data.id_column,
            mean_background,
            data.scale,
            data.whole,
            data.categories or {},
            training_means(data, train),
            fills_gaps=data.gaps is not None,
            raw_columns=data.raw_columns,
        )

    @classmethod
    def read(cls, path: Path, allow: type | str | None = None) -> Self:
        estimator = load_model(path, allow)
        stored = vars(estimator)
        features, labels = list(stored.get("feature_names_in_", ())), stored["label_names_"] or ()
        others = {name: stored[f"{name}_"] for name in _STORED_FIELDS if stored.get(f"{name}_") is not None}
        others.setdefault("scale", getattr(estimator, "scale", None))
        others["raw_columns"] = stored_columns(others.get("raw_columns"))
        return cls(estimator, features, labels, **others)

    def write(self, path: Path) -> None:
        """The format lists the other fields among what the estimator learned."""
        fields = {f"{name}_": getattr(self, name) for name in _STORED_FIELDS}
        fields["raw_columns_"] = [column._asdict() for column in self.raw_columns]
        fields["label_names_"] = list(self.label_names) or None
        if len(self.feature_names):
            fields["feature_names_in_"] = np.array(self.feature_names, dtype=object)
        _write(self.estimator, fields, path)

    def concentration(self, X: Any) -> Array:
        if not self.has_background:
            return with_background(self.estimator.predict(X), 0.0)
        if hasattr(self.estimator, "predict_concentration"):
            return self.estimator.predict_concentration(X)
        D = self.estimator.predict(X)
        return with_background(D, 1 / (D.shape[1] + 1) if self.mean_background is None else self.mean_background)

    def outputs(self, X: Any) -> Array:
        """What an experiment stores: with a background only if it asked for one, and the estimator predicts it."""
        if self.has_background and hasattr(self.estimator, "predict_concentration"):
            return self.estimator.predict_concentration(X)
        return self.estimator.predict(X)

    @property
    def has_units(self) -> bool:
        return bool(self.scale or self.whole)

    def in_units(self, labels: Array) -> Array:
        """From the labels' part of concentration distributions to ratings, or to parts of the whole."""
        if self.scale:
            return as_ratings(labels, self.scale)
        if self.whole:
            return labels * self.whole
        raise InputError("This model knows no rating scale, so it gives no ratings. Fit it with --scale or --whole.")


def save_model(model: Any, path: str | Path) -> None:
    """Write a fitted cdlearn estimator, with its settings, scaling, and feature and label names."""
    _write(model, {}, Path(path))


def _write(model: Any, fields: dict[str, Any], path: Path) -> None:
    check_storable(model)
    check_is_fitted(model)
    arrays: dict[str, Array] = {}
    description = json.dumps(_describe(model, arrays, fields))
    metadata = {
        "format": "cdlearn-model",
        "format_version": str(FORMAT_VERSION),
        "written_by": cdlearn.__version__,
        "model": description,
        "sha256": _checksum(description, arrays),
    }
    with atomic(path) as scratch:
        scratch.write_bytes(save(arrays, metadata))


def _describe(model: Any, arrays: dict[str, Array], fields: Mapping[str, Any]) -> dict[str, Any]:
    learned = {name: value for name, value in vars(model).items() if _is_learned(name)} | dict(fields)
    return {
        "class": type(model).__name__,
        "settings": {name: _encode(value, arrays) for name, value in model.get_params(deep=False).items()},
        "learned": {name: _encode(value, arrays) for name, value in learned.items()},
    }


def load_model(path: str | Path, allow: type | str | None = None) -> Any:
    """Read a model written by `save_model`, `cdlearn fit` or an experiment.

    A network of your own needs `allow`: its LightningModule class, or that class's dotted name. No other class that
    a file names is ever imported.
    """
    with _reading(path):
        return _build(_read(path), allow, path)


def _build(stored: Any, allow: type | str | None, path: str | Path) -> Any:
    """An estimator from its stored form, with any that it holds. Other values stay as they are."""
    if not isinstance(stored, _Stored):
        return stored
    if (kind := _method_class(stored.name)) is None:
        raise ValueError(f"unknown method '{stored.name}'")
    settings = {name: _build(value, allow, path) for name, value in stored.settings.items()}
    if kind is Network:
        settings["module"] = _allowed_class(settings["module"], allow, path)
    model = kind(**settings)
    vars(model).update({name: _build(value, allow, path) for name, value in stored.learned.items()})
    return model


def read_learned(path: Path) -> dict[str, Any]:
    """What a model learned, its columns included, without making the model."""
    with _reading(path):
        return _read(path).learned


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file.")
    try:
        yield
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the file is damaged, or is not a cdlearn model ({error}).") from error


def _read(path: str | Path) -> _Stored:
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
    stored = _decode({"estimator": json.loads(metadata["model"])}, arrays)
    return _with_regressor(stored) if (metadata["format_version"], stored.name) == ("1", "AnchoredCDL") else stored


def _with_regressor(old: _Stored) -> _Stored:
    """In format 1, AnchoredCDL holds what its Gaussian process learned among its own attributes."""
    own, width = dict(old.learned), len(old.learned["offset_"])
    process = {name: own.pop(name) for name in _OF_THE_PROCESS if name in own}
    process |= {"offset_": np.zeros(width), "divisor_": np.ones(width), "n_features_in_": width}
    process |= {"n_labels_": own["n_labels_"] + 1, "label_names_": None}
    process |= {"regions_": [np.empty(0)] * 3, "bends_": [np.empty(0)] * 3}
    settings = {name: value for name, value in old.settings.items() if name not in ("scale", "prior")}
    return _Stored(old.name, old.settings, own | {"regressor_": _Stored("GaussianProcessLDL", settings, process)})


def is_model_file(path: Path) -> bool:
    """Even a damaged one, or one of a later format."""
    with path.open("rb") as file:
        start = file.read(2**26)
    return start[8:9] == b"{" and b'"cdlearn-model"' in start[: 8 + int.from_bytes(start[:8], "little")]


def check_storable(model: Any) -> None:
    kind = type(model)
    if kind is not _method_class(kind.__name__):
        raise InputError(
            f"Only cdlearn's methods and LightningModules can be saved without pickle: {kind.__name__} is neither."
        )
    if (regressor := getattr(model, "regressor", None)) is not None:
        check_storable(regressor)


def _allowed_class(name: str, allow: type | str | None, path: str | Path) -> Any:
    if isinstance(allow, type) and allow.__name__ == name.rpartition(".")[2]:  # its file may have been renamed
        return allow
    if name != allow and name not in _OWN_MODULES:
        raise InputError(
            f"{path} is a network of the class {name!r}. Importing a class runs its code, so say that you trust it: "
            "give that name to `--allow`, to `load_model` as `allow`, or to MLflow as `model_config={'allow': ...}`."
        )
    return locate(name)


def _method_class(name: str) -> Any:
    if exports("cdlearn").get(name, "").startswith("cdlearn.methods.") and isinstance(getattr(cdlearn, name), type):
        return getattr(cdlearn, name)
    return getattr(references, name) if name in _REFERENCES else None


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OU":
            return {"strings": value.tolist()}
        key = str(len(arrays))
        arrays[key] = np.asarray(value, order="C")
        return {"array": key}
    if isinstance(value, list | tuple):
        return {"tuple" if isinstance(value, tuple) else "list": [_encode(item, arrays) for item in value]}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"mapping": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, DistributionEstimator):
        return {"estimator": _describe(value, arrays, {})}
    if lightning_package(value):
        return f"{value.__module__}.{value.__name__}"
    if not isinstance(value, np.generic | str | int | float | None):
        raise InputError(f"A setting holds a {type(value).__name__}, which cannot be saved without pickle.")
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "mapping":
        return {key: _decode(item, arrays) for key, item in content.items()}
    if kind == "estimator":
        settings, learned = (_decode({"mapping": content[part]}, arrays) for part in ("settings", "learned"))
        return _Stored(content["class"], settings, {name: learned[name] for name in filter(_is_learned, learned)})
    if kind == "strings":
        return np.array(content, dtype=object)
    return (tuple if kind == "tuple" else list)(_decode(item, arrays) for item in content)


def _checksum(description: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
