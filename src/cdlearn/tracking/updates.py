"""Mirror an experiment's files in MLflow: a data set, one method on it, or the summary."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pandas as pd

from cdlearn._utils.files import sha256
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.progress_file import read_progress
from cdlearn.experiment.results import Results
from cdlearn.experiment.settings import Experiment
from cdlearn.tracking import earlier, runs, tags
from cdlearn.tracking.saved_views import save_views
from cdlearn.tracking.store import LOCAL_OWNER, open_experiment, owner, tracking_uri
from cdlearn.tracking.synchroniser import Synchroniser


def track_fits(
    results: Results,
    dataset: str,
    methods: Sequence[str],
    *,
    scores: pd.DataFrame | None = None,
    code: str | None = None,
    is_live: bool = False,
) -> None:
    """Bring the runs of these methods on a data set up to date, and bin those of any other.

    Parameters
    ----------
    results, dataset, methods
        What is to be logged.
    scores : DataFrame or None
        Stored scores. What they lack is scored now.
    code : str or None
        A digest of the code that scores and logs. With it, a method is passed over if it was logged
        from the very same code and files.
    is_live : bool
        Whether the fits may still be under way. Other methods' runs are then left alone.
    """
    made_from = {name: _digest(results.layout, dataset, name, code) for name in methods if code}
    with _synchroniser(results.experiment) as synchroniser:
        earlier.claim(synchroniser, dataset)
        logged = [
            run.data.tags for run in synchroniser.ours({tags.KIND: "method", "dataset": dataset})
        ]
        unchanged = {
            marks["method"]
            for marks in logged
            if marks.get(tags.MADE_FROM, "") == made_from.get(marks["method"])
            and tags.SUPERSEDED not in marks
        }
        # The files are read under the lock, so that nothing later is logged in between.
        wanted = {
            method: _runs_of(results, dataset, method, scores, is_live)
            for method in methods
            if method not in unchanged
        }
        if unchanged or is_live:
            others = set() if is_live else {marks["method"] for marks in logged} - unchanged
            parents = []
            for method in {*wanted, *others}:
                scope = {"dataset": dataset, "method": method}
                parents += synchroniser.synchronise(scope, wanted.get(method, []))
        else:
            parents = synchroniser.synchronise({"dataset": dataset}, list(chain(*wanted.values())))
        for parent in parents if code else ():
            digest = made_from[parent.data.tags["method"]]
            synchroniser.client.set_tag(parent.info.run_id, tags.MADE_FROM, digest)


def track_summary(experiment: Experiment, files: Iterable[Path]) -> None:
    """Log the files as artifacts. Runs on data sets that have left the experiment go to the bin."""
    summary = runs.summary(experiment, files)
    with _synchroniser(experiment) as synchroniser:
        logged = {
            *earlier.claim_summary(synchroniser),
            *(r.data.tags["dataset"] for r in synchroniser.ours({tags.KIND: "method"})),
        }
        for dataset in logged - set(experiment.datasets):
            earlier.claim(synchroniser, dataset)
            synchroniser.synchronise({"dataset": dataset}, [])
        for restored in synchroniser.ours({tags.SUPERSEDED: "true"}):
            synchroniser.discard(restored)
        synchroniser.synchronise({tags.KIND: "summary"}, [summary])


def mark_as_killed(experiment: Experiment) -> None:
    """End the runs that are still under way when the pipeline ends."""
    with _synchroniser(experiment) as synchroniser:
        for run in synchroniser.ours({}):
            if run.info.status == "RUNNING":
                synchroniser.client.set_terminated(run.info.run_id, "KILLED")


def has_failed(layout: Layout, dataset: str, method: str) -> bool:
    """Tell from its log whether a fit job ended in failure."""
    log = layout.fit_log(dataset, method)
    last_line = log.read_bytes().splitlines()[-1:] if log.exists() else []
    return b"Stopped: " in b"".join(last_line)


def _digest(layout: Layout, dataset: str, method: str, code: str) -> str:
    files = layout.settings, layout.splits(dataset), layout.predictions(dataset, method)
    return hashlib.sha256((code + "".join(map(sha256, files))).encode()).hexdigest()


def _runs_of(
    results: Results, dataset: str, method: str, scores: pd.DataFrame | None, is_live: bool
) -> list[runs.Run]:
    """Return the run of a method as it stands: failed, under way or finished."""
    layout = results.layout
    progress = read_progress(layout.progress(dataset, method))
    if has_failed(layout, dataset, method):
        return [runs.failed(results.experiment, dataset, method, progress)]
    if is_live and progress:
        return [runs.under_way(results.experiment, dataset, method, progress)]
    if not layout.predictions(dataset, method).exists():
        return []
    if scores is not None:
        scores = scores[(scores["dataset"] == dataset) & (scores["method"] == method)]
    if scores is None or scores.empty:
        scores = results.score([dataset], [method])
    return [runs.finished(results, dataset, method, scores)]


@contextmanager
def _synchroniser(experiment: Experiment) -> Iterator[Synchroniser]:
    with open_experiment(experiment.name) as (client, stored):
        synchroniser = Synchroniser(
            client,
            stored.experiment_id,
            owner() if tracking_uri() else LOCAL_OWNER,
            experiment.layout,
        )
        save_views(synchroniser, experiment, stored)
        yield synchroniser
