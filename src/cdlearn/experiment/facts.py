"""What captions say about the fits.

It is stored with the scores, so that a table need not open every prediction.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from cdlearn.comparison.scores import Comparison
from cdlearn.errors import listing
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.results import Results, read_csv
from cdlearn.experiment.stored_settings import read_json
from cdlearn.selection.splits import Split

_NEARLY_ALL_ONES = 0.99


@dataclass(frozen=True)
class Facts:
    """What the captions of an experiment say about its fits."""

    what_methods_saw: str
    caveats: dict[str, str]  # the part of that which concerns one method
    fitted_with: str
    test_fractions: dict[str, float | None]
    # Results of formats 1 and 2 lack these.
    # By method: what its seconds were measured by.
    clocks: dict[str, str] = field(default_factory=dict)
    # On methods whose outputs were far from distributions.
    projections: list[str] = field(default_factory=list)
    reuse: str = ""  # the part of `what_methods_saw` that says which scores are the published ones

    @classmethod
    def of(cls, results: Results) -> Self:
        """Gather the facts from the stored fits."""
        fractions = {
            name: mean_test_fraction(results.splits(name)) for name in results.design.datasets
        }
        design = results.design
        baselines = [
            method
            for method in design.methods
            if not results.predicts_background(design.datasets[0], method)
        ]
        caption = results.experiment.protocol.caption(
            [design.titles.method(method) for method in baselines]
        )
        caveats = {method: _caveat(results, method) for method in design.methods}
        reuse = reuse_note(results, design.datasets, design.methods)
        what_methods_saw = " ".join(filter(None, [caption, *caveats.values(), reuse]))
        clocks = {method: _clock(results, method) for method in design.methods}
        projections = [
            remark for method in design.methods if (remark := _projection(results, method))
        ]
        return cls(
            what_methods_saw, caveats, _fitted_with(results), fractions, clocks, projections, reuse
        )

    @classmethod
    def stored(cls, layout: Layout) -> Self:
        """Read the facts from experiment.json."""
        return cls(**read_json(layout.experiment)["facts"])


def stored_comparison(results: Results) -> Comparison:
    """Read a finished experiment's scores and ranks as a comparison."""
    facts = Facts.stored(results.layout)
    return Comparison(
        **vars(results.design),
        scores=results.scores,
        summaries=read_csv(results.layout.ranks),
        test_fractions=facts.test_fractions,
        note=facts.what_methods_saw,
        clocks=facts.clocks,
        has_reused_scores=bool(facts.reuse),
    )


def reuse_note(results: Results, datasets: Sequence[str], methods: Sequence[str]) -> str:
    """Return the sentence that says which scores are the published ones, if any are."""
    titles = results.titles
    parts = []
    for method in methods:
        reused = [name for name in datasets if results.is_reused(name, method)]
        if len(reused) == len(datasets):
            parts.append(titles.method(method))
        elif reused:
            parts.append(f"{titles.method(method)} (on {', '.join(map(titles.dataset, reused))})")
    if not parts:
        return ""
    return (
        "Scores reused from cdlearn's published run, which had the same data, splits and "
        f"settings: {', '.join(parts)}."
    )


def mean_test_fraction(splits: list[Split]) -> float | None:
    """Return the share of the rows that a split holds out, or None if all hold out the same."""
    first = splits[0]
    if all(np.array_equal(split.test, first.test) for split in splits):
        return None
    return float(np.mean([len(split.test) for split in splits])) / (
        len(first.train) + len(first.test)
    )


def _clock(results: Results, method: str) -> str:
    records = [
        record for dataset in results.design.datasets for record in results.fits(dataset, method)
    ]
    if any(record.clock == "wall" and record.seconds is not None for record in records):
        return "wall"
    return "cpu"


def _projection(results: Results, method: str) -> str:
    remarks = {
        results.titles.dataset(dataset): record.projection
        for dataset in results.design.datasets
        for record in results.fits(dataset, method)
        if record.projection
    }
    if remarks:
        return f"{results.titles.method(method)}, on {listing(remarks, 4)}: {min(remarks.values())}"
    return ""


def _caveat(results: Results, name: str) -> str:
    method = results.experiment.methods[name]
    sentences = []
    if method.spec.choose_anchors or method.protocol.anchors not in (
        0,
        results.experiment.protocol.anchors,
    ):
        chosen = " of its choice" if method.spec.choose_anchors else ""
        sentences.append(
            f"{method.spec.title} sees {method.protocol.anchors} training backgrounds{chosen}."
        )
    if where := _where_uninformed(results, name):
        sentences.append(
            f"{method.spec.title} sees logical labels only, and on {where} over "
            f"{_NEARLY_ALL_ONES:.0%} of them are ones, which tells it almost nothing."
        )
    return " ".join(sentences)


def _where_uninformed(results: Results, method: str) -> str:
    informed: list[str] = []
    uninformed: list[str] = []
    for dataset in results.design.datasets:
        share = results.fits(dataset, method)[0].share_of_ones or 0
        (uninformed if share > _NEARLY_ALL_ONES else informed).append(
            results.titles.dataset(dataset)
        )
    if len(uninformed) <= len(informed):
        return ", ".join(uninformed)
    return f"all sets but {', '.join(informed)}" if informed else "all sets"


def _fitted_with(results: Results) -> str:
    design = results.design
    origins = [
        results.fits(dataset, method)[0].provenance
        for dataset in design.datasets
        for method in design.methods
    ]
    keys = dict.fromkeys(key for origin in origins for key in origin if key != "data_sha256")
    versions = {key: sorted({origin[key] for origin in origins if key in origin}) for key in keys}
    return "; ".join(
        f"{key.replace('_', ' ')} {', '.join(values)}" for key, values in versions.items()
    )
