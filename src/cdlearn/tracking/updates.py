"""Mirror an experiment's files in MLflow: a data set, one method on it, or the summary."""

import hashlib
from collections.abc import Iterable, Iterator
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
from cdlearn.tracking.mirror import Mirror
from cdlearn.tracking.owner import LOCAL_OWNER, owner
from cdlearn.tracking.saved_views import save_views
from cdlearn.tracking.store import open_experiment, tracking_uri


def track_dataset(
    results: Results, dataset: str, methods: Iterable[str], scores: pd.DataFrame | None = None
) -> None:
    """Runs of other methods go to the bin. What `scores` lacks is scored now."""
    wanted = [run for method in methods for run in _outcome(results, dataset, method, scores)]
    with _mirror(results.experiment) as mirror:
        earlier.claim(mirror, dataset)
        mirror.synchronise({"dataset": dataset}, wanted)


def track_changes(results: Results, dataset: str, code: str) -> None:
    """Log a data set's runs, except those that are up to date.

    A method is passed over if it was logged from the very same files. `code` is a digest of the
    code that scores and logs them.
    """
    layout = results.layout
    methods = results.experiment.tracked_methods(dataset)
    shared = code + sha256(layout.settings) + sha256(layout.splits(dataset))
    made_from = {
        method: hashlib.sha256(
            (shared + sha256(layout.predictions(dataset, method))).encode()
        ).hexdigest()
        for method in methods
    }
    with _mirror(results.experiment) as mirror:
        logged = [run.data.tags for run in mirror.ours({tags.KIND: "method", "dataset": dataset})]
    unchanged = {
        marks["method"]
        for marks in logged
        if marks.get(tags.MADE_FROM, "") == made_from.get(marks["method"])
        and tags.SUPERSEDED not in marks
    }
    wanted = {
        method: _outcome(results, dataset, method, None)
        for method in methods
        if method not in unchanged
    }
    with _mirror(results.experiment) as mirror:
        if unchanged:
            parents = []
            for method in {*wanted, *(marks["method"] for marks in logged)} - unchanged:
                parents += mirror.synchronise(
                    {"dataset": dataset, "method": method}, wanted.get(method, [])
                )
        else:
            earlier.claim(mirror, dataset)
            parents = mirror.synchronise({"dataset": dataset}, list(chain(*wanted.values())))
        for parent in parents:
            mirror.client.set_tag(
                parent.info.run_id, tags.MADE_FROM, made_from[parent.data.tags["method"]]
            )


def track_fit_job(results: Results, dataset: str, method: str) -> None:
    """Log one method on one data set as it stands: under way, failed or finished."""
    layout = results.layout
    # Read under the lock, so that nothing later is logged in between.
    with _mirror(results.experiment) as mirror:
        fits = read_progress(layout.progress(dataset, method))
        if fits and not has_failed(layout, dataset, method):
            wanted = [runs.under_way(results.experiment, dataset, method, fits)]
        else:
            wanted = _outcome(results, dataset, method, None)
        earlier.claim(mirror, dataset)
        mirror.synchronise({"dataset": dataset, "method": method}, wanted)


def track_summary(experiment: Experiment, files: Iterable[Path]) -> None:
    """Log the files as artifacts. Runs on data sets that have left the experiment go to the bin."""
    summary = runs.summary(experiment, files)
    with _mirror(experiment) as mirror:
        logged = {
            *earlier.claim_summary(mirror),
            *(r.data.tags["dataset"] for r in mirror.ours({tags.KIND: "method"})),
        }
        for dataset in logged - set(experiment.datasets):
            earlier.claim(mirror, dataset)
            mirror.synchronise({"dataset": dataset}, [])
        for restored in mirror.ours({tags.SUPERSEDED: "true"}):
            mirror.discard(restored)
        mirror.synchronise({tags.KIND: "summary"}, [summary])


def mark_as_killed(experiment: Experiment) -> None:
    """End the runs that are still under way when the pipeline ends."""
    with _mirror(experiment) as mirror:
        for run in mirror.ours({}):
            if run.info.status == "RUNNING":
                mirror.client.set_terminated(run.info.run_id, "KILLED")


def has_failed(layout: Layout, dataset: str, method: str) -> bool:
    """Tell from its log whether a fit job ended in failure."""
    log = layout.fit_log(dataset, method)
    last_line = log.read_bytes().splitlines()[-1:] if log.exists() else []
    return b"Stopped: " in b"".join(last_line)


def _outcome(
    results: Results, dataset: str, method: str, scores: pd.DataFrame | None
) -> list[runs.Run]:
    layout = results.layout
    if has_failed(layout, dataset, method):
        return [
            runs.failed(
                results.experiment, dataset, method, read_progress(layout.progress(dataset, method))
            )
        ]
    if not layout.predictions(dataset, method).exists():
        return []
    if scores is not None:
        scores = scores[(scores["dataset"] == dataset) & (scores["method"] == method)]
    if scores is None or scores.empty:
        scores = results.score([dataset], [method])
    return [runs.finished(results, dataset, method, scores)]


@contextmanager
def _mirror(experiment: Experiment) -> Iterator[Mirror]:
    with open_experiment(experiment.name) as (client, stored):
        mirror = Mirror(
            client,
            stored.experiment_id,
            owner() if tracking_uri() else LOCAL_OWNER,
            experiment.layout,
        )
        save_views(mirror, experiment, stored)
        yield mirror
