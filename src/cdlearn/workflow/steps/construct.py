"""The command of the rule `construct`."""

import json
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from typer import Argument, Option

from cdlearn.datasets.dataset import write_dataset
from cdlearn.datasets.downloads.pins import is_as_pinned, pinned_files
from cdlearn.errors import InputError
from cdlearn.workflow.guards.edits import refuse_if_edited


def run(
    builder: Annotated[str, Option(help="The function that builds the data set.")],
    prepare: Annotated[
        str, Option(help="The protocol's function that gives it a background, or takes that away.")
    ],
    out: Annotated[Path, Option()],
    public_files: Annotated[list[Path] | None, Argument()] = None,
    reading: Annotated[
        str, Option(help="For your own file: its name and reading options, as JSON.")
    ] = "{}",
) -> list[Path]:
    """Build a data set from raw files."""
    files = public_files or []
    options = json.loads(reading)
    data = resolve_name(builder)(*files, **options)
    refuse_if_edited(
        Path(options[key]) for key in ("file", "features", "anchors") if key in options
    )
    for file in chain.from_iterable(map(pinned_files, files)):
        if not (file.exists() and is_as_pinned(file)):
            raise InputError(
                f"{file} no longer has its pinned SHA-256. Move it away to get a fresh copy."
            )
    write_dataset(resolve_name(prepare)(data), out)
    return [out]
