import json
from pathlib import Path
from typing import Any

from cdlearn._files import write_text
from cdlearn.evaluation.results import FORMAT_VERSION, Results
from cdlearn.layout import Layout
from cdlearn.pipeline.provenance import provenance


def run(layout: Layout, config: dict[str, Any]) -> list[Path]:
    results = Results(config)
    scores = results.score(config["datasets"], results.methods)
    about = {"format_version": FORMAT_VERSION, "provenance": provenance(), "config": config}
    return [
        write_text(layout.root / "scores.csv", scores.to_csv(index=False)),
        write_text(layout.root / "experiment.json", json.dumps(about, indent=1) + "\n"),
    ]
