"""A draft of a paper's experiments section, with its appendix and its references."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from cdlearn._utils.escaping import latex
from cdlearn.comparison import tables
from cdlearn.comparison.contents import file_stems
from cdlearn.comparison.design import TESTS
from cdlearn.comparison.report import findings, incomplete, latex_titles
from cdlearn.comparison.scores import Comparison
from cdlearn.comparison.tables import by_which_test
from cdlearn.errors import counted, in_a_sentence
from cdlearn.experiment.exhibits.sources import (
    OF_METRICS,
    OF_TESTS,
    of_dataset,
    of_method,
    on_implementations,
)
from cdlearn.experiment.exhibits.studies import (
    CONVERGENCE_TITLE,
    ablation_findings,
    robustness_findings,
    sweep_findings,
)
from cdlearn.experiment.facts import Facts
from cdlearn.experiment.results import Results
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.studies import ABLATION, ROBUSTNESS
from cdlearn.render.bibliography import bibtex, cite
from cdlearn.render.table import Table
from cdlearn.render.table import latex as latex_table
from cdlearn.training.criterion import UserMetric

# The set-up of an experiments section in words, as LaTeX.


def _on_data(experiment: Experiment, comparison: Comparison, facts: Facts) -> str:
    """Say which data sets were used, how they were split, and what the methods saw of them."""
    by_source = defaultdict(list)
    for name, source in experiment.datasets.items():
        by_source[of_dataset(source)].append(
            _title(comparison, name, comparison.titles.dataset(name))
        )
    names = "; ".join(in_a_sentence(titles) + cite(*keys) for keys, titles in by_source.items())
    if comparison.folds:
        repeats = f", repeated {experiment.seeds} times" if experiment.seeds > 1 else ""
        splits = f"{comparison.folds}-fold cross-validation{repeats}"
    else:
        splits = (
            f"{counted(experiment.seeds, 'random split')} with {experiment.test_fraction:.0%} "
            "held out"
        )
    evaluation = (
        f"Sets that have no split of their own are evaluated by {splits}. All methods share the "
        "same splits."
    )
    # A protocol with splits of its own says in its caption what they are.
    if not experiment.has_usual_splits:
        evaluation = ""
    remarks = [evaluation, facts.parted_groups, comparison.note, incomplete(experiment.missing)]
    return (
        rf"\paragraph{{Data.}} We use {counted(len(comparison.datasets), 'data set')} "
        rf"(Table~\ref{{tab:datasets}}): {names}. {latex(' '.join(filter(None, remarks)))}"
    )


def _on_methods(experiment: Experiment, comparison: Comparison, has_grids: bool) -> str:
    """Say which methods were compared, and how their settings were chosen."""

    def cited(names: list[str]) -> str:
        return in_a_sentence(
            [
                _title(comparison, name, comparison.titles.method(name))
                + cite(of_method(experiment.methods[name]))
                for name in names
            ]
        )

    rivals = [name for name in comparison.rivals if name in comparison.ranked]
    text = rf"\paragraph{{Methods.}} We compare {cited([comparison.control])} "
    text += f"with {cited(rivals or comparison.rivals)}. "
    if rivals and comparison.references:
        text += f"Shown but not ranked: {cited(comparison.references)}. "
    text += latex(on_implementations(experiment))
    if not has_grids:
        return text
    criteria = {name: experiment.methods[name].spec.criterion for name in comparison.methods}
    others = [
        f"{own.title} for {comparison.titles.method(name)}" for name, own in criteria.items() if own
    ]
    by = latex(f"KL (but {in_a_sentence(others)})" if others else "KL")
    text += (
        r" Settings that are searched (Table~\ref{tab:search_grids}) are chosen anew on every "
        f"split, by {by} on a fifth of its training rows"
    )
    if experiment.tuning_budget is not None:
        text += f", with at most {counted(experiment.tuning_budget, 'trial fit')} for each method"
    return f"{text}."


def _on_implementation(facts: Facts) -> str:
    """Give the settings of the user's methods, the hardware and the versions."""
    return (
        rf"\paragraph{{Implementation.}} {latex(facts.own_methods)} All experiments were run with "
        f"cdlearn{cite('cdlearn')}. {latex(facts.machines)}"
    ).strip()


