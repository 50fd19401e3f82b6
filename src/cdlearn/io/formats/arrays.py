"""Named arrays as a table, and NumPy's files of them."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, listing
from cdlearn.io.file_table import FileTable, Hints, variable_key
from cdlearn.io.limits import check_cells, check_zip
from cdlearn.notes import Note

_FEATURE_KEYS = {"features", "feature", "fea", "x", "data", "inputs"}
_LABEL_KEYS = {
    *(
        "labels",
        "label",
        "labeldistribution",
        "labeldistributions",
        "distribution",
        "distributions",
    ),
    *("d", "dr", "y", "target", "targets", "ratings", "rawdata"),
}
_PARTS = {"train": "train|training|tr", "test": "test|testing|te|ts"}


def read_npz(path: Path, hints: Hints) -> FileTable:
    """Read an archive of named arrays."""
    check_zip(path)
    shapes = []
    with ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                shapes.append(_shape(path, member.removesuffix(".npy"), stream))
    check_shapes(path, shapes)
    with np.load(path, allow_pickle=False) as stored:
        return to_table(path, dict(stored), hints)


def read_npy(path: Path, hints: Hints) -> FileTable:
    """Read one matrix as the labels, or as the features if only those are wanted."""
    with path.open("rb") as stream:
        check_shapes(path, [_shape(path, path.stem, stream)])
    table = to_table(
        path,
        {"features" if hints.features_only else "labels": np.load(path, allow_pickle=False)},
        hints,
    )
    return replace(table, notes=[])


def _shape(path: Path, name: str, stream: IO[bytes]) -> tuple[int, ...]:
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    if is_first_version:
        read_header = np.lib.format.read_array_header_1_0
    else:
        read_header = np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{path}: '{name}' holds pickled Python objects, which are never loaded. "
            "Save it as an array of numbers or strings."
        )
    return shape


def check_shapes(path: Path, shapes: list[tuple[int, ...]]) -> None:
    """Refuse arrays that together have too many cells, before they are loaded."""
    check_cells(path, sum(map(math.prod, shapes)))


def to_table(path: Path, arrays: dict[str, Array], hints: Hints) -> FileTable:
    """Find the features and the labels among named arrays, and set them side by side as columns."""
    spelling = {variable_key(name): name for name in arrays}
    ignored = set(map(variable_key, hints.options.ignore))
    wanted = {name: array for name, array in arrays.items() if variable_key(name) not in ignored}
    variables, test_rows = _join_parts(path, wanted)
    labels = _find_labels(path, variables, hints)
    features = _find_features(path, variables, labels)
    if features is None and labels is None:
        raise InputError(
            f"{path}: found no variable such as 'features' or 'labels' among "
            f"{listing(arrays) or 'none'}. Name the one that holds the labels with "
            f"{option('labels')}."
        )
    blocks = {}  # by the prefix of their columns' names
    notes = []
    for role, prefix, key in (("Features", "x", features), ("Labels", "label", labels)):
        if key:
            blocks[prefix] = _matrix(path, key, variables[key])
            notes.append(Note("variable", f"{role} were read from '{spelling.get(key, key)}'."))
    n_rows = len(next(iter(blocks.values())))
    if len(blocks) == 2 and len(blocks["label"]) != n_rows:
        if blocks["label"].shape[1] != n_rows:
            raise InputError(
                f"{path}: '{features}' has {n_rows} rows but '{labels}' has {len(blocks['label'])}."
            )
        blocks["label"] = blocks["label"].T
        notes.append(
            Note("transposed", f"'{labels}' has one column an item, so it was transposed.")
        )
    check_cells(path, 0, sum(block.shape[1] for block in blocks.values()))
    columns: dict[str, Any] = {
        f"{prefix}{place}": column
        for prefix, block in blocks.items()
        for place, column in enumerate(block.T, start=1)
    }
    label_columns = [place for place, name in enumerate(columns) if name.startswith("label")]
    others = {key: array for key, array in variables.items() if key not in (features, labels)}
    columns |= _further_columns(path, others, hints, n_rows)
    return FileTable(
        path,
        names=list(columns),
        columns=list(columns.values()),
        row_numbers=np.arange(1, n_rows + 1),
        notes=notes,
        decimal=".",
        label_columns=label_columns or None,
        label_variable=labels,
        test_rows=test_rows,
    )


def _find_labels(path: Path, variables: dict[str, Array], hints: Hints) -> str | None:
    """Return the matrix that the user named, or else the variable with a usual name for labels."""
    named = [
        key
        for key in map(variable_key, hints.names)
        if key in variables and min(np.shape(variables[key]), default=0) > 1
    ]
    usual = [key for key in variables if key in _LABEL_KEYS and variables[key].dtype.kind != "U"]
    return _only(path, named or usual, "labels", option("labels"))


def _find_features(path: Path, variables: dict[str, Array], labels: str | None) -> str | None:
    """Return the variable with a usual name for features, or else the matrix beside the labels."""
    others = {key: array for key, array in variables.items() if key != labels}
    candidates = [key for key in others if key in _FEATURE_KEYS]
    if not candidates and labels:
        candidates = [
            key
            for key, array in others.items()
            if array.dtype.kind in "biufc" and array.ndim == 2 and min(array.shape) > 1
        ]
    return _only(path, candidates, "features", f"{option('ignore')}, naming the other")


def _further_columns(
    path: Path, variables: dict[str, Array], hints: Hints, n_rows: int
) -> dict[str, Array]:
    """Return the vectors that hold ids, groups or backgrounds, or that the user named."""
    wanted = {"id", "ids", "group", "groups", "background", *map(variable_key, hints.names)}
    columns = {}
    for key in sorted(wanted & set(variables)):
        vector = variables[key].ravel()
        if len(vector) != n_rows:
            raise InputError(
                f"{path}: '{key}' has {len(vector)} values, but there are {n_rows} rows."
            )
        if vector.dtype.kind not in "biuf":
            vector = np.char.strip(vector.astype(str)).astype(object)
        spellings = (name for name in hints.names if variable_key(name) == key)
        columns[next(spellings, key.removesuffix("s"))] = vector
    return columns


def _join_parts(path: Path, arrays: dict[str, Array]) -> tuple[dict[str, Array], Array | None]:
    """Stack pairs such as trainFeature and testFeature, or X_tr and X_test, and mark
    the test rows.
    """
    variables: dict[str, Array] = {}
    for name, array in arrays.items():
        if variables.setdefault(variable_key(name), array) is not array:
            raise InputError(f"{path}: two variables are spelt like '{name}'. Rename one.")
    test_rows = None
    for stem in sorted((_FEATURE_KEYS | _LABEL_KEYS | {"background"}) - set(variables)):
        train = _find_part(variables, stem, _PARTS["train"])
        test = _find_part(variables, stem, _PARTS["test"])
        if train and test:
            top, bottom = (_matrix(path, key, variables.pop(key)) for key in (train, test))
            if top.shape[1] != bottom.shape[1]:
                raise InputError(
                    f"{path}: '{train}' has {top.shape[1]} columns but '{test}' has "
                    f"{bottom.shape[1]}."
                )
            marks = np.arange(len(top) + len(bottom)) >= len(top)
            if test_rows is not None and not np.array_equal(marks, test_rows):
                raise InputError(
                    f"{path}: '{train}' and '{test}' have {len(top)} and {len(bottom)} rows, but "
                    f"the other variables have {(~test_rows).sum()} and {test_rows.sum()}."
                )
            variables[stem] = np.vstack([top, bottom])
            test_rows = marks
        elif only_part := train or test:
            variables[stem] = variables.pop(only_part)
    return variables, test_rows


def _find_part(variables: dict[str, Array], stem: str, words: str) -> str | None:
    """Return the variable whose name is the stem with one of the words before or after it."""
    return next(
        (key for key in variables if re.fullmatch(f"({words}){stem}|{stem}({words})", key)), None
    )


def _only(path: Path, keys: list[str], role: str, advice: str) -> str | None:
    if len(keys) > 1:
        raise InputError(
            f"{path}: the {role} could be '{keys[0]}' or '{keys[1]}'. Choose with {advice}."
        )
    return keys[0] if keys else None


def _matrix(path: Path, key: str, array: Array) -> Array:
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or array.size == 0:
        raise InputError(
            f"{path}: '{key}' must be a matrix of real numbers; it is {array.dtype} of shape "
            f"{array.shape}."
        )
    return array.reshape(len(array), -1).astype(float, copy=False)
