"""The audit: what CDL-LD's background depends on, the bound, the printed statistics and the released file."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cdlearn.evaluation import bound, ranks
from cdlearn.evaluation.comparison import Comparison
from cdlearn.evaluation.protocol import append_noisy_truth, truth
from cdlearn.evaluation.results import Results
from cdlearn.evaluation.scoring import score
from cdlearn.metrics import HIGHER_IS_BETTER
from cdlearn.reporting.figure import COLOURS, GREY, INK, Figure, panels, plain_log_ticks, title_panel
from cdlearn.reporting.names import METRIC_TITLES, Names
from cdlearn.reporting.printed import (
    DATASET_TITLES,
    METHOD_TITLES,
    METRICS,
    N_RANKED_DATASETS,
    printed,
    printed_average_ranks,
)
from cdlearn.reporting.sections import Items
from cdlearn.reporting.table import Table

_UNTRAINED = 1 / (1 + np.log(2))


def audit_sections(results: Results, comparison: Comparison) -> dict[str, Items]:
    names, datasets = Names.of(comparison), results.config["datasets"]
    sweeps = {name: pd.read_csv(results.layout.sweep(name)) for name in datasets if results.layout.sweep(name).exists()}
    files: Items = [_misalignment(results)] if {"sja_c", "sja_c_released"} <= set(datasets) else []
    return {
        "What sets the background": [_sweep_figure(results, sweeps, names), _sweep_table(sweeps, names)]
        if sweeps
        else [],
        "The released recipe": [_released(comparison, names), _perfect_baseline(results, names), *files],
        "The generalisation bound": [
            *([_bound(results, sweeps, names)] if sweeps else []),
            _counter_examples(),
        ],
        "The printed statistics": [_printed_friedman(names), _printed_constants(), _printed_ranks()],
    }


def _sweep_figure(results: Results, sweeps: dict[str, pd.DataFrame], names: Names) -> Figure:
    canvas, grid = panels(1, len(sweeps), 3.2 + 1.8 / len(sweeps), 3.1, sharey=True)
    for axes, (dataset, sweep) in zip(grid[0], sweeps.items(), strict=True):
        true = np.asarray(results.data(dataset).background)
        axes.axhspan(true.mean() - true.std(), true.mean() + true.std(), color=GREY, alpha=0.2, linewidth=0)
        axes.axhline(true.mean(), color=INK, linewidth=1, label="Truth ± s.d.")
        axes.axhline(_UNTRAINED, color=INK, linewidth=1, linestyle=":", label=f"Untrained, {_UNTRAINED:.4f}")
        for (decay, runs), colour in zip(sweep.groupby("weight_decay"), COLOURS, strict=False):
            axes.plot(
                runs.groupby("epochs")["mean_background"].mean(),
                color=colour,
                marker="o",
                markersize=3,
                label=f"Weight decay {decay:g}",
            )
        title_panel(axes, names.dataset(dataset))
        axes.set(xscale="log", xlabel="Epochs", ylim=(0, 0.7))
        plain_log_ticks(axes.xaxis)
    grid[0, 0].set_ylabel("Mean predicted background")
    canvas.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    caption = (
        "The released recipe with other epochs and weight decays: the mean over test rows and splits. No fit "
        "sees a true background."
    )
    return Figure("background_sweep", "The learned background against epochs and weight decay", caption, canvas)


def _sweep_table(sweeps: dict[str, pd.DataFrame], names: Names) -> Table:
    columns = ["mean_background", "background_sd", "background_spearman", *METRICS]
    data = (
        pd.concat(sweeps, names=["dataset", None])
        .groupby(["dataset", "weight_decay", "epochs"])[columns]
        .mean()
        .reset_index()
    )
    data["weight_decay"] = data["weight_decay"].map("{:g}".format)
    caption = "Means over splits. The standard deviation is that of the predicted background across test rows."
    return Table.of("background_sweep", "The same sweep in numbers", caption, data, names.datasets)


def _released(comparison: Comparison, names: Names) -> Table:
    rows, cells = [], printed("results").set_index(["dataset", "method", "metric"])["printed"]
    for dataset in ("sja_c", "yeast_alpha"):
        if (split := f"{dataset}_released") in comparison.datasets:
            rows.append((split, "printed CDL-LD", *(cells[dataset, "cdl_ld", metric] for metric in METRICS)))
            for method in ("cdl_ld", "cdl_ld_renormalised", "untrained", "uniform", "train_mean"):
                if method in comparison.methods:
                    rows.append(
                        (
                            split,
                            f"measured {names.method(method)}",
                            *(comparison.summary(m).at[split, method] for m in METRICS),
                        )
                    )
    caption = "On the authors' own splits. Of these, only the training mean sees any true background."
    data = pd.DataFrame(rows, columns=["dataset", "source", *METRICS])
    return Table.of("released_recipe", "The released recipe against the printed row", caption, data, names.datasets)


def _perfect_baseline(results: Results, names: Names) -> Table:
    rows, noise = [], results.config["protocol"]["noise"]
    for dataset in results.config["datasets"]:
        D, true = results.data(dataset).D, truth(results.data(dataset))
        for rule in ("divide", "scale"):
            scores = pd.DataFrame(
                score(true[test], append_noisy_truth(D[test], true[test, -1], seed, noise, rule))
                for seed, (_, test) in enumerate(results.splits(dataset))
            )
            rows.append((dataset, rule, *scores[METRICS].mean()))
    caption = (
        "A baseline that knows every test distribution exactly, with g + δ appended. The paper does not say "
        "whether the row is then "
        "divided by its sum, or the labels are scaled by 1 − (g + δ). All of this error comes from that step."
    )
    data = pd.DataFrame(rows, columns=["dataset", "append", *METRICS])
    return Table.of(
        "perfect_baseline",
        "What appending the background costs a perfect baseline",
        caption,
        data,
        names.datasets,
    )


def _misalignment(results: Results) -> Table:
    ours, theirs = results.data("sja_c"), results.data("sja_c_released")
    distances = cdist(theirs.X, ours.X)
    face = distances.argmin(axis=1)
    gaps = cdist(truth(theirs), truth(ours), "chebyshev")
    wrong, placed = gaps[np.arange(len(face)), face] > 1e-6, gaps.min(axis=1) <= 1e-6
    rows = [
        ("Rows in the released file", str(len(face))),
        ("Rows whose features are those of a face in jaffe.mat", str((distances.min(axis=1) < 1e-9).sum())),
        ("Rows with other ratings than that face has in jaffe.mat", str(wrong.sum())),
        ("Of those, rows with exactly the ratings of another face", str((wrong & placed).sum())),
        (
            "Largest distance in rows to that other face",
            str(np.abs(gaps.argmin(axis=1) - face)[placed].max()),
        ),
    ]
    for title, data in (("the released file", theirs), ("SJA_c built from jaffe.mat", ours)):
        model = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1, 1e5, 11)))
        held_out = cross_val_predict(model, data.X, truth(data), cv=KFold(10, shuffle=True, random_state=0))
        fit = r2_score(truth(data), held_out, multioutput="raw_values")
        rows.append((f"Ten-fold ridge R² over the seven columns of {title}", f"{fit.min():z.2f} to {fit.max():z.2f}"))
    caption = (
        "Rows are matched by their features. A constant predictor scores the same on both files, so the printed "
        "row does not depend on this."
    )
    return Table.of("misalignment", "The released SJA_c file", caption, pd.DataFrame(rows, columns=["check", "value"]))


def _bound(results: Results, sweeps: dict[str, pd.DataFrame], names: Names) -> Table:
    rows = []
    for dataset, sweep in sweeps.items():
        D, n_rows = results.data(dataset).D, len(results.splits(dataset)[0].train)
        claimed, gaps = bound.claimed_gap(D.shape[1]), sweep["test_loss"] - sweep["train_loss"]
        quantities = {
            "The paper's bound on the gap (equation 16)": claimed,
            "With its confidence term, at δ = 0.05 (equation 15)": claimed + bound.confidence_term(n_rows),
            "Measured gap, mean over the sweep": gaps.mean(),
            "Measured gap, largest in the sweep": gaps.max(),
            "Loss of predicting no evidence at all": bound.expected_loss(np.ones_like(D), D).total.mean(),
            "Supremum of the loss on these targets, 1 + |y|² − 2 min y": (
                1 + (D**2).sum(axis=1) - 2 * D.min(axis=1)
            ).max(),
        }
        rows += [(dataset, quantity, value) for quantity, value in quantities.items()]
    caption = (
        "The gap is test loss minus training loss, on the targets that the recipe trains on. The loss is a mean "
        "squared distance on the simplex, so its "
        "true range is 0 to 2."
    )
    return Table.of(
        "bound",
        "The bound beside the measured gap",
        caption,
        pd.DataFrame(rows, columns=["dataset", "quantity", "value"]),
        names.datasets,
    )


def _counter_examples() -> Table:
    data = pd.DataFrame(bound.counter_examples(), columns=["quantity", "claimed_at_most", "actual"])
    return Table.of(
        "bound_counter_examples",
        "Counter-examples",
        "Each exceeds a limit that equations 14 to 16 of the slides state.",
        data,
    )


def _printed_means(metric: str) -> pd.DataFrame:
    return printed("results").query("metric == @metric").pivot(index="dataset", columns="method", values="printed")


def _printed_friedman(names: Names) -> Table:
    rows = []
    for cell in printed("friedman").itertuples():
        test = ranks.friedman(printed_average_ranks().loc[cell.metric].to_numpy(), N_RANKED_DATASETS)
        shown = ranks.rank(_printed_means(cell.metric), HIGHER_IS_BETTER[cell.metric])
        on_shown = ranks.friedman(shown.mean().to_numpy(), len(shown))
        rows.append(
            (
                cell.metric,
                cell.printed,
                test.chi_square,
                test.f_statistic,
                test.f_p,
                on_shown.f_statistic,
                on_shown.f_p,
            )
        )
    columns = [
        "metric",
        "printed_as_F",
        "chi_square",
        "F",
        "p",
        "F_on_the_8_shown_sets",
        "p_on_the_8_shown_sets",
    ]
    caption = (
        "Recomputed from the printed average ranks over 12 data sets, and from the printed means. F is Iman and "
        "Davenport's F_F."
    )
    return Table.of(
        "printed_friedman", "The Friedman statistics", caption, pd.DataFrame(rows, columns=columns), names.all
    )


def _printed_constants() -> Table:
    k, n = printed_average_ranks().shape[1], N_RANKED_DATASETS
    difference, critical = (printed(name)["printed"].item() for name in ("critical_difference", "critical_value"))
    rows = [
        (
            "Bonferroni-Dunn critical difference",
            difference,
            ranks.critical_difference("bonferroni_dunn", k, n),
        ),
        (
            f"Critical value of F_F, which has {k - 1} and {(k - 1) * (n - 1)} degrees of freedom",
            critical,
            stats.f.isf(0.05, k - 1, (k - 1) * (n - 1)),
        ),
        (f"The same with {k} and {n} degrees of freedom", critical, stats.f.isf(0.05, k, n)),
    ]
    data = pd.DataFrame(rows, columns=["quantity", "printed", "recomputed"])
    return Table.of(
        "printed_constants", "The critical values", f"For {k} methods and {n} data sets, at level 0.05.", data
    )


def _printed_ranks() -> Table:
    cells = printed("results").copy()
    places = {metric: ranks.rank(_printed_means(metric), HIGHER_IS_BETTER[metric]) for metric in METRICS}
    cells["rank_from_printed_means"] = [int(places[c.metric].at[c.dataset, c.method]) for c in cells.itertuples()]
    odd = (
        cells[cells["printed_rank"] != cells["rank_from_printed_means"]]
        .drop(columns="printed_std")
        .astype({"printed_rank": int})
    )
    caption = f"{len(cells) - len(odd)} of the {len(cells)} printed ranks follow from the printed means. These do not."
    return Table.of(
        "printed_rank_check", "The printed ranks", caption, odd, DATASET_TITLES | METHOD_TITLES | METRIC_TITLES
    )
