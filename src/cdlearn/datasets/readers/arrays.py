"""Files of named arrays: MATLAB v5 and v7.3, and NumPy's .npz."""

import math
import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy import io, sparse

from cdlearn._types import Array
from cdlearn.datasets.readers.limits import check_cells, check_zip
from cdlearn.datasets.readers.table import FileTable, Hints, variable_key
from cdlearn.errors import InputError, listing

_FEATURE_KEYS = {"features", "feature", "fea", "x", "data", "inputs"}
_LABEL_KEYS = {
    *("labels", "label", "labeldistribution", "labeldistributions", "distribution", "distributions"),
    *("d", "dr", "y", "target", "targets", "ratings", "rawdata"),
}
_PARTS = {"train": "train|training|tr", "test": "test|testing|te|ts"}
_NOT_NUMERIC = {"cell", "struct", "char", "object", "function", "opaque", "unknown"}


def read_npz(path: Path, hints: Hints) -> FileTable:
    check_zip(path)
    shapes = {}
    with ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                first_version = np.lib.format.read_magic(stream) == (1, 0)
                read_header = (
                    np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = read_header(stream)
            if dtype.hasobject:
                raise InputError(
                    f"{path}: '{member.removesuffix('.npy')}' holds pickled Python objects, which are never loaded. "
                    "Save it as an array of numbers or strings."
                )
            shapes[member] = shape
    _check_shapes(path, list(shapes.values()))
    with np.load(path, allow_pickle=False) as stored:
        return _to_table(path, dict(stored), hints)


def read_matlab(path: Path, hints: Hints) -> FileTable:
    import h5py

    if not h5py.is_hdf5(path):
        listed = {name: shape for name, shape, kind in io.whosmat(path) if kind not in _NOT_NUMERIC}
        _check_shapes(path, list(listed.values()))
        stored = io.loadmat(path, variable_names=list(listed))
        return _to_table(path, {name: _dense(stored[name]) for name in listed}, hints)
    with h5py.File(path, "r") as file:
        nodes = {name: file[name] for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)}
        dense = {
            name: node
            for name, node in nodes.items()
            if isinstance(node, h5py.Dataset)
            and node.dtype.kind in "biuf"
            and node.attrs.get("MATLAB_class") != b"char"
        }
        thin = {name: node for name, node in nodes.items() if "MATLAB_sparse" in node.attrs}
        shapes = {name: (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1) for name, node in thin.items()}
        parts = [part.shape for node in thin.values() for part in node.values()]
        _check_shapes(path, [*(node.shape for node in dense.values()), *shapes.values(), *parts])
        arrays = {name: node[()].T for name, node in dense.items()}  # HDF5 holds MATLAB's arrays transposed
        for name, node in thin.items():
            values, rows = (node[part][()] if part in node else np.zeros(0, int) for part in ("data", "ir"))
            arrays[name] = _dense(sparse.csc_array((values, rows, node["jc"][()]), shapes[name]))
    return _to_table(path, arrays, hints)


def _dense(array: Any) -> Array:
    if not sparse.issparse(array):
        return array
    compressed = sparse.csc_array(array)
    compressed.check_format(full_check=True)  # toarray() trusts the indices
    return compressed.toarray()


def _check_shapes(path: Path, shapes: list[tuple[int, ...]]) -> None:
    check_cells(path, sum(map(math.prod, shapes)))


