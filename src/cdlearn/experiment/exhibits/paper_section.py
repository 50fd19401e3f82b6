"""A draft of a paper's experiments section: the set-up and findings in words, with the tables and
diagrams.
"""

from collections.abc import Iterator

from cdlearn._utils.escaping import latex
from cdlearn.comparison.contents import file_stems
from cdlearn.comparison.design import TESTS
from cdlearn.comparison.exhibits.findings import findings
from cdlearn.comparison.exhibits.score_tables import by_which_test, shown_of
from cdlearn.comparison.report_files import incomplete
from cdlearn.comparison.scores import Comparison
from cdlearn.errors import counted
from cdlearn.experiment.settings import Experiment


def experiments_section(experiment: Experiment, comparison: Comparison) -> str:
    """The tables are copied in, so that the file needs only the diagrams beside it."""
    stems = file_stems(comparison)
    stems = {
        metric: stems[metric]
        for metric in shown_of(comparison.main_metrics, comparison.style.metrics)
    }
    by_metric = [f"results_{stem}" for stem in stems.values()]
    summaries = ["win_tie_loss", "average_ranks", *(["friedman"] if comparison.can_test else [])]
    parts = [
        r"% Needs \usepackage{booktabs,graphicx}. "
        "Copy figures/cd_*.pdf to a folder figures/ beside your paper.",
        r"\section{Experiments}",
        r"\subsection{Set-up}",
        *_set_up(experiment, comparison),
        r"\subsection{Results}",
        (
            f"The scores are in {_references(by_metric)}, and are summed up in "
            f"{_references(summaries)}. "
        )
        + latex(f"A win or a loss is a difference {by_which_test(comparison)}"),
        latex(" ".join(findings(comparison))),
        *(_table(experiment, name) for name in ["datasets", *by_metric, *summaries]),
        *([_diagrams(comparison, list(stems.values()))] if comparison.can_test else []),
    ]
    return "\n\n".join(parts) + "\n"


def _set_up(experiment: Experiment, comparison: Comparison) -> Iterator[str]:
    titles = comparison.titles
    if comparison.folds:
        repeats = f", repeated {experiment.seeds} times" if experiment.seeds > 1 else ""
        splits = f"{comparison.folds}-fold cross-validation{repeats}"
    else:
        splits = (
            f"{counted(experiment.seeds, 'random split')} with {experiment.test_fraction:.0%} "
            "held out"
        )
    yield (
        rf"\paragraph{{Data.}} We use {counted(len(comparison.datasets), 'data set')} "
        f"({_references(['datasets'])}). "
        + latex(
            f"Sets that have no split of their own are evaluated by {splits}. All methods share "
            f"the same splits. {comparison.note} {incomplete(experiment.missing)}"
        )
    )
    methods = f"We compare {titles.method(comparison.control)} with "
    methods += f"{_and([titles.method(rival) for rival in comparison.rivals])}."
    if comparison.references:
        methods += f" Not ranked: {_and([titles.method(name) for name in comparison.references])}."
    methods += (
        " Settings that are searched are chosen anew on every split, by KL on a fifth of its "
        "training rows"
    )
    if experiment.tuning_budget is not None:
        methods += (
            f", with at most {counted(experiment.tuning_budget, 'trial fit')} for each method"
        )
    yield r"\paragraph{Methods.} " + latex(f"{methods}.")
    metrics = [
        titles.metric(metric, comparison.higher_is_better[metric])
        for metric in comparison.main_metrics
    ]
    yield r"\paragraph{Metrics.} " + latex(
        f"We report {_and(metrics)}, each averaged over the test rows. An arrow points to the "
        "better side."
    )


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _references(tables: list[str]) -> str:
    first, last = (rf"\ref{{tab:{name}}}" for name in (tables[0], tables[-1]))
    return f"Table~{first}" if len(tables) == 1 else f"Tables~{first}--{last}"


def _table(experiment: Experiment, name: str) -> str:
    text = (experiment.layout.root / f"tables/{name}.tex").read_text(encoding="utf-8").strip()
    if not experiment.design.style.bare:
        return text
    caption = rf"\caption{{{latex(name)}}}\label{{tab:{name}}}"
    return "\n".join([r"\begin{table*}[tp]\centering", caption, text, r"\end{table*}"])


def _diagrams(comparison: Comparison, stems: list[str]) -> str:
    pictures = [
        rf"\includegraphics[width=0.49\linewidth]{{figures/cd_{stem}.pdf}}" for stem in stems
    ]
    reading = "reaches one critical difference either side of the control"
    if comparison.test != "bonferroni_dunn":
        reading = "joins methods among which no two differ significantly"
    caption = (
        f"Average ranks, best on the left. By the {TESTS[comparison.test]} test, a bar {reading}."
    )
    lines = [
        r"\begin{figure*}[tp]\centering",
        *pictures,
        rf"\caption{{{latex(caption)}}}\label{{fig:ranks}}",
    ]
    return "\n".join([*lines, r"\end{figure*}"])
