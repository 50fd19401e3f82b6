"""The steps that score stored predictions."""

import json
from dataclasses import asdict
from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.experiment.facts import Facts
from cdlearn.experiment.records import provenance
from cdlearn.experiment.results import Results, study_scores
from cdlearn.migrations.results import read_json


def score(settings: Path) -> list[Path]:
    """Write scores.csv, the list of trials, and experiment.json."""
    results = Results.described_by(settings)
    scores = results.score(results.design.datasets, results.design.methods)
    described = read_json(settings) | {
        "provenance": provenance(),
        "facts": asdict(Facts.of(results)),
    }
    return [
        write_text(results.layout.scores, scores.to_csv(index=False)),
        write_text(results.layout.trials, results.trials().to_csv(index=False)),
        write_text(results.layout.experiment, json.dumps(described, indent=1) + "\n"),
    ]


def score_study(study: str, settings: Path) -> list[Path]:
    """Score the stored predictions of a study's variants, into studies/STUDY.csv."""
    results = Results.described_by(settings)
    scores = study_scores(results, study)
    return [write_text(results.layout.study_scores(study), scores.to_csv(index=False))]
