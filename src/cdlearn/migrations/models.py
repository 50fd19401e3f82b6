"""Bring the description in a saved model up to the present format."""

from typing import Any, NamedTuple

import numpy as np

from cdlearn.features.schema import FeatureSchema, LabelSchema, stored_columns

# In format 1, AnchoredCDL holds what its Gaussian process learned among its own attributes.
_OF_THE_PROCESS = (
    *(
        "mean_",
        "histograms_",
        "centre_",
        "feature_weights_",
        "points_",
        "shape_",
        "noise_",
        "dual_",
    ),
    *("landmarks_", "landmark_width_", "refinement_", "floor_"),
)


class StoredEstimator(NamedTuple):
    """An estimator as a file describes it."""

    name: str  # of its class
    settings: dict[str, Any]
    learned: dict[str, Any]


def upgrade(version: int, described: dict[str, Any], estimator: StoredEstimator) -> None:
    """Change a file's description, and the estimator in it, in place."""
    name, settings, learned = estimator
    if version == 1:
        if name == "AnchoredCDL":
            process = StoredEstimator("GaussianProcessLDL", *_take_out_process(settings, learned))
            _add_what_format_1_lacks(process.learned)
            learned["regressor_"] = process
        _add_what_format_1_lacks(learned)
    if version < 3:
        features, labels = _take_out_schemas(settings, learned)
        described |= {"features": features.to_mapping(), "labels": labels.to_mapping()}
    if version < 4 and name == "FineTuned":
        (column,) = stored_columns(described["features"]["raw_columns"])
        learned["column_"] = column._asdict()


def _add_what_format_1_lacks(learned: dict[str, Any]) -> None:
    learned.setdefault("dead_features_", np.empty(0, dtype=int))
    # A range of no width is taken for unknown, so no value counts as far from it.
    learned.setdefault("feature_range_", np.zeros((2, learned["n_features_in_"])))


def _take_out_process(
    settings: dict[str, Any], learned: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Remove the Gaussian process from an AnchoredCDL, and return its settings and attributes."""
    n_features = len(learned["offset_"])
    process = {name: learned.pop(name) for name in _OF_THE_PROCESS if name in learned}
    process |= {
        "offset_": np.zeros(n_features),
        "divisor_": np.ones(n_features),
        "n_features_in_": n_features,
        "n_labels_": learned["n_labels_"] + 1,
        "label_names_": None,
        "regions_": [np.empty(0)] * 3,
        "bends_": [np.empty(0)] * 3,
    }
    return {
        name: value for name, value in settings.items() if name not in ("scale", "prior")
    }, process


def _take_out_schemas(
    settings: dict[str, Any], learned: dict[str, Any]
) -> tuple[FeatureSchema, LabelSchema]:
    """Remove the user's table from among the learned attributes, and return it as schemas."""
    means = learned.pop("feature_means_", None)
    features = FeatureSchema(
        names=list(learned.get("feature_names_in_", ())),
        categories=learned.pop("categories_", None) or {},
        raw_columns=stored_columns(learned.pop("raw_columns_", None)),
        means=None if means is None else means.tolist(),
        fills_gaps=learned.pop("fills_gaps_", False),
        id_column=learned.pop("id_column_", None),
    )
    # A model that was loaded and fitted again still holds the scale of its earlier data, so its own
    # setting wins.
    scale_of_data = learned.pop("scale_", None)
    scale = scale_of_data if settings.get("scale") is None else settings["scale"]
    labels = LabelSchema(
        names=learned["label_names_"] or (),
        scale=None if scale is None else (float(scale[0]), float(scale[1])),
        whole=learned.pop("whole_", None),
        mean_background=learned.pop("mean_background_", None),
        has_background=learned.pop("has_background_", True),
    )
    return features, labels
