"""What a comparison found, in a few sentences computed from its scores."""

from cdlearn.comparison import ranks
from cdlearn.comparison.design import TESTS
from cdlearn.comparison.exhibits.wins import counts
from cdlearn.comparison.scores import Comparison
from cdlearn.errors import counted, in_a_sentence, listing
from cdlearn.render.table import number


def findings(comparison: Comparison) -> list[str]:
    """Say who leads, whether that is significant, and whether anybody beats the training mean."""
    if len(comparison.ranked) < 2 or not comparison.can_test:
        return [_best_score(comparison)]
    return [
        _leaders(comparison),
        _significance(comparison),
        *_wins(comparison),
        *_references(comparison),
    ]


def _best_score(comparison: Comparison) -> str:
    metric = comparison.lead_metric
    titles = comparison.titles
    means = comparison.summary(metric).mean()
    best = means.max() if comparison.higher_is_better[metric] else means.min()
    where = listing(map(titles.dataset, comparison.datasets), 4)
    who = listing(map(titles.method, means.index[means == best]))
    return f"On {where}, the best mean {titles.metric(metric)} is {number(best)}, from {who}."


def _leaders(comparison: Comparison) -> str:
    titles = comparison.titles
    metrics_of: dict[str, list[str]] = {}
    for metric in comparison.main_metrics:
        averages = comparison.ranks(metric).mean()
        leaders = in_a_sentence(
            [titles.method(name) for name in averages.index[averages == averages.min()]]
        )
        metrics_of.setdefault(leaders, []).append(f"{titles.metric(metric)} ({averages.min():.2f})")
    parts = "; ".join(
        f"{leaders} on {in_a_sentence(metrics)}" for leaders, metrics in metrics_of.items()
    )
    field = f"{len(comparison.ranked)} methods on {len(comparison.datasets)} data sets"
    return f"Of {field}, the best average rank goes to {parts}."


def _significance(comparison: Comparison) -> str:
    metric = comparison.lead_metric
    titles = comparison.titles
    control = comparison.control
    averages = comparison.ranks(metric).mean()
    opening = (
        f"On {titles.metric(metric)}, {titles.method(control)} has an average rank of "
        f"{averages[control]:.2f}"
    )
    if ranks.friedman_p(comparison.ranks(metric))[0] >= comparison.alpha:
        return (
            f"{opening}. Friedman's test finds no difference among the methods at level "
            f"{comparison.alpha:g}."
        )
    pairs = comparison.post_hoc(metric, comparison.test).pairs.query("differs")
    others = [
        *pairs.loc[pairs["first"] == control, "second"],
        *pairs.loc[pairs["second"] == control, "first"],
    ]
    beaten = in_a_sentence(
        [titles.method(name) for name in others if averages[name] > averages[control]]
    )
    ahead = in_a_sentence(
        [titles.method(name) for name in others if averages[name] < averages[control]]
    )
    verdict = f"is better than {beaten or 'no other method'}, and worse than {ahead or 'none'}"
    if not others:
        verdict = "differs from no other method"
    return (
        f"{opening}. By the {TESTS[comparison.test]} test at level {comparison.alpha:g}, it "
        f"{verdict}."
    )


def _wins(comparison: Comparison) -> list[str]:
    if not comparison.paired_test:
        return []
    metric = comparison.lead_metric
    titles = comparison.titles
    rivals = [method for method in comparison.rivals if method in comparison.ranked]
    win, tie, loss = counts(comparison, metric).loc[rivals].sum()
    if not win + tie + loss:
        return []
    return [
        f"Set by set, against each other ranked method on {titles.metric(metric)}, "
        f"{titles.method(comparison.control)} wins {counted(win, 'comparison')}, ties {tie} and "
        f"loses {loss} by the {comparison.paired_test} paired t-test."
    ]


def _references(comparison: Comparison) -> list[str]:
    """Whether the ranked methods learned anything at all."""
    if "train_mean" not in comparison.references:
        return []
    metric = comparison.lead_metric
    titles = comparison.titles
    averages = comparison.ranks(metric).mean()
    leader = averages.idxmin()
    losses = comparison.summary(metric) * (-1 if comparison.higher_is_better[metric] else 1)
    wins = (losses[leader] < losses["train_mean"]).sum()
    return [
        f"{titles.method(leader)}, with the best average rank on {titles.metric(metric)}, beats "
        f"the training mean, which ignores the features, on {wins} of {len(comparison.datasets)} "
        "data sets."
    ]
