"""The audit: what CDL-LD's background depends on, the authors' recipe and file, and the bound."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cdlearn._utils.arrays import Array
from cdlearn._utils.files import exhibit_files
from cdlearn.comparison.scores import Comparison
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.protocols.paper import PaperProtocol
from cdlearn.experiment.results import Results, read_csv
from cdlearn.metrics import score
from cdlearn.model.storage import load_model
from cdlearn.paper.design import audit_sweeps
from cdlearn.paper.printed import PAPER_METRICS, printed
from cdlearn.render.colours import COLOURS, GREY, INK
from cdlearn.render.figure import Figure, panels, plain_log_ticks, title_panel
from cdlearn.render.table import Table
from cdlearn.training.views import truth

# The paper's generalisation bound, and the inequalities that it rests on.


class Loss(NamedTuple):
    """The two terms of the AMSE loss, for each row."""

    error: Array
    variance: Array

    @property
    def total(self) -> Array:
        """Their sum."""
        return self.error + self.variance


def expected_loss(alpha: Array, target: Array) -> Loss:
    """The two terms of the AMSE loss, as the paper prints them, for each row."""
    strength = alpha.sum(axis=-1, keepdims=True)
    variance = alpha * (strength - alpha) / (strength**2 * (strength + 1))
    return Loss(((target - alpha / strength) ** 2).sum(axis=-1), variance.sum(axis=-1))


def claimed_variance_limit(n_labels: int) -> float:
    """Return what the paper says that the variance term cannot exceed."""
    return 1 / (4 * n_labels * (n_labels + 1))


def claimed_gap(n_labels: int) -> float:
    """Equation 16 of the slides: test loss minus training loss is at most this."""
    return 1 + claimed_variance_limit(n_labels)


def confidence_term(n_rows: int, delta: float = 0.05) -> float:
    """Return the term that equation 15 has, and that equation 16 drops."""
    return float(3 * np.sqrt(np.log(2 / delta) / (2 * n_rows)))


def violations() -> list[tuple[str, float, float]]:
    """Return some descriptions, each with the paper's limit and a value that exceeds it."""
    target = np.array([1.0, 0.0])
    wrong = np.array([1.0, 99.0])
    right = np.array([99.0, 1.0])
    return [
        (
            "Squared error, for y = (1, 0) and alpha = (1, 99)",
            1.0,
            float(expected_loss(wrong, target).error),
        ),
        (
            "Variance term, for six labels and no evidence",
            claimed_variance_limit(6),
            float(expected_loss(np.ones(6), np.full(6, 1 / 6)).variance),
        ),
        (
            "Gap of a memoriser: y = (1, 0), alpha = (99, 1) on its sample and (1, 99) elsewhere",
            claimed_gap(2),
            float(expected_loss(wrong, target).total - expected_loss(right, target).total),
        ),
    ]


_CLAIMED_GAP = "The paper's bound on the gap (equation 16)"
_LARGEST_GAP = "Measured gap, largest in the sweep"
_UNTRAINED = 1 / (1 + np.log(2))


def _sweeps(results: Results) -> dict[str, pd.DataFrame]:
    """Return the scores of each data set's sweep, with a row for each point and seed."""
    return {
        sweep.datasets[0]: pd.DataFrame(
            {**variant.changes, "method": variant.id, "seed": seed}
            | {
                "mean_background": outcome.prediction[:, -1].mean(),
                "background_sd": outcome.prediction[:, -1].std(),
            }
            | score(outcome.truth, outcome.prediction)
            for variant in sweep.variants
            for seed, outcome in enumerate(results.outcomes(sweep.datasets[0], variant.id))
        )
        for sweep in audit_sweeps(results.experiment)
    }


def _gap(results: Results, dataset: str, method: str, seed: int) -> float:
    """Test loss minus training loss, on the targets that the model was trained on."""
    data = results.data(dataset)
    model = load_model(results.layout.model(dataset, method, seed))
    X = pd.DataFrame(data.X, columns=data.feature_names) if data.feature_names else data.X
    targets = softmax(data.D, axis=1) if model.targets == "softmax" else data.D
    losses = expected_loss(model.predict_evidence(X) + 1, targets).total
    split = results.splits(dataset)[seed]
    return float(losses[split.test].mean() - losses[split.train].mean())


