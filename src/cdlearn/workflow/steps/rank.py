"""The command of the rule `rank`."""

from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.comparison.scores import summarise
from cdlearn.experiment.results import Results


def run(settings: Path) -> list[Path]:
    """Average scores.csv over seeds, and rank the methods on each data set, into ranks.csv."""
    results = Results.described_by(settings)
    return [
        write_text(
            results.layout.ranks, summarise(results.scores, results.design).to_csv(index=False)
        )
    ]
