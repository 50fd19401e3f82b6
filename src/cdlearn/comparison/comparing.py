"""Rank and test a user's table of scores, and write the report into their folder."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from cdlearn._utils.files import sha256
from cdlearn._utils.spelling import option
from cdlearn.comparison import tables
from cdlearn.comparison.contents import Exhibit, comparison_sections, joined
from cdlearn.comparison.design import PAIRED_TESTS, SECONDS, TESTS, Design
from cdlearn.comparison.report import findings, incomplete, write_exhibit, write_page
from cdlearn.comparison.score_reader import UNNAMED_METRIC, Companion, ScoreReader
from cdlearn.comparison.scores import Comparison, summarise
from cdlearn.errors import ComparisonWarning, InputError, listing, suggestion
from cdlearn.io.options import ReadOptions, Scope, as_names, takes_reading_options
from cdlearn.io.outputs import NotOurs, Output
from cdlearn.io.table import DATA_FRAME, name_key
from cdlearn.metrics import KNOWN_METRICS
from cdlearn.notes import Note, warning
from cdlearn.render.figure import styled

# Which way is better for each metric, and signs that a table would be ranked upside down.

HIGHER_IS_BETTER = {name: metric.higher_is_better for name, metric in KNOWN_METRICS.items()} | {
    SECONDS: False
}
_NEVER_NEGATIVE = ("chebyshev", "clark", "kl", "canberra", "mse", "rmse", "mae", "error")
_CLEAR_CORRELATION = 0.8


@dataclass(frozen=True)
class Directions:
    """The metrics, and any data sets, for which the user has said which way is better."""

    higher: list[str]
    lower: list[str]

    @property
    def named(self) -> list[str]:
        """All that the user has named."""
        return [*self.higher, *self.lower]

    def of(self, metrics: list[str], source: str) -> dict[str, bool]:
        """Return whether higher is better for each metric.

        The user's word decides, else an arrow in the metric's name, else the name itself.
        """
        higher = set(map(name_key, self.higher))
        lower = set(map(name_key, self.lower))
        if higher & lower:
            raise InputError(
                f"{listing(higher & lower)} is named by both {option('higher')} and "
                f"{option('lower')}."
            )
        arrows = {name_key(metric): "↑" in metric for metric in metrics if {"↑", "↓"} & set(metric)}
        known = (
            HIGHER_IS_BETTER | arrows | dict.fromkeys(higher, True) | dict.fromkeys(lower, False)
        )
        if unknown := [metric for metric in metrics if name_key(metric) not in known]:
            raise InputError(
                f"{source}: the direction of {listing(unknown)} is unknown. Say which way is "
                f"better, with {option('higher', unknown[0])} or {option('lower', unknown[0])}, "
                f"or leave out what is no score with {option('ignore')}."
            )
        return {metric: known[name_key(metric)] for metric in metrics}

    def split(self, scores: pd.DataFrame) -> tuple["Directions", "Directions"]:
        """Return the directions of the metrics, and those of the data sets."""
        datasets = set(scores["dataset"].map(name_key)) - set(scores["metric"].map(name_key))

        def of_kind(is_dataset: bool) -> Directions:
            sides = self.higher, self.lower
            return Directions(
                *(
                    [name for name in side if (name_key(name) in datasets) == is_dataset]
                    for side in sides
                )
            )

        return of_kind(False), of_kind(True)

    def against(self, scores: pd.DataFrame, higher_is_better: dict[str, bool]) -> pd.Series:
        """Mark the scores of the named data sets whose direction is not that of their metric."""
        datasets = scores["dataset"].map(name_key)
        is_higher = scores["metric"].map(higher_is_better)
        is_said_lower = datasets.isin(list(map(name_key, self.lower)))
        is_said_higher = datasets.isin(list(map(name_key, self.higher)))
        return (is_higher & is_said_lower) | (~is_higher & is_said_higher)


def refuse_negated(scores: pd.DataFrame, higher_is_better: dict[str, bool], source: str) -> None:
    """Refuse an error that is below 0 throughout, since its lowest value would be the worst."""
    for metric, values in scores.groupby("metric")["value"]:
        is_error = name_key(metric) in _NEVER_NEGATIVE and not higher_is_better[metric]
        if is_error and values.max() <= 0 and values.min() < -1e-9:
            raise InputError(
                f"{source}: {metric} cannot be negative. These look like negated scores, as "
                "scikit-learn's scorers give them. Flip their sign, or give "
                f"{option('higher', metric)}."
            )


_TIMES = {"seconds", "time", "runtime"}


def refuse_mixed_scores(
    scores: pd.DataFrame, source: str, kept: list[str], are_datasets_named: bool
) -> None:
    """Refuse signs that one metric's scores are not all of one kind, unless the user has spoken."""
    for metric, own in scores.groupby("metric", sort=False):
        means = own.pivot_table("value", "dataset", "method", sort=False).dropna()
        # One method may well take a hundred times as long as another.
        is_time = not _TIMES.isdisjoint(re.findall("[a-z]+", str(metric).casefold()))
        doubts = [] if is_time else list(_mixed_units(means, kept))
        doubts += [] if are_datasets_named else _opposite_orders(means)
        if doubts:
            raise InputError(f"{source}: {doubts[0]}")


