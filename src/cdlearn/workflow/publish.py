"""`make publish`: copy finished experiments to results/published, which is committed and which no
rule writes to.
"""

import shutil
import sys
from pathlib import Path

from cdlearn.experiment.layout import PUBLISHED, RESULTS, Layout, experiments_here
from cdlearn.experiment.results import Results
from cdlearn.experiment.settings import Experiment
from cdlearn.workflow.guards.checksums import is_intact
from cdlearn.workflow.targets import Targets

_PUBLISHED_SUFFIXES = (".csv", ".json", ".html", ".png")


def why_not(layout: Layout) -> str | None:
    """Return why an experiment cannot be published, or None if it can."""
    unfinished = "its last run did not finish, or its files have changed"
    if not is_intact(layout.experiment):
        return unfinished
    experiment = Results.described_by(layout.experiment).experiment
    if experiment.missing:
        return f"it lacks {', '.join(experiment.missing)}"
    targets = Targets(experiment)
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
    shutil.rmtree(target, ignore_errors=True)
    return staging.rename(target)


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
