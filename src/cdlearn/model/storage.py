"""Saved models: one safetensors file of arrays, described by JSON. Loading runs no stored code."""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from sklearn.utils.validation import check_is_fitted

import cdlearn
from cdlearn._utils.arrays import Array, output_names
from cdlearn._utils.files import is_model_file
from cdlearn._utils.importing import exports, is_data_module, is_plain, lightning_package, locate
from cdlearn.errors import InputError, counted, listing
from cdlearn.features.embeddings.hub import untold
from cdlearn.features.schema import FeatureSchema, LabelSchema
from cdlearn.io.outputs import TABLE_SUFFIXES, Output
from cdlearn.methods import references
from cdlearn.methods.abilities import Estimator, Method
from cdlearn.methods.adapters.foreign import unwrapped
from cdlearn.methods.adapters.network import Network
from cdlearn.methods.base import DistributionEstimator
from cdlearn.migrations.models import StoredEstimator, upgrade
from cdlearn.migrations.notes import stored_notes
from cdlearn.model.familiarity import Familiarity
from cdlearn.model.predictor import Predictor
from cdlearn.notes import Note, as_prose, warning
from cdlearn.training.views import TrainingView

# What there is to say of a model without running it.


@dataclass(frozen=True)
class Origin:
    """How a model came about. `save_model` and files of formats 1 and 2 know none of it."""

    method: str | None = None  # its title
    seed: int | None = None
    n_rows: int | None = None
    n_anchors: int | None = None  # None if the method takes none
    findings: Sequence[Note] = ()  # what `fit` said of it
    version: str | None = None  # of cdlearn
    methods_paragraph: str = ""  # for a paper: its data, features, method and validation
    references: Sequence[str] = ()  # those that the paragraph cites
    n_on_table: int = 0  # the first findings are about the table, and may quote it
    keeps_names: bool = True  # whether texts, ids, raters' names or paths may be in the model

    @classmethod
    def of(
        cls, estimator: Estimator, view: TrainingView, seed: int, method: str | None = None
    ) -> "Origin":
        """Count the rows and anchors that an estimator saw."""
        if not estimator.abilities.takes_backgrounds:
            return cls(method, seed, len(view.X), version=cdlearn.__version__)
        seen = view.with_blank_rows()
        n_anchors = int(np.isfinite(seen.background).sum())
        return cls(method, seed, len(seen.X), n_anchors, version=cdlearn.__version__)

    def without_names(self) -> "Origin":
        """Return it with a count in place of the findings that may quote the table."""
        count = warning(
            "table-warnings",
            f"Its table was read with {counted(self.n_on_table, 'warning')}. "
            "`cdlearn inspect` on that table says more.",
        )
        findings = [count, *self.findings[self.n_on_table :]] if self.n_on_table else self.findings
        return replace(self, findings=findings, n_on_table=0, keeps_names=False)

    def to_mapping(self) -> dict[str, Any]:
        """Return the record as values that JSON can hold."""
        return vars(self) | {"findings": [note.to_mapping() for note in self.findings]}

    @classmethod
    def from_mapping(cls, stored: Mapping[str, Any]) -> "Origin":
        """Undo `to_mapping`."""
        return cls(**{**stored, "findings": stored_notes(stored.get("findings", ()))})