def _mixed_units(means: pd.DataFrame, kept: list[str]) -> Iterator[str]:
    methods = [name for name in means if name_key(name) not in map(name_key, kept)]
    for small, large in permutations(methods, 2):
        are_fractions = means[small].between(0, 1).all() and means[large].between(1, 100).all()
        if are_fractions and (means[large] / means[small]).between(30, 300).all():
            yield (
                f"The scores of {large} are about 100 times those of {small}. If the first are "
                "percentages and the second fractions, bring them to one unit. If they are in "
                f"one, give {option('keep', large)}."
            )
            return


def _opposite_orders(means: pd.DataFrame) -> Iterator[str]:
    """Chance seldom splits the data sets into two camps with exactly opposite views."""
    if len(means) < 4 or len(means.columns) < 3:
        return
    ranks = means.rank(axis=1).to_numpy() - (len(means.columns) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-12)
    correlations = ranks @ np.linalg.svd(ranks, full_matrices=False)[2][0]
    camps = [means.index[side * correlations > _CLEAR_CORRELATION] for side in (1, -1)]
    first, second = sorted(camps, key=lambda camp: means.index[0] not in camp)
    if min(len(first), len(second)) >= 2 and len(first) + len(second) >= 0.9 * len(means):
        yield (
            f"{listing(second)} rank the methods in the reverse order of {listing(first)}, as a "
            "loss beside an accuracy would. Say which way is better on those data sets, by naming "
            f"them too under {option('lower')} or {option('higher')}."
        )


# Put a comparison's files into a user's folder: ours are replaced or removed, and theirs are kept.
#
# The report ends in the checksum of each file that was written with it. That is how the next
# comparison knows them.

PAGE_TITLE = "Comparison of methods"
_REPORT = Path("report.html")


def deliver(draft: Path, folder: Path, inputs: Sequence[Path], force: bool) -> list[Path]:
    """Copy the finished draft into the folder.

    Return the files that were left in place of ours, as they were changed.
    """
    names = [path.relative_to(draft) for path in sorted(draft.glob("*/*"))]
    with (draft / _REPORT).open("ab") as report:
        report.writelines(_checksum_line(draft, name) for name in names)
    earlier_report = _earlier_report(folder)

    def is_ours(name: Path) -> bool:
        return bool(earlier_report) and (
            name == _REPORT or _checksum_line(folder, name) in earlier_report
        )

    def may_be_replaced(path: Path, name: Path) -> bool:
        return is_ours(name) or path.read_bytes() == (draft / name).read_bytes()

    names.append(_REPORT)
    outputs = {}
    for name in names:
        try:
            is_spare = partial(may_be_replaced, name=name)
            outputs[name] = Output(folder / name, "comparison", inputs, force, is_spare)
        except NotOurs:
            if not earlier_report:
                raise
    present = [
        path
        for kind in ("tables", "figures")
        for path in (folder / kind).glob("*")
        if path.is_file()
    ]
    for path in present:
        name = path.relative_to(folder)
        is_input = any(path.samefile(file) for file in inputs)
        if name not in names and is_ours(name) and not is_input:
            path.unlink()
    for name, output in outputs.items():
        output.write((draft / name).read_bytes())
    return [folder / name for name in names if name not in outputs]