def sweep_figure(results: Results) -> Figure:
    """Draw CDL-LD's mean background against the epochs, for each weight decay."""
    sweeps = _sweeps(results)
    canvas, grid = panels(1, len(sweeps), 3.2 + 1.8 / len(sweeps), 3.1, sharey=True)
    for axes, (dataset, sweep) in zip(grid[0], sweeps.items(), strict=True):
        true = np.asarray(results.data(dataset).background)
        axes.axhspan(
            true.mean() - true.std(), true.mean() + true.std(), color=GREY, alpha=0.2, linewidth=0
        )
        axes.axhline(true.mean(), color=INK, linewidth=1, label="Truth ± s.d.")
        axes.axhline(
            _UNTRAINED, color=INK, linewidth=1, linestyle=":", label=f"Untrained, {_UNTRAINED:.4f}"
        )
        for (decay, runs), colour in zip(sweep.groupby("weight_decay"), COLOURS, strict=False):
            means = runs.groupby("epochs")["mean_background"].mean()
            axes.plot(
                means, color=colour, marker="o", markersize=3, label=f"Weight decay {decay:g}"
            )
        title_panel(axes, results.titles.dataset(dataset))
        axes.set(xscale="log", xlabel="Epochs", ylim=(0, 0.7))
        plain_log_ticks(axes.xaxis)
    grid[0, 0].set_ylabel("Mean predicted background")
    canvas.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    caption = (
        "The released recipe with other epochs and weight decays: the mean over test rows and "
        "splits. No fit sees a true background."
    )
    return Figure("The learned background against epochs and weight decay", caption, canvas)


def sweep_table(results: Results) -> Table:
    """Tabulate CDL-LD's background and scores at each point of the sweep."""
    points = pd.concat(_sweeps(results), names=["dataset", None]).groupby(
        ["dataset", "weight_decay", "epochs"]
    )
    data = (
        points[["mean_background", "background_sd", "background_spearman", *PAPER_METRICS]]
        .mean()
        .reset_index()
    )
    data["weight_decay"] = data["weight_decay"].map("{:g}".format)
    caption = (
        "Means over splits. The standard deviation is that of the predicted background across "
        "test rows."
    )
    return Table.of("The same sweep in numbers", caption, data, results.titles.datasets)


def released_recipe(comparison: Comparison) -> Table:
    """Tabulate the printed row beside the authors' recipe and the references, on their splits."""
    cells = printed("results").set_index(["dataset", "method", "metric"])["printed"]
    rows = []
    for dataset in ("sja_c", "yeast_alpha"):
        if (split := f"{dataset}_released") in comparison.datasets:
            rows.append(
                (
                    split,
                    "printed CDL-LD",
                    *(cells[dataset, "cdl_ld", metric] for metric in PAPER_METRICS),
                )
            )
            for method in ("cdl_ld", "cdl_ld_renormalised", "untrained", "uniform", "train_mean"):
                if method in comparison.methods:
                    means = [
                        comparison.summary(metric).at[split, method] for metric in PAPER_METRICS
                    ]
                    rows.append((split, f"measured {comparison.titles.method(method)}", *means))
    caption = (
        "On the authors' own splits. Of these, only the training mean sees any true background."
    )
    data = pd.DataFrame(rows, columns=["dataset", "source", *PAPER_METRICS])
    return Table.of(
        "The released recipe against the printed row", caption, data, comparison.titles.datasets
    )


def perfect_baseline(results: Results) -> Table:
    """Tabulate the error that appending a background gives an otherwise exact baseline."""
    rows = []
    for dataset in results.design.datasets:
        D = results.data(dataset).D
        true = truth(results.data(dataset))
        for rule in ("divide", "scale"):
            protocol = PaperProtocol(
                "paper", anchors=0, append=rule, noise=results.experiment.protocol.noise
            )
            scores = pd.DataFrame(
                score(true[test], protocol.complete(D[test], true[test, -1], np.nan, seed))
                for seed, (_, test) in enumerate(results.splits(dataset))
            )
            rows.append((dataset, rule, *scores[PAPER_METRICS].mean()))
    caption = (
        "A baseline that knows every test distribution exactly, with g + δ appended. The paper "
        "does not say whether the row is then divided by its sum, or the labels are scaled by 1 "
        "− (g + δ). All of this error comes from that step."
    )
    data = pd.DataFrame(rows, columns=["dataset", "append", *PAPER_METRICS])
    return Table.of(
        "What appending the background costs a perfect baseline",
        caption,
        data,
        results.titles.datasets,
    )


