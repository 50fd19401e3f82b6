"""The command of the rule `search_decay`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from cdlearn.datasets.dataset import read_dataset
from cdlearn.experiment.fit_records import read_splits
from cdlearn.papers.reproduction.decay_search import DecaySearch, search
from cdlearn.papers.reproduction.printed import printed_row
from cdlearn.workflow.finished_splits import FinishedSplits


def run(
    dataset: Path,
    splits_file: Path,
    method: Annotated[str, Option(help="CDL-LD's settings, as JSON.")],
    out: Annotated[Path, Option()],
    finished: Annotated[Path | None, Option(help="The folder of its finished splits.")] = None,
    code: Annotated[str, Option(help="A digest of its code.")] = "",
) -> list[Path]:
    """Train CDL-LD over a grid of weight decays: to match the printed row, and to tune it on
    training rows.
    """
    data = read_dataset(dataset)
    splits = read_splits(splits_file)
    earlier = FinishedSplits(finished, dataset, splits, method, code)
    seeds = range(len(splits))
    records = {seed: found for seed in seeds if (found := earlier.get(seed))}
    if due := [seed for seed in seeds if seed not in records]:
        matched = DecaySearch.from_seeds([records[0]]).matched_decays if 0 in records else None
        row = printed_row(dataset.stem, "cdl_ld")
        new = search(data, splits, json.loads(method), row, due, matched)
        for seed, of_seed in zip(due, new.by_seed(), strict=True):
            earlier.add(seed, of_seed)
            records[seed] = of_seed
    DecaySearch.from_seeds([records[seed] for seed in seeds]).write(out)
    return [out]
