"""The ablation table: a method beside variants of it."""

from dataclasses import replace

import pandas as pd

from cdlearn.comparison.design import SCORE_COLUMNS, TableStyle
from cdlearn.comparison.exhibits.wins import counts, one_metric
from cdlearn.comparison.scores import Comparison, equal_scores_note, summarise
from cdlearn.errors import counted
from cdlearn.experiment.results import Results
from cdlearn.experiment.study_scores import StudyScores
from cdlearn.render.table import Table


def table(results: Results, name: str) -> Table:
    """Tabulate the lead metric of each variant, tested against the full method.

    The CSV has every main metric, with its spread.
    """
    ablation = StudyScores(results, name)
    comparison = _comparison(ablation)
    shown = one_metric(comparison, comparison.lead_metric, spreads=False)
    title = f"Ablation of {comparison.titles.method(comparison.control)}: {shown.title}"
    return replace(shown, title=title, data=ablation.tidy())


def findings(results: Results, name: str) -> str:
    """Say on how many data sets the full method beats each variant."""
    comparison = _comparison(StudyScores(results, name))
    titles = comparison.titles
    outcomes = [
        f"against ‘{titles.method(variant)}’ it wins on {win}, ties on {tie} and loses on {loss}"
        for variant, win, tie, loss in counts(comparison, comparison.lead_metric).itertuples()
    ]
    return (
        f"We test the full method's {titles.metric(comparison.lead_metric)} on "
        f"{counted(len(comparison.datasets), 'data set')}: {'; '.join(outcomes)}. "
        f"{equal_scores_note(comparison.scores, titles.methods)}"
    ).strip()


def _comparison(ablation: StudyScores) -> Comparison:
    results = ablation.results
    full, *variants = ablation.study.variants
    method = results.titles.method(full.method)
    titles = {full.id: method} | {variant.id: variant.labels["variant"] for variant in variants}
    design = replace(
        results.design,
        datasets=list(ablation.study.datasets),
        ranked=ablation.study.ids,
        references=[],
        control=full.id,
        paired_test=results.design.interval_test,
        titles=replace(results.titles, methods=titles),
        style=TableStyle(digits=results.design.style.digits),
    )
    scores = ablation.scores[SCORE_COLUMNS]
    fractions = ablation.scores.groupby("dataset")["test_fraction"].mean()
    changes = "; ".join(
        f"‘{titles[variant.id]}’ has "
        + ", ".join(f"{key} = {value}" for key, value in variant.changes.items())
        for variant in variants
    )
    notes = [
        f"The variants, each tuned anew: {changes}.",
        equal_scores_note(scores, titles),
        ablation.reuse_note,
    ]
    return Comparison(
        **vars(design),
        scores=scores,
        summaries=summarise(scores, design),
        test_fractions={key: None if pd.isna(value) else value for key, value in fractions.items()},
        note=" ".join(filter(None, notes)),
    )