@dataclass(frozen=True)
class ModelCard:
    """A model's columns, units and origin."""

    estimator: str  # the name of its class
    n_features: int
    n_labels: int
    features: FeatureSchema
    labels: LabelSchema
    origin: Origin

    @property
    def method(self) -> str:
        """The method's title, or else its class."""
        return self.origin.method or self.estimator

    @property
    def output_names(self) -> list[str]:
        """The columns of a prediction: the labels, and then the background."""
        return output_names(self.labels.names, self.n_labels)

    @property
    def units(self) -> str:
        """What the labels are measured in, in words."""
        if self.labels.scale:
            return f"ratings from {self.labels.scale_in_words()}"
        return f"parts of {self.labels.whole:g}" if self.labels.whole else "shares"

    def facts(self) -> dict[str, Any]:
        """Return it all as values that JSON can hold."""
        return asdict(self.origin) | {
            "method": self.method,
            "estimator": self.estimator,
            "features": self.n_features,
            "labels": self.n_labels,
            "columns": self.features.input_names,
            "label_names": self.output_names[:-1],
            "scale": self.labels.scale,
            "label_scales": self.labels.label_scales,
            "whole": self.labels.whole,
            "id_column": self.features.id_column,
            "categories": self.features.categories,
            "encoded": [column.to_mapping() for column in self.features.raw_columns],
            "fills_gaps": self.features.fills_gaps,
            "reading": self.features.reading,
        }

    def in_words(self) -> str:
        """Return it all as a few aligned lines."""
        features = self.features
        origin = self.origin
        fitted_on = [counted(origin.n_rows, "row")] if origin.n_rows else []
        if origin.n_anchors is not None:
            fitted_on.append(counted(origin.n_anchors, "anchor"))
        if origin.seed is not None:
            fitted_on.append(f"seed {origin.seed}")
        lines = {
            "Method": self.method
            if self.method == self.estimator
            else f"{self.method} ({self.estimator})",
            "Fitted on": ", ".join(fitted_on),
            "Version": origin.version and f"cdlearn {origin.version}",
            "Labels": f"{listing(self.output_names[:-1], 20)}, as {self.units}",
            "Id": features.id_column,
            "Numbers": listing(features.numeric_names)
            if features.names
            else f"{self.n_features}, without names",
            "Categories": "; ".join(
                f"{name} ({listing(levels, 6)})" for name, levels in features.categories.items()
            ),
            "Embeddings": "; ".join(column.in_words() for column in features.raw_columns),
            "Gaps": "filled with the training rows' means" if features.fills_gaps else "",
            "Holds": "what it learned, which may be the training rows as numbers, and "
            + ("perhaps" if origin.keeps_names else "no")
            + " texts, ids, raters' names or paths",
        }
        facts = [f"{name:<11} {value}" for name, value in lines.items() if value]
        parts = [facts, as_prose(origin.findings), [origin.methods_paragraph], origin.references]
        return "\n\n".join(filter(None, map("\n".join, parts)))


FORMAT_VERSION = 4
_OF_RATERS = ("drop_raters", "keep_raters")  # the reading options that name people
_OWN_MODULES = ("cdlearn.methods.mlp.MLP", "cdlearn.EvidenceNetwork")


class StoredModel(NamedTuple):
    """All that a file holds. Reading this much imports no class that the file names."""

    estimator: StoredEstimator
    card: ModelCard
    familiarity: Familiarity | None = None


def save_model(model: Any, path: str | Path, force: bool = False) -> None:
    """Write a fitted estimator to a file that holds no pickle.

    Parameters
    ----------
    model : DistributionEstimator
        One of cdlearn's estimators. Its settings and all that it has learned are kept.
    path : str or Path
        The file, usually named `.cdl`. An earlier model is replaced.
    force : bool, default=False
        Whether to replace any other file too.

    See Also
    --------
    Model.save : The same for a `Model`.
    """
    if hasattr(model, "predict_with_notes"):
        raise InputError(
            "This is a Model, and not an estimator. Call its own method: model.save(path)."
        )
    target = model_output(path, force=force)
    check_storable(model)
    check_is_fitted(model)
    write_model(Predictor.of(model), Origin(), target)


def load_model(path: str | Path, allow: type | str | None = None) -> Any:
    """Read the estimator of a saved model.

    Parameters
    ----------
    path : str or Path
        A file that `save_model`, `Model.save`, `cdlearn fit` or an experiment wrote, in any
        release.
    allow : class, str or None, default=None
        For a network of your own: its LightningModule class, or that class's dotted name. A
        datamodule from another file is named after a comma. No other class that a file names is
        ever imported.

    Returns
    -------
    DistributionEstimator
        The fitted estimator. It takes features, and not the table that they were made from.

    See Also
    --------
    Model.load : The same file as a `Model`, which answers as `cdlearn predict` does.
    """
    return build_predictor(read_model(path), allow, path).copy_of_estimator()


def model_output(
    path: str | Path, inputs: Iterable[str | Path | None] = (), force: bool = False
) -> Output:
    """Return the file to save a model in, or say why this name will not do."""
    output = Output(path, "model", inputs, force, is_model_file)
    if (suffix := Path(path).suffix).lower() in (*TABLE_SUFFIXES, ".html"):
        raise InputError(
            f"A model is not a '{suffix}' file. Name it {Path(path).with_suffix('.cdl')}, for "
            "instance."
        )
    return output


