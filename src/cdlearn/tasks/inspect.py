"""What was understood of a data file."""

from typing import Any

import numpy as np

from cdlearn.datasets.dataset import Dataset
from cdlearn.errors import listing


def describe(data: Dataset) -> dict[str, Any]:
    known = np.empty(0) if data.background is None else data.background[~np.isnan(data.background)]
    distributions = data.D if data.blank is None or data.blank.all() else data.D[~data.blank]
    return {
        "rows": len(data.X),
        "features": data.X.shape[1],
        "labels": data.D.shape[1],
        "mean_distribution": distributions.mean(axis=0).tolist(),
        "label_names": data.label_names,
        "feature_names": data.feature_names,
        "scale": data.scale,
        "anchors": len(known),
        "mean_background": float(known.mean()) if len(known) else None,
        "groups": None if data.groups is None else len(np.unique(data.groups)),
        "test_rows": None if data.test_rows is None else int(data.test_rows.sum()),
        "notes": data.notes,
    }


def in_words(facts: dict[str, Any]) -> str:
    shares = (
        f"{name} {share:.3f}" for name, share in zip(facts["label_names"], facts["mean_distribution"], strict=True)
    )
    lines = {
        "Rows": facts["rows"],
        "Features": f"{facts['features']}: {listing(facts['feature_names'])}",
        "Labels": f"{facts['labels']}, with mean shares {listing(shares, 20)}",
        "Scale": facts["scale"] and "{:g} to {:g}".format(*facts["scale"]),
        "Background": f"known for {facts['anchors']} rows, mean {facts['mean_background']:.3f}"
        if facts["anchors"]
        else "unknown",
        "Groups": facts["groups"],
        "Split": facts["test_rows"] and f"the file's own, with {facts['test_rows']} test rows",
    }
    return "\n".join(
        [
            *(f"{name:<11} {value}" for name, value in lines.items() if value),
            *(f"Note: {note}" for note in facts["notes"]),
        ]
    )
