"""The runs that an experiment's files call for: for each method, each seed, and a summary."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.files import sha256
from cdlearn.conf import BUILT_IN_METHODS
from cdlearn.experiment.progress_file import Progress
from cdlearn.experiment.records import FitRecord
from cdlearn.experiment.results import Results
from cdlearn.experiment.settings import Experiment
from cdlearn.io.outputs import spreadsheet_csv
from cdlearn.migrations.results import is_of_format_1
from cdlearn.render.colours import ON_ANY_GROUND
from cdlearn.tracking.tags import COLOUR, ROLE
from cdlearn.training.criterion import Criterion
from cdlearn.training.observing import Curve, Trial, thinned

# It tells the summary's own artifacts from those that people attached.
CONTENTS = "logged_by_cdlearn.txt"
TRIALS = "trials.csv"
CHOSEN = "chosen: "  # it starts the value of a searched setting, in a method's run
_CURVE_POINTS = 32  # each is a row in MLflow's database, and these take most of the time


class KeptModel(NamedTuple):
    """A saved model that a run links to."""

    path: Path
    sha256: str
    n_outputs: int
    versions: Mapping[str, str]  # of Python and the libraries that fitted it


@dataclass(kw_only=True)
class Run:
    """All that one MLflow run should hold."""

    name: str  # of ids
    title: str  # what MLflow calls it
    kind: str  # method, fit or summary
    attempt: str  # it differs once the fit is made again, and is empty in results of format 1
    started: float
    seconds: float
    status: str = "FINISHED"
    params: dict[str, str]
    tags: dict[str, str] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    artifacts: dict[str, Path] = field(default_factory=dict)  # by their path within the run
    texts: dict[str, str] = field(default_factory=dict)  # further artifacts, with their content
    model: KeptModel | None = None
    children: list["Run"] = field(default_factory=list)

    @property
    def digest(self) -> str:
        """A hash of its content, which shows whether the stored run is up to date."""
        content = vars(self) | {"children": None, "started": None}
        return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()


def finished(results: Results, dataset: str, method: str, scores: pd.DataFrame) -> Run:
    """Return the run of a finished job, with a child for each seed.

    `scores` are this method's on this data set.
    """
    table = scores.pivot(index="seed", columns="metric", values="value")
    records = results.fits(dataset, method)
    experiment = results.experiment
    criterion = (experiment.methods | experiment.variants)[method].spec.criterion
    seeds = [
        _seed(results, dataset, method, seed, records[seed], values, criterion)
        for seed, values in table.T.to_dict().items()
    ]
    table = pd.DataFrame([run.scores for run in seeds])
    settings = pd.DataFrame([run.params for run in seeds]).drop(
        columns=["seed", "random_state"], errors="ignore"
    )
    summaries = pd.concat([table.mean(), table.std().dropna().add_suffix("_std")])
    started = min(run.started for run in seeds)
    searched = _params(dict.fromkeys(name.partition(".")[0] for name in records[0].tuned))
    params = {
        key: _choices(values) if key in searched else " | ".join(values.dropna().unique())
        for key, values in settings.items()
    }
    return Run(
        name=f"{dataset}/{method}",
        title=_title(experiment, dataset, method),
        kind="method",
        attempt=seeds[0].attempt,
        started=started,
        seconds=round(max(run.started + run.seconds for run in seeds) - started, 3),
        params=params | {"seeds": str(len(seeds))},
        tags={key: value for key, value in seeds[0].tags.items() if key != "seed"},
        scores={name: float(f"{value:.10g}") for name, value in summaries.items()},
        curves=_mean_curves(seeds),
        texts=seeds[0].texts | _trials(dict(enumerate(records)), criterion),
        model=seeds[0].model,
        # Nothing ran for reused scores, so they get no run for each fold.
        children=[] if records[0].reused_scores else seeds,
    )


def under_way(experiment: Experiment, dataset: str, method: str, fits: Sequence[Progress]) -> Run:
    """Return the run of a job that is under way.

    Only its long fits get a child before it has finished.
    """
    seeds = [
        Run(
            name=f"{dataset}/{method}/{fit.seed}",
            title=f"{_title(experiment, dataset, method)}/{fit.seed}",
            kind="fit",
            attempt=repr(fit.started),
            started=fit.started,
            seconds=fit.seconds,
            status="FINISHED" if fit.has_ended else "RUNNING",
            params=_identity(dataset, method, fit.seed),
            tags=_identity(dataset, method, fit.seed) | _looks(experiment, method),
            curves=_named(fit.curves, experiment),
        )
        for fit in fits
        if fit.is_long
    ]
    return Run(
        name=f"{dataset}/{method}",
        title=_title(experiment, dataset, method),
        kind="method",
        attempt=repr(fits[0].started),
        started=fits[0].started,
        seconds=fits[-1].started + fits[-1].seconds - fits[0].started,
        status="RUNNING",
        params=_identity(dataset, method),
        tags=_identity(dataset, method) | _looks(experiment, method),
        children=seeds,
    )


def failed(experiment: Experiment, dataset: str, method: str, fits: Sequence[Progress]) -> Run:
    """The seeds that a failed job had finished get their runs once the job has finished."""
    log = experiment.layout.fit_log(dataset, method)
    fits = fits or [Progress(0, log.stat().st_mtime, 0, False, {})]
    run = under_way(experiment, dataset, method, fits)
    run.curves = _named(fits[-1].curves, experiment)
    run.children = [child for child in run.children if child.status == "RUNNING"]
    for each in (run, *run.children):
        each.status = "FAILED"
        each.artifacts = {"log.txt": log}
    return run


def summary(experiment: Experiment, files: Iterable[Path]) -> Run:
    """Return the run that holds an experiment's report, tables and figures."""
    layout = experiment.layout
    params = {
        "datasets": experiment.design.datasets,
        "missing": experiment.missing,
        "methods": experiment.design.ranked,
        "references": experiment.design.references,
        "seeds": experiment.seeds,
        **_splitting(experiment),
        "protocol": experiment.protocol.name,
    }
    artifacts = {path.relative_to(layout.root).as_posix(): path for path in files if path.is_file()}
    content = hashlib.sha256("".join(map(sha256, artifacts.values())).encode()).hexdigest()
    return Run(
        name="summary",
        title="summary",
        kind="summary",
        attempt="" if is_of_format_1(layout.experiment) else content,
        started=max(path.stat().st_mtime for path in artifacts.values()),
        seconds=0,
        params=_params(params),
        artifacts=artifacts,
        texts={CONTENTS: "".join(f"{name}\n" for name in artifacts)},
    )


