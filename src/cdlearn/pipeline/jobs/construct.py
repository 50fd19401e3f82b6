from pathlib import Path
from typing import Any

import cdlearn
from cdlearn.datasets.dataset import write_dataset
from cdlearn.evaluation.protocol import with_known_background
from cdlearn.layout import Layout


def run(layout: Layout, dataset: str, source: dict[str, Any]) -> list[Path]:
    # Reached through the package, so that the plan can count only the builder in use as this job's code.
    data = cdlearn.datasets.load(source["known"]) if "known" in source else cdlearn.datasets.read(**source)
    write_dataset(with_known_background(data), layout.dataset(dataset))
    return [layout.dataset(dataset)]
