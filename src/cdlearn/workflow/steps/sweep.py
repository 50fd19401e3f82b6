import json
from pathlib import Path
from typing import Annotated

from typer import Option

from cdlearn.datasets.dataset import read_dataset
from cdlearn.evaluation.records import read_splits
from cdlearn.reproduction.sweep import write_sweep


def run(
    dataset: Path,
    splits_file: Path,
    method: Annotated[str, Option(help="CDL-LD's settings, as JSON.")],
    out: Annotated[Path, Option()],
) -> list[Path]:
    """Train CDL-LD over the audit's range of epochs and weight decays."""
    write_sweep(read_dataset(dataset), read_splits(splits_file), json.loads(method), out)
    return [out]
