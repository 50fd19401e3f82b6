"""`cdlearn archive` and `cdlearn tables`: pack an experiment's scores, and remake its tables."""

import filecmp
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from functools import partial
from io import StringIO
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import pandas as pd

import cdlearn
from cdlearn._utils.files import atomic, exhibit_files, write_text
from cdlearn.benchmark.publish import why_unfinished
from cdlearn.benchmark.reporting import assemble_report, assemble_section
from cdlearn.benchmark.targets import Targets
from cdlearn.comparison.contents import Exhibit, Reads
from cdlearn.comparison.report import latex_titles, write_exhibit
from cdlearn.comparison.scores import summarise
from cdlearn.errors import InputError
from cdlearn.experiment.facts import stored_comparison
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.results import Results, read_csv
from cdlearn.experiment.settings import Experiment
from cdlearn.io.outputs import Output
from cdlearn.migrations.results import read_json
from cdlearn.render.page import Caption, caption_in, fragment_of, write_item
from cdlearn.render.table import Best, Table

# `cdlearn tables`: make an experiment's tables and figures again from its stored scores.
#
# It needs no data, no predictions and no method's code, so it works on an archive and on a
# published copy. Only an archive has the few exhibits that were made from the data or the fits.

NEEDS_FITS = (Reads.DATA, Reads.FITS, Reads.AUDIT_SWEEPS)


def regenerate(folder: Path, out: Path, force: bool = False) -> list[str]:
    """Write the exhibits of the experiment in `folder` to `out`, and name those that it lacks."""
    source = Layout(folder.name, folder)
    if not source.experiment.is_file():
        raise InputError(
            f"{folder} has no experiment.json. Name an unpacked archive, or a folder of results."
        )
    experiment = Results.described_by(source.experiment, runs_users_code=False).experiment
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


# `cdlearn archive`: one file from which a reviewer can make an experiment's tables again.

_MARK = b"An archive of cdlearn"
_PATH_START = r"(?:~?/|\.\./|[A-Za-z]:[\\/]|\\\\)"
# The folders of a path within a text. Without a second slash, it may be a fraction.
_FOLDERS = re.compile(rf"""(?<![\w:/.)]){_PATH_START}(?:[^\s/\\'",;]+[\\/]+)+""")
_FOR_READERS = ("title", "about", "sees", "short_names", "latex_titles", "facts")
_README = """# The results of an experiment

To make every table and figure again from the scores, without training, install cdlearn
{version} or later, and run this here:

    cdlearn tables . --out again

Then open again/report.html. It needs no data set, and no library of any method.

| File | Holds |
|---|---|
| scores.csv | Each method's scores on each split |
| studies/ | The same for the variants of any ablation, robustness study or sweep |
| experiment.json | All settings, and the versions of the libraries |
| splits/ | A line for each row and a column for each split, with 0 for training and 1 for test |
| source/ | The code of the authors' own methods, with a dot for their home or working folder |
| trials.csv | The validation score of each trial of each search |
| stored_tables.json | The exhibits made from data or fits, which are copied and not computed |
| report.html, tables/, figures/ | What the command above writes |
"""


def archive(name: str, out: Path, force: bool = False) -> None:
    """Write the finished experiment of this name as a zip file that holds no absolute path."""
    results = Results.finished(name)
    if reason := why_unfinished(results.layout):
        raise InputError(f"{results.layout.root} cannot be archived: {reason}. Run it again.")
    output = Output(out, "archive", force=force, is_ours=_is_archive)
    with TemporaryDirectory() as scratch:
        copy = Layout(name, Path(scratch))
        write_exhibits(_copy_without_paths(results, copy), copy)
        for file, text in _sources(results).items():
            write_text(copy.root / "source" / file, _without_own_folders(text))
        write_text(copy.root / "README.md", _README.format(version=cdlearn.__version__))
        with output.replacing() as partial, ZipFile(partial, "w") as zipped:
            zipped.comment = _MARK
            for path in sorted(filter(Path.is_file, copy.root.rglob("*"))):
                entry = ZipInfo(path.relative_to(copy.root).as_posix())  # with no date or owner
                entry.external_attr = 0o644 << 16
                zipped.writestr(entry, path.read_bytes(), ZIP_DEFLATED)


