"""A saved model as an MLflow model. MLflow calls `_load_pyfunc`, so nothing is pickled."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._concentration import output_names
from cdlearn.features.columns import input_names, stored_columns
from cdlearn.storage import SavedModel, read_learned

_FILE = "model.cdl"


@contextmanager
def packaged(path: Path, n_outputs: int, run_id: str) -> Iterator[str]:
    """A folder in MLflow's format. It names no requirements: cdlearn is not on any package index."""
    from mlflow import pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema, TensorSpec

    learned = read_learned(path)
    raw = stored_columns(learned.get("raw_columns_"))
    names, texts = input_names(list(learned.get("feature_names_in_", ())), raw), [column.name for column in raw]
    inputs = [ColSpec("string" if name in texts else "double", name) for name in names]
    unnamed = TensorSpec(np.dtype(float), (-1, learned["n_features_in_"]))
    outputs = [ColSpec("double", name) for name in output_names(learned["label_names_"], learned["n_labels_"])]
    model = Model("model", run_id, signature=ModelSignature(Schema(inputs or [unnamed]), Schema(outputs[:n_outputs])))
    # MLflow passes on only the keys of `model_config` that are declared here.
    pyfunc.add_to_model(model, loader_module=__name__, data=_FILE, model_config={"allow": None})
    with TemporaryDirectory() as folder:
        shutil.copyfile(path, Path(folder, _FILE))
        model.save(Path(folder, "MLmodel"))
        yield folder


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