def _earlier_report(folder: Path) -> bytes:
    """Return the report of an earlier comparison in this folder, or nothing."""
    content = (folder / _REPORT).read_bytes() if (folder / _REPORT).is_file() else b""
    is_ours = f"<title>{PAGE_TITLE} ".encode() in content and content.endswith(b" -->\n")
    return content if is_ours else b""


def _checksum_line(folder: Path, name: Path) -> bytes:
    return f"<!-- {sha256(folder / name)} {name.as_posix()} -->\n".encode(errors="replace")


# Rank and test a user's table of scores.

Names = str | Sequence[str]


@takes_reading_options(Scope.FILE)
def compare(
    scores: pd.DataFrame | str | Path | Sequence[str | Path],
    *,
    higher: Names = (),
    lower: Names = (),
    metric: str | None = None,
    methods: Names = (),
    control: str | None = None,
    references: Names = (),
    test: str = "bonferroni_dunn",
    alpha: float = 0.05,
    test_fraction: float | None = None,
    paired_test: str | None = None,
    drop_incomplete: bool = False,
    ignore: Names = (),
    keep: Names = (),
    method_column: str | None = None,
    dataset_column: str | None = None,
    split_column: Names = (),
    metric_column: str | None = None,
    score_column: str | None = None,
    transpose: bool = False,
    **options: Any,
) -> "ComparisonReport":
    """Rank methods over data sets and test their differences, as `cdlearn compare` does.

    The statistics are those of Demšar (2006), "Statistical comparisons of classifiers over multiple
    data sets".

    Parameters
    ----------
    scores : DataFrame, path or list of paths
        Long, with the columns dataset, method, metric, value and perhaps seed; or wide, with a
        column for each method. Of several files, each is one method unless it names its methods
        itself.
    higher, lower : list of str, default=()
        The metrics for which higher, or lower, is better. cdlearn's own metrics need neither. A
        data set may be named too, if its scores go the other way. They are then negated.
    metric : str or None, default=None
        The one metric to compare, or its name if the table gives none.
    methods : list of str, default=()
        The methods to compare. By default, all that the table has.
    control : str or None, default=None
        The method that the others are tested against. By default it is the first.
    references : list of str, default=()
        Methods to show but not to rank.
    test : {"bonferroni_dunn", "nemenyi", "wilcoxon_holm"}, default="bonferroni_dunn"
        The post-hoc test of the diagrams.
    alpha : float, default=0.05
        The level of all tests.
    test_fraction : float or None, default=None
        The share of the rows in a test split. The corrected paired test needs it, unless the splits
        are called folds or the file is an experiment's own scores.csv.
    paired_test : {"corrected", "plain"} or None, default=None
        The t-test by which to count the control's wins, ties and losses.
    drop_incomplete : bool, default=False
        Whether to leave out, and name, data sets with missing scores. Otherwise they are an error.
    ignore : list of str, default=()
        Columns or rows to leave out.
    keep : list of str, default=()
        Methods or data sets to rank, although they look like something else, such as a mean.
    method_column, dataset_column, metric_column, score_column : str or None, default=None
        The column of each role, where its name does not say so. The report's notes say which
        column was taken for what.
    split_column : list of str, default=()
        The columns that together name a split.
    transpose : bool, default=False
        Whether to swap what is taken for the methods and for the data sets.
    **options

    Returns
    -------
    ComparisonReport
        The ranks, tests, tables and figures.

    Examples
    --------
    >>> import cdlearn, pandas as pd
    >>> by_method = {"ours": [0.9, 0.8, 0.7], "theirs": [0.8, 0.9, 0.6]}
    >>> accuracy = pd.DataFrame(by_method, index=["iris", "wine", "glass"])
    >>> cdlearn.compare(accuracy, higher="accuracy").average_ranks.round(2)
    method    ours  theirs
    metric
    accuracy  1.33    1.67
    """
    _check_statistics(test, paired_test, alpha, test_fraction)
    directions = Directions(as_names(higher), as_names(lower))
    reading = replace(ReadOptions.from_keywords(options, Scope.FILE), ignore=as_names(ignore))
    known_metrics = {
        *HIGHER_IS_BETTER,
        *map(name_key, [*directions.named, *filter(None, [metric])]),
    }
    columns = {
        "method": method_column,
        "dataset": dataset_column,
        "metric": metric_column,
        "value": score_column,
    }
    named_columns = {role: [name] for role, name in columns.items() if name}
    if split_column:
        named_columns["seed"] = as_names(split_column)
    chosen = [*as_names(methods), *as_names(references)] if methods else []
    reader = ScoreReader(
        reading, known_metrics, named_columns, transpose, metric, chosen, as_names(keep)
    )
    if isinstance(scores, pd.DataFrame):
        files = []
        table = reader.read([scores])
    else:
        files = [Path(scores)] if isinstance(scores, str | os.PathLike) else list(map(Path, scores))
        table = reader.read(files)
    source = listing(files, 3) or str(DATA_FRAME)
    directions, of_datasets = directions.split(table)
    table = _without_partial_times(_with_metric(table, metric, directions), reader.notes)
    higher_is_better = directions.of(list(table["metric"].unique()), source)
    refuse_negated(table, higher_is_better, source)
    if (is_reversed := of_datasets.against(table, higher_is_better)).any():
        table = table.assign(value=table["value"].mask(is_reversed, -table["value"]))
        reader.notes.append(
            Note(
                "negated",
                "Negated, to go the same way as the others: "
                f"{listing(table['dataset'][is_reversed].unique())}.",
            )
        )
    companion = Companion.of(files)
    unranked = as_names(references)
    ranked = _ranked_methods(list(table["method"].unique()), unranked, control, source)
    table, dropped = _complete(source, table, drop_incomplete, reader.notes)
    design = Design(
        datasets=list(table["dataset"].unique()),
        ranked=ranked,
        references=unranked,
        higher_is_better=higher_is_better,
        main_metrics=list(higher_is_better),
        control=control or ranked[0],
        test=test,
        alpha=alpha,
        paired_test=paired_test,
        folds=companion.folds or reader.n_folds,
        titles=companion.titles,
    )
    refuse_mixed_scores(table, source, as_names(keep), bool(of_datasets.named))
    fraction = 1 / design.folds if test_fraction is None and design.folds else test_fraction
    fractions: dict[str, float | None] = dict.fromkeys(design.datasets, fraction)
    is_corrected = design.interval_test == "corrected" and (paired_test or not design.can_test)
    if companion.test_fractions and test_fraction is None:
        fractions |= companion.test_fractions
        reader.notes.append(
            Note("companion", "The titles and the sizes of the splits are from experiment.json.")
        )
    elif fraction is None and is_corrected and table["seed"].nunique() > 1:
        raise InputError(
            f"{source}: the corrected paired test needs the share of the rows in a test split. "
            f"Give {option('test_fraction', like='SHARE')}, such as 0.1 for ten folds."
        )
    comparison = Comparison(
        **vars(design), scores=table, summaries=summarise(table, design), test_fractions=fractions
    )
    doubts = [warning("incomplete", incomplete(dropped))] if dropped else []
    for doubt in doubts:
        warnings.warn(doubt, ComparisonWarning, stacklevel=2)
    return ComparisonReport(comparison, list(dict.fromkeys(reader.notes)), doubts, dropped, files)


