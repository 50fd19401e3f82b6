"""Tables of how an experiment was run: its data, what each method saw, and what tuning chose."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from cdlearn.datasets.dataset import Dataset
from cdlearn.experiment.exhibits.studies import shown_value
from cdlearn.experiment.records import FitRecord
from cdlearn.experiment.results import Results
from cdlearn.render.table import Table


def information(results: Results) -> Table:
    """Tabulate what each method was allowed to see."""
    dataset = results.design.datasets[0]
    rows = []
    for name in results.design.methods:
        method = results.experiment.methods[name]
        record = results.fits(dataset, name)[0]
        protocol = method.protocol
        predicts = results.predicts_background(dataset, name)
        if record.reads_anchors or (protocol.uses_anchor_mean and not predicts):
            use = ""
        else:
            use = ", to choose settings" if predicts and record.tuned else ", unused"
        sees_scale = protocol.has_background and method.spec.settings.get("scale") == "dataset"
        scale = ", and the rating scale where there is one" if sees_scale else ""
        chosen = ", chosen" if method.spec.choose_anchors else ""
        row = {
            "method": name,
            "role": "ranked" if name in results.design.ranked else "unranked",
            "training_data": method.sees + scale,
            "training_backgrounds": f"{protocol.anchors}{chosen}{use}"
            if protocol.anchors
            else "none",
            "background_on_test_rows": "predicted" if predicts else protocol.describe_completion(),
            "tuned_settings": ", ".join(record.tuned) or "–",
        }
        rows.append(row)
    caption = (
        "Scaling and tuning use training rows only, anew on every split. All methods share the "
        "splits"
    )
    data = pd.DataFrame(rows)
    if results.experiment.protocol.has_background:
        caption += " and the anchors."
    else:
        caption = f"{caption}."
        data = data.drop(columns=["training_backgrounds", "background_on_test_rows"])
    if (budget := results.experiment.tuning_budget) is not None:
        methods = [results.experiment.methods[name] for name in data["method"]]
        data["most_trial_fits"] = [
            method.spec.on_dataset(dataset).most_trials for method in methods
        ]
        caption += (
            f" A search may take {budget} trial fits, on a fifth of the training rows held out."
        )
    return Table.of("What each method was allowed to see", caption, data, results.titles.methods)


def datasets(results: Results) -> Table:
    """Tabulate each data set's size, split and notes."""
    rows = []
    for name, source in results.experiment.datasets.items():
        data = results.data(name)
        row: dict[str, object] = {
            "dataset": name,
            "split_by": source.split or ("rows" if data.test_rows is None else "given"),
            "notes": " ".join(_notes(data)),
            "rows": len(data.X),
            "features": data.X.shape[1],
            "labels": data.D.shape[1],
        }
        if data.background is not None:
            row |= {
                "background_mean": np.nanmean(data.background),
                "background_sd": np.nanstd(data.background),
            }
        rows.append(row)
    experiment = results.experiment
    if folds := experiment.design.folds:
        caption = (
            f"Unless its split is given, each set's rows or groups are dealt into {folds} folds "
            "for each seed."
        )
    else:
        caption = (
            f"Unless its split is given, each set has {experiment.test_fraction:.0%} of its rows "
            "or groups held out for each seed."
        )
    described = pd.DataFrame(rows)
    if not experiment.has_usual_splits:
        caption = "The protocol has its own splits."
        described = described.drop(columns="split_by")
    table = Table.of("Data sets", caption, described, results.titles.datasets)
    if table.data["notes"].any():
        return table
    return replace(
        Table.of(table.title, caption, table.data.drop(columns="notes"), results.titles.datasets),
        data=table.data,
    )


def _notes(data: Dataset) -> Iterator[str]:
    yield from (f"Features: {column.in_words()}." for column in data.raw_columns)
    yield from data.notes
    if data.label_hidden:
        yield "The last label plays the background."
    if data.blank is not None and (count := data.blank.sum()):
        if data.background is None:
            yield (
                f"{_rows_are(count)} all zero: rows without a distribution are neither "
                "trained on nor scored."
            )
        else:
            yield f"{_rows_are(count)} all background: methods that take anchors train on them."
    if data.background is not None and (unknown := np.isnan(data.background).sum()):
        yield f"{_rows_are(unknown)} of unknown background: trained on, but not scored."