def _seed(
    results: Results,
    dataset: str,
    method: str,
    seed: int,
    record: FitRecord,
    scores: dict[str, float],
    criterion: Criterion | None,
) -> Run:
    experiment = results.experiment
    identity = _identity(dataset, method, seed)
    of_experiment = {"protocol": experiment.protocol.name, **_splitting(experiment)}
    if record.anchors is not None:
        of_experiment["anchors"] = record.anchors
    if record.tuned:
        of_experiment["chosen_by_search"] = ", ".join(record.tuned)
    ours = _params(identity | of_experiment)
    settings = {
        f"setting_{key}" if key in ours else key: value
        for key, value in _params(record.settings).items()
    }
    if record.started is not None and record.ended is not None:
        started = record.started
        seconds = record.ended - record.started
    else:
        seconds = (record.seconds or 0) + record.tuning_seconds
        started = results.layout.predictions(dataset, method).stat().st_mtime - seconds
    commit = record.provenance.get("project_commit", record.provenance["git_commit"])
    tags = (
        identity
        | _looks(experiment, method)
        | record.provenance
        | {"mlflow.source.git.commit": commit}
    )
    if record.reused_scores:
        tags["reused_from"] = "the published benchmark"
    else:
        scores = scores | {"tuning_seconds": record.tuning_seconds}
    path = results.layout.model(dataset, method, seed)
    is_kept = record.model_sha256 and path.exists() and sha256(path) == record.model_sha256
    curves = {"loss": list(enumerate(record.loss_curve.tolist()))} | record.curves
    return Run(
        name=f"{dataset}/{method}/{seed}",
        title=f"{_title(experiment, dataset, method)}/{seed}",
        kind="fit",
        attempt="" if record.started is None else repr(record.started),
        started=started,
        seconds=seconds,
        params=settings | ours,
        tags=tags | ({"remarks": " ".join(record.remarks)[:5000]} if record.remarks else {}),
        scores=scores,
        curves=_named(
            {name: thinned(curve, _CURVE_POINTS) for name, curve in curves.items() if curve},
            experiment,
        ),
        texts={f"source/{name}": text for name, text in record.sources.items()}
        | _trials({seed: record}, criterion),
        model=KeptModel(
            path, str(record.model_sha256), record.prediction.shape[1], record.provenance
        )
        if is_kept
        else None,
    )