def _sources(results: Results) -> dict[str, str]:
    """Return the user's code as the fits stored it, by the names of its files."""
    design = results.design
    return {
        file: text
        for dataset, method in product(design.datasets, design.methods)
        for file, text in results.fits(dataset, method)[0].sources.items()
    }


def _without_own_folders(text: str, before: str = r"(?![\w.-])") -> str:
    """Put a dot for the working and the home folder, where they stand before this pattern."""
    for folder in (Path.cwd(), Path.home()):  # the last part of a home is the user's name
        if len(folder.parts) > 1:
            text = re.sub(re.escape(str(folder)) + before, ".", text)
    return text


def _copy_without_paths(results: Results, copy: Layout) -> Results:
    """Copy all that the exhibits are made from, with each path cut down to its last part."""
    layout = results.layout
    targets = Targets(results.experiment)
    described = read_json(layout.experiment)
    paths = sorted(set(_paths_in(described)), key=len, reverse=True)
    described = without_paths(described, paths)
    experiment = Experiment.from_config(described["config"])
    write_text(copy.experiment, json.dumps(described, indent=1) + "\n")
    write_text(copy.trials, without_paths(layout.trials.read_text(encoding="utf-8"), paths))
    splits = map(layout.splits, experiment.datasets)
    copy_files([layout.scores, *splits, *targets.inferred], layout.root, copy.root)
    for name, study in results.experiment.studies.items():
        # A variant's id is made from its settings, which may have been paths.
        new_ids = dict(zip(study.ids, experiment.studies[name].ids, strict=False))
        if len(new_ids) < len(study.ids):
            raise InputError(
                f"Paths in {name} differ only in their folders, which an archive omits."
            )
        scores = read_csv(layout.study_scores(name)).replace({"method": new_ids})
        write_text(copy.study_scores(name), scores.to_csv(index=False))
    stored = {}
    for (kind, name), exhibit in targets.exhibits.items():
        if exhibit.reads not in NEEDS_FITS:
            continue
        if kind == "table":
            stored[f"tables/{name}"] = as_plain_values(exhibit.make(results))
        else:
            fragment = layout.fragment(kind, name).read_text(encoding="utf-8")
            stored[f"figures/{name}"] = caption_in(fragment)._asdict()
            copy_files(exhibit_files(layout.root, kind, name), layout.root, copy.root)
    write_text(copy.stored_tables, json.dumps(without_paths(stored, paths), indent=1) + "\n")
    return Results(experiment, copy)


def without_paths(value: Any, known: list[str]) -> Any:
    """Return plain values in whose texts each path that leaves the working folder is only a name.

    `known` are paths that are sure to be such, so they may hold spaces. The longest comes first.
    """
    if isinstance(value, dict):
        return {
            without_paths(key, known): without_paths(item, known) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [without_paths(item, known) for item in value]
    if not isinstance(value, str):
        return value
    value = _without_own_folders(value, r"(?![\w/\\.-])")
    for path in known:
        value = value.replace(path, re.split(r"[\\/]", path.rstrip("\\/"))[-1])
    return _FOLDERS.sub(lambda folders: "" if _is_a_path(folders[0]) else folders[0], value)


def _is_a_path(text: str) -> bool:
    """Tell a path from words such as "/w/o", whose first folder does not exist."""
    return not text.startswith("/") or Path("/", text.split("/")[1]).is_dir()


def _paths_in(value: Any) -> Iterator[str]:
    """Yield the settings that are paths. What is written for readers is none."""
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in _FOR_READERS]
    if isinstance(value, list):
        for item in value:
            yield from _paths_in(item)
    elif isinstance(value, str) and re.match(rf"{_PATH_START}.", value):
        yield value


def _is_archive(path: Path) -> bool:
    try:
        with ZipFile(path) as zipped:
            return zipped.comment == _MARK
    except BadZipFile:
        return False