def write_model(
    predictor: Predictor,
    origin: Origin,
    output: Output,
    familiarity: Familiarity | None = None,
    keep_names: bool = False,
) -> None:
    """Write an estimator with its schemas, its origin and any summary of its training items.

    Texts, ids, raters' names and paths are left out, unless `keep_names` is true.
    """
    check_storable(predictor.estimator)
    features = predictor.features
    if not keep_names:
        reading = {key: value for key, value in features.reading.items() if key not in _OF_RATERS}
        features = replace(features, reading=reading)
        origin = origin.without_names()
        familiarity = familiarity and familiarity.without_names()
    arrays: dict[str, Array] = {}
    described = _describe(predictor.estimator, arrays) | {
        "features": features.to_mapping(),
        "labels": predictor.labels.to_mapping(),
        "origin": origin.to_mapping(),
        "familiarity": _encode(familiarity, arrays),
    }
    description = json.dumps(described)
    for column in (part for whole in features.raw_columns for part in whole.by_encoder):
        # An estimator that trains its encoder has the folder among its settings too.
        if not keep_names and column.digest and Path(column.encoder).is_absolute():
            name = untold(column.encoder, column.digest)
            description = description.replace(json.dumps(column.encoder), json.dumps(name))
    metadata = {
        "format": "cdlearn-model",
        "format_version": str(FORMAT_VERSION),
        "written_by": cdlearn.__version__,
        "model": description,
        "sha256": _checksum(description, arrays),
    }
    output.write(save(arrays, metadata))


def read_model(path: str | Path) -> StoredModel:
    """Read and check a file of any format."""
    with _reading(path):
        version, described, arrays = _read_file(path)
        estimator = _decode({"estimator": described}, arrays)
        upgrade(version, described, estimator)
        features = FeatureSchema.from_mapping(described["features"])
        labels = LabelSchema.from_mapping(described["labels"])
        sizes = estimator.learned["n_features_in_"], estimator.learned["n_labels_"]
        origin = Origin.from_mapping(described.get("origin", {}))
        card = ModelCard(estimator.name, *sizes, features, labels, origin)
        summary = _decode(described.get("familiarity"), arrays)
        return StoredModel(estimator, card, summary and Familiarity.from_stored(summary))


def build_predictor(stored: StoredModel, allow: type | str | None, path: str | Path) -> Predictor:
    """Make the estimator that a file describes, with its table. `path` is for messages."""
    with _reading(path):
        estimator = _build(stored.estimator, allow, path)
    return Predictor(estimator, stored.card.features, stored.card.labels)


def check_storable(estimator: Method) -> None:
    """Refuse an estimator that could be saved only by pickle."""
    kind = type(unwrapped(estimator))
    if kind is not _storable_class(kind.__name__):
        raise InputError(
            "Only cdlearn's methods and LightningModules can be saved without pickle: "
            f"{kind.__name__} is neither."
        )
    if (regressor := getattr(estimator, "regressor", None)) is not None:
        check_storable(regressor)


def _storable_class(name: str) -> Any:
    """Return the class that a file may call by this name: one of the public estimators.

    Otherwise return None.
    """
    if name in references.__all__:
        return getattr(references, name)
    found = getattr(cdlearn, name) if name in exports("cdlearn") else None
    if isinstance(found, type) and issubclass(found, DistributionEstimator):
        return found
    return None


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file.")
    try:
        yield
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: the file is damaged, or is not a cdlearn model ({error})."
        ) from error


def _read_file(path: str | Path) -> tuple[int, dict[str, Any], dict[str, Array]]:
    """Return the format's version, the description and the arrays."""
    with safe_open(path, framework="numpy") as file:
        metadata = file.metadata() or {}
        if metadata.get("format") != "cdlearn-model":
            raise InputError(f"{path}: this is not a cdlearn model.")
        version = int(metadata["format_version"])
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: the model has format version {version}, which is newer than "
                f"this cdlearn reads ({FORMAT_VERSION}). Upgrade cdlearn."
            )
        arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    if _checksum(metadata["model"], arrays) != metadata["sha256"]:
        raise ValueError("its checksum does not match")
    return version, json.loads(metadata["model"]), arrays


