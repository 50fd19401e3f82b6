"""The step that encodes texts and pictures."""

import sys
from contextlib import redirect_stderr
from pathlib import Path
from typing import Annotated

import torch
from typer import Option

from cdlearn.datasets.dataset import read_dataset, write_dataset
from cdlearn.datasets.embedded import with_embeddings


def encode(
    dataset: Path,
    out: Annotated[Path, Option()],
    encoder: Annotated[str | None, Option(help="In place of the data set's usual one.")] = None,
    accelerator: Annotated[str, Option(help="cpu, gpu or auto.")] = "cpu",
    threads: Annotated[int, Option(min=1)] = 1,
) -> list[Path]:
    """Turn a data set's texts or pictures into features."""
    torch.set_num_threads(threads)
    # The rule logs standard error, and leaves the progress bars on the screen.
    with redirect_stderr(sys.stdout):
        data = with_embeddings(read_dataset(dataset), accelerator, encoder)
    print(*(column.in_words() for column in data.raw_columns), sep="\n", file=sys.stderr)
    write_dataset(data, out)
    return [out]