@dataclass(frozen=True, repr=False, eq=False)
class ComparisonReport:
    """What `compare` returns: ranks, tests, tables and figures.

    Printing it gives what the command prints.

    Attributes
    ----------
    notes : list of Note
        How the scores were read.
    warnings : list of Note
        Which data sets were left out as incomplete, if any were.
    """

    _comparison: Comparison
    notes: list[Note]
    warnings: list[Note]
    _dropped: list[str]  # the data sets that were left out as incomplete
    _files: list[Path]

    @property
    def scores(self) -> pd.DataFrame:
        """The scores as understood, with the columns dataset, method, seed, metric and value."""
        return self._comparison.scores

    @property
    def ranks(self) -> pd.DataFrame:
        """The mean, std and rank of each method, for each data set and metric. Rank 1 is best."""
        return self._comparison.summaries

    @property
    def average_ranks(self) -> pd.DataFrame:
        """The mean rank over the data sets, by metric (rows) and method (columns)."""
        comparison = self._comparison
        by_metric = {metric: comparison.ranks(metric).mean() for metric in comparison.metrics}
        return pd.DataFrame(by_metric).T.rename_axis(index="metric")

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The data of each table that `save` writes, by its name, such as "friedman"."""
        with np.errstate(invalid="ignore"):  # infinite scores have no spread
            return {
                item.name: item.make(self._comparison).data
                for item in self._exhibits
                if item.kind == "table"
            }

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Each figure that `save` writes, by its name, such as "cd_kl".

        They are Matplotlib figures.
        """
        with styled(), np.errstate(invalid="ignore"):
            return {
                item.name: item.make(self._comparison).canvas
                for item in self._exhibits
                if item.kind == "figure"
            }

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write report.html, the tables as CSV, Markdown and LaTeX, and the figures as PNG and PDF.

        Parameters
        ----------
        folder : str or Path
            An earlier comparison's files there are replaced, or removed if this one has no such
            file. Any that somebody has changed are kept, with a warning.
        force : bool, default=False
            Whether to replace those too, and any other file that is in the way.
        """
        comparison = self._comparison
        with TemporaryDirectory() as scratch, np.errstate(invalid="ignore"):
            draft = Path(scratch)
            fragments = {
                item: write_exhibit(item, comparison, draft, comparison, self._dropped)
                for item in self._exhibits
            }
            write_page(
                draft,
                joined(comparison_sections(comparison)),
                fragments,
                findings(comparison),
                title=PAGE_TITLE,
                about=" ".join([self._about, *self._note_lines]),
                warning=" ".join(self._warning_lines),
                footer="",
            )
            kept = deliver(draft, Path(folder), self._files, force)
        if kept:
            warnings.warn(
                warning(
                    "edits-kept",
                    "These may hold edits, so they were kept, and are not of this comparison: "
                    f"{listing(kept)}. Give {option('force', True)} to replace them.",
                    option="force",
                ),
                stacklevel=2,
            )

    @property
    def _exhibits(self) -> list[Exhibit]:
        return [
            item
            for items in joined(comparison_sections(self._comparison)).values()
            for item in items
        ]

    @property
    def _about(self) -> str:
        comparison = self._comparison
        source = f", from {listing(file.name for file in self._files)}" if self._files else ""
        about = f"{len(comparison.ranked)} methods on {len(comparison.datasets)} data sets{source}."
        if not comparison.can_test:
            about += (
                " A Friedman test needs several data sets, so paired intervals are given instead."
            )
        return about

    @property
    def _note_lines(self) -> list[str]:
        return [note.line for note in self.notes]

    @property
    def _warning_lines(self) -> list[str]:
        return [note.line for note in self.warnings]

    def __repr__(self) -> str:
        headline = tables.average_ranks if self._comparison.can_test else tables.paired_differences
        with np.errstate(invalid="ignore"):
            return "\n".join(
                [
                    self._about,
                    *self._note_lines,
                    *self._warning_lines,
                    headline(self._comparison).text(),
                ]
            )


def _check_statistics(
    test: str, paired_test: str | None, alpha: float, test_fraction: float | None
) -> None:
    if test not in TESTS:
        raise InputError(f"Unknown test '{test}'. {suggestion(test, TESTS)}")
    if paired_test not in (None, *PAIRED_TESTS):
        raise InputError(
            f"{option('paired_test')} must be corrected or plain; got '{paired_test}'."
        )
    if not (0 < alpha < 1 and 0 <= (test_fraction or 0) < 1):
        raise InputError(
            f"{option('alpha')} and {option('test_fraction')} must lie between 0 and 1."
        )


def _with_metric(scores: pd.DataFrame, metric: str | None, directions: Directions) -> pd.DataFrame:
    """Keep only the chosen metric, or give its name to scores that have none."""
    named = [metric] if metric else directions.named
    if len(named) == 1 and (scores["metric"] == UNNAMED_METRIC).all():
        return scores.assign(metric=named[0])
    if metric is None:
        return scores
    chosen = scores[scores["metric"].map(name_key) == name_key(metric)]
    if chosen.empty:
        raise InputError(
            f"No metric is named '{metric}'. {suggestion(metric, scores['metric'].unique())}"
        )
    return chosen


def _without_partial_times(scores: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Leave an experiment's times out if some methods have none, as those with reused scores."""
    counts = scores["metric"].value_counts()
    if counts.get(SECONDS, counts.max()) == counts.max():
        return scores
    notes.append(Note("partial-times", f"Left out, as some methods have none: {SECONDS}."))
    return scores[scores["metric"] != SECONDS]


