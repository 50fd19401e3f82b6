"""`cdlearn track`: rebuild MLflow's runs from results/."""

from collections.abc import Iterator

from cdlearn.benchmark.targets import Targets
from cdlearn.errors import InputError
from cdlearn.experiment.layout import RESULTS, Layout, experiments_here
from cdlearn.experiment.results import Results
from cdlearn.migrations.results import keep_format_1_scores
from cdlearn.tracking.store import where_to_look
from cdlearn.tracking.updates import has_failed, track_fits, track_summary


def track_experiments(names: list[str]) -> Iterator[str]:
    """Log these experiments, or all of them, and yield a line for the user after each."""
    if not (names := names or experiments_here()):
        raise InputError(f"There is no finished experiment in {RESULTS.resolve()}.")
    for name in names:
        layout = Layout(name)
        keep_format_1_scores(layout.scores, layout.experiment)
        is_finished = not layout.settings.exists() or (
            layout.experiment.exists() and not _last_run_failed(layout)
        )
        results = Results.described_by(layout.experiment if is_finished else layout.settings)
        for dataset in results.experiment.datasets:
            methods = [
                m
                for m in results.experiment.tracked_methods(dataset)
                if is_finished or _is_current(layout, dataset, m)
            ]
            track_fits(results, dataset, methods, scores=results.scores if is_finished else None)
        if is_finished:
            track_summary(results.experiment, Targets(results.experiment).for_readers)
        yield (
            f"Tracked {name}{'' if is_finished else ', as far as it has run'}. "
            f"{where_to_look(layout)}"
        )


def _last_run_failed(layout: Layout) -> bool:
    experiment = Results.described_by(layout.settings).experiment
    return any(
        has_failed(layout, dataset, method)
        for dataset in experiment.datasets
        for method in experiment.tracked_methods(dataset)
    )


def _is_current(layout: Layout, dataset: str, method: str) -> bool:
    """Predictions for earlier splits cannot be scored on the present ones."""
    predictions = layout.predictions(dataset, method)
    splits = layout.splits(dataset)
    if not predictions.exists():
        return True
    return (
        layout.dataset(dataset).exists()
        and splits.exists()
        and predictions.stat().st_mtime >= splits.stat().st_mtime
    )
