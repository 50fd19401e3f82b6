"""A saved model as an MLflow model. MLflow calls `_load_pyfunc`, so nothing is pickled."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import yaml

import cdlearn
from cdlearn.experiment.records import LIBRARIES
from cdlearn.model.model import Model
from cdlearn.model.storage import ModelCard, StoredModel, read_model
from cdlearn.tracking.runs import KeptModel
from cdlearn.tracking.store import without_password

_FILE = "model.cdl"
EXAMPLE = "input_example.json"


@contextmanager
def packaged(model: KeptModel, run_id: str, model_id: str | None = None) -> Iterator[str]:
    """A folder in MLflow's format."""
    from mlflow import models, pyfunc

    stored = read_model(model.path)
    example = _example(stored)
    described = models.Model(
        "model", run_id, signature=_signature(stored.card, model.n_outputs), model_id=model_id
    )
    # MLflow passes on only the keys of `model_config` that are declared here.
    pyfunc.add_to_model(
        described,
        __name__,
        data=_FILE,
        conda_env="conda.yaml",
        python_env="python_env.yaml",
        model_config={"allow": None},
    )
    files = _environment(model.versions, needs_encoders=bool(stored.card.features.raw_columns))
    if example is not None:
        if isinstance(example, dict):
            kind = {"type": "dataframe", "pandas_orient": "split"}
        else:
            kind = {"type": "ndarray"}
        described.saved_input_example_info = {"artifact_path": EXAMPLE, **kind}
        files[EXAMPLE] = json.dumps(example)
    with TemporaryDirectory() as folder:
        shutil.copyfile(model.path, Path(folder, _FILE))
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        described.save(Path(folder, "MLmodel"))
        yield folder


def _signature(card: ModelCard, n_outputs: int) -> Any:
    """Return the columns that MLflow passes on. The model checks their values itself.

    MLflow would refuse whole numbers in a column of doubles. Unnamed features get no schema at all,
    since it would hold an array to one type of float, or drop its surplus columns without a word.
    """
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    features = card.features
    inputs = [ColSpec(AnyType(), name) for name in features.numeric_names]
    # A table has either the categories or their indicators, as `Dataset.frames` does.
    inputs += [
        ColSpec(AnyType(), name, required=False)
        for name in (*features.categories, *features.indicator_names)
    ]
    inputs += [ColSpec("string", column.name) for column in features.raw_columns]
    outputs = [ColSpec("double", name) for name in card.output_names[:n_outputs]]
    params = ParamSchema(
        [
            ParamSpec("units", "string", ""),
            ParamSpec("interval", "double", 0.0),
            ParamSpec("joint", "boolean", False),
        ]
    )
    return ModelSignature(Schema(inputs) if inputs else None, Schema(outputs), params)


def _example(stored: StoredModel) -> Any:
    """Return a made-up row, on which MLflow's snippet runs as it stands.

    There is none of a picture.
    """
    features = stored.card.features
    extremes = stored.estimator.learned.get("feature_range_")
    if extremes is None or any(column.kind != "text" for column in features.raw_columns):
        return None
    middles = [float(f"{value:.4g}") for value in extremes.mean(axis=0)]
    if not features.names:
        return [middles]
    row: dict[str, object] = dict(zip(features.names, middles, strict=True))
    row |= {column: levels[0] for column, levels in features.categories.items()}
    row |= {column.name: "An example." for column in features.raw_columns}
    return {"columns": features.input_names, "data": [[row[name] for name in features.input_names]]}


def _environment(versions: Mapping[str, str], needs_encoders: bool) -> dict[str, str]:
    """The three files from which MLflow builds an environment for the model."""
    pins = {"mlflow": _installed("mlflow")} | {library: versions[library] for library in LIBRARIES}
    requirements = [f"{library}=={number.partition('+')[0]}" for library, number in pins.items()]
    requirements.append(f"cdlearn{'[encoders]' if needs_encoders else ''}{_where_cdlearn_is()}")
    python = versions["python"]
    conda = {"name": "model", "channels": ["conda-forge"]}
    virtual = {
        "python": python,
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    return {
        "requirements.txt": "".join(f"{line}\n" for line in requirements),
        "conda.yaml": yaml.safe_dump(
            {**conda, "dependencies": [f"python={python}", "pip", {"pip": requirements}]}
        ),
        "python_env.yaml": yaml.safe_dump(virtual),
    }


_installed = lru_cache(version)


@lru_cache
def _where_cdlearn_is() -> str:
    """Return the end of cdlearn's line in a model's requirements.

    It is on no package index, where a bare name could fetch somebody else's. So name what it was
    installed from.
    """
    for found in distributions(name="cdlearn"):
        if text := found.read_text("direct_url.json"):
            origin = json.loads(text)
            url = without_password(origin["url"])
            repository = origin.get("vcs_info")
            if repository:
                return f" @ {repository['vcs']}+{url}@{repository['commit_id']}"
            return f" @ {url}"
    return f"=={cdlearn.__version__}"


@dataclass(frozen=True)
class _Pyfunc:
    model: Model

    def predict(self, X: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Answer as `Model.predict` does, without the ids, if params has units or an interval.

        Otherwise answer as predictions/ has it: the label distribution, unless the method predicts
        a background.
        """
        asked = {name: value for name, value in (params or {}).items() if value}
        table = self.model.predict(
            [X] if isinstance(X, str) else X, **(asked or {"units": "shares"})
        )
        label_names = self.model.describe()["label_names"]
        answers = table.loc[:, label_names[0] :]
        if "seen" not in label_names:  # a signature has the same columns for all inputs
            answers = answers.drop(columns="seen", errors="ignore")
        predictor = self.model._predictor
        if asked or (
            predictor.estimator.abilities.gives_background and predictor.labels.has_background
        ):
            return answers
        labels = answers[label_names]
        return labels.div(labels.sum(axis=1), axis=0)


def _load_pyfunc(path: str, model_config: Mapping[str, Any] | None = None) -> _Pyfunc:
    """Stored models name this function and its module, so neither may move."""
    return _Pyfunc(Model.load(path, (model_config or {}).get("allow")))
