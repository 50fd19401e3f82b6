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

import numpy as np
import pandas as pd
import yaml

import cdlearn
from cdlearn._utils.simplex import output_names
from cdlearn.experiment.provenance import LIBRARIES
from cdlearn.features.raw_columns import input_names, stored_columns
from cdlearn.model.storage import SavedModel, read_learned
from cdlearn.tracking.runs import Model
from cdlearn.tracking.store import without_password

_FILE = "model.cdl"
EXAMPLE = "input_example.json"


@contextmanager
def packaged(model: Model, run_id: str, model_id: str | None = None) -> Iterator[str]:
    """A folder in MLflow's format."""
    from mlflow import models, pyfunc

    learned = read_learned(model.path)
    example = _example(learned)
    described = models.Model("model", run_id, signature=_signature(learned, model.n_outputs), model_id=model_id)
    # MLflow passes on only the keys of `model_config` that are declared here.
    pyfunc.add_to_model(
        described,
        __name__,
        data=_FILE,
        conda_env="conda.yaml",
        python_env="python_env.yaml",
        model_config={"allow": None},
    )
    files = _environment(model.versions, needs_encoders=bool(learned.get("raw_columns_")))
    if example is not None:
        kind = {"type": "dataframe", "pandas_orient": "split"} if isinstance(example, dict) else {"type": "ndarray"}
        described.saved_input_example_info = {"artifact_path": EXAMPLE, **kind}
        files[EXAMPLE] = json.dumps(example)
    with TemporaryDirectory() as folder:
        shutil.copyfile(model.path, Path(folder, _FILE))
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        described.save(Path(folder, "MLmodel"))
        yield folder


def _input_names(learned: Mapping[str, Any]) -> list[str]:
    return input_names(list(learned.get("feature_names_in_", ())), stored_columns(learned.get("raw_columns_")))


def _signature(learned: Mapping[str, Any], n_outputs: int) -> Any:
    """The model checks its numbers itself, and unnamed features get no schema at all.

    MLflow would refuse whole numbers in a column of doubles. It would hold an array to one type of float, or drop
    its surplus columns without a word.
    """
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import AnyType

    texts = [column.name for column in stored_columns(learned.get("raw_columns_"))]
    inputs = [ColSpec("string" if name in texts else AnyType(), name) for name in _input_names(learned)]
    outputs = [ColSpec("double", name) for name in output_names(learned["label_names_"], learned["n_labels_"])]
    return ModelSignature(Schema(inputs) if inputs else None, Schema(outputs[:n_outputs]))


def _example(learned: Mapping[str, Any]) -> Any:
    """A made-up row, on which MLflow's snippet runs as it stands. There is none of a picture."""
    raw = stored_columns(learned.get("raw_columns_"))
    if "feature_range_" not in learned or any(column.kind != "text" for column in raw):
        return None
    middle = [float(f"{value:.4g}") for value in np.mean(learned["feature_range_"][:2], axis=0)]
    if not (names := _input_names(learned)):
        return [middle]
    return {"columns": names, "data": [middle[: len(names) - len(raw)] + ["An example."] * len(raw)]}


def _environment(versions: Mapping[str, str], needs_encoders: bool) -> dict[str, str]:
    """The three files from which MLflow builds an environment for the model."""
    pins = {"mlflow": _installed("mlflow")} | {library: versions[library] for library in LIBRARIES}
    requirements = [f"{library}=={number.partition('+')[0]}" for library, number in pins.items()]
    requirements.append(f"cdlearn{'[encoders]' if needs_encoders else ''}{_where_cdlearn_is()}")
    python = versions["python"]
    conda = {"name": "model", "channels": ["conda-forge"]}
    virtual = {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    return {
        "requirements.txt": "".join(f"{line}\n" for line in requirements),
        "conda.yaml": yaml.safe_dump({**conda, "dependencies": [f"python={python}", "pip", {"pip": requirements}]}),
        "python_env.yaml": yaml.safe_dump(virtual),
    }


_installed = lru_cache(version)


@lru_cache
def _where_cdlearn_is() -> str:
    """It is on no package index, where a bare name could fetch somebody else's. So name what it was installed from."""
    for found in distributions(name="cdlearn"):
        if text := found.read_text("direct_url.json"):
            origin = json.loads(text)
            url, repository = without_password(origin["url"]), origin.get("vcs_info")
            return f" @ {repository['vcs']}+{url}@{repository['commit_id']}" if repository else f" @ {url}"
    return f"=={cdlearn.__version__}"


@dataclass(frozen=True)
class _Predictor:
    saved: SavedModel

    def predict(self, X: Any, params: Any = None) -> pd.DataFrame:
        """As stored in predictions/: the labels, and the background if the model predicts one."""
        outputs = self.saved.outputs(X)
        columns = output_names(self.saved.label_names, self.saved.estimator.n_labels_)[: outputs.shape[1]]
        return pd.DataFrame(outputs, getattr(X, "index", None), columns)


def _load_pyfunc(path: str, model_config: Mapping[str, Any] | None = None) -> _Predictor:
    """Stored models name this function and its module, so neither may move."""
    return _Predictor(SavedModel.read(Path(path), (model_config or {}).get("allow")))
