"""Files of arrays: .npy, .npz and .mat."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from scipy import io, sparse

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.errors import InputError, listing
from cdlearn.io.table import FileTable, Hints, check_cells, check_zip, variable_key
from cdlearn.notes import Note

# Named arrays as a table, and NumPy's files of them.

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
    """Stack pairs such as trainFeature and testFeature, and mark the test rows."""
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


# MATLAB's files: v5 to v7 through SciPy, and v7.3, which is HDF5.

Variables = dict[str, Array | None]  # None for what only MATLAB can read
_ADVICE = "Save strings and categories with cellstr, and tables with table2array."


def read_mat(path: Path, hints: Hints) -> FileTable:
    """Read a .mat file of any version."""
    import h5py

    variables = _read_hdf5(path) if h5py.is_hdf5(path) else _read_v5(path)
    unreadable = listing(name for name, array in variables.items() if array is None)
    remark = (
        f"Left out, as only MATLAB can read them: {unreadable}. {_ADVICE}" if unreadable else ""
    )
    try:
        table = to_table(
            path, {name: array for name, array in variables.items() if array is not None}, hints
        )
    except InputError as error:
        raise InputError(f"{error} {remark}".strip()) from None
    if remark:
        table.notes.append(Note("variables-left-out", remark))
    return table


def _read_v5(path: Path) -> Variables:
    try:
        check_shapes(path, [shape for _, shape, _ in io.whosmat(path)])
        pieces: list[Any] = [path]
    # SciPy cannot list objects, such as strings. It loads them all under one name, so part them.
    except TypeError:
        with path.open("rb") as file:
            pieces = [piece for _, piece in io.matlab.varmats_from_mat(file)]
    loaded = (
        item
        for piece in pieces
        for item in io.loadmat(piece, spmatrix=False).items()
        if not item[0].startswith("__")
    )
    stored = {_true_name(name, value): value for name, value in loaded}
    for name, value in list(stored.items()):
        # A struct's fields count as variables.
        if type(value) is np.ndarray and value.dtype.names and value.size == 1:
            fields = {field: value.flat[0][field] for field in value.dtype.names}
            stored = fields | {other: kept for other, kept in stored.items() if other != name}
    check_shapes(path, [np.shape(value) for value in stored.values()])
    return {name: _plain(value) for name, value in stored.items()}


def _true_name(key: str, value: Any) -> str:
    if key == "None" and isinstance(value, io.matlab.MatlabOpaque):
        return value.flat[0][0].decode()
    return key


def _plain(value: Any) -> Array | None:
    if sparse.issparse(value):
        return _dense(value)
    if type(value) is not np.ndarray or value.dtype.names:
        return None
    if value.dtype != object:
        return value
    if not all(
        type(cell) is np.ndarray and cell.size <= 1 and cell.dtype.kind != "O"
        for cell in value.flat
    ):
        return None
    return np.array([cell.item() if cell.size else "" for cell in value.flat]).reshape(value.shape)


def _read_hdf5(path: Path) -> Variables:
    import h5py

    def members(group: Any) -> dict[str, Any]:
        linked = (
            name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)
        )
        return {name: group[name] for name in linked if not name.startswith("#")}

    with h5py.File(path, "r") as file:
        nodes = members(file)
        for name, node in list(nodes.items()):
            if isinstance(node, h5py.Group) and node.attrs.get("MATLAB_class") == b"struct":
                nodes = members(node) | {
                    other: kept for other, kept in nodes.items() if other != name
                }
        thin = [node for node in nodes.values() if "MATLAB_sparse" in node.attrs]
        parts = [*(part for node in thin for part in node.values()), *nodes.values()]
        check_shapes(
            path, [*map(_sparse_shape, thin), *(getattr(part, "shape", ()) for part in parts)]
        )
        return {name: _from_node(path, node) for name, node in nodes.items()}


def _from_node(path: Path, node: Any) -> Array | None:
    """HDF5 holds MATLAB's arrays transposed."""
    if "MATLAB_sparse" in node.attrs:
        values, rows = (
            node[part][()] if part in node else np.zeros(0, int) for part in ("data", "ir")
        )
        return _dense(sparse.csc_array((values, rows, node["jc"][()]), _sparse_shape(node)))
    if not hasattr(node, "dtype") or "MATLAB_object_decode" in node.attrs:
        return None
    kind = node.attrs.get("MATLAB_class")
    if kind == b"char":
        return np.array(["".join(map(chr, row)) for row in np.atleast_2d(node[()].T)])
    if kind == b"cell" and node.dtype == object:
        cells = [node.file[reference] for reference in node[()].flat]
        check_shapes(path, [getattr(cell, "shape", ()) for cell in cells])
        if all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells):
            return np.array(["".join(map(chr, cell[()].flat)).strip("\0") for cell in cells])
    return node[()].T if node.dtype.kind in "biuf" else None


def _sparse_shape(node: Any) -> tuple[int, int]:
    return int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1


def _dense(array: Any) -> Array:
    compressed = sparse.csc_array(array)
    compressed.check_format(full_check=True)  # toarray() trusts the indices
    return compressed.toarray()
