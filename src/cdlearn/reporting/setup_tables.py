"""Tables that say how an experiment was run: its data, what each method saw, and what tuning chose."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd

from cdlearn.evaluation.records import FitRecord
from cdlearn.evaluation.results import Results
from cdlearn.reporting.names import Names
from cdlearn.reporting.table import Table

_NEARLY_ALL_ONES = 0.99


def protocol_note(results: Results) -> str:
    """What the methods were allowed to see, short enough for every caption."""
    config, protocol, dataset = results.config, results.config["protocol"], results.config["datasets"][0]
    baselines = [results.title("method", m) for m in results.methods if not results.predicts_background(dataset, m)]
    if protocol["name"] == "paper":
        given = f"each test row's true background ± {protocol['noise']:.0%}"
        note = f"Given {given}: {', '.join(baselines)}. The others see no test truth." if baselines else ""
    else:
        note = f"No method sees test truth. Baselines append the mean background of {protocol['anchors']} anchors."
    for method in results.methods:
        anchors = config["method"][method].get("anchors", protocol["anchors"])
        if anchors not in (0, protocol["anchors"]):
            note += f" {results.title('method', method)} sees {anchors} training backgrounds."
        shares = {name: results.fits(name, method)[0].share_of_ones or 0 for name in config["datasets"]}
        if uninformed := [results.title("dataset", name) for name, share in shares.items() if share > _NEARLY_ALL_ONES]:
            informed = [results.title("dataset", name) for name, share in shares.items() if share <= _NEARLY_ALL_ONES]
            where = ", ".join(uninformed) if len(uninformed) <= len(informed) else "all sets"
            if 0 < len(informed) < len(uninformed):
                where += f" but {', '.join(informed)}"
            note += (
                f" {results.title('method', method)} sees logical labels only, and on {where} over "
                f"{_NEARLY_ALL_ONES:.0%} of them are ones, which tells it almost nothing."
            )
    return note.strip()


def information_table(results: Results, names: Names) -> Table:
    config, protocol, dataset = results.config, results.config["protocol"], results.config["datasets"][0]
    rows = []
    for method in results.methods:
        entry, record = config["method"][method], results.fits(dataset, method)[0]
        anchors = entry.get("anchors", protocol["anchors"])
        sees = entry.get(
            "sees",
            "exported by cdlearn; used elsewhere" if "predictions" in entry else "features and label distributions",
        )
        if entry.get("scale") == "dataset":
            sees += ", and the rating scale where there is one"
        if results.predicts_background(dataset, method):
            use = "" if record.reads_anchors else ", to choose settings" if record.tuned else ", unused"
            background = "predicted"
        elif protocol["name"] == "paper":
            use = "" if record.reads_anchors else ", unused"
            rule = {"divide": "row divided by its sum", "scale": "labels scaled to fit"}[
                entry.get("append", protocol["append"])
            ]
            background = f"the test row's TRUE background ± {protocol['noise']:.0%}; {rule}"
        else:
            use, background = "", "the anchors' mean" if anchors else "1 / (labels + 1)"
        role = "ranked" if method in config["methods"] else "unranked"
        rows.append(
            (
                method,
                role,
                sees,
                f"{anchors}{use}" if anchors else "none",
                background,
                ", ".join(record.tuned) or "–",
            )
        )
    columns = [
        "method",
        "role",
        "training_data",
        "training_backgrounds",
        "background_on_test_rows",
        "tuned_settings",
    ]
    caption = (
        "Scaling and tuning use training rows only, anew on every split. All methods share the splits and the anchors."
    )
    return Table.of(
        "information",
        "What each method was allowed to see",
        caption,
        pd.DataFrame(rows, columns=columns),
        names.methods,
    )


def dataset_table(results: Results, names: Names) -> Table:
    rows = []
    for dataset in results.config["datasets"]:
        data, notes = results.data(dataset), list(results.data(dataset).notes)
        assert data.background is not None
        if data.blank is not None and data.blank.any():
            notes.append(f"{data.blank.sum()} rows are all background: they are tested on, but not trained on.")
        if unknown := np.isnan(data.background).sum():
            notes.append(f"{unknown} rows have no known background: they are trained on, but not scored.")
        split = results.config["dataset"][dataset].get("split", "rows" if data.test_rows is None else "given")
        background = np.nanmean(data.background), np.nanstd(data.background)
        rows.append((dataset, split, " ".join(notes), *data.X.shape, data.D.shape[1], *background))
    columns = [
        "dataset",
        "split_by",
        "notes",
        "rows",
        "features",
        "labels",
        "background_mean",
        "background_sd",
    ]
    caption = (
        f"Unless its split is given, each set has {results.config['test_fraction']:.0%} of its rows or groups "
        "held out for each seed."
    )
    return Table.of("datasets", "Data sets", caption, pd.DataFrame(rows, columns=columns), names.datasets)


def settings_tables(results: Results, names: Names) -> list[Table]:
    chosen, remarks = [], dict[tuple[str, str], list[str]]()
    for method, dataset in product(results.methods, results.config["datasets"]):
        records, title = results.fits(dataset, method), names.dataset(dataset)
        if records[0].tuned:
            chosen.append((method, dataset, "; ".join(_tally(records, setting) for setting in records[0].tuned)))
        for remark in dict.fromkeys(remark for record in records for remark in record.remarks):
            remarks.setdefault((method, remark), []).append(title)
        if records[0].share_of_ones is not None:
            share = np.mean([record.share_of_ones or 0 for record in records])
            remarks.setdefault((method, "The share of ones among its logical labels."), []).append(
                f"{title} {share:.3%}"
            )
    tables = [
        Table.of(
            "settings",
            "Chosen settings",
            "What tuning chose, with the number of splits in brackets.",
            pd.DataFrame(chosen, columns=["method", "dataset", "chosen"]),
            names.all,
        ),
        Table.of(
            "remarks",
            "Warnings and remarks",
            "What the fits reported about themselves, on at least one split.",
            pd.DataFrame([(*key, ", ".join(on)) for key, on in remarks.items()], columns=["method", "remark", "on"]),
            names.methods,
        ),
    ]
    return [table for table in tables if table.rows]


def _tally(records: list[FitRecord], setting: str) -> str:
    counts = Counter(str(record.settings[setting]) for record in records)
    return f"{setting}: " + ", ".join(f"{value} ({count})" for value, count in counts.most_common())
