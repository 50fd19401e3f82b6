"""What captions and the drafted section say about the fits.

It is stored with the scores, so that a table need not open every prediction.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from cdlearn.comparison.scores import Comparison
from cdlearn.conf import BUILT_IN_METHODS
from cdlearn.errors import counted, in_a_sentence, listing
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.records import FitRecord
from cdlearn.experiment.results import Results, mean_test_fraction, read_csv
from cdlearn.migrations.results import read_json

_NAMES_OF_LIBRARIES = {
    "cdlearn": "cdlearn",
    "python": "Python",
    "torch": "PyTorch",
    "pytorch-lightning": "Lightning",
    "scikit-learn": "scikit-learn",
    "numpy": "NumPy",
    "scipy": "SciPy",
}
_MOST_OF_THE_FALL = 0.95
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
    # For the drafted section, in sentences. Results of formats 1 to 3 lack these.
    own_methods: str = ""
    machines: str = ""
    parted_groups: str = ""
    convergence: str = ""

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
        own_methods = [_own_method(results, method) for method in design.methods]
        return cls(
            what_methods_saw,
            caveats,
            _fitted_with(results),
            fractions,
            clocks,
            projections,
            reuse,
            own_methods=" ".join(filter(None, own_methods)),
            machines=_machines(results),
            parted_groups=_parted_groups(results),
            convergence=_convergence(results),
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


def _own_method(results: Results, name: str) -> str:
    """Give the settings of a method of the user's, and a network's layers. Ours need none."""
    spec = results.experiment.methods[name].spec
    target = spec.settings.get("_target_")
    dataset = results.design.datasets[0]
    is_built_in = name in BUILT_IN_METHODS and str(target).startswith("cdlearn.")
    if target is None or is_built_in or results.is_reused(dataset, name):
        return ""
    records = results.fits(dataset, name)
    first = records[0]
    hidden = {"_target_", "random_state", *first.tuned}
    fixed = [f"{key} = {value}" for key, value in _dotted(first.settings) if key not in hidden]
    title = results.titles.method(name)
    sentences = []
    if first.summary:
        lengths = sorted({len(record.loss_curve) for record in records})
        span = f"{lengths[0]} to " if len(lengths) > 1 else ""
        sentences.append(
            f"On {results.titles.dataset(dataset)}, {title} consists of {first.summary}. It trains "
            f"for {span}{counted(lengths[-1], 'epoch')}."
        )
        if first.tuned:
            sentences.append("Searched values in that are those of the first split.")
    if fixed:
        sentences.append(f"The fixed settings of {title} are {', '.join(fixed)}.")
    if first.tuned:
        sentences.append(f"{title} searches {in_a_sentence(first.tuned)}.")
    return " ".join(sentences)


def _dotted(settings: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each setting under its dotted name. One that is off says nothing to a reader."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{path}{key}.")
        elif key == "callbacks":
            classes = (str(one.get("_target_", "")).rpartition(".")[2] for one in value or ())
            yield path + key, f"[{', '.join(classes)}]"
        elif value is not None and (key, value) != ("with_background", False):
            yield path + key.replace("_target_", "class" if path else "_target_"), str(value)


def _machines(results: Results) -> str:
    """Name the hardware and the versions of the fits, and of the scores that were reused."""
    design = results.design
    records = [results.fits(name, one)[0] for name in design.datasets for one in design.methods]
    openings = {False: "The fits ran", True: "The reused scores and their times were measured"}
    sentences = []
    for is_reused, opening in openings.items():
        own = [record for record in records if bool(record.reused_scores) == is_reused]
        if not own:
            continue
        hardware = " and ".join([*_distinct(own, "processor"), *_distinct(own, "gpu")])
        versions = [
            f"{title} {' and '.join(_distinct(own, key))}"
            for key, title in _NAMES_OF_LIBRARIES.items()
            if _distinct(own, key)
        ]
        place = f" on {hardware}," if hardware else ""
        sentences.append(f"{opening}{place} with {in_a_sentence(versions)}.")
    return " ".join(sentences)


def _distinct(records: Sequence[FitRecord], key: str) -> list[str]:
    return sorted({record.provenance[key] for record in records if key in record.provenance})


def _parted_groups(results: Results) -> str:
    """Name the data sets on which one group, such as a person, is in training and in the test."""
    if results.experiment.protocol.recovers:
        return ""
    names = []
    for dataset in results.design.datasets:
        groups = results.data(dataset).groups
        train, test = results.splits(dataset)[0]
        if groups is not None and np.isin(groups[test], groups[train]).any():
            names.append(results.titles.dataset(dataset))
    if not names:
        return ""
    return (
        f"On {in_a_sentence(names)}, rows of one group, such as one person's pictures, are on both "
        "sides of a split. The scores there are for known groups, and may flatter a method."
    )


def _convergence(results: Results) -> str:
    """Say how early the training loss has made most of its fall, in the curves that are drawn."""
    shares: dict[str, list[float]] = {}
    for dataset, method in results.drawn_curves():
        for curve in filter(len, (record.loss_by_step for record in results.fits(dataset, method))):
            steps, losses = curve.T
            fall = losses[0] - losses.min()
            step = steps[np.argmax(losses[0] - losses >= _MOST_OF_THE_FALL * fall)]
            share = (step - steps[0]) / (steps[-1] - steps[0]) if fall > 0 else np.inf
            shares.setdefault(results.titles.method(method), []).append(share)
    sentences = []
    for title, own in shares.items():
        of_fits = f"In the median of {counted(len(own), 'fit')}, the loss of {title}"
        if np.isinf(share := np.median(own)):
            sentences.append(f"{of_fits} does not fall.")
        else:
            sentences.append(
                f"{of_fits} makes {_MOST_OF_THE_FALL:.0%} of its fall within the first {share:.0%} "
                f"of the training{', so it has not levelled off' if share > 0.8 else ''}."
            )
    return " ".join(sentences)
