"""Apply a saved model to a file."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdlearn._files import write_text
from cdlearn.datasets.readers import read_table
from cdlearn.datasets.readers.table import Hints
from cdlearn.datasets.roles import Roles
from cdlearn.errors import InputError, listing
from cdlearn.reporting.table import spreadsheet_csv
from cdlearn.storage import SavedModel, output_names


def predict_file(
    model_path: Path, file: Path, out: Path, id: str | None, level: float | None, allow: str | None, hints: Hints
) -> list[str]:
    """Write the predictions, and return lines for the user."""
    saved = SavedModel.read(model_path, allow)
    model, features = saved.estimator, list(saved.feature_names)
    table = read_table(file, replace(hints, names=features))
    has_saved_id = saved.id_column and table.find(saved.id_column) is not None
    roles = Roles(table, id or (saved.id_column if has_saved_id else None))
    if features:
        if absent := [name for name in features if table.find(name) is None]:
            raise InputError(f"{file}: the model needs the columns {listing(absent)}, which are missing.")
        X = pd.DataFrame(table.numbers([table.column(name) for name in features]), columns=features)
    else:
        X = roles.take_features()[0]
        if X.shape[1] != model.n_features_in_:
            raise InputError(
                f"{file}: the model has {model.n_features_in_} unnamed features, but the file has {X.shape[1]}."
            )
    predictions = pd.DataFrame(saved.concentration(X), columns=output_names(saved.label_names, model.n_labels_))
    if level is not None:
        if not hasattr(model, "predict_interval"):
            raise InputError(f"{type(model).__name__} gives no intervals. AnchoredCDL does.")
        predictions[["background_low", "background_high"]] = model.predict_interval(X, level)
    if roles.ids is not None:
        predictions.insert(0, roles.ids.name, roles.ids.values, allow_duplicates=True)
    write_text(out, spreadsheet_csv(predictions))
    if not hasattr(model, "predict_concentration"):
        table.notes.append(
            f"{type(model).__name__} predicts no background. Every row has the anchors' mean, or 1 / (labels + 1) "
            "if there were none."
        )
    elif getattr(model, "background_source_", None) == "assumption":
        table.notes.append("The model had no scale, anchors or prior, so the background's level is an assumption.")
    return [*(f"Note: {note}" for note in table.notes), f"Wrote {len(predictions)} predictions to {out}."]
