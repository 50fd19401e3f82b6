"""`make publish`: copy finished experiments to results/published, which is committed."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cdlearn._utils.files import write_text
from cdlearn.benchmark.checksums import is_intact
from cdlearn.benchmark.probe import publish_probes
from cdlearn.benchmark.reuse import BENCHMARK, PublishedFit, input_fingerprint
from cdlearn.benchmark.targets import Targets
from cdlearn.experiment.facts import Facts
from cdlearn.experiment.layout import PUBLISHED, RESULTS, Layout, experiments_here
from cdlearn.experiment.records import provenance
from cdlearn.experiment.results import Results
from cdlearn.experiment.settings import Experiment
from cdlearn.metrics import OPTIONAL_METRICS
from cdlearn.migrations.results import read_json

_PUBLISHED_SUFFIXES = (".csv", ".json", ".html", ".png")


def why_not(layout: Layout) -> str | None:
    """Return why an experiment cannot be published, or None if it can."""
    if reason := why_unfinished(layout):
        return reason
    if missing := Results.described_by(layout.experiment).experiment.missing:
        return f"it lacks {', '.join(missing)}"
    if Facts.stored(layout).reuse:
        return "some of its scores were reused, and not fitted"
    # The probe is published with the benchmark, and must be of the code that made its scores.
    is_same_code = provenance() == read_json(layout.experiment)["provenance"]
    if layout.root.name == BENCHMARK and not is_same_code:
        return "the code or a library has changed since its run"
    return None


def why_unfinished(layout: Layout) -> str | None:
    """Return why an experiment's files may not belong together, or None if they do."""
    unfinished = "its last run did not finish, or its files have changed"
    if not is_intact(layout.experiment):
        return unfinished
    targets = Targets(Results.described_by(layout.experiment).experiment)
    if not all(map(is_intact, targets.results)):
        return unfinished
    sources = [layout.settings, layout.scores, *targets.data, *targets.trained]
    if any(
        path.stat().st_mtime > layout.report.stat().st_mtime for path in sources if path.exists()
    ):
        return "its report is older than what it was made from"
    return None


def publish(experiment: Experiment) -> Path:
    """Replace the experiment's published copy, and return its folder."""
    target = PUBLISHED / experiment.name
    staging = target.with_name(f".partial-{experiment.name}")
    shutil.rmtree(staging, ignore_errors=True)
    for path in Targets(experiment).for_readers:
        if path.suffix in _PUBLISHED_SUFFIXES:
            copy = staging / path.relative_to(experiment.layout.root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    if experiment.name == BENCHMARK:
        fits = pd.DataFrame(_fingerprinted(Results(experiment)))
        write_text(Layout(BENCHMARK, staging).fingerprints, fits.to_csv(index=False))
        publish_probes(experiment, Layout(BENCHMARK, staging))
    shutil.rmtree(target, ignore_errors=True)
    return staging.rename(target)


def _fingerprinted(results: Results) -> Iterator[PublishedFit]:
    """Yield the fits that `reuse=published` may take: those with every metric that it can need."""
    experiment = results.experiment
    if experiment.protocol.has_background or experiment.user_metrics:
        return
    if not OPTIONAL_METRICS.keys() <= experiment.metrics.keys():
        return
    for dataset, source in experiment.datasets.items():
        given = input_fingerprint(
            results.data(dataset), results.splits(dataset), source.split == "groups"
        )
        for method in experiment.design.methods:
            yield PublishedFit.of(dataset, method, given, results.fits(dataset, method))


def main() -> int:
    """Publish every finished experiment, and return the exit status."""
    names = experiments_here()
    reasons = {name: why_not(Layout(name)) for name in names}
    for name, reason in reasons.items():
        if reason:
            print(f"Did not publish {RESULTS / name}: {reason}.")
        else:
            print(f"Published {publish(Results.finished(name).experiment)}.")
    if not names:
        print("There is no finished experiment to publish.")
    return int(not names or any(reasons.values()))


if __name__ == "__main__":
    sys.exit(main())
