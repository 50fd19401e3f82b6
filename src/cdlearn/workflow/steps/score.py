"""The command of the rule `score`."""

import json
from dataclasses import asdict
from pathlib import Path

from cdlearn._utils.files import write_text
from cdlearn.experiment.facts import Facts
from cdlearn.experiment.provenance import provenance
from cdlearn.experiment.results import Results
from cdlearn.experiment.stored_settings import read_json


def run(settings: Path) -> list[Path]:
    """Score the stored predictions into scores.csv, list the trials, and describe the experiment in
    experiment.json.
    """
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