def _to_table(path: Path, arrays: dict[str, Array], hints: Hints) -> FileTable:
    spelling = {variable_key(name): name for name in arrays}
    ignored = set(map(variable_key, hints.ignore))
    variables, test_rows = _join_parts(
        path, {name: a for name, a in arrays.items() if variable_key(name) not in ignored}
    )
    named = [
        key
        for key in map(variable_key, hints.names)
        if key in variables and min(np.shape(variables[key]), default=0) > 1
    ]
    labels = _only(path, named or [key for key in variables if key in _LABEL_KEYS], "labels", "--labels")
    matrices = [key for key, array in variables.items() if key != labels and array.ndim == 2 and min(array.shape) > 1]
    usual = [key for key in variables if key in _FEATURE_KEYS and key != labels]
    features = _only(path, usual or (matrices if labels else []), "features", "--ignore, naming the other")
    if features is None and labels is None:
        raise InputError(
            f"{path}: found no variable such as 'features' or 'labels' among {listing(arrays) or 'none'}. "
            "Name the one that holds the labels with --labels."
        )
    blocks = {prefix: _matrix(path, key, variables[key]) for prefix, key in (("x", features), ("label", labels)) if key}
    notes = [
        f"{role} were read from '{spelling.get(key, key)}'."
        for role, key in (("Features", features), ("Labels", labels))
        if key
    ]
    n_rows = len(next(iter(blocks.values())))
    if len(blocks) == 2 and len(blocks["label"]) != n_rows:
        if blocks["label"].shape[1] != n_rows:
            raise InputError(f"{path}: '{features}' has {n_rows} rows but '{labels}' has {len(blocks['label'])}.")
        blocks["label"] = blocks["label"].T
        notes.append(f"'{labels}' has one column an item, so it was transposed.")
    check_cells(path, 0, sum(block.shape[1] for block in blocks.values()))
    columns: dict[str, Any] = {
        f"{prefix}{place}": column for prefix, block in blocks.items() for place, column in enumerate(block.T, start=1)
    }
    label_columns = [place for place, name in enumerate(columns) if name.startswith("label")]
    wanted = {"id", "ids", "group", "groups", "background", *map(variable_key, hints.names)}
    for key in sorted(wanted & set(variables) - {features, labels}):
        vector = variables[key].ravel()
        if len(vector) != n_rows:
            raise InputError(f"{path}: '{key}' has {len(vector)} values, but there are {n_rows} rows.")
        name = next((name for name in hints.names if variable_key(name) == key), key.removesuffix("s"))
        columns[name] = vector if vector.dtype.kind in "biuf" else vector.astype(str).tolist()
    rows = range(1, n_rows + 1)
    return FileTable(
        path,
        list(columns),
        list(columns.values()),
        rows,
        notes,
        ".",
        label_columns or None,
        labels,
        test_rows,
    )


def _join_parts(path: Path, arrays: dict[str, Array]) -> tuple[dict[str, Array], Array | None]:
    """Stack pairs such as trainFeature and testFeature, or X_tr and X_test, and mark the test rows."""
    variables: dict[str, Array] = {}
    for name, array in arrays.items():
        if variables.setdefault(variable_key(name), array) is not array:
            raise InputError(f"{path}: two variables are spelt like '{name}'. Rename one.")
    test_rows = None
    for stem in sorted((_FEATURE_KEYS | _LABEL_KEYS | {"background"}) - set(variables)):
        train, test = (
            next((key for key in variables if re.fullmatch(f"({words}){stem}|{stem}({words})", key)), None)
            for words in _PARTS.values()
        )
        if train and test:
            top, bottom = (_matrix(path, key, variables.pop(key)) for key in (train, test))
            if top.shape[1] != bottom.shape[1]:
                raise InputError(f"{path}: '{train}' has {top.shape[1]} columns but '{test}' has {bottom.shape[1]}.")
            marks = np.arange(len(top) + len(bottom)) >= len(top)
            if test_rows is not None and not np.array_equal(marks, test_rows):
                raise InputError(
                    f"{path}: '{train}' and '{test}' have {len(top)} and {len(bottom)} rows, but the other "
                    f"variables have {(~test_rows).sum()} and {test_rows.sum()}."
                )
            variables[stem], test_rows = np.vstack([top, bottom]), marks
        elif only_part := train or test:
            variables[stem] = variables.pop(only_part)
    return variables, test_rows


def _only(path: Path, keys: list[str], role: str, option: str) -> str | None:
    if len(keys) > 1:
        raise InputError(f"{path}: the {role} could be '{keys[0]}' or '{keys[1]}'. Choose with {option}.")
    return keys[0] if keys else None


def _matrix(path: Path, key: str, array: Array) -> Array:
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or array.size == 0:
        raise InputError(
            f"{path}: '{key}' must be a matrix of real numbers; it is {array.dtype} of shape {array.shape}."
        )
    return array.reshape(len(array), -1).astype(float, copy=False)
