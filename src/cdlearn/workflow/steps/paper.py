"""The steps of the inferred protocol."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from cdlearn._utils.files import write_text
from cdlearn.datasets.dataset import read_dataset
from cdlearn.experiment.records import read_splits
from cdlearn.experiment.results import Results
from cdlearn.paper.design import CDL_LD
from cdlearn.paper.inferred import DecaySearch, search
from cdlearn.paper.printed import printed_row
from cdlearn.paper.rescoring import rescore
from cdlearn.workflow.finished_splits import FinishedSplits


def search_decay(
    dataset: Path,
    splits_file: Path,
    method: Annotated[str, Option(help="CDL-LD's settings, as JSON.")],
    out: Annotated[Path, Option()],
    finished: Annotated[Path | None, Option(help="The folder of its finished splits.")] = None,
    code: Annotated[str, Option(help="A digest of its code.")] = "",
) -> list[Path]:
    """Train CDL-LD over a grid of weight decays, to match the print and to tune it."""
    data = read_dataset(dataset)
    splits = read_splits(splits_file)
    earlier = FinishedSplits(finished, dataset, splits, method, code)
    seeds = range(len(splits))
    records = {seed: found for seed in seeds if (found := earlier.get(seed))}
    if due := [seed for seed in seeds if seed not in records]:
        matched = DecaySearch.from_seeds([records[0]]).matched_decays if 0 in records else None
        row = printed_row(dataset.stem, CDL_LD)
        new = search(data, splits, json.loads(method), row, due, matched)
        for seed, of_seed in zip(due, new.by_seed(), strict=True):
            earlier.add(seed, of_seed)
            records[seed] = of_seed
    DecaySearch.from_seeds([records[seed] for seed in seeds]).write(out)
    return [out]


def infer(settings: Path) -> list[Path]:
    """Score the stored predictions again, under the inferred protocol."""
    results = Results.described_by(settings)
    layout = results.layout
    found = rescore(results)
    files = {
        layout.inferred_scores: found.scores,
        layout.inferred_cells: found.cells,
        layout.rank_variants: found.rank_variants,
    }
    return [
        write_text(path, frame.to_csv(index=False, float_format="%.10g"))
        for path, frame in files.items()
    ]
