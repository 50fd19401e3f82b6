"""`cdlearn tables`: make an experiment's tables and figures again from its stored scores.

It needs no data, no predictions and no method's code, so it works on an archive and on a published
copy. Only an archive has the few exhibits that were made from the data or the fits.
"""

import filecmp
import json
import shutil
from collections.abc import Iterable
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from cdlearn._utils.files import atomic, exhibit_files, write_text
from cdlearn.comparison.contents import Exhibit, Reads
from cdlearn.comparison.report_files import latex_titles, write_exhibit
from cdlearn.comparison.scores import summarise
from cdlearn.errors import InputError
from cdlearn.experiment.facts import stored_comparison
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.results import Results
from cdlearn.io.outputs import Output
from cdlearn.render.fragment import Caption, fragment_of, write_item
from cdlearn.render.table import Best, Table
from cdlearn.workflow.reporting import assemble_report, assemble_section
from cdlearn.workflow.targets import Targets

NEEDS_FITS = (Reads.DATA, Reads.FITS, Reads.AUDIT_SWEEPS)


def regenerate(folder: Path, out: Path, force: bool = False) -> list[str]:
    """Write the exhibits of the experiment in `folder` to `out`, and name those that it lacks."""
    source = Layout(folder.name, folder)
    if not source.experiment.is_file():
        raise InputError(
            f"{folder} has no experiment.json. Name an unpacked archive, or a folder of results."
        )
    experiment = Results.described_by(source.experiment).experiment
    with TemporaryDirectory() as scratch:
        results = Results(experiment, Layout(experiment.name, Path(scratch)))
        inputs = [path for path in score_files(Targets(experiment, source)) if path.exists()]
        copy_files([source.scores, *inputs], folder, results.layout.root)
        lacking = write_exhibits(results, source)
        targets = Targets(experiment, results.layout)
        made = [
            path
            for path in targets.for_readers
            if path.exists() and path not in score_files(targets)
        ]
        outputs = {
            path: Output(
                out / path.relative_to(results.layout.root),
                "table or figure",
                force=force,
                is_ours=partial(filecmp.cmp, path, shallow=False),
            )
            for path in made
        }
        for path, output in outputs.items():
            output.write(path.read_bytes())
    return lacking


def score_files(targets: Targets) -> list[Path]:
    """Return the files that the exhibits are made from."""
    return [
        targets.layout.experiment,
        targets.layout.scores,
        *targets.study_scores,
        *targets.inferred,
    ]


def write_exhibits(results: Results, source: Layout) -> list[str]:
    """Write all that can be made from the scores, and what `source` has stored. Name the rest."""
    layout = results.layout
    targets = Targets(results.experiment, layout)
    write_text(layout.ranks, summarise(results.scores, results.design).to_csv(index=False))
    comparison = stored_comparison(results)
    stored = json.loads(source.stored_tables.read_bytes()) if source.stored_tables.exists() else {}
    fragments = {}
    for exhibit in targets.exhibits.values():
        if described := stored.get(f"{exhibit.kind}s/{exhibit.name}"):
            fragments[exhibit] = _write_stored(exhibit, described, results, source)
        elif exhibit.reads not in NEEDS_FITS and all(map(Path.exists, targets.inputs_of(exhibit))):
            subject = comparison if exhibit.reads is Reads.RANKS else results
            fragments[exhibit] = write_exhibit(
                exhibit, subject, layout.root, results.design, results.experiment.missing
            )
    assemble_report(results, fragments)
    lacking = [exhibit.name for exhibit in targets.exhibits.values() if exhibit not in fragments]
    if not lacking:
        assemble_section(results, fragments)
    return list(dict.fromkeys(lacking))


def as_plain_values(table: Table) -> dict[str, Any]:
    """Return a table in the form that stored_tables.json holds."""
    bold = [
        (row, column)
        for row, cells in enumerate(table.rows)
        for column, cell in enumerate(cells)
        if isinstance(cell, Best)
    ]
    return vars(table) | {"data": table.data.to_csv(index=False), "bold": bold}


def _write_stored(
    exhibit: Exhibit, described: dict[str, Any], results: Results, source: Layout
) -> str:
    root = results.layout.root
    if exhibit.kind == "figure":
        if source.root != root:
            copy_files(exhibit_files(source.root, "figure", exhibit.name), source.root, root)
        return fragment_of(Caption(**described), "figure", exhibit.name, root)
    for row, column in described.pop("bold"):
        described["rows"][row][column] = Best(described["rows"][row][column])
    data = pd.read_csv(StringIO(described["data"]), dtype=str, keep_default_na=False)
    table = Table(**described | {"data": data})
    return write_item(
        table, exhibit.name, root, latex_titles(results.design), results.design.style.bare
    )


def copy_files(paths: Iterable[Path], source: Path, target: Path) -> None:
    """Copy files of one folder to the same places in another."""
    for path in paths:
        with atomic(target / path.relative_to(source)) as scratch:
            shutil.copyfile(path, scratch)
