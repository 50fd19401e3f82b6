"""`cdlearn archive`: one file from which a reviewer can make an experiment's tables again."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import cdlearn
from cdlearn._utils.files import exhibit_files, write_text
from cdlearn.errors import InputError
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.results import Results, read_csv
from cdlearn.experiment.settings import Experiment
from cdlearn.experiment.stored_settings import read_json
from cdlearn.io.outputs import Output
from cdlearn.render.fragment import caption_in
from cdlearn.workflow.publish import why_unfinished
from cdlearn.workflow.regenerate import NEEDS_FITS, as_plain_values, copy_files, write_exhibits
from cdlearn.workflow.targets import Targets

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
| splits/ | A line for each row of a data set and a column for each split, with 1 for test rows |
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
        write_text(copy.root / "README.md", _README.format(version=cdlearn.__version__))
        with output.replacing() as partial, ZipFile(partial, "w") as zipped:
            zipped.comment = _MARK
            for path in sorted(filter(Path.is_file, copy.root.rglob("*"))):
                entry = ZipInfo(path.relative_to(copy.root).as_posix())  # with no date or owner
                entry.external_attr = 0o644 << 16
                zipped.writestr(entry, path.read_bytes(), ZIP_DEFLATED)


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
    for folder in (Path.cwd(), Path.home()):  # the last part of a home is the user's name
        if len(folder.parts) > 1:
            value = re.sub(rf"{re.escape(str(folder))}(?![\w/\\.-])", ".", value)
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
