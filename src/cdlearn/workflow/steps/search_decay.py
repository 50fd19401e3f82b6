"""The command of the rule `search_decay`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from cdlearn.datasets.dataset import read_dataset
from cdlearn.experiment.fit_records import read_splits
from cdlearn.papers.reproduction.decay_search import search
from cdlearn.papers.reproduction.printed import printed_row


def run(
    dataset: Path,
    splits_file: Path,
    method: Annotated[str, Option(help="CDL-LD's settings, as JSON.")],
    out: Annotated[Path, Option()],
) -> list[Path]:
    """Train CDL-LD over a grid of weight decays: to match the printed row, and to tune it on
    training rows.
    """
    data = read_dataset(dataset)
    splits = read_splits(splits_file)
    search(data, splits, json.loads(method), printed_row(dataset.stem, "cdl_ld")).write(out)
    return [out]