def _build(stored: Any, allow: type | str | None, path: str | Path) -> Any:
    """Make an estimator from its stored form, with any that it holds.

    Other values stay as they are.
    """
    if not isinstance(stored, StoredEstimator):
        return stored
    if (kind := _storable_class(stored.name)) is None:
        raise ValueError(f"unknown method '{stored.name}'")
    settings = {name: _build(value, allow, path) for name, value in stored.settings.items()}
    if kind is Network:
        home = settings["module"].rpartition(".")[0]
        settings["module"] = _allowed_class(settings["module"], allow, path)
        if name := settings.get("datamodule"):
            settings["datamodule"] = _allowed_datamodule(
                name, home, settings["module"], allow, path
            )
    estimator = kind(**settings)
    vars(estimator).update(
        {name: _build(value, allow, path) for name, value in stored.learned.items()}
    )
    return estimator


def _allowed_class(name: str, allow: type | str | None, path: str | Path) -> Any:
    # Its file may have been renamed.
    if isinstance(allow, type) and allow.__name__ == name.rpartition(".")[2]:
        return allow
    if name not in (*str(allow).split(","), *_OWN_MODULES):
        raise InputError(
            f"{path} is a network of the class {name!r}. Importing a class runs its code, so say "
            "that you trust it: give that name to `--allow`, to `load_model` as `allow`, or to "
            "MLflow as `model_config={'allow': ...}`."
        )
    return locate(name)


def _allowed_datamodule(
    name: str, home: str, module: type, allow: type | str | None, path: str | Path
) -> Any:
    """Return a network's datamodule. Allowing the module allows one in its file, `home`."""
    file, _, own_name = name.rpartition(".")
    if file == home:
        found = getattr(sys.modules[module.__module__], own_name, None)
    elif name in str(allow).split(","):
        found = locate(name)
    else:
        raise InputError(
            f"{path} also needs the class {name!r}. Importing it runs its code, so allow both, as "
            f"in '{home}.{module.__name__},{name}'."
        )
    if not is_data_module(found):
        raise InputError(f"{path} needs the class {name!r}, which is no LightningDataModule now.")
    return found


def _describe(estimator: Any, arrays: dict[str, Array]) -> dict[str, Any]:
    """Return the estimator as JSON's values.

    Its arrays are put in `arrays`, and referred to by their keys.
    """
    settings = estimator.get_params(deep=False)
    if isinstance(estimator, Network) and estimator.trainer:
        # Predicting needs no callbacks or loggers, and their folder may hold the user's name.
        settings["trainer"] = {
            name: value
            for name, value in estimator.trainer.items()
            if is_plain(value) and name != "default_root_dir"
        }
    return {
        "class": type(estimator).__name__,
        "settings": {name: _encode(value, arrays) for name, value in settings.items()},
        "learned": {
            name: _encode(value, arrays)
            for name, value in vars(estimator).items()
            if _is_learned(name)
        },
    }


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
        kind = "tuple" if isinstance(value, tuple) else "list"
        return {kind: [_encode(item, arrays) for item in value]}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"mapping": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, DistributionEstimator):
        return {"estimator": _describe(value, arrays)}
    if lightning_package(value) or is_data_module(value):
        is_public = exports("cdlearn").get(value.__name__) == value.__module__
        return f"{'cdlearn' if is_public else value.__module__}.{value.__name__}"
    # The fit drew from the generator, so its present state would not repeat that fit.
    if isinstance(value, np.random.RandomState):
        return None
    if not isinstance(value, np.generic | str | int | float | None):
        raise InputError(
            f"A setting holds a {type(value).__name__}, which cannot be saved without pickle."
        )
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
        settings = _decode({"mapping": content["settings"]}, arrays)
        attributes = _decode({"mapping": content["learned"]}, arrays)
        learned = {name: value for name, value in attributes.items() if _is_learned(name)}
        return StoredEstimator(content["class"], settings, learned)
    if kind == "strings":
        return np.array(content, dtype=object)
    items = [_decode(item, arrays) for item in content]
    return tuple(items) if kind == "tuple" else items


def _checksum(description: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