def misalignment(results: Results) -> Table:
    """Tabulate how many rows of the released SJA_c have another face's ratings."""
    ours = results.data("sja_c")
    theirs = results.data("sja_c_released")
    distances = cdist(theirs.X, ours.X)
    face = distances.argmin(axis=1)
    gaps = cdist(truth(theirs), truth(ours), "chebyshev")
    wrong = gaps[np.arange(len(face)), face] > 1e-6
    placed = gaps.min(axis=1) <= 1e-6
    rows = [
        ("Rows in the released file", str(len(face))),
        (
            "Rows whose features are those of a face in jaffe.mat",
            str((distances.min(axis=1) < 1e-9).sum()),
        ),
        ("Rows with other ratings than that face has in jaffe.mat", str(wrong.sum())),
        ("Of those, rows with exactly the ratings of another face", str((wrong & placed).sum())),
        (
            "Largest distance in rows to that other face",
            str(np.abs(gaps.argmin(axis=1) - face)[placed].max()),
        ),
    ]
    for title, data in (("the released file", theirs), ("SJA_c built from jaffe.mat", ours)):
        model = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1, 1e5, 11)))
        held_out = cross_val_predict(
            model, data.X, truth(data), cv=KFold(10, shuffle=True, random_state=0)
        )
        fit = r2_score(truth(data), held_out, multioutput="raw_values")
        rows.append(
            (
                f"Ten-fold ridge R² over the seven columns of {title}",
                f"{fit.min():z.2f} to {fit.max():z.2f}",
            )
        )
    caption = (
        "Rows are matched by their features. A constant predictor scores the same on both files, "
        "so the printed row does not depend on this."
    )
    return Table.of(
        "The released SJA_c file", caption, pd.DataFrame(rows, columns=["check", "value"])
    )


def bound_and_gap(results: Results) -> Table:
    """Tabulate the paper's generalisation bound beside the measured gap."""
    rows = []
    for dataset, sweep in _sweeps(results).items():
        D = results.data(dataset).D
        n_rows = len(results.splits(dataset)[0].train)
        gaps = [
            _gap(results, dataset, method, seed)
            for method, seed in sweep[["method", "seed"]].to_numpy()
        ]
        claimed = claimed_gap(D.shape[1])
        supremum = (1 + (D**2).sum(axis=1) - 2 * D.min(axis=1)).max()
        quantities = {
            _CLAIMED_GAP: claimed,
            "With its confidence term, at δ = 0.05 (equation 15)": claimed
            + confidence_term(n_rows),
            "Measured gap, mean over the sweep": np.mean(gaps),
            _LARGEST_GAP: max(gaps),
            "Loss of predicting no evidence at all": expected_loss(np.ones_like(D), D).total.mean(),
            "Supremum of the loss on these targets, 1 + |y|² − 2 min y": supremum,
        }
        rows += [(dataset, quantity, value) for quantity, value in quantities.items()]
    caption = (
        "The gap is test loss minus training loss, on the targets that the recipe trains on. The "
        "loss is a mean squared distance on the simplex, so its true range is 0 to 2."
    )
    data = pd.DataFrame(rows, columns=["dataset", "quantity", "value"])
    return Table.of("The bound beside the measured gap", caption, data, results.titles.datasets)


def findings(layout: Layout) -> list[str]:
    """Answer the audit's two questions from its tables, which an archive has too."""
    paths = [exhibit_files(layout.root, "table", name)[0] for name in ("background_sweep", "bound")]
    if not all(path.exists() for path in paths):
        return []
    sweep, bound = map(read_csv, paths)
    levels = sweep["mean_background"]
    gap = bound["value"][bound["quantity"] == _LARGEST_GAP].max()
    limit = bound["value"][bound["quantity"] == _CLAIMED_GAP].min()
    follows = "more on how it is trained than on the item"
    if sweep["background_sd"].max() >= np.ptp(levels):
        follows = "more on the item than on how it is trained"
    return [
        f"CDL-LD's background depends {follows}. Epochs and weight decay move its mean from "
        f"{levels.min():.2f} to {levels.max():.2f}, and its standard deviation between items is "
        f"{sweep['background_sd'].max():.2g} at most. The paper's bound on the gap between test "
        f"and training loss {'holds' if gap <= limit else 'fails'} here: the largest gap is "
        f"{gap:.2g}, against a bound of {limit:.2f} on a loss that lies between 0 and 2."
    ]


def counter_examples() -> Table:
    """Tabulate values that exceed the limits which the bound rests on."""
    data = pd.DataFrame(violations(), columns=["quantity", "claimed_at_most", "actual"])
    return Table.of(
        "Counter-examples",
        "Each exceeds a limit that equations 14 to 16 of the slides state.",
        data,
    )
