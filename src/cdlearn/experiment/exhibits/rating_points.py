"""Each method's error in the units of the data, which is what a user of the ratings asks for."""

import numpy as np
import pandas as pd

from cdlearn.datasets.dataset import label_schema
from cdlearn.experiment.results import Results
from cdlearn.features.schema import LabelSchema
from cdlearn.render.table import Table


def table(results: Results) -> Table:
    """Tabulate the RMSE of the labels, for each data set that has a scale or a whole."""
    methods = results.design.methods
    rows = []
    for dataset in results.design.datasets:
        units = label_schema(results.data(dataset))
        if units.has_units:
            errors = (_rmse(results, dataset, method, units) for method in methods)
            rows.append((dataset, units.scale_in_words(), *errors))
    data = pd.DataFrame(rows, columns=["dataset", "scale", *methods])
    caption = (
        "The root of the mean squared error over all labels, as a mean over splits. The methods "
        "see different numbers of anchors."
    )
    shown = Table.of("RMSE in rating points", caption, data, results.titles.datasets, digits=3)
    shown.header = ["Data set", "Scale", *map(results.titles.method, methods)]
    return shown


def _rmse(results: Results, dataset: str, method: str, units: LabelSchema) -> float:
    errors = [
        units.in_units(split.prediction[:, :-1]) - units.in_units(split.truth[:, :-1])
        for split in results.outcomes(dataset, method)
    ]
    return float(np.mean([np.sqrt(np.square(error).mean()) for error in errors]))