def _rows_are(count: int) -> str:
    return "1 row is" if count == 1 else f"{count} rows are"


def chosen_settings(results: Results) -> Table:
    """Tabulate what tuning chose, and how often."""
    rows = []
    for method, dataset in product(results.design.methods, results.design.datasets):
        records = results.fits(dataset, method)
        ranges = results.experiment.methods[method].spec.on_dataset(dataset).ranges
        if tallies := [_tally(records, name, name in ranges) for name in records[0].tuned]:
            rows.append((method, dataset, "; ".join(tallies)))
    caption = "What tuning chose, with the number of splits in brackets."
    data = pd.DataFrame(rows, columns=["method", "dataset", "chosen"])
    return Table.of("Chosen settings", caption, data, results.titles.all)


def search_grids(results: Results) -> Table:
    """Tabulate the values that each search could try, and how often it chose each."""
    rows = []
    for method in results.design.methods:
        chosen: dict[str, Counter[str]] = defaultdict(Counter)
        in_ranges: dict[tuple[str, str], list[float]] = defaultdict(list)
        stopping_early: set[str] = set()
        for dataset in results.design.datasets:
            spec = results.experiment.methods[method].spec.on_dataset(dataset)
            stopping_early.update(spec.stopping_early)
            for setting, values in spec.grid.items():
                records = [one for one in results.fits(dataset, method) if setting in one.tuned]
                if setting in spec.ranges:
                    asked = f"{spec.ranges[setting].in_words()}, in {spec.most_trials} trials"
                    in_ranges[setting, asked] += [one.settings[setting] for one in records]
                    continue
                chosen[setting].update({shown_value(value): 0 for value in values})
                chosen[setting].update(shown_value(one.settings[setting]) for one in records)
        for (setting, asked), found in in_ranges.items():
            rows.append((method, setting, f"{asked}; chosen: {_span(found)}"))
        for setting, counts in chosen.items():
            values_in_words = ", ".join(f"{value} ({count})" for value, count in counts.items())
            mark = " *" if setting in stopping_early else ""
            rows.append((method, setting, values_in_words + mark))
    caption = (
        "The values in the order of the search, and in brackets on how many splits of all data "
        "sets each was chosen. Unless they are searched jointly, settings are taken one at a time. "
        "Every value is tried, except that a search with * stops at the first that is no better "
        "than the last."
    )
    if any(results.experiment.methods[method].spec.ranges for method in results.design.methods):
        caption += " A method with a range has all its settings searched together, by Optuna's TPE."
    data = pd.DataFrame(rows, columns=["method", "setting", "values"])
    return Table.of("Search grids", caption, data, results.titles.methods)


def _span(values: list[float]) -> str:
    if len(set(values)) == 1:
        return f"{values[0]:.3g}"
    return f"{min(values):.3g} to {max(values):.3g}, with a median of {np.median(values):.3g}"


def _tally(records: list[FitRecord], setting: str, is_range: bool) -> str:
    if is_range:
        return f"{setting}: {_span([record.settings[setting] for record in records])}"
    counts = Counter(str(record.settings[setting]) for record in records)
    return f"{setting}: " + ", ".join(f"{value} ({count})" for value, count in counts.most_common())


def remarks(results: Results) -> Table:
    """Tabulate what the fits warned of."""
    places = defaultdict(list)
    for method, dataset in product(results.design.methods, results.design.datasets):
        records = results.fits(dataset, method)
        title = results.titles.dataset(dataset)
        for remark in dict.fromkeys(remark for record in records for remark in record.remarks):
            places[method, remark].append(title)
        if records[0].share_of_ones is not None:
            share = np.mean([record.share_of_ones or 0 for record in records])
            places[method, "The share of ones among its logical labels."].append(
                f"{title} {share:.3%}"
            )
    data = pd.DataFrame(
        [(*key, ", ".join(on)) for key, on in places.items()], columns=["method", "remark", "on"]
    )
    caption = "What the fits reported about themselves, on at least one split."
    return Table.of("Warnings and remarks", caption, data, results.titles.methods)
