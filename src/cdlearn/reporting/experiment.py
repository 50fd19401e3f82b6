"""Assemble the report of a finished experiment."""

import textwrap
from dataclasses import replace

import numpy as np
import pandas as pd

from cdlearn.evaluation.comparison import Comparison
from cdlearn.evaluation.results import Results
from cdlearn.metrics import HIGHER_IS_BETTER
from cdlearn.reporting import printed, ranking, setup_tables
from cdlearn.reporting.audit import audit_sections
from cdlearn.reporting.backgrounds import background_items
from cdlearn.reporting.figure import styled
from cdlearn.reporting.names import Names, metric_title
from cdlearn.reporting.recovery import recovery_items
from cdlearn.reporting.report import Report
from cdlearn.reporting.sections import Items, comparison_sections
from cdlearn.reporting.table import Table, number


def experiment_report(results: Results) -> tuple[Report, str]:
    """The report, and its headline table for the terminal."""
    config, comparison = results.config, _comparison(results)
    names, note = Names.of(comparison), setup_tables.protocol_note(results)
    sections: dict[str, Items] = {"Protocol": [setup_tables.information_table(results, names)]}
    with styled():
        if "audit" in config["sections"]:
            sections |= audit_sections(results, comparison)
        sections |= comparison_sections(comparison, note, with_pairs=config["protocol"]["name"] == "fair")
        sections["Scores"] += _running_time(comparison)
        sections["The background"] = background_items(results, names)
        if "recovery" in config["sections"]:
            sections["The background"] += recovery_items(results, names)
        if "printed" in config["sections"]:
            sections["Printed against measured"] = printed.against_measured_items(comparison, note)
            sections["The paper, redrawn"] = printed.redrawn_items()
    sections["Data and settings"] = [
        setup_tables.dataset_table(results, names),
        *setup_tables.settings_tables(results, names),
    ]
    origins = [
        results.fits(dataset, method)[0].provenance for dataset in config["datasets"] for method in results.methods
    ]
    footer = "Fitted with " + "; ".join(
        f"{key.replace('_', ' ')} {', '.join(sorted({origin[key] for origin in origins}))}"
        for key in origins[0]
        if key != "data_sha256"
    )
    report = Report(config["title"], config["about"], sections, config["missing"], f"{footer}.")
    return report, f"{_headline(comparison).text()}{textwrap.fill(f'{note} {report.warning}', 100)}\n"


def _comparison(results: Results) -> Comparison:
    config, statistics = results.config, results.config["statistics"]
    return Comparison(
        scores=results.stored_scores(),
        ranked=config["methods"],
        references=config["references"],
        higher_is_better={metric: higher for metric, higher in HIGHER_IS_BETTER.items() if metric != "fit_seconds"},
        main_metrics=statistics["metrics"],
        control=statistics["control"],
        test=statistics["test"],
        alpha=statistics["alpha"],
        test_fractions={
            name: float(np.mean([len(split.test) for split in results.splits(name)])) / len(results.data(name).X)
            for name in config["datasets"]
        },
        method_titles={name: entry["title"] for name, entry in config["method"].items()},
        dataset_titles={name: entry["title"] for name, entry in config["dataset"].items()},
    )


def _running_time(comparison: Comparison) -> Items:
    timed = set(comparison.scores.query("metric == 'fit_seconds'")["method"])
    ranked, references = ([m for m in methods if m in timed] for methods in (comparison.ranked, comparison.references))
    note = (
        "Seconds on one thread for the final fit with the chosen settings; the search for them is not counted. "
        "Seeds of an untuned CDL-LD train as one model and share its time."
    )
    timed_only = replace(comparison, ranked=ranked, references=references)
    return (
        [ranking.score_table(timed_only, "running_time", "Running time", ["fit_seconds"], note, digits=3)]
        if timed
        else []
    )


def _headline(comparison: Comparison) -> Table:
    names, metrics, columns = Names.of(comparison), comparison.main_metrics, []
    for metric in metrics:
        means, places = comparison.summary(metric).mean(), comparison.ranks(metric).mean()
        columns.append(
            [number(means[m]) + (f" ({places[m]:.2f})" if m in places else " " * 7) for m in comparison.methods]
        )
    rows = list(zip(map(names.method, comparison.methods), *columns, strict=True))
    title = f"Mean score (average rank) over {len(comparison.datasets)} data sets"
    header = ["Method", *(metric_title(metric).ljust(13) for metric in metrics)]
    return Table("headline", title, "", pd.DataFrame(), header, rows, len(header))