def _ranked_methods(
    methods: list[str], references: list[str], control: str | None, source: str
) -> list[str]:
    def refuse_unknown(name: str, known: list[str]) -> None:
        if name not in known:
            raise InputError(
                f"{source} has no such method to use: '{name}'. {suggestion(name, known)}"
            )

    for name in references:
        refuse_unknown(name, methods)
    ranked = [method for method in methods if method not in references]
    if control is not None:
        refuse_unknown(control, ranked)
    if len(ranked) < 2:
        raise InputError(
            f"{source}: a comparison needs two methods or more; found {listing(ranked) or 'none'}."
        )
    return ranked


def _complete(
    source: str, scores: pd.DataFrame, drop: bool, notes: list[Note]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the scores of the complete data sets, and what each of the others lacks.

    Every method needs every metric on every seed that its data set has.
    """
    expected = scores[["dataset", "seed"]].drop_duplicates()
    for column in ("method", "metric"):
        expected = expected.merge(scores[[column]].drop_duplicates(), how="cross")
    cells = expected.merge(scores, how="left")
    gaps = cells[cells["value"].isna()]
    seeded = scores["seed"].nunique() > 1
    places = [
        f"{c.method} on {c.dataset} ({c.metric}{f', seed {c.seed}' if seeded else ''})"
        for c in gaps.itertuples()
    ]
    kept = scores[~scores["dataset"].isin(gaps["dataset"])]
    if places and (not drop or kept.empty):
        if kept.empty:
            advice = ""
        else:
            advice = (
                f" Fill them in, or give {option('drop_incomplete', True)} to leave those data "
                "sets out."
            )
        raise InputError(
            (
                f"{source}: {len(places)} scores are missing: {listing(places)}.{advice} "
                f"{' '.join(notes)}"
            ).strip()
        )
    return kept, [
        f"{dataset} (no score for {listing(group['method'].unique())})"
        for dataset, group in gaps.groupby("dataset", sort=False)
    ]
