"""Tables that say how an experiment was run: its data, what each method saw, and what tuning chose."""

from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pandas as pd

from cdlearn.evaluation.records import FitRecord
from cdlearn.experiment.results import Results
from cdlearn.reporting.table import Table


def information(results: Results) -> Table:
    dataset, rows = results.design.datasets[0], []
    for name in results.design.methods:
        method, record = results.experiment.methods[name], results.fits(dataset, name)[0]
        protocol, predicts = method.protocol, results.predicts_background(dataset, name)
        if record.reads_anchors or (protocol.uses_anchor_mean and not predicts):
            use = ""
        else:
            use = ", to choose settings" if predicts and record.tuned else ", unused"
        scale = ", and the rating scale where there is one" if method.settings.get("scale") == "dataset" else ""
        row = {
            "method": name,
            "role": "ranked" if name in results.design.ranked else "unranked",
            "training_data": method.sees + scale,
            "training_backgrounds": f"{protocol.anchors}{use}" if protocol.anchors else "none",
            "background_on_test_rows": "predicted" if predicts else protocol.describe_completion(),
            "tuned_settings": ", ".join(record.tuned) or "–",
        }
        rows.append(row)
    caption = (
        "Scaling and tuning use training rows only, anew on every split. All methods share the splits and the anchors."
    )
    return Table.of("What each method was allowed to see", caption, pd.DataFrame(rows), results.titles.methods)


def datasets(results: Results) -> Table:
    rows = []
    for name, source in results.experiment.datasets.items():
        data = results.data(name)
        assert data.background is not None
        notes = list(data.notes)
        if data.label_hidden:
            notes.append("The last label plays the background.")
        if data.blank is not None and data.blank.any():
            notes.append(f"{data.blank.sum()} rows are all background: methods that take anchors train on them.")
        if unknown := np.isnan(data.background).sum():
            notes.append(f"{unknown} rows have no known background: they are trained on, but not scored.")
        split = source.split or ("rows" if data.test_rows is None else "given")
        background = np.nanmean(data.background), np.nanstd(data.background)
        rows.append((name, split, " ".join(notes), *data.X.shape, data.D.shape[1], *background))
    columns = ["dataset", "split_by", "notes", "rows", "features", "labels", "background_mean", "background_sd"]
    caption = (
        f"Unless its split is given, each set has {results.experiment.test_fraction:.0%} of its rows or groups "
        "held out for each seed."
    )
    return Table.of("Data sets", caption, pd.DataFrame(rows, columns=columns), results.titles.datasets)


def chosen_settings(results: Results) -> Table:
    rows = []
    for method, dataset in product(results.design.methods, results.design.datasets):
        records = results.fits(dataset, method)
        if records[0].tuned:
            rows.append((method, dataset, "; ".join(_tally(records, setting) for setting in records[0].tuned)))
    caption = "What tuning chose, with the number of splits in brackets."
    data = pd.DataFrame(rows, columns=["method", "dataset", "chosen"])
    return Table.of("Chosen settings", caption, data, results.titles.all)


def _tally(records: list[FitRecord], setting: str) -> str:
    counts = Counter(str(record.settings[setting]) for record in records)
    return f"{setting}: " + ", ".join(f"{value} ({count})" for value, count in counts.most_common())


def remarks(results: Results) -> Table:
    places = defaultdict(list)
    for method, dataset in product(results.design.methods, results.design.datasets):
        records, title = results.fits(dataset, method), results.titles.dataset(dataset)
        for remark in dict.fromkeys(remark for record in records for remark in record.remarks):
            places[method, remark].append(title)
        if records[0].share_of_ones is not None:
            share = np.mean([record.share_of_ones or 0 for record in records])
            places[method, "The share of ones among its logical labels."].append(f"{title} {share:.3%}")
    data = pd.DataFrame([(*key, ", ".join(on)) for key, on in places.items()], columns=["method", "remark", "on"])
    caption = "What the fits reported about themselves, on at least one split."
    return Table.of("Warnings and remarks", caption, data, results.titles.methods)