def _title(experiment: Experiment, dataset: str, method: str) -> str:
    """Return the report's names. For a method of the user's, their scripts search by its ids."""
    titles = experiment.design.titles
    if method in BUILT_IN_METHODS and method in experiment.design.methods:
        return f"{titles.dataset(dataset)}/{titles.method(method)}"[:200]
    return f"{dataset}/{method}"


def _choices(values: pd.Series) -> str:
    """Say which values the seeds' searches chose, and how often."""
    counts = values.value_counts()
    return CHOSEN + ", ".join(f"{value} ({count}×)" for value, count in counts.items())[:5000]


def _trials(records: Mapping[int, FitRecord], criterion: Criterion | None) -> dict[str, str]:
    """Return the file of these seeds' trials, which MLflow shows as a table, if there are any."""
    sign = -1 if criterion and criterion.higher_is_better else 1
    rows = []
    for seed, record in records.items():
        trials = [Trial(*stored) for stored in record.trials]
        losses = [
            one.validation_kl if one.criterion is None else sign * one.criterion for one in trials
        ]
        for number, trial in enumerate(trials):
            is_chosen = number == np.argmin(losses)
            row: dict[str, Any] = {
                "seed": seed,
                "trial": number,
                "chosen": "yes" if is_chosen else "",
            }
            row["validation_kl"] = trial.validation_kl
            if criterion:
                row[f"validation_{criterion.function.id}"] = trial.criterion
            rows.append(row | {key: value for key, value in trial.chosen.items() if key not in row})
    return {TRIALS: spreadsheet_csv(pd.DataFrame(rows))} if rows else {}


def _splitting(experiment: Experiment) -> dict[str, Any]:
    folds = experiment.design.folds
    return {"folds": folds} if folds else {"test_fraction": experiment.test_fraction}


def _mean_curves(seeds: Sequence[Run]) -> dict[str, Curve]:
    """Return the mean of each curve that has the same steps for every seed."""
    means = {}
    for name, first in seeds[0].curves.items():
        curves = [run.curves.get(name, []) for run in seeds]
        steps = [step for step, _ in first]
        if all([step for step, _ in curve] == steps for curve in curves):
            means[name] = list(zip(steps, np.mean(curves, axis=0)[:, 1].tolist(), strict=True))
    return means


def _identity(dataset: str, method: str, seed: int | None = None) -> dict[str, str]:
    return {"dataset": dataset, "method": method} | ({} if seed is None else {"seed": str(seed)})


def _looks(experiment: Experiment, method: str) -> dict[str, str]:
    """The tags that set a method's runs apart in tables and charts."""
    design = experiment.design
    roles = dict.fromkeys(design.references, "reference") | dict.fromkeys(design.ranked, "ranked")
    role = roles.get(method, "sweep")  # or any other study
    place = experiment.tracked_methods().index(method)
    return {ROLE: role, COLOUR: ON_ANY_GROUND[place % len(ON_ANY_GROUND)]}


def _params(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        re.sub(r"[^\w-]", "_", key.strip("_"))[:200]: str(value)[:5000]
        for key, value in values.items()
    }


def _named(curves: Mapping[str, Curve], experiment: Experiment) -> dict[str, Curve]:
    """Return the curves under names that MLflow accepts, and that no test score has."""
    taken = {*experiment.metrics, "fit_seconds", "tuning_seconds"}
    named = {}
    for name, curve in curves.items():
        key = "/".join(re.sub(r"[^\w -]", "_", part) or "_" for part in name[:200].split("/"))
        named[f"logged/{key}" if key.removesuffix("_std") in taken else key] = curve
    return named
