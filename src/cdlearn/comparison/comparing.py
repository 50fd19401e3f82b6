"""Rank and test a user's table of scores."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from cdlearn._utils.files import atomic
from cdlearn.comparison.contents import comparison_sections, joined
from cdlearn.comparison.design import PAIRED_TESTS, SECONDS, TESTS, Design
from cdlearn.comparison.exhibits import score_tables, significance
from cdlearn.comparison.exhibits.findings import findings
from cdlearn.comparison.report_files import incomplete, write_exhibit, write_page
from cdlearn.comparison.score_files.score_reader import UNNAMED_METRIC, ScoreReader
from cdlearn.comparison.scores import Comparison, summarise
from cdlearn.errors import InputError, listing, suggestion
from cdlearn.io.file_table import Hints, name_key
from cdlearn.io.writing import free_path
from cdlearn.metrics import METRICS

_TITLE = "Comparison of methods"
_HIGHER_IS_BETTER = {name: metric.higher_is_better for name, metric in METRICS.items()} | {SECONDS: False}


@dataclass(frozen=True)
class Choices:
    higher: list[str]
    lower: list[str]
    metric: str | None
    control: str | None
    references: list[str]
    test: str
    alpha: float
    test_fraction: float
    drop_incomplete: bool
    paired_test: str | None = None


def compare_files(files: list[Path], out: Path, hints: Hints, choices: Choices) -> str:
    """Write tables, figures and report.html, and return a summary."""
    if choices.test not in TESTS:
        raise InputError(f"Unknown test '{choices.test}'. {suggestion(choices.test, TESTS)}")
    if choices.paired_test not in (None, *PAIRED_TESTS):
        raise InputError(f"--paired-test must be corrected or plain; got '{choices.paired_test}'.")
    if not (0 < choices.alpha < 1 and 0 <= choices.test_fraction < 1):
        raise InputError("--alpha and --test-fraction must lie between 0 and 1.")
    known_metrics = {
        *_HIGHER_IS_BETTER,
        *map(name_key, [*choices.higher, *choices.lower, *filter(None, [choices.metric])]),
    }
    reader, file = ScoreReader(hints, known_metrics), listing(files, 3)
    scores = _with_metric(reader.read(files), choices)
    directions = _directions(file, list(scores["metric"].unique()), choices)
    methods = list(scores["method"].unique())
    ranked = [method for method in methods if method not in choices.references]
    for name, known in [*((name, methods) for name in choices.references), (choices.control, ranked)]:
        if name is not None and name not in known:
            raise InputError(f"{file} has no such method to use: '{name}'. {suggestion(name, known)}")
    if len(ranked) < 2:
        raise InputError(f"{file}: a comparison needs two methods or more; found {listing(ranked) or 'none'}.")
    scores, dropped = _complete(file, scores, choices.drop_incomplete, reader.notes)
    design = Design(
        datasets=list(scores["dataset"].unique()),
        ranked=ranked,
        references=choices.references,
        higher_is_better=directions,
        main_metrics=list(directions),
        control=choices.control or ranked[0],
        test=choices.test,
        alpha=choices.alpha,
        paired_test=choices.paired_test,
    )
    fractions: dict[str, float | None] = dict.fromkeys(design.datasets, choices.test_fraction)
    comparison = Comparison(
        **vars(design), scores=scores, summaries=summarise(scores, design), test_fractions=fractions
    )
    about = f"{len(ranked)} methods on {len(design.datasets)} data sets, from {listing(f.name for f in files)}."
    if not design.can_test:
        about += " A Friedman test needs several data sets, so paired intervals are given instead."
    notes = [f"Note: {note}" for note in dict.fromkeys(reader.notes)]
    warnings = [*(f"Warning: {warning}" for warning in reader.warnings), *filter(None, [incomplete(dropped)])]
    sections = joined(comparison_sections(design))
    with TemporaryDirectory() as scratch, np.errstate(invalid="ignore"):  # infinite scores have no spread
        draft, items = Path(scratch), [item for items in sections.values() for item in items]
        fragments = {item: write_exhibit(item, comparison, draft, design, dropped) for item in items}
        texts = {"title": _TITLE, "about": " ".join([about, *notes]), "warning": " ".join(warnings), "footer": ""}
        write_page(draft, sections, fragments, findings(comparison), **texts)
        headline = (score_tables.average_ranks if design.can_test else significance.paired_differences)(comparison)
        _deliver(draft, out, files)
    return "\n".join([about, *notes, *warnings, headline.text(), f"Open {out / 'report.html'}."])


def _deliver(draft: Path, out: Path, inputs: list[Path]) -> None:
    """Files are replaced only in a folder whose report is an earlier comparison, so the report goes first."""
    report = out / "report.html"
    is_ours = report.is_file() and f"<title>{_TITLE} ".encode() in report.read_bytes()
    names = [Path(report.name), *(path.relative_to(draft) for path in sorted(draft.glob("*/*")))]
    targets = [free_path(out / name, inputs, lambda _: is_ours, "comparison") for name in names]
    for name, target in zip(names, targets, strict=True):
        with atomic(target) as scratch:
            shutil.copyfile(draft / name, scratch)


def _with_metric(scores: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    named = [choices.metric] if choices.metric else [*choices.higher, *choices.lower]
    if len(named) == 1 and (scores["metric"] == UNNAMED_METRIC).all():
        return scores.assign(metric=named[0])
    if choices.metric is None:
        return scores
    chosen = scores[scores["metric"].map(name_key) == name_key(choices.metric)]
    if chosen.empty:
        raise InputError(
            f"No metric is named '{choices.metric}'. {suggestion(choices.metric, scores['metric'].unique())}"
        )
    return chosen


def _directions(file: str, metrics: list[str], choices: Choices) -> dict[str, bool]:
    higher, lower = (set(map(name_key, names)) for names in (choices.higher, choices.lower))
    if higher & lower:
        raise InputError(f"{listing(higher & lower)} is named by both --higher and --lower.")
    arrows = {name_key(metric): "↑" in metric for metric in metrics if {"↑", "↓"} & set(metric)}
    known = _HIGHER_IS_BETTER | arrows | dict.fromkeys(higher, True) | dict.fromkeys(lower, False)
    if unknown := [metric for metric in metrics if name_key(metric) not in known]:
        raise InputError(
            f"{file}: the direction of {listing(unknown)} is unknown. Say which way is better, with "
            f"--higher {unknown[0]} or --lower {unknown[0]}, or leave out what is no score with --ignore."
        )
    return {metric: known[name_key(metric)] for metric in metrics}


def _complete(file: str, scores: pd.DataFrame, drop: bool, notes: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Every method needs every metric on every seed that its data set has."""
    expected = scores[["dataset", "seed"]].drop_duplicates()
    for column in ("method", "metric"):
        expected = expected.merge(scores[[column]].drop_duplicates(), how="cross")
    cells = expected.merge(scores, how="left")
    gaps = cells[cells["value"].isna()]
    seeded = scores["seed"].nunique() > 1
    places = [
        f"{c.method} on {c.dataset} ({c.metric}{f', seed {c.seed}' if seeded else ''})" for c in gaps.itertuples()
    ]
    kept = scores[~scores["dataset"].isin(gaps["dataset"])]
    if places and (not drop or kept.empty):
        advice = "" if kept.empty else " Fill them in, or give --drop-incomplete to leave those data sets out."
        raise InputError(
            f"{file}: {len(places)} scores are missing: {listing(places)}.{advice} {' '.join(notes)}".strip()
        )
    return kept, [
        f"{dataset} (no score for {listing(group['method'].unique())})"
        for dataset, group in gaps.groupby("dataset", sort=False)
    ]