def _on_metrics(experiment: Experiment, comparison: Comparison) -> str:
    """Say which metrics are reported."""
    names = []
    sources = []
    for metric in comparison.main_metrics:
        title = _title(comparison, metric, comparison.titles.metric(metric))
        arrow = " ↑" if comparison.higher_is_better[metric] else " ↓"
        names.append(f"{title}~{latex(arrow)}")
        if not isinstance(experiment.metrics[metric].function, UserMetric):
            sources.append(OF_METRICS.get(metric))
    rows = "recovered" if experiment.protocol.recovers else "test"
    return (
        rf"\paragraph{{Metrics.}} We report {in_a_sentence(names)}{cite(*sources)}, each "
        f"computed on the {rows} rows. An arrow points to the better side."
    )


def _on_tests(comparison: Comparison) -> str:
    """Say by which tests the methods are compared."""
    test, _, remarks = latex(by_which_test(comparison)).partition(". ")
    source = cite("nadeau2003") if comparison.paired_test == "corrected" else ""
    text = (
        rf"\paragraph{{Tests.}} On one data set, a win or a loss is a difference "
        f"{test.removesuffix('.')}{source}. {remarks}"
    ).strip()
    if not comparison.paired_test:
        text = r"\paragraph{Tests.} No test is made within a data set."
    if comparison.can_test:
        text += (
            f" Over all sets, we test the average ranks by Friedman's test{cite('demsar2006')}, "
            f"and then by the {TESTS[comparison.test]} "
            f"test{cite(*OF_TESTS[comparison.test])}."
        )
    return text


def _title(comparison: Comparison, name: str, title: str) -> str:
    return comparison.style.latex_titles.get(name) or latex(title)


_HOW_TO_USE = (
    r"% Needs \usepackage{booktabs,graphicx} and \bibliography{references}. Copy the PDF files of "
    "figures/ to a folder figures/ beside your paper."
)


class Draft(NamedTuple):
    """The texts of experiments_section.tex, experiments_appendix.tex and references.bib."""

    section: str
    appendix: str
    references: str


def draft(results: Results, comparison: Comparison, captions: Mapping[str, str]) -> Draft:
    """Write the section. Its tables are copied in, so it needs only the figures beside it.

    `captions` has the title and caption of each figure, by its name.
    """
    writer = _Writer(results, comparison, captions)
    section = "\n\n".join(filter(None, writer.section())) + "\n"
    appendix = "\n\n".join(filter(None, writer.appendix())) + "\n"
    return Draft(section, appendix, bibtex([section, appendix]))


