"""The command of the rule `score_study`."""

from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.experiment.results import Results
from cdlearn.experiment.study_scores import score_study


def run(study: str, settings: Path) -> list[Path]:
    """Score the stored predictions of a study's variants, into studies/STUDY.csv."""
    results = Results.described_by(settings)
    scores = score_study(results, study)
    return [write_text(results.layout.study_scores(study), scores.to_csv(index=False))]
