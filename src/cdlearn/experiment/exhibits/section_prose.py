"""The set-up of an experiments section in words, as LaTeX."""

from collections import defaultdict

from cdlearn._utils.escaping import latex
from cdlearn.comparison.design import TESTS
from cdlearn.comparison.exhibits.score_tables import by_which_test
from cdlearn.comparison.report_files import incomplete
from cdlearn.comparison.scores import Comparison
from cdlearn.errors import counted, in_a_sentence
from cdlearn.experiment.exhibits import citations
from cdlearn.experiment.exhibits.citations import cite
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.user_metric import UserMetric


def data(experiment: Experiment, comparison: Comparison) -> str:
    """Say which data sets were used, how they were split, and what the methods saw of them."""
    by_source = defaultdict(list)
    for name, source in experiment.datasets.items():
        by_source[citations.of_dataset(source)].append(
            _title(comparison, name, comparison.titles.dataset(name))
        )
    names = "; ".join(in_a_sentence(titles) + cite(key) for key, titles in by_source.items())
    if comparison.folds:
        repeats = f", repeated {experiment.seeds} times" if experiment.seeds > 1 else ""
        splits = f"{comparison.folds}-fold cross-validation{repeats}"
    else:
        splits = (
            f"{counted(experiment.seeds, 'random split')} with {experiment.test_fraction:.0%} "
            "held out"
        )
    return (
        rf"\paragraph{{Data.}} We use {counted(len(comparison.datasets), 'data set')} "
        rf"(Table~\ref{{tab:datasets}}): {names}. "
    ) + latex(
        f"Sets that have no split of their own are evaluated by {splits}. All methods share "
        f"the same splits. {comparison.note} {incomplete(experiment.missing)}"
    )


def methods(experiment: Experiment, comparison: Comparison, has_grids: bool) -> str:
    """Say which methods were compared, and how their settings were chosen."""

    def cited(names: list[str]) -> str:
        return in_a_sentence(
            [
                _title(comparison, name, comparison.titles.method(name))
                + cite(citations.of_method(experiment.methods[name]))
                for name in names
            ]
        )

    rivals = [name for name in comparison.rivals if name in comparison.ranked]
    text = rf"\paragraph{{Methods.}} We compare {cited([comparison.control])} "
    text += f"with {cited(rivals or comparison.rivals)}. "
    if rivals and comparison.references:
        text += f"Shown but not ranked: {cited(comparison.references)}. "
    text += f"All experiments were run with cdlearn{cite('cdlearn')}."
    if not has_grids:
        return text
    text += (
        r" Settings that are searched (Table~\ref{tab:search_grids}) are chosen anew on every "
        "split, by KL on a fifth of its training rows"
    )
    if experiment.tuning_budget is not None:
        text += f", with at most {counted(experiment.tuning_budget, 'trial fit')} for each method"
    return f"{text}."


def metrics(experiment: Experiment, comparison: Comparison) -> str:
    """Say which metrics are reported."""
    names = []
    sources = []
    for metric in comparison.main_metrics:
        title = _title(comparison, metric, comparison.titles.metric(metric))
        arrow = " ↑" if comparison.higher_is_better[metric] else " ↓"
        names.append(f"{title}~{latex(arrow)}")
        if not isinstance(experiment.metrics[metric].function, UserMetric):
            sources.append(citations.OF_METRICS.get(metric))
    return (
        rf"\paragraph{{Metrics.}} We report {in_a_sentence(names)}{cite(*sources)}, each "
        "computed on the test rows. An arrow points to the better side."
    )


def tests(comparison: Comparison) -> str:
    """Say by which tests the methods are compared."""
    test, _, remarks = latex(by_which_test(comparison)).partition(". ")
    source = cite("nadeau2003") if comparison.paired_test == "corrected" else ""
    text = (
        rf"\paragraph{{Tests.}} On one data set, a win or a loss is a difference "
        f"{test.removesuffix('.')}{source}. {remarks}"
    ).strip()
    if comparison.can_test:
        text += (
            f" Over all sets, we test the average ranks by Friedman's test{cite('demsar2006')}, "
            f"and then by the {TESTS[comparison.test]} "
            f"test{cite(*citations.OF_TESTS[comparison.test])}."
        )
    return text


def _title(comparison: Comparison, name: str, title: str) -> str:
    return comparison.style.latex_titles.get(name) or latex(title)