@dataclass(frozen=True)
class _Writer:
    results: Results
    comparison: Comparison
    captions: Mapping[str, str]

    @cached_property
    def _facts(self) -> Facts:
        return Facts.stored(self.results.layout)

    @property
    def _stems(self) -> dict[str, str]:
        """The names of the files of each shown metric, with the lead metric first."""
        comparison = self.comparison
        shown = tables.shown_of(comparison.main_metrics, comparison.style.metrics)
        shown.sort(key=lambda metric: metric != comparison.lead_metric)
        return {metric: file_stems(comparison)[metric] for metric in shown}

    @property
    def _unannotated(self) -> Comparison:
        """The comparison on its main metrics, without the note that the set-up gives once."""
        comparison = self.comparison
        directions = {name: comparison.higher_is_better[name] for name in comparison.main_metrics}
        return replace(comparison, higher_is_better=directions, note="")

    def section(self) -> Iterator[str]:
        experiment = self.results.experiment
        comparison = self.comparison
        is_compact = comparison.style.compact
        metrics = list(self._stems)[:1] if is_compact else list(self._stems)
        yield from (_HOW_TO_USE, r"\section{Experiments}", r"\subsection{Set-up}")
        yield _on_data(experiment, comparison, self._facts)
        yield _on_methods(experiment, comparison, self._has_grids)
        yield _on_implementation(self._facts)
        yield _on_metrics(experiment, comparison)
        yield _on_tests(comparison)
        if not is_compact:
            yield from self._set_up_tables()
        yield r"\subsection{Results}"
        scores = _tables([f"results_{self._stems[metric]}" for metric in metrics])
        text = f"The scores are in {scores}, and the average ranks in {_tables(['average_ranks'])}"
        if comparison.can_test:
            text += r" and Figure~\ref{fig:ranks}"
        if is_compact:
            text += ". The appendix has the further tables"
        yield f"{text}. {latex(' '.join(findings(comparison)))}"
        yield from self._score_tables(metrics)
        yield self._set(tables.average_ranks(self._unannotated), "average_ranks")
        if not is_compact:
            yield from self._test_tables()
        yield self._diagrams(metrics, "ranks")
        yield from self._studies()

    def appendix(self) -> Iterator[str]:
        yield r"% To follow \appendix, in the document that holds experiments_section.tex."
        yield r"\section{Further results}"
        further = list(self._stems)[1:]
        if self.comparison.style.compact:
            text = f"{_tables(['datasets'])} describes the data sets."
            if self.comparison.paired_test:
                text += f" {_tables(['win_tie_loss'])} counts the wins, ties and losses."
            if further:
                names = [f"results_{self._stems[metric]}" for metric in further]
                text += f" The scores of the other metrics are in {_tables(names)}."
            yield text
            yield from self._set_up_tables()
            yield from self._test_tables()
            yield from self._score_tables(further)
            yield self._diagrams(further, "further_ranks")
        if ROBUSTNESS in self.results.experiment.studies:
            yield f"{_tables([ROBUSTNESS])} sums up the study of robustness."
            yield self._stored(ROBUSTNESS)
        times = tables.running_time(self.comparison)
        if times.rows:
            yield f"{_tables(['running_time'])} gives the running times."
            yield self._set(times, "running_time")
        if self._has_grids:
            yield f"{_tables(['settings'])} gives the settings that were chosen on each data set."
            yield self._stored("settings")

    @property
    def _has_grids(self) -> bool:
        methods = self.results.experiment.methods
        return any(methods[name].spec.grid for name in self.comparison.methods)

    def _set_up_tables(self) -> Iterator[str]:
        yield self._stored("datasets")
        if self._has_grids:
            yield self._stored("search_grids")

    def _score_tables(self, metrics: list[str]) -> Iterator[str]:
        """Only the lead metric's table explains the marks."""
        lead = next(iter(self._stems))
        for metric in metrics:
            table = tables.one_metric(self._unannotated, metric)
            if metric == lead:
                table.caption += self._facts.reuse
            else:
                lead_title = self.comparison.titles.metric(lead)
                table.caption = (
                    f"{table.caption.partition('. ')[0]}. Marks are as for {lead_title}."
                )
            yield self._set(table, f"results_{self._stems[metric]}")

    def _test_tables(self) -> Iterator[str]:
        if self.comparison.paired_test:
            table = tables.win_tie_loss(self._unannotated)
            table.caption = table.caption.partition(" A win or a loss")[0]
            yield self._set(table, "win_tie_loss")
        if self.comparison.can_test:
            yield self._set(tables.friedman(self._unannotated), "friedman")

    def _studies(self) -> Iterator[str]:
        studies = self.results.experiment.studies
        if ABLATION in studies:
            yield r"\subsection{Ablation}"
            yield f"{_tables([ABLATION])} shows what each part of the method adds. " + latex(
                ablation_findings(self.results, ABLATION)
            )
            yield self._stored(ABLATION)
        if ROBUSTNESS in studies:
            kinds = studies[ROBUSTNESS].values_of("damage")
            parts = {
                "noise": "add noise to the degrees",
                "missing": f"hide some of the degrees{cite('xu2017')}",
                "fraction": "keep only a share of the rows",
            }
            steps = [rf"{parts[kind]} (Figure~\ref{{fig:robustness_{kind}}})" for kind in kinds]
            yield r"\subsection{Robustness}"
            yield f"In the training data, we {in_a_sentence(steps)}, one at a time. " + latex(
                robustness_findings(self.results, ROBUSTNESS)
            )
            yield from (self._figure(f"robustness_{kind}") for kind in kinds)
        if sweeps := [name for name in studies if name.startswith("sweep")]:
            yield r"\subsection{Sensitivity to settings}"
            for name in sweeps:
                title = latex(self.captions[name].partition(". ")[0])
                yield rf"Figure~\ref{{fig:{name}}} shows {title}. " + latex(
                    sweep_findings(self.results, name)
                )
                yield self._figure(name, "figure*" if name == "sweep" else "figure")
        if self.captions.get("convergence", "").startswith(CONVERGENCE_TITLE):
            yield r"\subsection{Convergence}"
            yield r"Figure~\ref{fig:convergence} shows the loss during training. " + latex(
                self._facts.convergence
            )
            yield self._figure("convergence")

    def _set(self, table: Table, name: str) -> str:
        return latex_table(table, name, latex_titles(self.comparison)).strip()

    def _stored(self, name: str) -> str:
        path = self.results.layout.root / f"tables/{name}.tex"
        text = path.read_text(encoding="utf-8").strip()
        if not self.comparison.style.bare:
            return text
        caption = rf"\caption{{{latex(name)}}}\label{{tab:{name}}}"
        return "\n".join([r"\begin{table*}[tp]\centering", caption, text, r"\end{table*}"])

    def _figure(self, name: str, environment: str = "figure") -> str:
        size = r"width=\linewidth,height=0.8\textheight,keepaspectratio"
        picture = rf"\includegraphics[{size}]{{figures/{name}.pdf}}"
        return _float(environment, [picture], self.captions[name], name)

    def _diagrams(self, metrics: list[str], label: str) -> str:
        comparison = self.comparison
        if not comparison.can_test or not metrics:
            return ""
        width = r"\linewidth" if len(metrics) == 1 else r"0.49\linewidth"
        pictures = [
            rf"\includegraphics[width={width}]{{figures/cd_{self._stems[metric]}.pdf}}"
            for metric in metrics
        ]
        reading = "reaches one critical difference either side of the control"
        if comparison.test != "bonferroni_dunn":
            reading = "joins methods among which no two differ significantly"
        caption = (
            f"Average ranks, best on the left. By the {TESTS[comparison.test]} test, a bar "
            f"{reading}."
        )
        if len(pictures) == 1:
            return _float("figure", pictures, caption, label)
        # A page has room for six.
        pages = [pictures[start : start + 6] for start in range(0, len(pictures), 6)]
        floats = [_float("figure*", pages[0], caption, label)]
        for number, page in enumerate(pages[1:], 2):
            floats.append(
                _float("figure*", page, "Average ranks (continued).", f"{label}_{number}")
            )
        return "\n".join(floats)


def _float(environment: str, pictures: list[str], caption: str, label: str) -> str:
    lines = [
        rf"\begin{{{environment}}}[tp]\centering",
        *pictures,
        rf"\caption{{{latex(caption)}}}\label{{fig:{label}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines)


def _tables(names: list[str]) -> str:
    first, last = (rf"\ref{{tab:{name}}}" for name in (names[0], names[-1]))
    return f"Table~{first}" if len(names) == 1 else f"Tables~{first}--{last}"
